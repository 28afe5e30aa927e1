"""A model as its run folder holds it: arrays in a checkpoint, and facts in `config.json`."""

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import linen as nn
from jaxtyping import PyTree

from aai_jax.data.recording import Channel
from aai_jax.errors import InputError
from aai_jax.inversion import front_ends, networks, output_layers
from aai_jax.inversion.analyser import Analyser, Scaler
from aai_jax.inversion.constants import Constants
from aai_jax.inversion.familiarity import UNKNOWN_DISTANCE, Familiarity, KnownVoice
from aai_jax.inversion.intervals import Intervals
from aai_jax.inversion.model import InversionModel, ManySpeakerModel, Model, Trunk
from aai_jax.inversion.targets import Target
from aai_jax.training import checkpoints
from aai_jax.training.runs import RunFolder

# The share by which a probe may move. Between float32 and bfloat16 it moves by under 0.01.
_PROBE_ROUNDING = 0.04


class Fitted(NamedTuple):
    """All that a model measures on its training data before it learns."""

    analyser: Analyser
    speakers: list[Constants]  # In the order of `run.speakers`.

    def to_checkpoint(self) -> dict[str, PyTree]:
        each = {str(index): it.to_checkpoint() for index, it in enumerate(self.speakers)}
        return self.analyser.scaler.to_checkpoint() | {"speakers": each}

    @classmethod
    def from_checkpoint(cls, run: RunFolder, arrays: Mapping[str, Any]) -> "Fitted":
        stored = _arrays_of_speakers(arrays)
        speakers = [Constants.from_checkpoint(stored[str(index)]) for index in range(len(stored))]
        settings = run.config.features.to_dict() | run.facts.get("pinned_features", {})
        if (run.path / "encoder").is_dir():  # An export carries an encoder that was a local folder.
            settings["encoder"] = str(run.path / "encoder")
        analyser = Analyser(
            front_ends.build(settings),
            run.facts.get("step_rate") or run.facts["frame_rate"],
            Scaler.from_checkpoint(arrays),
            fills_pauses=run.facts.get("fills_pauses", speakers[0].levels is not None),
        )
        return cls(analyser, speakers)


class Stored(NamedTuple):
    """The parts of a trained model. The variables include any output layers."""

    fitted: Fitted
    network: nn.Module
    variables: PyTree

    @classmethod
    def read(cls, run: RunFolder, network: networks.Choice | None = None) -> "Stored":
        """Refuses a network whose code no longer gives what it gave after training."""
        arrays = run.best()
        fitted = Fitted.from_checkpoint(run, arrays)
        shape, rate = fitted.speakers[0].target.output_shape, fitted.analyser.rate
        module = networks.build(run.config.model.to_dict(), shape, rate, network)
        parts = cls(fitted, module, {"params": arrays["params"], **arrays.get("collections", {})})
        name, first = next(iter(run.speakers.items()))
        if expected := first.facts.get("probe"):
            change = np.linalg.norm(parts.model(run).speakers[name].probe() - np.array(expected))
            if change > _PROBE_ROUNDING * np.linalg.norm(expected) + 1e-4:
                raise InputError(
                    f"the weights in {run.path} no longer predict what they did, so the code of "
                    "the network has changed; restore it, or train into another --workdir"
                )
        return parts

    def model(self, run: RunFolder) -> Model:
        analyser, constants = self.fitted
        trunk, layers = _trunk(analyser, self.network, self.variables)
        runs = run.speakers
        voices = [
            KnownVoice(each.voice, own.facts.get("voice_distance") or UNKNOWN_DISTANCE)
            for each, own in zip(constants, runs.values(), strict=True)
        ]
        follows_any_voice = run.config.voices.copies > 0
        models = {
            name: InversionModel(
                trunk,
                constants[index],
                own.facts["frame_rate"],
                name,
                describe_speaker(own.facts),
                layer=jax.tree.map(operator.itemgetter(index), layers),
                familiarity=Familiarity(voices, follows_any_voice, own.facts.get("valid_r2")),
                **_of_tracks(own.facts),
            )
            for index, (name, own) in enumerate(runs.items())
        }
        return ManySpeakerModel(models) if len(models) > 1 else next(iter(models.values()))


def load(run: RunFolder, network: networks.Choice | None = None) -> Model:
    return with_measures(Stored.read(run, network).model(run), run)


def with_measures(model: Model, run: RunFolder) -> Model:
    """Reads the model of measures of each speaker who has one."""
    models, runs = model.speakers, run.speakers
    for name, own in dict(models).items():
        if facts := runs[name].facts.get("measures"):
            folder = measures_folder(runs[name], facts["key"]) / "checkpoints" / checkpoints.BEST
            measures = measures_model(own, facts, checkpoints.restore(folder))
            models = {**models, name: dataclasses.replace(own, measures=measures)}
    return ManySpeakerModel(models) if len(models) > 1 else next(iter(models.values()))


def measures_folder(run: RunFolder, key: str) -> Path:
    """It has a history and checkpoints, as a run does."""
    return run.path / run.subfolder / "checkpoints" / "measures" / key


def measures_model(
    model: InversionModel, facts: Mapping[str, Any], arrays: Mapping[str, Any]
) -> InversionModel:
    """It takes the same inputs as the `model` of that speaker's images."""
    target, analyser, network = Target.from_checkpoint(arrays), model.trunk.analyser, model.network
    if facts["model"]:
        network = networks.build(facts["model"], target.output_shape, analyser.rate)
    variables = {"params": arrays["params"], **arrays.get("collections", {})}
    trunk, layers = _trunk(analyser, network, variables)
    return dataclasses.replace(
        model,
        trunk=trunk,
        constants=model.constants._replace(target=target),
        layer=jax.tree.map(operator.itemgetter(0), layers),
        **_of_tracks(facts),
    )


def _trunk(analyser: Analyser, network: nn.Module, variables: PyTree) -> tuple[Trunk, PyTree]:
    """Also the speakers' output layers, if there are any."""
    params = variables["params"]
    shared = variables | {"params": output_layers.without_layers(params)}
    return Trunk(analyser, network, shared), params.get(output_layers.KEY)


def _of_tracks(facts: Mapping[str, Any]) -> dict[str, Any]:
    intervals = facts.get("intervals")
    return {
        "channels": tuple(Channel(*each) for each in facts.get("channels", ())),
        "intervals": intervals and Intervals.from_facts(intervals),
    }


def only_speakers(arrays: Mapping[str, Any], kept: Sequence[int]) -> dict[str, PyTree]:
    """A checkpoint of several speakers, without the anatomy and the voices of the others."""
    speakers = {str(new): arrays["speakers"][str(old)] for new, old in enumerate(kept)}
    layers = jax.tree.map(lambda array: array[list(kept)], arrays["params"][output_layers.KEY])
    return {
        **arrays,
        "speakers": speakers,
        "params": arrays["params"] | {output_layers.KEY: layers},
    }


def describe_speaker(facts: Mapping[str, Any]) -> str:
    """Names the speaker as well as a run's facts allow."""
    name, source = facts["speaker"], facts.get("source")
    if facts["simulated"]:
        who = (
            "the simulated speaker" if name in ("", "phantom") else f"the simulated speaker {name}"
        )
        return f"{who} (no real person)"
    if not name:
        return f"the speaker of {source or 'the training data'}"
    return f"speaker {name} of {source}" if source else f"speaker {name}"


def _arrays_of_speakers(arrays: Mapping[str, Any]) -> Mapping[str, Any]:
    """Until format 3, the one speaker's arrays lay beside the others."""
    return arrays.get("speakers") or {"0": arrays}
