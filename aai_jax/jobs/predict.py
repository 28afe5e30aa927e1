"""From files of speech to MRI video, an array, a table of measures or tracks, or a viewer page."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aai_jax.data.tongue.grid import LINES
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError, try_each
from aai_jax.formats.audio import read_audio
from aai_jax.formats.files import write_npy_blocks
from aai_jax.formats.outputs import check_outputs
from aai_jax.formats.shapes import write_predicted_tracks, write_shapes
from aai_jax.formats.video import PREDICTED, to_uint8
from aai_jax.formats.video_writing import WRITABLE_SUFFIXES, write_video
from aai_jax.inversion import stored
from aai_jax.inversion.model import Frames, InversionModel, choose_speaker
from aai_jax.progress import progress
from aai_jax.training.runs import RunFolder

if TYPE_CHECKING:
    from aai_jax.jobs.articulation import Articulation

log = logging.getLogger(__name__)

SUFFIXES = (*WRITABLE_SUFFIXES, ".npy", ".html", ".csv")


class ShapeOptions(NamedTuple):
    """Each takes the place of the run's own."""

    wall: str = ""
    mm_per_pixel: float = 0.0
    tongue_run: Path | None = None


def predict_files(
    workdir: Path,
    sources: list[Path],
    out: Path,
    file_format: str | None,
    speaker: str,
    shapes: ShapeOptions,
    overwrite: bool,
) -> None:
    """Any tracks or measures are written too, as a `.csv` beside each output."""
    _plan(sources, out, file_format)  # Its faults come first, as they need no run to be told.
    run = RunFolder.open(workdir)
    if run.config.task != "inversion":
        raise InputError(f"{workdir} is a tongue run; predict needs a run that learnt from speech")
    speaker = choose_speaker(list(run.speakers), speaker)
    own = run.speakers[speaker]
    is_tracks = "channels" in own.facts
    outputs = _plan(sources, out, file_format, "csv" if is_tracks else "mp4")
    suffix = next(iter(outputs.values())).suffix.lower()
    if is_tracks and any(shapes):
        raise InputError(f"{workdir} predicts tracks, so it takes no wall and no tongue run")
    if is_tracks and suffix in WRITABLE_SUFFIXES:
        raise InputError(f"{workdir} predicts tracks, not video; write a .csv, .npy or .html")
    has_table = bool(is_tracks or shapes.wall or shapes.tongue_run or "shapes" in own.facts)
    if suffix == ".csv" and not has_table:
        raise InputError(
            "tongue shapes need a wall: repeat the run's command with shapes.wall and "
            "shapes.mm_per_pixel, or give --wall and --mm_per_pixel here"
        )
    tables = [it.with_suffix(".csv") for it in outputs.values() if has_table and suffix != ".csv"]
    inputs = [*sources, Path(shapes.wall), Path(run.config.shapes.wall)]
    if run.config.shapes.wall:
        inputs += Path(run.config.shapes.wall).glob("*")  # A folder has a wall for each speaker.
    check_outputs(outputs.values(), inputs, overwrite)
    try:
        check_outputs(tables, inputs, overwrite)
    except InputError as error:
        raise InputError(f"a table is written beside each output, but {error}") from error

    model, tracer = stored.Stored.read(run).model(run).speakers[speaker], None
    if has_table and not is_tracks:
        from aai_jax.jobs import articulation

        tracer = articulation.for_run(own, model.constants.mean_speech_frame, *shapes)
        own_size = own.facts.get("shapes", {}).get("mm_per_pixel")
        if not shapes.wall and shapes.mm_per_pixel in (0, own_size):
            model = stored.with_measures(model, run).speakers[speaker]
        if not model.measures:
            log.info("No measures were learnt for this wall. They are traced, without intervals.")
    try_each(lambda source: _predict(model, tracer, source, outputs[source]), outputs)


def _plan(
    sources: list[Path], out: Path, file_format: str | None, usual: str = ""
) -> dict[Path, Path]:
    """The file to write for each input."""
    for source in sources:
        if not source.is_file():
            raise InputError(f"{source} {'is a folder' if source.is_dir() else 'does not exist'}")
    if out.is_dir() or not out.suffix:
        return {source: out / f"{source.stem}.{file_format or usual}" for source in sources}
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"--out must be a folder or end in {', '.join(SUFFIXES)}, not {out.name}")
    if file_format and out.suffix.lower() != f".{file_format}":
        raise InputError(f"--format={file_format} contradicts {out.name}; it is for a folder")
    if len(sources) > 1:
        raise InputError(f"there are {len(sources)} inputs, so --out must be a folder")
    return {sources[0]: out}


def _predict(model: InversionModel, tracer: Articulation | None, source: Path, out: Path) -> None:
    suffix, audio = out.suffix.lower(), read_audio(source)
    if suffix == ".html":
        from aai_jax.reports import viewer

        if len(audio) > viewer.MAX_SECONDS * SAMPLE_RATE:
            raise InputError(f"{source} is over a page's limit of {viewer.MAX_SECONDS} s; cut it")
    (inputs, warnings), count = model.analyse(audio), model.frame_count(audio)
    notes = [f"{PREDICTED} from sound: the vocal tract of {model.speaker}.", *warnings]

    def blocks(work: str) -> Iterator[Frames]:
        with progress(None, work, total=count, unit="frame") as bar:
            for block in model.predict_blocks(inputs, count):
                yield block
                bar.update(len(block))

    of_tracks, tongue = model if model.channels else model.measures, None
    estimate = of_tracks.estimate(inputs, audio, count) if of_tracks else None
    if tracer:
        tongue = (
            tracer.from_columns(estimate.columns) if estimate else tracer.follow(blocks("tracing"))
        )
    frames = (frame for block in blocks("predicting") for frame in to_uint8(block))
    if suffix == ".npy":
        write_npy_blocks(out, (count, *model.image_shape), blocks("predicting"), notes[0])
    elif suffix == ".html":
        panels = (
            [] if model.channels else [viewer.Panel("predicted", np.stack(list(frames)), tongue)]
        )
        wall, vowels = (tracer.wall, tracer.vowel_map()) if tracer else (None, None)
        # The 13 distances are drawn on the frames.
        curves = estimate.part(channels=slice(LINES, None)) if estimate and tongue else estimate
        data = viewer.viewer_data(panels, audio, model.frame_rate, (), wall, vowels, curves)
        viewer.write_viewer(out, source.name, notes, data)
    elif suffix != ".csv":
        write_video(out, frames, model.frame_rate, audio, " ".join(notes))
    table = out if suffix == ".csv" else out.with_suffix(".csv")
    if tongue:
        bounds = estimate.bounds if estimate else None
        write_shapes(table, tongue, model.frame_rate, predicted=True, bounds=bounds)
    elif estimate:
        write_predicted_tracks(table, estimate.columns | estimate.bounds, model.frame_rate)
    written = f"{out} and {table}" if (tongue or estimate) and table != out else out
    log.info("%s: %d frames. %s", written, count, notes[0])
    for warning in warnings:
        log.warning("Warning, %s: %s", source.name, warning)
