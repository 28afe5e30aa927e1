"""The tongue model's `Task`."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from aai_jax.data.tongue.geometry import CONVENTIONS, Geometry
from aai_jax.data.tongue.shapes import LABELS, ShapeCorpus, Shapes, is_loss
from aai_jax.data.tongue.splitting import check_split, split_by_token
from aai_jax.errors import InputError
from aai_jax.formats.files import write_csv
from aai_jax.formats.tongue.loading import load_shapes, phantom_shapes
from aai_jax.formats.tongue.measuring import measure
from aai_jax.formats.tongue.reading import Choice, read_shapes
from aai_jax.formats.tongue.sources import Setup, find_sources
from aai_jax.jobs.store import Store
from aai_jax.jobs.tasks import OwnParts
from aai_jax.sweeps.results import DataFacts
from aai_jax.tongue import experiment, scoring
from aai_jax.tongue.model import TongueModel, build_network
from aai_jax.tongue.results import Results
from aai_jax.training import driver, losses, modules, optimizers
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

_FEWEST_TO_CENTRE = 5  # One shape of each of five vowels, the commonest vowel system.

load_model = TongueModel.load
_TRAINED_ON = "The run was trained on some of these shapes, so the scores flatter."


def check_config(config: ConfigDict, parts: OwnParts) -> None:
    experiment.check_settings(config)
    build_network(config, config.data.lines, parts.network)


def load_corpus(config: ConfigDict, given: Any = None) -> ShapeCorpus:
    if given is None:
        corpus = load_shapes(config.data, config.seed)
        return _logged(dataclasses.replace(corpus, settings=config.data.to_dict()))
    corpus = _dealt(_as_corpus(given), config)
    check_split(corpus.shapes.labels)
    return _logged(corpus)


def identify(config: ConfigDict, corpus: ShapeCorpus) -> DataFacts:
    prints = corpus.fingerprint(), corpus.test.fingerprint()
    return DataFacts(config.data.speaker, corpus.simulated, False, *prints)


def train(run: RunFolder, corpus: ShapeCorpus, parts: OwnParts, _store: Store) -> Results:
    config = run.config
    if run.has_model and corpus.leak:
        raise run.cannot_resume(corpus.leak)
    trial = experiment.Trial.on(corpus, config.seed)
    loss = parts.loss or losses.find(config.loss.name)
    (problem,) = experiment.last_stage(config, [trial], parts.network, loss)
    if parts.optimizer is None:
        optimizer = optimizers.find(config.train.optimizer)
    else:
        optimizer = optimizers.Complete(parts.optimizer)
    timing = experiment.schedule(config, config.model.name)
    state = problem.start(timing.learning_rate, optimizer)
    facts = trial.statistics.to_facts() | {
        "simulated": corpus.simulated,
        "test_set": corpus.test.fingerprint(),
        "mean_vowels": trial.statistics.mean_vowels(corpus.shapes),  # Only to label drawings.
        "geometry": {name: laid.to_json() for name, laid in corpus.geometry.items()},
    }
    run = run.with_facts(facts).with_optimizer(parts.optimizer, state.params)
    constants = trial.statistics.to_checkpoint()
    driver.train(state, problem.data, run.path, timing.max_epochs, constants, run.write)
    return _score_own(run, TongueModel.load(run, parts.network), corpus)


def evaluate(run: RunFolder, data: Any, network: modules.Choice | None) -> Results:
    model = TongueModel.load(run, network)
    if data is None:
        if not run.config.data.path:
            raise InputError(f"the data of {run.path} is not at hand; give the shapes to score")
        data = load_corpus(run.config)
        if data.fingerprint() != run.fingerprint:
            raise InputError(f"{run.config.data.path} has changed; name it to score it as new data")
    if isinstance(data, Path):
        corpus = _as_test(_read_other(run, model, data), model, str(data))
        if str(data.resolve() if data.exists() else data) == _source_of(run):
            log.warning("Warning: %s", _TRAINED_ON)
            corpus = dataclasses.replace(corpus, notes=[*corpus.notes, _TRAINED_ON])
    elif (own := _dealt(_as_corpus(data), run.config)).fingerprint() == run.fingerprint:
        return _score_own(run, model, own)
    else:
        chosen = dataclasses.replace(data, shapes=data.test or data.shapes)
        corpus = _as_test(chosen, model, "the corpus")
    source = data if isinstance(data, Path) else corpus.settings.get("path", "")
    return _announced(_results(run, model, corpus, source))


def write_scores(results: Results, out: Path) -> None:
    shapes = results.corpus.shapes
    codes, errors = scoring.round_trip(results.model, shapes)
    values = np.column_stack([codes, *errors]).tolist()
    labels = shapes.labels[list(LABELS)].to_numpy().tolist()
    rows = (names + numbers for names, numbers in zip(labels, values, strict=True))
    write_csv(out / "scores.csv", [*LABELS, "code_1", "code_2", *errors._fields], rows)


def write_report(results: Results, out: Path, _brief: bool) -> None:
    from aai_jax.reports import tongue

    tongue.write_report(out, results)


def _as_corpus(given: Any) -> ShapeCorpus:
    if not isinstance(given, ShapeCorpus):
        raise InputError(f"a tongue run takes a path or a ShapeCorpus, not {type(given).__name__}")
    return given


def _dealt(corpus: ShapeCorpus, config: ConfigDict) -> ShapeCorpus:
    """Shapes that have no split yet get the one that training with this config gives them."""
    labels = split_by_token(corpus.shapes.labels, config.seed, config.data.test_share)
    return dataclasses.replace(corpus, shapes=Shapes(corpus.shapes.mm, labels))


def _source_of(run: RunFolder) -> str:
    path = run.config.data.path
    return str(Path(path).resolve()) if path and Path(path).exists() else path


def _score_own(run: RunFolder, model: TongueModel, corpus: ShapeCorpus) -> Results:
    results = _results(run, model, corpus, run.config.data.path)
    return _announced(results.compared(run.config) if run.config.compare.enabled else results)


def _results(
    run: RunFolder, model: TongueModel, corpus: ShapeCorpus, source: str | Path
) -> Results:
    data = Path(source).resolve().name if source else "shapes given in Python"
    return Results.of(model, corpus, run.config.model.name, data, run.path.resolve().name)


def _announced(results: Results) -> Results:
    log.info("%s", results.verdict)
    return results


def _read_other(run: RunFolder, model: TongueModel, path: Path) -> ShapeCorpus:
    """Speakers whom the run knows keep their grid. Others need a manifest to name their wall."""
    data = run.config.data
    if str(path) == "phantom":
        return phantom_shapes(model.lines)
    sources = find_sources(path, Setup("", data.scale, data.tongue_length, data.tip))
    read = read_shapes(sources, Choice("", data.vowels_only, model.lines, data.columns, data.parts))
    return measure(read, model.lines, model.geometry, fit_on_all=True)


def _as_test(corpus: ShapeCorpus, model: TongueModel, source: str) -> ShapeCorpus:
    if (lines := corpus.shapes.mm.shape[1]) != model.lines:
        raise InputError(f"{source} has {lines} grid lines, but the model has {model.lines}")
    if _on_a_fan(corpus.geometry) != _on_a_fan(model.geometry):
        raise InputError(
            f"of {source} and the run's data, one is measured from a wall and the other on a fan; "
            "use a manifest to give walls to both or to neither"
        )
    for name, own in corpus.shapes.labels.groupby("speaker"):
        varied = len(own) >= _FEWEST_TO_CENTRE and len(set(own["vowel"]) - {""}) != 1
        if name not in ("", *model.speakers) and not varied:
            raise InputError(
                f"{source}: the new speaker {name} is centred on their own mean, which takes "
                f"{_FEWEST_TO_CENTRE} or more shapes of several vowels"
            )
    shapes = Shapes(corpus.shapes.mm, corpus.shapes.labels.assign(split="test"))
    return _logged(dataclasses.replace(corpus, shapes=shapes))


def _on_a_fan(geometry: dict[str, Geometry]) -> set[bool]:
    return {laid.convention == "fan" for laid in geometry.values()}


def _logged(corpus: ShapeCorpus) -> ShapeCorpus:
    counts = corpus.shapes.labels["split"].value_counts()
    log.info(
        "Data: %s %sshapes of %d speaker(s); %s.",
        ", ".join(f"{count} {split}" for split, count in counts.items()),
        "simulated " if corpus.simulated else "",
        len(corpus.geometry),
        "; ".join(sorted({CONVENTIONS[laid.convention] for laid in corpus.geometry.values()})),
    )
    for note in corpus.notes:
        log.log(logging.WARNING if is_loss(note) else logging.INFO, "  %s", note)
    return corpus
