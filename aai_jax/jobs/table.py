"""Comparing finished runs, as a sweep compares its trials."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from aai_jax.errors import InputError
from aai_jax.formats.files import write_text
from aai_jax.formats.outputs import check_outputs
from aai_jax.presets.settings import flat_settings
from aai_jax.reports.sweep_tables import Comparison
from aai_jax.sweeps import results
from aai_jax.sweeps.results import REPEATS, DataFacts, Result
from aai_jax.sweeps.statistics import group_by
from aai_jax.sweeps.trials import Outcome
from aai_jax.training.runs import RunFolder

_MOST_SETTINGS_IN_A_NAME = 3  # With more, a variant takes the name of its first folder.


def table(
    *runs: str | PathLike[str], out: str | PathLike[str] | None = None, overwrite: bool = False
) -> Comparison:
    """The runs' scores, and each variant's paired differences from the first run's.

    Runs that differ only in seed or data are one variant. The result prints as text, and has
    `latex()`. `out` is a `.tex`, a `.csv` with a row for each run, or a folder for both.
    """
    files = _planned_files(out)
    check_outputs(files, [], overwrite)
    if not all(isinstance(each, str | PathLike) for each in runs):
        raise InputError("give each run as an argument of its own, as in table(*runs)")
    if sweeps := [each for each in map(Path, runs) if (each / "trials").is_dir()]:
        raise InputError(f"{sweeps[0]} is a sweep; its runs are {sweeps[0]}/trials/*")
    folders = [RunFolder.open(path) for path in dict.fromkeys(Path(it).resolve() for it in runs)]
    if not folders:
        raise InputError("give the folders of the runs to compare")
    for run in folders:
        if not (run.path / "metrics.json").is_file():
            raise InputError(f"{run.path} has no scores: it is unfinished, or an export")
    if len({run.config.task for run in folders}) > 1:
        raise InputError("inversion and tongue runs share no score; give each its own table")

    names = _distinct_names([run.path for run in folders])
    facts = _data_facts(folders)
    data = _data_names(folders, facts)
    variants = _variants(folders, names, data)
    found = [
        Result.read(
            names[n], run.path, run.config, Outcome("done", ""), facts[n], variants[n], data[n]
        )
        for n, run in enumerate(folders)
    ]
    if len({each.kind for each in found}) > 1:
        raise InputError("runs of MRI and of tracks cannot be compared; give each its own table")
    comparison = Comparison.of(found)
    for file in files:
        if file.suffix.lower() == ".tex":
            write_text(file, comparison.latex())
        else:
            results.write_results(file, found, _varied([_settings(run) for run in folders]))
    return comparison


def _planned_files(out: str | PathLike[str] | None) -> list[Path]:
    if out is None:
        return []
    path = Path(out)
    if path.is_dir() or not path.suffix:
        return [path / "table.tex", path / "results.csv"]
    if path.suffix.lower() not in (".tex", ".csv"):
        raise InputError(f"cannot write {path}; --out must be a .tex, a .csv or a folder")
    return [path]


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """The shortest endings of the paths that tell them apart."""
    for depth in range(1, max((len(path.parts) for path in paths), default=0)):
        names = ["/".join(path.parts[-depth:]) for path in paths]
        if len(set(names)) == len(paths):
            return names
    return list(map(str, paths))


def _data_facts(runs: Sequence[RunFolder]) -> list[DataFacts]:
    # Format 1 has no fingerprint of its test set, but the same data has the same one.
    test_sets = {run.fingerprint: run.facts["test_set"] for run in runs if "test_set" in run.facts}
    return [
        DataFacts(
            run.config.data.speaker if run.config.task == "tongue" else ",".join(run.speakers),
            run.facts["simulated"],
            run.facts.get("is_usc_timit", False),
            run.fingerprint,
            test_sets.get(run.fingerprint, run.fingerprint),
        )
        for run in runs
    ]


def _data_names(runs: Sequence[RunFolder], facts: Sequence[DataFacts]) -> list[str]:
    """One name for each test set, and for a tongue run's splits of one file."""
    names: dict[object, str] = {}
    keys = []
    for run, known in zip(runs, facts, strict=True):
        data = run.config.data
        key = (data.path, data.speaker) if run.config.task == "tongue" else known.test_set
        if key not in names:
            speakers = results.describe_speakers(known.speaker, data.get("leave_out", ""))
            name = speakers or Path(data.path).name or "data"
            names[key] = f"{name} ({len(names) + 1})" if name in names.values() else name
        keys.append(key)
    return [names[key] for key in keys]


def _settings(run: RunFolder) -> dict[str, Any]:
    """All that makes a variant. A passed optimiser is known by its first steps."""
    settings = {key: it for key, it in flat_settings(run.config).items() if key not in REPEATS}
    if steps := run.facts.get("first_steps"):
        settings["train.optimizer"] = f"own (first step {steps[0]:.2g})"
    return {key: value for key, value in settings.items() if value is not None}


def _varied(settings: Sequence[dict[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def _variants(runs: Sequence[RunFolder], names: Sequence[str], data: Sequence[str]) -> list[str]:
    """Each run's model, with the settings in which it differs from other runs of that model."""
    settings, variants = [_settings(run) for run in runs], list(names)
    if any(run.config.data.path != "phantom" for run in runs):
        for each in settings:
            each.pop("data.phantom_seconds", None)
    starts = list(dict.fromkeys(each["init_from"] for each in settings if each.get("init_from")))
    short = dict(zip(starts, _distinct_names(list(map(Path, starts))), strict=True))
    for each in settings:
        if start := each.pop("init_from", ""):
            each["init_from"] = short[start]
    for model, members in group_by(range(len(runs)), lambda n: settings[n]["model.name"]).items():
        keys = _varied([settings[n] for n in members])
        for alike in group_by(members, lambda n: json.dumps(settings[n], sort_keys=True)).values():
            conditions = {(data[n], runs[n].config.seed) for n in alike}
            is_unnamed = len(alike) > 1 and settings[alike[0]].get("loss.name") == "<lambda>"
            if len(conditions) < len(alike) or is_unnamed:
                continue  # They differ in something that no config shows, such as a network's code.
            name = names[alike[0]]
            if len(keys) <= _MOST_SETTINGS_IN_A_NAME:
                name = results.describe_variant(model, settings[alike[0]], keys)
            for n in alike:
                variants[n] = name
    return variants
