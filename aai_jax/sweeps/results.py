"""What each trial came to, and the sweep's CSV."""

import csv
import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from aai_jax.formats.files import write_csv
from aai_jax.runs import flat_settings
from aai_jax.sweeps.trials import Outcome, Trial, as_text
from aai_jax.training.history import read_history

Scores = dict[str, float]

# These say what a variant is tried on, and how often. All other settings make the variant.
_REPEATS = ("seed", "data.path", "data.speaker")
_SETS = ("test", "valid", "mean_frame", "valid_mean_frame", "pca", "test_repaired", "shapes")


class DataFacts(NamedTuple):
    """What a trial's data turned out to be, whatever its config asked for."""

    speaker: str
    simulated: bool
    is_usc_timit: bool
    fingerprint: str
    test_set: str  # The fingerprint of the test split alone.


@dataclasses.dataclass(frozen=True)
class Result:
    """`scores` has keys such as "test.ssim", and is empty unless the trial is done."""

    trial: Trial
    outcome: Outcome
    facts: DataFacts | None
    variant: str
    data: str
    scores: Scores
    recordings: list[Scores]  # An inversion run's test scores, for each recording.

    @property
    def seed(self) -> int:
        return self.trial.config.seed

    @property
    def test_set(self) -> str:
        return self.facts.test_set if self.facts else ""


def gather(trials: Sequence[Trial], facts: Mapping[Trial, DataFacts]) -> list[Result]:
    """The results of trials that have all ended."""
    varied = varied_keys(trials)
    results = []
    for trial in trials:
        outcome, known = trial.outcome() or Outcome("failed", "it never ran"), facts.get(trial)
        done = outcome.status == "done"
        results.append(
            Result(
                trial,
                outcome,
                known,
                variant=_variant(trial, [key for key in varied if key not in _REPEATS]),
                data=_data(trial, known, with_path="data.path" in varied),
                scores=_read_scores(trial.folder) if done else {},
                recordings=_read_recordings(trial) if done else [],
            )
        )
    return results


def varied_keys(trials: Sequence[Trial]) -> list[str]:
    """The settings that the trials override with different values; the path in any case."""
    settings = [flat_settings(trial.config) for trial in trials]
    keys = dict.fromkeys([*(key for trial in trials for key in trial.keys), "data.path"])
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def _variant(trial: Trial, keys: Sequence[str]) -> str:
    settings = flat_settings(trial.config)
    parts = [
        settings[key] if key == "model.name" else f"{key}={as_text(settings[key])}"
        for key in keys
        if key in settings
    ]
    return ", ".join(filter(None, [trial.base, *parts])) or trial.config.model.name


def _data(trial: Trial, facts: DataFacts | None, with_path: bool) -> str:
    path, speaker = trial.config.data.path, facts.speaker if facts else trial.config.data.speaker
    if with_path:
        return ", ".join(filter(None, dict.fromkeys([path, speaker])))
    return speaker or Path(path).name or trial.config.data.speaker


def _read_scores(folder: Path) -> Scores:
    metrics = json.loads((folder / "metrics.json").read_bytes())
    return {
        f"{part}.{name}": math.nan if value is None else value
        for part in _SETS
        for name, value in (metrics.get(part) or {}).items()
        if not isinstance(value, dict | list)
    }


def _read_recordings(trial: Trial) -> list[Scores]:
    if trial.config.task != "inversion":
        return []  # A tongue run has a row for each shape, and a token's shapes are near copies.
    with (trial.folder / "scores.csv").open(encoding="utf-8", newline="") as file:
        return [
            {f"test.{key}": float(cell or "nan") for key, cell in row.items() if key != "recording"}
            for row in csv.DictReader(file)
        ]


def write_results(path: Path, results: Sequence[Result]) -> None:
    """A row for each trial."""
    keys = [key for key in varied_keys([each.trial for each in results]) if key not in _REPEATS]
    scores = dict.fromkeys(name for each in results for name in each.scores)

    def row(result: Result) -> dict[str, Any]:
        settings, history = flat_settings(result.trial.config), read_history(result.trial.folder)
        return {
            "trial": result.trial.name,
            "status": result.outcome.status,
            "variant": result.variant,
            "data": result.data,
            "seed": result.seed,
            **{key: _cell(settings.get(key)) for key in keys},
            "simulated": result.facts and result.facts.simulated,
            "test_set": result.test_set[:12],
            "epochs": len(history),
            "seconds": sum(epoch.seconds for epoch in history),
            **{name: result.scores.get(name) for name in scores},
            "message": result.outcome.message,
        }

    rows = [row(each) for each in results]
    write_csv(path, list(rows[0]), (each.values() for each in rows))


def _cell(value: Any) -> Any:
    return str(tuple(value)) if isinstance(value, list) else value  # "13-15" would become a date.
