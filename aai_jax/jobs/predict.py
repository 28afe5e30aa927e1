"""The `predict` command's job: it checks what was asked for, and opens the run."""

import json
import logging
import math
from pathlib import Path
from typing import NamedTuple

from aai_jax.errors import InputError, try_each
from aai_jax.formats.outputs import check_outputs
from aai_jax.formats.video_writing import WRITABLE_SUFFIXES
from aai_jax.inversion import stored
from aai_jax.inversion.model import InversionModel, choose_speaker
from aai_jax.inversion.verdicts import verdict
from aai_jax.jobs.prediction import About, Options, Predictor
from aai_jax.training.runs import RunFolder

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
    options: Options,
    overwrite: bool,
) -> None:
    """Any tracks or measures are written too, as a `.csv` beside each output."""
    _plan(sources, out, file_format)  # Its faults come first, as they need no run to be told.
    if not 0 <= shapes.mm_per_pixel < math.inf:
        raise InputError(f"--mm_per_pixel must be a positive number, not {shapes.mm_per_pixel}")
    if options.labels and len(sources) > 1:
        raise InputError(f"--labels is for one input at a time, not {len(sources)}")
    if options.labels and not options.labels.is_file():
        raise InputError(f"--labels must name a file, and {options.labels} is none")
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
    inputs += [options.labels] if options.labels else []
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
    about = _about(own, model, shapes.mm_per_pixel) if suffix == ".html" else None
    predictor = Predictor(model, tracer, options, about)
    try_each(lambda source: predictor.write(source, outputs[source]), outputs)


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


def _about(run: RunFolder, model: InversionModel, mm_per_pixel: float) -> About:
    """The run's name and test error, for the speaker whom `run` and `model` are of."""
    from aai_jax.jobs.articulation import pixel_size_of

    names = {"Run": run.path.resolve().name, "Trained on": run.facts.get("source", "")}
    mm_per_pixel = mm_per_pixel or pixel_size_of(run)
    try:
        scores = json.loads((run.path / "metrics.json").read_bytes())
        scores = scores["speakers"][model.name] if run.has_several_speakers else scores
        result = verdict(scores)
    except (OSError, ValueError, KeyError, TypeError):  # An export keeps no scores.
        r2 = run.facts.get("valid_r2")
        known = "" if r2 is None else f"; its r2 on validation data was {r2:.3f}"
        return About(names, f"This model comes without test scores{known}.", None, mm_per_pixel)
    measures = scores.get("measures") if model.measures else None
    if measures:
        result += f" Its measures have a test RMSE of {measures['rmse']:.1f} mm."
    return About(names, result, scores["test"] if model.channels else measures, mm_per_pixel)
