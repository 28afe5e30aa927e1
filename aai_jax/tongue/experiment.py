"""From a config to trained tongue models: the delivered one, and all that it is compared with."""

import dataclasses
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

import numpy as np
from flax import linen as nn
from ml_collections import ConfigDict

from aai_jax.data.tongue.geometry import Geometry
from aai_jax.data.tongue.shapes import FEWEST_TO_TRAIN, ShapeCorpus, Shapes
from aai_jax.errors import InputError
from aai_jax.progress import progress
from aai_jax.tongue import baselines, deformation, fitting, paper, scoring, surface
from aai_jax.tongue.fitting import Problem, Schedule
from aai_jax.tongue.model import Network, Statistics, TongueModel, build_network
from aai_jax.tongue.networks import Stacked, Surface
from aai_jax.tongue.scoring import Errors, Scores
from aai_jax.training.losses import ExampleLoss
from aai_jax.training.modules import Choice


class Trial(NamedTuple):
    """One fit's shapes and seed. `valid` may be empty."""

    train: Shapes
    valid: Shapes
    geometry: dict[str, Geometry]
    statistics: Statistics
    seed: int
    split_rule: int

    @classmethod
    def on(cls, corpus: ShapeCorpus, seed: int) -> "Trial":
        train, valid = corpus.shapes.part("train"), corpus.shapes.part("valid")
        # The grids orient PCA's plane, from which training starts, so only the training speakers'
        # count. Rule 1 counted everyone's.
        speakers = corpus.geometry if corpus.split_rule == 1 else np.unique(train.speakers)
        statistics = Statistics.measure(train, {name: corpus.geometry[name] for name in speakers})
        return cls(train, valid, corpus.geometry, statistics, seed, corpus.split_rule)

    def model(self, module: nn.Module, params: dict) -> TongueModel:
        return TongueModel(Network(module, params, self.statistics), self.statistics, self.geometry)

    def pairs(self, corrupt: paper.Corruption | None) -> paper.Pairs:
        return paper.make_pairs(
            self.statistics, self.train, self.valid, corrupt, self.seed, self.split_rule
        )


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The paper's experiments, with a member for each trial in every list."""

    step_one: dict[str, list[Errors]]  # By structure, on the held-out deformed shapes.
    models: dict[str, list[TongueModel]]


def check_settings(config: ConfigDict) -> None:
    """Refuses what would otherwise fail, or mislead, only after training."""
    if config.model.name == "tsdr_ae" and config.loss.name != "mse":
        raise InputError("tsdr_ae keeps the paper's loss; choose model.name=surface for your own")
    widths = config.paper.structure
    if not widths or not all(type(width) is int and width > 0 for width in widths):
        raise InputError(f"paper.structure lists layer widths, such as (150,15), not {widths!r}")
    limits = {f"model.{name}": (0.0, math.inf) for name in surface.Strengths._fields} | {
        "model.hidden": (1, math.inf),
        "model.learning_rate": (1e-9, 1),
        "paper.learning_rate": (1e-9, 1),
        "paper.dropout": (0, 0.9),
        "compare.seeds": (1, 100),
        "data.lines": (3, 100),
    }
    for key, (least, most) in limits.items():
        if not least <= config[key] <= most:
            raise InputError(f"{key} must be from {least:g} to {most:g}, not {config[key]}")


def schedule(config: ConfigDict, name: str) -> Schedule:
    """For the model of that name."""
    section = config.paper if name == "tsdr_ae" else config.model
    return Schedule(config.train.max_epochs, config.train.patience, section.learning_rate)


def last_stage(
    config: ConfigDict,
    trials: Sequence[Trial],
    own: Choice | None = None,
    loss: ExampleLoss | None = None,
) -> list[Problem]:
    """The delivered model's fit on real shapes. For the paper's, this first runs step one."""
    network = build_network(config, trials[0].train.mm.shape[1], own)
    if isinstance(network, Stacked):
        stacker = _deforming(config, trials)
        real = [trial.pairs(None) for trial in trials]
        return stacker.problems(network, stacker.train(network.widths[1:]), real)
    return _surface_problems(config, network, trials, loss)


def fit_delivered(config: ConfigDict, trials: Sequence[Trial]) -> list[TongueModel]:
    """The delivered model on several seeds or splits at once, with no run folder."""
    params = fitting.fit_together(last_stage(config, trials), schedule(config, config.model.name))
    return _models(trials, build_network(config, trials[0].train.mm.shape[1]), params)


