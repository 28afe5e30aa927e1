"""Exporting a run's best weights and settings, with no recording, report, name or path."""

import dataclasses
import logging
import shutil
import tempfile
from os import PathLike
from pathlib import Path

from ml_collections import ConfigDict

from aai_jax.formats.outputs import check_folder, is_export, is_run
from aai_jax.jobs.process import library_call
from aai_jax.training import checkpoints
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

TONGUE_FOLDER = "tongue"  # Within an inversion run: its own copy of the tongue run.
_PRIVATE_SETTINGS = {
    "data": ("path", "include", "wall", "manifest"),
    "shapes": ("wall", "tongue_run"),
}
_PRIVATE_FACTS = ("source", "trained_on")
_ENCODER_FILES = ("config.json", "*.safetensors", "*.index.json", "pytorch_model.bin")
_EXPORT_FILES = {"config.json", "checkpoints", "encoder", TONGUE_FOLDER}


@library_call()
def export(run: str | PathLike[str], out: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Copies a run's model into the new folder `out`. `overwrite` lets it replace an export."""
    folder, out = RunFolder.open(run), Path(out)
    holds_only_an_export = is_export(out) and {it.name for it in out.iterdir()} <= _EXPORT_FILES
    check_folder(out, [folder.path], overwrite, is_replaceable=holds_only_an_export)
    copy_model(folder, out)
    log.info("Wrote %s. The model still shows its speaker's anatomy.", out)


def copy_model(run: RunFolder, out: Path) -> None:
    """Replaces `out`, which appears whole or not at all."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=out.parent) as scratch:
        partial = Path(scratch) / "run"
        _write_model(run, partial)
        if out.exists():
            out.rename(Path(scratch) / "replaced")
        partial.rename(out)


def _write_model(run: RunFolder, out: Path) -> None:
    settings = run.config.to_dict()
    for section, keys in _PRIVATE_SETTINGS.items():
        values = settings.get(section, {})
        values.update(dict.fromkeys(values.keys() & keys, ""))
    if encoder := _local_encoder(run):
        settings["features"]["encoder"] = "encoder"
        (out / "encoder").mkdir(parents=True)
        for file in {file for pattern in _ENCODER_FILES for file in encoder.glob(pattern)}:
            shutil.copyfile(file, out / "encoder" / file.name)
    facts = {key: value for key, value in run.facts.items() if key not in _PRIVATE_FACTS}
    dataclasses.replace(run, path=out, config=ConfigDict(settings), facts=facts).write()
    checkpoints.save(out / "checkpoints" / checkpoints.BEST, 0, run.best())
    if checkpoints.saved_epoch(audit := run.path / "checkpoints" / checkpoints.AUDIT) is not None:
        checkpoints.save(out / "checkpoints" / checkpoints.AUDIT, 0, checkpoints.restore(audit))
    for marker in out.glob("checkpoints/**/commit_success.txt"):
        marker.write_text("")  # Orbax notes the folder's path in these.
    if is_run(run.path / TONGUE_FOLDER):
        _write_model(RunFolder.open(run.path / TONGUE_FOLDER), out / TONGUE_FOLDER)


def _local_encoder(run: RunFolder) -> Path | None:
    name = run.config.get("features", {}).get("encoder")
    return run.path / name if name and (run.path / name).is_dir() else None
