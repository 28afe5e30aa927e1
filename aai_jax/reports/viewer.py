"""The viewer's data: sound, spectrogram, frames, contours and the vowel map on one time line."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from aai_jax import features
from aai_jax.data.recording import Phone
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.formats.audio import encode_wav
from aai_jax.inversion.intervals import Estimate, Values
from aai_jax.reports.pages import data_url, write_page
from aai_jax.tongue.model import VowelMap
from aai_jax.tongue.tracing import Tongue

MAX_SECONDS = 600  # A browser holds every frame in memory.
_SHEET_PIXELS = 2048  # A side. Frames travel in sheets, which phones limit in size.
_SPECTROGRAM_COLUMNS = 2400  # About as many as a wide screen has pixels.


class Panel(NamedTuple):
    title: str
    frames: UInt8[np.ndarray, "time height width"]
    tongue: Tongue | None


def viewer_data(
    panels: Sequence[Panel],
    audio: Float[np.ndarray, " samples"],
    frame_rate: float,
    phones: Sequence[Phone] = (),
    wall: Float[np.ndarray, "points 2"] | None = None,
    vowels: VowelMap | None = None,
    estimate: Estimate | None = None,
    real: Values | None = None,
) -> dict[str, Any]:
    """What the `viewer` macro takes. `estimate` and `real` are tracks, which need no panels."""
    curves = _curves(estimate, real) if estimate else []
    count, height, width = panels[0].frames.shape if panels else (len(curves[0]["low"]), 1, 1)
    audio = features.clock.excerpt(audio, 0, round(count / frame_rate * SAMPLE_RATE))
    columns = max(1, _SHEET_PIXELS // max(height, width))
    return {
        "sound": data_url("audio/wav", encode_wav(audio)),
        "spectrogram": _spectrogram(audio),
        "script": {
            "frames": count,
            "frameRate": frame_rate,
            "width": width,
            "height": height,
            "columns": columns,
            "phones": [phone[:3] for phone in phones],
            "curves": curves,
            "wall": _rounded(wall),
            "vowels": None
            if vowels is None
            else [[name, *_rounded(code)] for name, code in vowels.items()],
            "panels": [
                {
                    "title": title,
                    "sheets": _sheets(frames, columns),
                    "points": tongue and _rounded(tongue.points),
                    "codes": tongue and _rounded(tongue.codes),
                }
                for title, frames, tongue in panels
            ],
        },
    }


def write_viewer(path: Path, name: str, notes: Sequence[str], data: dict[str, Any]) -> None:
    write_page(path, "viewer_page.html", name=name, notes=notes, viewer_data=data)


def _curves(estimate: Estimate, real: Values | None) -> list[dict[str, Any]]:
    curves = []
    for index, channel in enumerate(estimate.channels):
        values, low, high = (each[:, index] for each in estimate[1:])
        # Tracks come in any unit, so keep about three digits of their range.
        decimals = int(np.clip(2 - np.floor(np.log10(high.max() - low.min() or 1)), 0, 9))
        lines = {"predicted": values, "low": low, "high": high}
        lines |= {} if real is None else {"real": real[:, index]}
        rounded = {name: _rounded(line, decimals) for name, line in lines.items()}
        curves.append({"name": channel.label, "decimals": decimals, "real": None} | rounded)
    return curves


def _rounded(values: np.ndarray | None, decimals: int = 2) -> Any:
    """As nested lists, with null for NaN, which JSON lacks."""
    if values is None:
        return None
    return np.ma.masked_invalid(values.astype(float).round(decimals)).tolist()


def _sheets(frames: UInt8[np.ndarray, "time height width"], columns: int) -> list[str]:
    _, height, width = frames.shape
    sheets = []
    for first in range(0, len(frames), columns**2):
        some = frames[first : first + columns**2]
        some = np.pad(some, ((0, -len(some) % columns), (0, 0), (0, 0)))
        sheet = some.reshape(-1, columns, height, width).swapaxes(1, 2).reshape(-1, columns * width)
        sheets.append(_jpeg(sheet))
    return sheets


def _spectrogram(audio: Float[np.ndarray, " samples"]) -> str:
    rate = min(200, _SPECTROGRAM_COLUMNS * SAMPLE_RATE / len(audio))
    spectra = features.log_mel(audio, SAMPLE_RATE, rate, bands=96, floor_db=50)
    spectra += np.linspace(0, 3, spectra.shape[1])  # Lifts the upper formants, as Praat does.
    darkness = (spectra - np.quantile(spectra, 0.995)) / 9 + 1
    return _jpeg((255 * (1 - darkness.clip(0, 1))).astype(np.uint8).T[::-1])


def _jpeg(image: UInt8[np.ndarray, "height width"]) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=92)
    return data_url("image/jpeg", file.getvalue())
