"""A training problem straight from recordings, with no files, audit or run folder."""

import dataclasses
from collections.abc import Sequence

from jaxtyping import PyTree
from ml_collections import ConfigDict

from aai_jax.data.recording import Recording
from aai_jax.inversion import fitting, front_ends, networks
from aai_jax.inversion.constants import Constants
from aai_jax.inversion.model import InversionModel, Trunk
from aai_jax.jobs.inversion import preparation


def problem_of(
    config: ConfigDict, train: Sequence[Recording], valid: Sequence[Recording]
) -> tuple[fitting.Problem, Constants]:
    """A recording may be in both splits."""
    splits = {"train": train, "valid": map(dataclasses.replace, valid)}
    sets = {"": {name: [(each, 0) for each in members] for name, members in splits.items()}}
    front_end, rate = front_ends.build(config.features.to_dict()), train[0].frame_rate
    prepared = preparation.prepare(config, sets, front_end, rate)
    (analyser, (constants,)), own = prepared.fitted(front_end), prepared.with_recordings(sets)[""]
    network = networks.build(config.model.to_dict(), constants.target.output_shape, rate)
    problem = fitting.Problem(network, analyser, constants.target, [own["train"]], [own["valid"]])
    return problem, constants


def model_of(problem: fitting.Problem, constants: Constants, params: PyTree) -> InversionModel:
    trunk = Trunk(problem.analyser, problem.network, {"params": params})
    return InversionModel(trunk, constants, problem.analyser.rate)
