"""Scoring a run again, or on other data, and writing the results."""

import contextlib
import dataclasses
import itertools
import logging
from os import PathLike
from pathlib import Path
from typing import Any

from aai_jax.errors import InputError
from aai_jax.formats import outputs
from aai_jax.formats.files import as_json, write_json, write_text
from aai_jax.jobs.process import library_call
from aai_jax.jobs.tasks import Results, Task, task_of
from aai_jax.presets.settings import with_settings
from aai_jax.training import runs
from aai_jax.training.modules import Choice
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

_SOURCE_NOTE = "source.txt"


@library_call()
def evaluate(
    run: str | PathLike[str],
    data: Any = None,
    *,
    out: str | PathLike[str] | None = None,
    network: Choice | None = None,
    report: bool = True,
    overwrite: bool = False,
    channel: int | None = None,
    tier: str | None = None,
) -> dict[str, Any]:
    """The scores of a run or an export, as in `metrics.json`.

    Args:
        run: Its folder.
        data: By default, the run's own data. Of a corpus, the test split is scored. Of a path or a
            list of recordings, everything is.
        out: A folder for the scores and the report. Without it, nothing is written.
        network: The one that was passed to `train`, if any.
        report: Whether `out` also gets the report, its figures and its video.
        overwrite: Whether files in `out` may be replaced.
        channel: For the files of a path, in place of the run's `data.channel`.
        tier: Likewise, in place of `data.tier`.
    """
    folder = RunFolder.open(run)
    path = Path(data) if isinstance(data, str | PathLike) else None
    given = {"data.channel": channel, "data.tier": tier}
    if changes := {key: value for key, value in given.items() if value is not None}:
        if not path:
            raise InputError("a channel or a tier is for other recordings; give their path too")
        folder = dataclasses.replace(folder, config=with_settings(folder.config, changes))
    task, is_own = task_of(folder.config), False
    if out is not None:
        out = Path(out)
        _refuse_exports(out)
        is_own = (path or data is None) and out.resolve() == own_folder(folder, path).resolve()
        if not is_own:
            outputs.check_outputs(_files_in(out, folder, report), filter(None, [path]), overwrite)
        elif path:
            outputs.check_outputs([out / "scores.csv"], [path], overwrite=True)
    with runs.claim(folder.path) if is_own else contextlib.nullcontext():
        results = task.evaluate(folder, path or data, network)
        if out is not None:
            if is_own and path:
                write_text(out / _SOURCE_NOTE, str(path.resolve()))
            write_results(task, results, out, report)
    return as_json(results.scores)


def own_folder(run: RunFolder, data: Path | None) -> Path:
    """Where a run keeps its scores on `data`: named after it, with a number if that is taken."""
    if data is None:
        return run.path
    source = data.resolve()
    names = itertools.chain([source.stem], (f"{source.stem}-{n}" for n in itertools.count(2)))
    folders = (run.path / "evaluations" / name for name in names)
    return next(each for each in folders if not each.exists() or _source_of(each) == str(source))


def write_results(
    task: Task, results: Results, out: Path, report: bool, brief: bool = False
) -> None:
    metrics = out / "metrics.json"
    before = metrics.read_bytes() if metrics.exists() else None
    task.write_scores(results, out)
    write_json(metrics, results.scores)
    if (brief or not report) and outputs.is_run(out) and metrics.read_bytes() != before:
        for folder in (out, *(out / outputs.SPEAKERS).glob("*/")):
            for outdated in outputs.REPORT:
                (folder / outdated).unlink(missing_ok=True)
    if report:
        task.write_report(results, out, brief)
        log.info("Report: %s", out / "report.html")


def _files_in(out: Path, run: RunFolder, report: bool) -> list[Path]:
    names = (*outputs.SCORES, *outputs.REPORT) if report else outputs.SCORES
    folders = dict.fromkeys([out, *(out / each.subfolder for each in run.speakers.values())])
    return [folder / name for folder in folders for name in names]


def _source_of(folder: Path) -> str:
    note = folder / _SOURCE_NOTE
    return note.read_text(encoding="utf-8") if note.exists() else ""


def _refuse_exports(out: Path) -> None:
    for folder in (out.resolve(), *out.resolve().parents):
        if outputs.is_export(folder):
            raise InputError(
                f"{folder} is an export, which must hold no recording; "
                "give a folder outside it as --out"
            )
