"""Exporting a run's best weights and settings, with no recording, report, name or path."""

import dataclasses
import logging
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from aai_jax.data.speakers import ALL, names_in
from aai_jax.formats.outputs import SPEAKERS, check_folder, is_export, is_run
from aai_jax.inversion.model import choose_speaker
from aai_jax.inversion.stored import measures_folder, only_speakers
from aai_jax.jobs.process import library_call
from aai_jax.training import checkpoints
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

TONGUE_FOLDER = "tongue"  # Within an inversion run: its own copy of the tongue run.
_PRIVATE_SETTINGS = {
    "": ("init_from",),
    "data": ("path", "include", "leave_out", "wall", "manifest"),
    "shapes": ("wall", "tongue_run"),
}
_PRIVATE_FACTS = ("source", "trained_on", "start_cautions")
_ENCODER_FILES = ("config.json", "*.safetensors", "*.index.json", "pytorch_model*.bin")
_EXPORT_FILES = {"config.json", "checkpoints", "encoder", SPEAKERS, TONGUE_FOLDER}


@library_call()
def export(
    run: str | PathLike[str],
    out: str | PathLike[str],
    *,
    speaker: str | Sequence[str] = "",
    overwrite: bool = False,
) -> None:
    """Copies a run's model into the new folder `out`.

    Args:
        run: The folder of a run or of an export.
        out: A new folder.
        speaker: A name or a list of them. The model's other speakers are left out.
        overwrite: Whether an earlier export in `out` may be replaced.
    """
    folder, out = RunFolder.open(run), Path(out)
    wanted = [] if speaker == ALL else names_in(speaker)
    kept = [choose_speaker(list(folder.speakers), name) for name in wanted]
    holds_only_an_export = is_export(out) and {it.name for it in out.iterdir()} <= _EXPORT_FILES
    check_folder(out, [folder.path], overwrite, is_replaceable=holds_only_an_export)
    copy_model(folder, out, kept)
    log.info("Wrote %s. The model still shows the anatomy of each speaker that it keeps.", out)


def copy_model(run: RunFolder, out: Path, speakers: Sequence[str] = ()) -> None:
    """Replaces `out`, which appears whole or not at all. By default it keeps every speaker."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=out.parent) as scratch:
        partial = Path(scratch) / "run"
        _write_model(run, partial, speakers)
        if out.exists():
            out.rename(Path(scratch) / "replaced")
        partial.rename(out)


def _write_model(run: RunFolder, out: Path, speakers: Sequence[str] = ()) -> None:
    settings, facts, arrays = _public_settings(run), _public_facts(run.facts), run.best()
    if run.has_several_speakers:
        several = facts["speakers"]
        names = [name for name in several if name in speakers or not speakers]
        arrays = only_speakers(arrays, [list(several).index(name) for name in names])
        facts["speakers"] = {name: _public_facts(several[name]) for name in names}
        settings["data"]["speaker"] = ",".join(names)
    if encoder := _local_encoder(run):
        settings["features"]["encoder"] = "encoder"
        (out / "encoder").mkdir(parents=True)
        for file in {file for pattern in _ENCODER_FILES for file in encoder.glob(pattern)}:
            shutil.copyfile(file, out / "encoder" / file.name)
    exported = dataclasses.replace(run, path=out, config=ConfigDict(settings), facts=facts)
    exported.write()
    checkpoints.save(out / "checkpoints" / checkpoints.BEST, 0, arrays)
    for each in exported.speakers.values():
        parts = [each.subfolder / "checkpoints" / checkpoints.AUDIT]
        if measures := each.facts.get("measures"):
            folder = measures_folder(each, measures["key"]).relative_to(out)
            parts.append(folder / "checkpoints" / checkpoints.BEST)
        for part in parts:
            if checkpoints.saved_epoch(run.path / part) is not None:
                checkpoints.save(out / part, 0, checkpoints.restore(run.path / part))
    for marker in out.rglob("commit_success.txt"):
        marker.write_text("")  # Orbax notes the folder's path in these.
    if is_run(run.path / TONGUE_FOLDER):
        _write_model(RunFolder.open(run.path / TONGUE_FOLDER), out / TONGUE_FOLDER)


def _public_settings(run: RunFolder) -> dict[str, Any]:
    settings = run.config.to_dict()
    for section, keys in _PRIVATE_SETTINGS.items():
        values = settings.get(section, {}) if section else settings
        values.update(dict.fromkeys(values.keys() & keys, ""))
    if isinstance(settings.get("shapes", {}).get("mm_per_pixel"), str):
        settings["shapes"]["mm_per_pixel"] = 0.0  # It names speakers. Their facts hold the values.
    return settings


def _public_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in facts.items() if key not in _PRIVATE_FACTS}


def _local_encoder(run: RunFolder) -> Path | None:
    name = run.config.get("features", {}).get("encoder")
    return run.path / name if name and (run.path / name).is_dir() else None
