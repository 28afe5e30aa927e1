"""What each run came to, and the sweep's CSV."""

import csv
import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from aai_jax.errors import InputError
from aai_jax.formats.files import write_csv
from aai_jax.presets.settings import flat_settings
from aai_jax.sweeps.trials import Outcome, Trial, as_text
from aai_jax.training.history import read_history

Scores = dict[str, float]

# These say what a variant is tried on, and how often. All other settings make the variant.
REPEATS = ("seed", "data.path", "data.speaker")
_SETS = (
    "test",
    "valid",
    "mean_frame",
    "valid_mean_frame",
    "pca",
    "test_repaired",
    "shapes",
    "measures",
)
_MOST_NAMED_SPEAKERS = 4


class DataFacts(NamedTuple):
    """What a trial's data turned out to be, whatever its config asked for."""

    speaker: str
    simulated: bool
    is_usc_timit: bool
    fingerprint: str
    test_set: str  # The fingerprint of the test split alone.
    minutes: float = 0.0  # Of training speech.


@dataclasses.dataclass(frozen=True)
class Result:
    """`scores` has keys such as "test.ssim", and is empty unless the trial is done."""

    name: str
    folder: Path
    config: ConfigDict
    outcome: Outcome
    facts: DataFacts | None
    variant: str
    data: str
    scores: Scores
    recordings: list[Scores]  # An inversion run's test scores, for each recording.
    labels: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # More columns for the CSV.

    @classmethod
    def read(
        cls,
        name: str,
        folder: Path,
        config: ConfigDict,
        outcome: Outcome,
        facts: DataFacts | None,
        variant: str,
        data: str,
    ) -> "Result":
        scores, recordings = {}, []
        if outcome.status == "done":
            try:
                scores, recordings = _read_scores(folder), _read_recordings(folder)
            except (ValueError, OSError) as error:
                raise InputError(
                    f"cannot read the scores of {folder} ({error}); evaluate it again"
                ) from error
        return cls(name, folder, config, outcome, facts, variant, data, scores, recordings)

    @property
    def seed(self) -> int:
        return self.config.seed

    @property
    def kind(self) -> str:
        """Runs of one kind share their scores: "inversion" to MRI, "tracks" or "tongue"."""
        return "tracks" if "test.coverage" in self.scores else self.config.task

    @property
    def test_set(self) -> str:
        return self.facts.test_set if self.facts else ""


def gather(trials: Sequence[Trial], facts: Mapping[Trial, DataFacts]) -> list[Result]:
    """The results of trials that have all ended."""
    varied = varied_keys(trials)
    keys = [key for key in varied if key not in REPEATS]
    by_name = {trial.name: trial for trial in trials}
    return [
        Result.read(
            trial.name,
            trial.folder,
            trial.config,
            trial.outcome() or Outcome("failed", "it never ran"),
            facts.get(trial),
            variant=_variant(trial, by_name.get(trial.start), keys),
            data=_data(trial, facts.get(trial), varied),
        )
        for trial in trials
    ]


def varied_keys(trials: Sequence[Trial]) -> list[str]:
    """The settings that the trials override with different values; the path in any case."""
    settings = [flat_settings(trial.config) for trial in trials]
    keys = dict.fromkeys([*(key for trial in trials for key in trial.keys), "data.path"])
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def describe_variant(base: str, settings: Mapping[str, Any], keys: Sequence[str]) -> str:
    parts = [
        settings[key] if key == "model.name" else f"{key}={as_text(settings[key])}"
        for key in keys
        if key in settings
    ]
    return ", ".join(filter(None, [base, *parts])) or settings["model.name"]


def describe_speakers(speakers: str, left_out: str) -> str:
    """A short label for `DataFacts.speaker`, which may hold dozens of names."""
    count = speakers.count(",") + 1
    if count <= _MOST_NAMED_SPEAKERS:
        return speakers
    return f"{count} speakers without {left_out}" if left_out else f"{count} speakers"


def _variant(trial: Trial, start: Trial | None, keys: Sequence[str]) -> str:
    settings = flat_settings(trial.config)
    if start:  # Trials that each start from a run with their own seed are repeats of one variant.
        theirs = flat_settings(start.config)
        shown = [key for key in start.keys if key not in REPEATS or theirs[key] != settings[key]]
        settings["init_from"] = f"({describe_variant('', theirs, shown)})"
    elif not settings.get("init_from"):
        settings.pop("init_from", None)
    return describe_variant(trial.base, settings, keys)


def _data(trial: Trial, facts: DataFacts | None, varied: Sequence[str]) -> str:
    data = trial.config.data
    speaker = facts.speaker if facts else data.speaker
    if "data.speaker" not in varied:  # Or two lists of one length would get the same label.
        speaker = describe_speakers(speaker, data.get("leave_out", ""))
    if "data.path" in varied:
        return ", ".join(filter(None, dict.fromkeys([data.path, speaker])))
    return speaker or Path(data.path).name or data.speaker


def _read_scores(folder: Path) -> Scores:
    metrics = json.loads((folder / "metrics.json").read_bytes())
    return {
        f"{part}.{name}": math.nan if value is None else value
        for part in _SETS
        for name, value in (metrics.get(part) or {}).items()
        if not isinstance(value, dict | list)
    }


def _read_recordings(folder: Path) -> list[Scores]:
    """A tongue run has none: its rows are shapes, and a token's shapes are near copies."""
    with (folder / "scores.csv").open(encoding="utf-8", newline="") as file:
        return [
            {f"test.{key}": float(cell or "nan") for key, cell in row.items() if key != "recording"}
            for row in csv.DictReader(file)
            if "recording" in row
        ]


def write_results(path: Path, results: Sequence[Result], varied: Sequence[str]) -> None:
    """A row for each run, with a column for each of the `varied` settings."""
    keys = [key for key in varied if key not in REPEATS]
    scores = dict.fromkeys(name for each in results for name in each.scores)

    def row(result: Result) -> dict[str, Any]:
        settings, history = flat_settings(result.config), read_history(result.folder)
        return {
            "trial": result.name,
            "status": result.outcome.status,
            "variant": result.variant,
            "data": result.data,
            "seed": result.seed,
            **result.labels,
            **{key: _cell(settings.get(key)) for key in keys},
            "simulated": result.facts and result.facts.simulated,
            "test_set": result.test_set[:12],
            "epochs": len(history),
            "seconds": sum(epoch["seconds"] for epoch in history),
            **{name: result.scores.get(name) for name in scores},
            "message": result.outcome.message,
        }

    rows = [row(each) for each in results]
    write_csv(path, list(rows[0]), (each.values() for each in rows))


def _cell(value: Any) -> Any:
    return str(tuple(value)) if isinstance(value, list) else value  # "13-15" would become a date.
