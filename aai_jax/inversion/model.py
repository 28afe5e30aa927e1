"""A trained inverter, as `aai_jax.load` returns it."""

import dataclasses
import functools
import itertools
import logging
import math
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax.errors import FlaxError
from jaxtyping import Array, Float, Int, PyTree
from numpy.typing import ArrayLike

from aai_jax.data.waveforms import Audio, standard_waveform
from aai_jax.devices import block_size
from aai_jax.errors import InputError
from aai_jax.inversion import front_ends, networks
from aai_jax.inversion.constants import Constants
from aai_jax.inversion.front_ends import Features, FrontEnd
from aai_jax.inversion.images import Images
from aai_jax.inversion.networks import layers
from aai_jax.inversion.speech import FAR
from aai_jax.inversion.targets import Target
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

# One compiled shape serves every length of sound.
_CPU_BLOCK_FRAMES, _ACCELERATOR_BLOCK_FRAMES = 128, 1024
_PROBES = 16
# The share by which a probe may move. Between float32 and bfloat16 it moves by under 0.01.
_PROBE_ROUNDING = 0.04


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class InversionModel:
    """Predicts one speaker's vocal tract, whoever is speaking. `speaker` describes that one."""

    front_end: FrontEnd
    network: nn.Module
    variables: PyTree  # Flax's: "params", and any other collections.
    constants: Constants
    frame_rate: float
    speaker: str

    @classmethod
    def load(cls, run: RunFolder, network: networks.Choice | None = None) -> "InversionModel":
        arrays = run.best()
        constants, frame_rate = Constants.from_checkpoint(arrays), run.facts["frame_rate"]
        shape = constants.target.output_shape
        module = networks.build(run.config.model.to_dict(), shape, frame_rate, network)
        settings = run.config.features.to_dict()
        if (run.path / "encoder").is_dir():  # An export carries an encoder that was a local folder.
            settings["encoder"] = str(run.path / "encoder")
        variables = {"params": arrays["params"], **arrays.get("collections", {})}
        speaker = describe_speaker(run.facts)
        model = cls(front_ends.build(settings), module, variables, constants, frame_rate, speaker)
        if stored := run.facts.get("probe"):
            change = np.linalg.norm(model.probe() - np.array(stored, float))
            if change > _PROBE_ROUNDING * np.linalg.norm(stored) + 1e-4:
                raise InputError(
                    f"the weights in {run.path} no longer predict what they did, so the code of "
                    "the network has changed; restore it, or train into another --workdir"
                )
        return model

    def __repr__(self) -> str:
        return f"InversionModel({type(self.network).__name__}, of {self.speaker})"

    @property
    def params(self) -> PyTree:
        return self.variables["params"]

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.constants.target.mean.shape

    def predict(self, audio: ArrayLike, sample_rate: float) -> Images:
        """Frames in 0..1 at `frame_rate`, for sound in -1..1. Frame k is at k / frame_rate."""
        rows, warnings = self.analyse(standard_waveform(audio, sample_rate))
        for warning in warnings:
            log.warning("Warning: %s", warning)
        images = np.empty((len(rows), *self.image_shape), np.float32)
        done = 0
        for block in self.predict_blocks(rows):
            images[done : done + len(block)] = block
            done += len(block)
        return images

    def analyse(self, audio: Audio) -> tuple[Features, list[str]]:
        """The features of sound at `SAMPLE_RATE`, and any reasons not to trust its prediction."""
        level_db = self.constants.levels.level_db(audio) if self.constants.levels else 0.0
        rows = self.front_end(audio, self.frame_rate, level_db)
        rows = self.constants.fill_pauses(rows, self.front_end, self.frame_rate)
        return rows, self.warnings(audio, rows, level_db)

    def warnings(self, audio: Audio, rows: Features, level_db: float) -> list[str]:
        constants = self.constants
        distance = constants.voice.distance(audio, level_db)
        if np.isinf(distance):
            return [
                "The sound is silent or holds only background noise, which is far from what the "
                "model was trained on. The prediction shows a pause."
            ]
        if distance > FAR:
            return [
                f"The sound is far from what the model was trained on (distance {distance:.1f}, "
                "where its own speaker has about 1): another voice, microphone, bandwidth or noise."
            ]
        return self.front_end.warnings(rows, constants.feature_mean, constants.feature_scale)

    def predict_blocks(self, rows: Features) -> Iterator[Images]:
        """The frames for these features, a block at a time, so that any length fits in memory."""
        return (images[: len(rows) - times[0]] for times, images in self.padded_blocks(rows))

    def padded_blocks(self, rows: Features) -> Iterator[tuple[Int[np.ndarray, " block"], Images]]:
        """Frame numbers and frames, in blocks of one size: the last runs on past the end."""
        before, after = networks.context_of(self.network)
        on_a_cpu = getattr(self.network, "frames_at_once", _CPU_BLOCK_FRAMES)
        at_once = block_size(on_a_cpu, _ACCELERATOR_BLOCK_FRAMES)
        size = math.gcd(at_once, block_frames())
        firsts = range(0, len(rows), at_once)

        def launch(first: int) -> Float[Array, "frames height width"]:
            times = np.arange(first - before, first + at_once + after)
            inputs = self.constants.standardise(rows.take(times, axis=0, mode="clip"))
            return _predict(self.network, *self._on_device, inputs)

        # One call ahead, so that the device works while the caller does.
        calls = itertools.pairwise(itertools.chain(map(launch, firsts), [None]))
        for first, (predicted, _) in zip(firsts, calls, strict=True):
            images = np.asarray(predicted)
            for start in range(0, min(at_once, len(rows) - first), size):
                yield first + start + np.arange(size), images[start:][:size]

    def probe(self) -> Float[np.ndarray, " probes"]:
        """A few numbers that sum up the response to fixed features. Other code gives others."""
        constants, random = self.constants, np.random.RandomState(0)  # Its stream never changes.
        noise = random.standard_normal((_PROBES, len(constants.feature_mean))).astype(np.float32)
        rows = constants.feature_mean + constants.feature_scale * noise
        motion = np.concatenate(list(self.predict_blocks(rows))) - constants.target.mean
        signs = random.choice([-1.0, 1.0], motion.shape)
        return (motion * signs).sum(axis=(1, 2)) / math.sqrt(motion[0].size)

    @functools.cached_property
    def _on_device(self) -> tuple[PyTree, Target]:
        frames = sum(networks.context_of(self.network)) + 1
        inputs = self.constants.standardise(np.tile(self.constants.feature_mean, (1, frames, 1)))

        def apply(network: nn.Module, params: PyTree, inputs: np.ndarray) -> Array:
            return networks.predict(network, self.variables | params, inputs)

        try:
            params = layers.round_kernels(self.network, self.params, inputs, apply)
        except FlaxError as error:
            raise InputError("the saved weights do not fit this network's code") from error
        return jax.device_put((self.variables | {"params": params}, self.constants.target))


@functools.partial(jax.jit, static_argnums=0)
def _predict(
    network: nn.Module, variables: PyTree, target: Target, inputs: Float[Array, "window features"]
) -> Float[Array, "frames height width"]:
    return jnp.clip(target.decode(networks.predict(network, variables, inputs[None])[0]), 0, 1)


def block_frames() -> int:
    """The most frames that are handled at a time."""
    return block_size(_CPU_BLOCK_FRAMES, _ACCELERATOR_BLOCK_FRAMES)


def describe_speaker(facts: Mapping[str, Any]) -> str:
    """Names the speaker as well as a run's facts allow."""
    if facts["simulated"]:
        return "the simulated speaker (no real person)"
    name, source = facts["speaker"], facts.get("source")
    if not name:
        return f"the speaker of {source or 'the training data'}"
    return f"speaker {name} of {source}" if source else f"speaker {name}"
