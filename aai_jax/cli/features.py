"""`features`: sound files to the first paper's features, for other tools to read."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jax.typing import ArrayLike
from tqdm import tqdm

from aai_jax import features
from aai_jax.errors import InputError, try_each
from aai_jax.formats.audio import read_audio
from aai_jax.formats.files import atomic_write, refuse_overwriting, write_npy
from aai_jax.recording import SAMPLE_RATE

_KINDS: dict[str, Callable[..., ArrayLike]] = {
    "mgc_lsp": features.mgc_lsp,
    "f0": features.f0,
    "log_mel": features.log_mel,
}
_SPTK_KINDS = {".mgclsp": "mgc_lsp", ".lf0": "f0"}
_UNVOICED = -1e10  # SPTK's mark in a log F0 file.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", type=Path, help="sound files, or videos with sound")
    parser.add_argument(
        "--out",
        required=True,
        type=Path,
        help="a .npy, .mgclsp or .lf0 file; or a folder, for each input's .mgclsp and .lf0",
    )
    parser.add_argument(
        "--kind",
        choices=_KINDS,
        help="what a .npy holds (default: mgc_lsp); with a folder, write such .npy files instead",
    )
    parser.add_argument(
        "--frame_rate",
        type=float,
        default=features.PAPER_FRAME_RATE,
        help="frames a second (default: the paper's 20000/863)",
    )


def main(args: argparse.Namespace) -> None:
    plan = _plan(args.audio, args.out, args.kind)
    for outputs in plan.values():
        for path in outputs:
            refuse_overwriting(path, args.audio)

    def extract(source: Path) -> None:
        audio = read_audio(source)
        for path in plan[source]:
            kind = _SPTK_KINDS.get(path.suffix.lower(), args.kind or "mgc_lsp")
            values = np.asarray(_KINDS[kind](audio, SAMPLE_RATE, args.frame_rate))
            _write(path, values)
            tqdm.write(f"{path}: {len(values)} frames of {kind}")

    try_each(extract, tqdm(plan, unit="file", delay=2, disable=None))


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
