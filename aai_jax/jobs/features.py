"""Sound files to the first paper's features, for other tools to read."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from jax.typing import ArrayLike

from aai_jax import features
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError, try_each
from aai_jax.formats.audio import read_audio
from aai_jax.formats.files import atomic_write, write_npy
from aai_jax.formats.outputs import check_outputs
from aai_jax.progress import progress, say

KINDS: dict[str, Callable[..., ArrayLike]] = {
    "mgc_lsp": features.mgc_lsp,
    "f0": features.f0,
    "log_mel": features.log_mel,
}
_SPTK_KINDS = {".mgclsp": "mgc_lsp", ".lf0": "f0"}
_UNVOICED = -1e10  # SPTK's mark in a log F0 file.


def write_features(
    sources: list[Path],
    out: Path,
    kind: str | None,
    frame_rate: float,
    channel: int,
    overwrite: bool,
) -> None:
    """`out` is a `.npy`, `.mgclsp` or `.lf0` file, or a folder."""
    plan = _plan(sources, out, kind)
    check_outputs([path for paths in plan.values() for path in paths], sources, overwrite)

    def extract(source: Path) -> None:
        audio = read_audio(source, channel)
        for path in plan[source]:
            chosen = _SPTK_KINDS.get(path.suffix.lower(), kind or "mgc_lsp")
            values = np.asarray(KINDS[chosen](audio, SAMPLE_RATE, frame_rate))
            _write(path, values)
            say(f"{path}: {len(values)} frames of {chosen}")

    try_each(extract, progress(plan, "analysing", unit="file"))


def _plan(sources: list[Path], out: Path, kind: str | None) -> dict[Path, list[Path]]:
    """The files to write for each source."""
    suffix = out.suffix.lower()
    if out.is_dir() or not suffix:
        stems = [source.stem for source in sources]
        if repeated := {stem for stem in stems if stems.count(stem) > 1}:
            raise InputError(f"two inputs are named {min(repeated)}; give each its own --out")
        suffixes = [".npy"] if kind else list(_SPTK_KINDS)
        return {source: [out / (source.stem + end) for end in suffixes] for source in sources}
    if suffix not in (".npy", *_SPTK_KINDS):
        raise InputError(f"cannot write {out}; --out must be a .npy, .mgclsp, .lf0 or folder")
    if len(sources) > 1:
        raise InputError(f"{len(sources)} inputs cannot share {out}; give a folder as --out")
    if kind and _SPTK_KINDS.get(suffix, kind) != kind:
        raise InputError(f"a {suffix} file cannot hold {kind}; write a .npy")
    return {sources[0]: [out]}


def _write(path: Path, values: np.ndarray) -> None:
    if path.suffix.lower() == ".npy":
        return write_npy(path, values)
    if path.suffix.lower() == ".lf0":
        values = np.log(values, out=np.full_like(values, _UNVOICED), where=values > 0)
    with atomic_write(path) as partial:
        return values.astype("<f4").tofile(partial)
