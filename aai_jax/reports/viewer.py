"""The viewer's data: sound, labels, frames, contours, curves and the vowel map on one time line."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from aai_jax import features
from aai_jax.data.recording import Channel, Phone, Recording, crop_phones
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.formats.audio import encode_wav
from aai_jax.inversion.intervals import Estimate, Values
from aai_jax.reports import spectrogram
from aai_jax.reports.pages import data_url, write_page
from aai_jax.tongue.model import VowelMap
from aai_jax.tongue.tracing import Tongue

MAX_SECONDS = 600  # A browser holds every frame in memory.
_SHEET_PIXELS = 2048  # A side. Frames travel in sheets, which phones limit in size.
_MAP_AXES = Channel("code_1", "front to back"), Channel("code_2", "low to high")


class Panel(NamedTuple):
    title: str
    frames: UInt8[np.ndarray, "time height width"]
    tongue: Tongue | None


class Scene(NamedTuple):
    """A stretch of speech, with all that is known of it.

    Attributes:
        first_frame: The number that the first frame has in the source recording.
        phones: On the clock of `audio`.
        panels: The last is the prediction, and any before it is real. Tracks have none.
        estimate: Predicted tracks, or the learnt `columns` of the last panel's tongue.
        real: Real tracks. Those of MRI come from the first panel's tongue.
        mm_per_pixel: 0 if it is not known.
    """

    audio: Float[np.ndarray, " samples"]
    frame_rate: float
    first_frame: int = 0
    phones: tuple[Phone, ...] = ()
    panels: Sequence[Panel] = ()
    estimate: Estimate | None = None
    real: Values | None = None
    wall: Float[np.ndarray, "points 2"] | None = None
    mm_per_pixel: float = 0.0
    vowels: VowelMap | None = None

    @classmethod
    def of(cls, recording: Recording) -> "Scene":
        return cls(recording.audio, recording.frame_rate, recording.first_frame, recording.phones)


def viewer_data(scene: Scene, test_scores: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """What the `viewer` macro takes. `test_scores` are the run's scores of `scene.estimate`."""
    curves = _curves(scene, test_scores["per_channel"] if test_scores else {})
    panels, rate, vowels = scene.panels, scene.frame_rate, scene.vowels
    rows = len(scene.estimate.values) if scene.estimate else 0
    count, height, width = panels[0].frames.shape if panels else (rows, 1, 1)
    audio = features.clock.excerpt(scene.audio, 0, round(count / rate * SAMPLE_RATE))
    columns = max(1, _SHEET_PIXELS // max(height, width))
    return {
        "sound": data_url("audio/wav", encode_wav(audio)),
        "spectrogram": [(_jpeg(it, 60), it.shape[1]) for it in spectrogram.pictures(audio)],
        "highest_hz": spectrogram.HIGHEST_HZ,
        "scale_bar": _scale_bar(width, scene.mm_per_pixel),
        "script": {
            "first": scene.first_frame,
            "frames": count,
            "frameRate": rate,
            "width": width,
            "height": height,
            "columns": columns,
            "tiers": _tiers(crop_phones(scene.phones, 0, count / rate)),
            "curves": curves,
            "wall": _rounded(scene.wall),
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


def write_viewer(
    path: Path,
    data: dict[str, Any],
    name: str,
    subject: Mapping[str, str],
    result: str,
    notes: Sequence[str],
) -> None:
    """A page of its own, for the sound `name`. Every note after the first is a warning."""
    context = {"name": name, "subject": subject, "result": result, "notes": notes}
    write_page(path, "viewer_page.html", viewer_data=data, **context)


def _tiers(phones: Sequence[Phone]) -> dict[str, list[tuple[float, float, str]]]:
    """The words and the phones, as `(start, end, text)`. A tier without any is left out."""
    words: list[tuple[float, float, str]] = []
    for before, phone in zip([None, *phones], phones, strict=False):
        # Labels of words alone have no phones to join.
        if before and phone.label and phone.word and before.word == phone.word:
            words[-1] = words[-1][0], phone.end, phone.word
        elif phone.word:
            words.append((phone.start, phone.end, phone.word))
    tiers = {"word": words, "phone": [phone[:3] for phone in phones if phone.label]}
    return {name: spans for name, spans in tiers.items() if spans}


def _curves(scene: Scene, test_scores: Mapping[str, Any]) -> list[dict[str, Any]]:
    """In the page's order. A tongue's many distances are `folded` away at the end."""
    tongues = [panel.tongue for panel in scene.panels if panel.tongue]
    estimate, real = scene.estimate, tongues[0].tracks if len(tongues) > 1 else scene.real
    if tongues and not estimate:
        channels = [Channel(name, "mm") for name in tongues[-1].columns]
        estimate = _without_intervals(channels, tongues[-1].tracks)
    curves = _of_channels(estimate, real) if estimate else []
    lines = tongues[-1].distances.shape[1] if tongues else 0
    on_map = []
    if tongues and tongues[-1].codes is not None:
        codes = _without_intervals(_MAP_AXES, tongues[-1].codes)
        on_map = _of_channels(codes, tongues[0].codes if len(tongues) > 1 else None)
    ordered = [*curves[lines:], *on_map, *(each | {"folded": True} for each in curves[:lines])]
    errors = {name: it["rmse"] for name, it in test_scores.items() if np.isfinite(it["rmse"] or 0)}
    return [each | {"rmse": errors.get(each["name"])} for each in ordered]


def _without_intervals(channels: Sequence[Channel], values: Values) -> Estimate:
    unknown = np.full_like(values, np.nan)
    return Estimate(tuple(channels), values, unknown, unknown)


def _of_channels(estimate: Estimate, real: Values | None) -> list[dict[str, Any]]:
    curves = []
    for index, channel in enumerate(estimate.channels):
        columns = zip(("real", "predicted", "low", "high"), (real, *estimate[1:]), strict=True)
        lines = {key: it[:, index] for key, it in columns if it is not None}
        lines = {
            key: line for key, line in lines.items() if key == "real" or np.isfinite(line).any()
        }
        everything = np.ma.masked_invalid(list(lines.values())).compressed()
        least, most = (everything.min(), everything.max()) if len(everything) else (0, 0)
        # Tracks come in any unit, so keep about three digits of their range.
        decimals = int(np.clip(2 - np.floor(np.log10(most - least or 1)), 0, 9))
        curves.append(
            {"name": channel.name, "label": channel.label, "decimals": decimals, "folded": False}
            | {"range": _rounded(np.array([least, most]), decimals)}
            | {"lines": {key: _rounded(line, decimals) for key, line in lines.items()}}
        )
    return curves


def _scale_bar(width: int, mm_per_pixel: float) -> tuple[str, float]:
    """Its text, and its length as a share of the frame's width."""
    size = width * (mm_per_pixel or 1)
    length = max((it for it in (2, 5, 10, 20, 50, 100) if it <= size / 5), default=1)
    return f"{length} {'mm' if mm_per_pixel else 'pixels'}", length / size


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
        sheets.append(_jpeg(sheet, 92))
    return sheets


def _jpeg(image: UInt8[np.ndarray, "height width"], quality: int) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality)
    return data_url("image/jpeg", file.getvalue())