def compare(config: ConfigDict, trials: Sequence[Trial]) -> Comparison:
    """Trains step one in its four structures, the paper's four two-number networks, and ours."""
    own, timing = tuple(config.paper.structure), schedule(config, "tsdr_ae")
    deforming = _deforming(config, trials)
    dropped = [
        trial.pairs(lambda mm, rng: deformation.drop_out(mm, config.paper.dropout, rng))
        for trial in trials
    ]
    dropping = paper.Stacker(dropped, timing, config.seed)
    deep, shallow = deforming.network((*own, 2)), dropping.network((2,))
    ours = Surface(trials[0].train.mm.shape[1], config.model.hidden)
    # Networks this small take longer to compile than to train, and neither fills a second core.
    with ThreadPoolExecutor(3) as pool:
        problems = _surface_problems(config, ours, trials)
        surfaces = pool.submit(fitting.fit_together, problems, schedule(config, "surface"))
        deformation_dae = pool.submit(deforming.train, (*own, 2))
        step_one = {
            deforming.network(hidden): pool.submit(deforming.train, hidden)
            for hidden in dict.fromkeys([*paper.STRUCTURES, own])
        }
        dropout_dae = pool.submit(dropping.train, (*own, 2))
        autoencoder = pool.submit(dropping.train, (2,))
        real = [trial.pairs(None) for trial in trials]
        tuning = deforming.problems(deep, deformation_dae.result(), real)
        tsdr_ae = pool.submit(fitting.fit_together, tuning, timing)
        fits = [surfaces, *step_one.values(), dropout_dae, autoencoder, tsdr_ae]
        for fit in progress(as_completed(fits), "the paper's networks", total=len(fits)):
            fit.result()
    return Comparison(
        step_one={
            "-".join(map(str, network.widths)): [
                _denoising_errors(Network(network, weights, trial.statistics), pairs)
                for weights, trial, pairs in zip(fit.result(), trials, deforming.pairs, strict=True)
            ]
            for network, fit in step_one.items()
        },
        models={
            "autoencoder": _models(trials, shallow, autoencoder.result()),
            "dropout_dae": _models(trials, deep, dropout_dae.result()),
            "deformation_dae": _models(trials, deep, deformation_dae.result()),
            "tsdr_ae": _models(trials, deep, tsdr_ae.result()),
            "surface": _models(trials, ours, surfaces.result()),
        },
    )


def leave_one_speaker_out(config: ConfigDict, corpus: ShapeCorpus) -> dict[str, dict[str, Scores]]:
    """Scores each speaker, centred on their own shapes, with models of all the others' shapes."""
    shapes, trials = corpus.shapes, {}
    for speaker in corpus.geometry:
        unseen = shapes.speakers == speaker
        # Centring leaves nothing of a speaker who has only one shape.
        if np.sum(~unseen) - len(corpus.geometry) >= FEWEST_TO_TRAIN and unseen.sum() > 1:
            fold = Shapes(shapes.mm, shapes.labels.assign(split=np.where(unseen, "test", "train")))
            trials[speaker] = Trial.on(dataclasses.replace(corpus, shapes=fold), config.seed)
    models = fit_delivered(config, list(trials.values())) if trials else []
    return {
        speaker: {
            name: scoring.score(each, shapes.where(shapes.speakers == speaker), trial.train)
            for name, each in (("test", model), ("pca", model.pca()))
        }
        for (speaker, trial), model in zip(trials.items(), models, strict=True)
    }


def parafac_of_vowels(shapes: Shapes) -> dict[str, float] | None:
    """PARAFAC's fit to the mean shapes of the vowels that all speakers have, if they are enough."""
    speakers, vowels = shapes.speakers, shapes.vowels
    names = np.unique(speakers)
    shared = sorted(set.intersection(*(set(vowels[speakers == name]) for name in names)) - {""})
    if len(names) < 2 or len(shared) < 3:
        return None
    table = [
        [shapes.mm[(speakers == s) & (vowels == v)].mean(axis=0) for v in shared] for s in names
    ]
    fit = baselines.parafac(np.array(table))
    return {"r": fit.r, "rmse_mm": fit.rmse_mm, "speakers": len(names), "vowels": len(shared)}


def _surface_problems(
    config: ConfigDict, network: nn.Module, trials: Sequence[Trial], loss: ExampleLoss | None = None
) -> list[Problem]:
    strengths = surface.Strengths(*(config.model[name] for name in surface.Strengths._fields))
    return [
        surface.surface_problem(
            network, strengths, config.train.patience, t.statistics, t.train, t.valid, t.seed, loss
        )
        for t in trials
    ]


def _deforming(config: ConfigDict, trials: Sequence[Trial]) -> paper.Stacker:
    size = config.paper.deformation_mm
    pairs = [trial.pairs(lambda mm, rng: deformation.deform(mm, size, rng)) for trial in trials]
    return paper.Stacker(pairs, schedule(config, "tsdr_ae"), config.seed)


def _models(trials: Sequence[Trial], module: nn.Module, params: list) -> list[TongueModel]:
    return [trial.model(module, weights) for trial, weights in zip(trials, params, strict=True)]


def _denoising_errors(network: Network, pairs: paper.Pairs) -> Errors:
    mean = network.statistics.mean
    deformed, originals = pairs.valid * network.statistics.widest
    return Errors.between(originals, network.decode(network.encode(deformed - mean)) + mean)
