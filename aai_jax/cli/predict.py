"""`predict`: speech to MRI video, an array, tongue shapes or a viewer page."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from aai_jax.cli.configs import add_model_code_argument
from aai_jax.errors import InputError, try_each
from aai_jax.formats.audio import read_audio
from aai_jax.formats.files import refuse_overwriting, write_npy_blocks
from aai_jax.formats.video import WRITABLE_SUFFIXES, read_comment, to_uint8, write_video
from aai_jax.inversion.front_ends import Rows
from aai_jax.inversion.model import Images, InversionModel
from aai_jax.recording import SAMPLE_RATE
from aai_jax.runs import RunFolder

if TYPE_CHECKING:
    from aai_jax.cli.articulation import Articulation

log = logging.getLogger(__name__)

_MARK = "Predicted from sound"
_LEVEL_DB = 12
_SUFFIXES = (*WRITABLE_SUFFIXES, ".npy", ".html", ".csv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", type=Path, nargs="+", help="sound files, or videos with sound")
    parser.add_argument("--workdir", type=Path, required=True, help="an inversion run")
    parser.add_argument(
        "--out", type=Path, required=True, help=f"a {', '.join(_SUFFIXES)}, or a folder"
    )
    parser.add_argument(
        "--format",
        choices=[suffix[1:] for suffix in _SUFFIXES],
        help="of the files written to a folder (default: mp4)",
    )
    shapes = parser.add_argument_group("tongue shapes, also written as a .csv (default: the run's)")
    shapes.add_argument("--wall", default="", help="a CSV of x,y pixels along the outer wall")
    shapes.add_argument("--mm_per_pixel", type=float, default=0.0)
    shapes.add_argument("--tongue_run", type=Path, help="adds the path over this run's vowel map")
    add_model_code_argument(parser)


def main(args: argparse.Namespace) -> None:
    outputs = _plan(args.audio, args.out, args.format)
    run = RunFolder.open(args.workdir)
    if run.config.task != "inversion":
        raise InputError(f"{args.workdir} is a tongue run; predict needs a speech-to-MRI run")
    model = InversionModel.load(run)
    joined = None
    if args.wall or args.tongue_run or "shapes" in run.facts:
        from aai_jax.cli import articulation

        given = args.wall, args.mm_per_pixel, args.tongue_run
        joined = articulation.for_run(run, model.constants.mean_speech_frame, *given)
    for out in outputs.values():
        if out.suffix.lower() == ".csv" and not joined:
            raise InputError("tongue shapes need a wall: give --wall and --mm_per_pixel")
        for path in (out, out.with_suffix(".csv")) if joined else (out,):
            refuse_overwriting(path, [*args.audio, Path(args.wall)])
            _refuse_replacing_measurements(path)
    hears_level = run.config.features.name == "mgc_lsp"
    try_each(lambda source: _predict(model, hears_level, joined, source, outputs[source]), outputs)


def _refuse_replacing_measurements(path: Path) -> None:
    """A recording or its traced shapes may well have the name of its sound."""
    suffix = path.suffix.lower()
    if suffix in (".mp4", ".avi", ".csv", ".html") and path.is_file() and path.stat().st_size:
        if suffix == ".csv":
            with path.open("rb") as table:
                is_ours = table.readline().rstrip().endswith(b",predicted")
        elif suffix == ".html":
            is_ours = f'<p class="faint">{_MARK}'.encode() in path.read_bytes()
        else:
            is_ours = read_comment(path).startswith(_MARK)
        if not is_ours:
            raise InputError(f"{path} is there already, and is no prediction; choose another --out")


def _plan(sources: list[Path], out: Path, file_format: str | None) -> dict[Path, Path]:
    """The file to write for each input."""
    for source in sources:
        if not source.is_file():
            raise InputError(f"{source} {'is a folder' if source.is_dir() else 'does not exist'}")
    if out.is_dir() or not out.suffix:
        outputs = {source: out / f"{source.stem}.{file_format or 'mp4'}" for source in sources}
        if len({str(path).lower() for path in outputs.values()}) < len(outputs):
            raise InputError("two inputs have the same name; give each its own --out")
        return outputs
    if out.suffix.lower() not in _SUFFIXES:
        raise InputError(f"--out must be a folder or end in {', '.join(_SUFFIXES)}, not {out.name}")
    if file_format and out.suffix.lower() != f".{file_format}":
        raise InputError(f"--format={file_format} contradicts {out.name}; it is for a folder")
    if len(sources) > 1:
        raise InputError(f"there are {len(sources)} inputs, so --out must be a folder")
    return {sources[0]: out}


def _predict(
    model: InversionModel, hears_level: bool, joined: Articulation | None, source: Path, out: Path
) -> None:
    suffix, audio = out.suffix.lower(), read_audio(source)
    if suffix == ".html":
        from aai_jax.reports import viewer

        if len(audio) > viewer.MAX_SECONDS * SAMPLE_RATE:
            raise InputError(f"{source} is over a page's limit of {viewer.MAX_SECONDS} s; cut it")
    rows = model.front_end(audio, model.frame_rate)
    doubts = model.doubts(audio) or (_level_doubts(model, rows) if hears_level else [])
    notes = [f"{_MARK}: the vocal tract of {model.whose}.", *doubts]

    def draw(work: str) -> Iterator[Images]:
        with tqdm(total=len(rows), desc=work, unit="frame", leave=False, delay=1) as bar:
            for block in model.draw(rows):
                yield block
                bar.update(len(block))

    tongue = joined.follow(draw("tracing")) if joined else None
    frames = (frame for block in draw("drawing") for frame in to_uint8(block))
    if suffix == ".npy":
        write_npy_blocks(out, (len(rows), *model.constants.mean_frame.shape), draw("drawing"))
    elif suffix == ".html":
        panels = [viewer.Panel("predicted", np.stack(list(frames)), tongue)]
        wall, vowels = (joined.wall, joined.vowel_map()) if joined else (None, None)
        data = viewer.viewer_data(panels, audio, model.frame_rate, (), wall, vowels)
        viewer.write_viewer(out, source.name, notes, data)
    elif suffix != ".csv":
        write_video(out, frames, model.frame_rate, audio, " ".join(notes))
    written = {out: None}
    if tongue:
        from aai_jax.formats.shapes import write_shapes

        table = out if suffix == ".csv" else out.with_suffix(".csv")
        write_shapes(
            table,
            tongue.distances,
            tongue.points,
            model.frame_rate,
            codes=tongue.codes,
            predicted=True,
        )
        written[table] = None
    log.info("%s: %d frames. %s", " and ".join(map(str, written)), len(rows), notes[0])
    for doubt in notes[1:]:
        log.warning("Warning, %s: %s", source.name, doubt)


def _level_doubts(model: InversionModel, rows: Rows) -> list[str]:
    """The first MGC-LSP value is the gain, so the paper's networks depend on the sound's level."""
    usual = np.hypot(model.constants.feature_mean[0], model.constants.feature_scale[0])
    decibels = 10 * np.log10(np.mean(rows[:, 0] ** 2) / usual**2)
    if abs(decibels) < _LEVEL_DB:
        return []
    return [
        f"The sound's level is far from what the model was trained on, by {decibels:+.0f} dB; "
        f"this network hears level, so apply a gain of {-decibels:+.0f} dB."
    ]
