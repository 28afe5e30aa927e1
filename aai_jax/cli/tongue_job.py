"""A tongue run from end to end: data, training, scores and the report."""

import dataclasses
import logging
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from aai_jax import runs
from aai_jax.errors import InputError
from aai_jax.formats.files import refuse_overwriting, write_csv, write_json
from aai_jax.reports.tongue import write_report
from aai_jax.runs import RunFolder
from aai_jax.tongue import experiment, scoring
from aai_jax.tongue.geometry import CONVENTIONS, Geometry
from aai_jax.tongue.loading import load_shapes, phantom_dataset
from aai_jax.tongue.measuring import measure
from aai_jax.tongue.model import TongueModel
from aai_jax.tongue.reading import Choice, read_dataset
from aai_jax.tongue.results import Results
from aai_jax.tongue.shapes import LABELS, Dataset, Shapes
from aai_jax.tongue.sources import Setup, find_sources
from aai_jax.training import driver
from aai_jax.training.sharding import is_main_process

log = logging.getLogger(__name__)

_FEWEST_TO_CENTRE = 5  # One shape of each of five vowels, the commonest vowel system.


def prepare(config: ConfigDict) -> Dataset:
    """Reads, divides and measures the shapes."""
    experiment.check_settings(config)
    dataset = load_shapes(config.data, config.seed)
    _describe(dataset)
    return dataset


def train(config: ConfigDict, workdir: Path) -> None:
    earlier = runs.check_resumable(workdir, resumed := _with_split_rule_of(workdir, config))
    config = resumed if earlier else config
    lengthened = earlier and earlier.config.train.max_epochs != config.train.max_epochs
    if lengthened and config.model.name == "tsdr_ae":
        raise InputError(
            "train.max_epochs also bounds the earlier stages of tsdr_ae, so this run cannot be "
            "carried on; choose another --workdir"
        )
    dataset = prepare(config)
    if earlier and dataset.leak:
        earlier.require_data(dataset.shapes.fingerprint())
        raise InputError(
            f"{workdir} cannot be carried on, because {dataset.leak}; it can still be loaded and "
            "evaluated, but to train, choose another --workdir"
        )
    trial = experiment.Trial.on(dataset, config.seed)
    facts = trial.statistics.to_facts() | {
        "simulated": dataset.simulated,
        "geometry": {name: laid.to_json() for name, laid in dataset.geometry.items()},
    }
    with runs.claim(workdir):
        run = RunFolder.begin(workdir, config, dataset.shapes.fingerprint(), facts)
        (problem,) = experiment.last_stage(config, [trial])
        timing = experiment.schedule(config, config.model.name)
        state = problem.start(timing.learning_rate)
        constants = trial.statistics.to_checkpoint()
        driver.train(state, problem.data, workdir, timing.max_epochs, constants)
        if is_main_process():
            _score_own_data(run, dataset)


def evaluate(workdir: Path, path: Path | None) -> None:
    """Scores the run's own test shapes again, or every shape in `path` into a folder of its own."""
    run = RunFolder.open(workdir)
    with runs.claim(workdir):
        if path is not None:
            model = TongueModel.load(run)
            results = Results.of(model, _read_other(run, model, Path(path)))
            out = run.evaluation_folder(Path(path))
            refuse_overwriting(out / "scores.csv", [Path(path)])
            return _write(out, results, run.config.model.name)
        dataset = prepare(run.config)
        if dataset.shapes.fingerprint() != run.fingerprint:
            raise InputError(f"{run.config.data.path} has changed; name it to score it as new data")
        return _score_own_data(run, dataset)


def _with_split_rule_of(workdir: Path, config: ConfigDict) -> ConfigDict:
    """A run keeps the split that it began with, whatever the default has become."""
    if not (workdir / "config.json").is_file():
        return config
    stored, settings = RunFolder.open(workdir).config.data, config.to_dict()
    if stored.get("split_rule", 1) != 1:
        return config
    settings["data"].pop("split_rule", None)
    if "split_rule" in stored:
        settings["data"]["split_rule"] = 1
    return ConfigDict(settings).lock()


def _score_own_data(run: RunFolder, dataset: Dataset) -> None:
    results = Results.of(TongueModel.load(run), dataset)
    if run.config.compare.enabled:
        results = results.compared(run.config)
    _write(run.path, results, run.config.model.name)


def _read_other(run: RunFolder, model: TongueModel, path: Path) -> Dataset:
    """Speakers whom the run knows keep their grid. Others need a manifest to name their wall."""
    data = run.config.data
    if str(path) == "phantom":
        dataset = phantom_dataset(model.lines)
    else:
        sources = find_sources(path, Setup("", data.scale, data.tongue_length, data.tip))
        read = read_dataset(sources, Choice("", data.vowels_only, model.lines))
        dataset = measure(read, model.lines, model.geometry, fit_on_all=True)
    if (lines := dataset.shapes.mm.shape[1]) != model.lines:
        raise InputError(f"{path} has {lines} grid lines, but the model has {model.lines}")
    if _on_a_fan(dataset.geometry) != _on_a_fan(model.geometry):
        raise InputError(
            f"of {path} and the run's data, one is measured from a wall and the other on a fan; "
            "use a manifest to give walls to both or to neither"
        )
    for name, own in dataset.shapes.labels.groupby("speaker"):
        varied = len(own) >= _FEWEST_TO_CENTRE and len(set(own["vowel"]) - {""}) != 1
        if name not in ("", *model.speakers) and not varied:
            raise InputError(
                f"{path}: the new speaker {name} is centred on their own mean, which takes "
                f"{_FEWEST_TO_CENTRE} or more shapes of several vowels"
            )
    shapes = Shapes(dataset.shapes.mm, dataset.shapes.labels.assign(split="test"))
    dataset = dataclasses.replace(dataset, shapes=shapes)
    _describe(dataset)
    return dataset


def _on_a_fan(geometry: dict[str, Geometry]) -> set[bool]:
    return {laid.convention == "fan" for laid in geometry.values()}


def _describe(dataset: Dataset) -> None:
    counts = dataset.shapes.labels["split"].value_counts()
    log.info(
        "Data: %s %sshapes of %d speaker(s); %s.",
        ", ".join(f"{count} {split}" for split, count in counts.items()),
        "simulated " if dataset.simulated else "",
        len(dataset.geometry),
        "; ".join(sorted({CONVENTIONS[laid.convention] for laid in dataset.geometry.values()})),
    )
    for note in dataset.notes:
        log.info("  %s", note)


def _write(out: Path, results: Results, delivered: str) -> None:
    shapes = results.dataset.shapes
    codes, errors = scoring.round_trip(results.model, shapes)
    values = np.column_stack([codes, *errors]).tolist()
    labels = shapes.labels[list(LABELS)].to_numpy().tolist()
    rows = (names + numbers for names, numbers in zip(labels, values, strict=True))
    write_csv(out / "scores.csv", [*LABELS, "code_1", "code_2", *errors._fields], rows)
    write_report(out, results, delivered)
    write_json(out / "metrics.json", results.metrics)
    log.info(
        "Test RMSE %.2f mm; PCA's is %.2f mm. The report is %s",
        *(results.metrics[name]["rmse_mm"] for name in ("test", "pca")),
        out / "report.html",
    )
