"""`export`: a run's best weights and settings, with no recording, report, name or path."""

import argparse
import dataclasses
import logging
import shutil
import tempfile
from pathlib import Path

from ml_collections import ConfigDict

from aai_jax.errors import InputError
from aai_jax.runs import RunFolder
from aai_jax.training import checkpoints

log = logging.getLogger(__name__)

_PRIVATE_SETTINGS = {
    "data": ("path", "include", "wall", "manifest"),
    "shapes": ("wall", "tongue_run"),
}
_PRIVATE_FACTS = ("source", "trained_on")
_ENCODER_FILES = ("config.json", "*.safetensors", "*.index.json", "pytorch_model.bin")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="the run folder")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")


def main(args: argparse.Namespace) -> None:
    export_run(RunFolder.open(args.workdir), args.out)
    log.info("Wrote %s. The model still shows its speaker's anatomy.", args.out)


def export_run(run: RunFolder, out: Path, replace: bool = False) -> None:
    """The folder appears whole or not at all."""
    if not replace and out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is there already; export to a new folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=out.parent) as scratch:
        partial = Path(scratch) / "run"
        _copy_model(run, partial)
        if out.exists():
            out.rename(Path(scratch) / "replaced")
        partial.rename(out)


def _copy_model(run: RunFolder, out: Path) -> None:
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
    for marker in out.glob("checkpoints/**/commit_success.txt"):
        marker.write_text("")  # Orbax notes the folder's path in these.
    if (run.path / "tongue").is_dir():
        _copy_model(RunFolder.open(run.path / "tongue"), out / "tongue")


def _local_encoder(run: RunFolder) -> Path | None:
    name = run.config.get("features", {}).get("encoder")
    return run.path / name if name and (run.path / name).is_dir() else None
