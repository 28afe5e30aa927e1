"""A trained inverter, as `aai_jax.load` returns it."""

import dataclasses
import functools
import itertools
import logging
import math
from collections.abc import Iterator, Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax.errors import FlaxError
from jaxtyping import Array, Float, Int, PyTree
from numpy.typing import ArrayLike

from aai_jax.data.waveforms import SAMPLE_RATE, Audio, standard_waveform
from aai_jax.devices import block_size
from aai_jax.errors import InputError
from aai_jax.features.clock import frame_count, retime
from aai_jax.inversion import networks
from aai_jax.inversion.analyser import Analyser
from aai_jax.inversion.constants import Constants
from aai_jax.inversion.familiarity import Familiarity
from aai_jax.inversion.front_ends import Features
from aai_jax.inversion.images import Images
from aai_jax.inversion.networks import layers
from aai_jax.inversion.targets import Target

log = logging.getLogger(__name__)

# One compiled shape serves every length of sound.
_CPU_BLOCK_FRAMES, _ACCELERATOR_BLOCK_FRAMES = 128, 1024
_PROBES = 16


@dataclasses.dataclass(frozen=True, eq=False)
class Trunk:
    """What a model's speakers share: the way from sound to the network's outputs."""

    analyser: Analyser
    network: nn.Module
    variables: PyTree  # Flax's: "params", and any other collections.

    def windows(self, inputs: Features, steps: int) -> Iterator[Features]:
        """The inputs for so many steps at a time, with their context."""
        before, after = networks.context_of(self.network)
        for first in range(0, len(inputs), steps):
            yield inputs.take(np.arange(first - before, first + steps + after), 0, mode="clip")

    @functools.cached_property
    def on_device(self) -> PyTree:
        scaler, frames = self.analyser.scaler, sum(networks.context_of(self.network)) + 1
        inputs = scaler.standardise(np.tile(scaler.feature_mean, (1, frames, 1)))

        def apply(network: nn.Module, params: PyTree, inputs: np.ndarray) -> Array:
            return networks.predict(network, self.variables | params, inputs)

        try:
            params = layers.round_kernels(self.network, self.variables["params"], inputs, apply)
        except FlaxError as error:
            raise InputError("the saved weights do not fit this network's code") from error
        return jax.device_put(self.variables | {"params": params})


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class InversionModel:
    """Predicts one speaker's vocal tract, whoever is speaking.

    Attributes:
        name: The speaker's name, or "".
        speaker: Describes them, for a reader.
        layer: Their own output layer, if the network was ever shared.
    """

    trunk: Trunk
    constants: Constants
    frame_rate: float
    name: str = ""
    speaker: str = ""
    layer: PyTree = None
    familiarity: Familiarity | None = None

    def __repr__(self) -> str:
        return f"InversionModel({type(self.network).__name__}, of {self.speaker})"

    @property
    def network(self) -> nn.Module:
        return self.trunk.network

    @property
    def variables(self) -> PyTree:
        return self.trunk.variables

    @property
    def params(self) -> PyTree:
        return self.variables["params"]

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.constants.target.mean.shape

    @property
    def speakers(self) -> dict[str, "InversionModel"]:
        return {self.name: self}

    def predict(self, audio: ArrayLike, sample_rate: float, speaker: str = "") -> Images:
        """Frames in 0..1 at `frame_rate`, for sound in -1..1. Frame k is at k / frame_rate."""
        choose_speaker(list(self.speakers), speaker)
        waveform = standard_waveform(audio, sample_rate)
        inputs, warnings = self.analyse(waveform)
        for warning in warnings:
            log.warning("Warning: %s", warning)
        images = np.empty((self.frame_count(waveform), *self.image_shape), np.float32)
        done = 0
        for block in self.predict_blocks(inputs, len(images)):
            images[done : done + len(block)] = block
            done += len(block)
        return images

    def frame_count(self, audio: Audio) -> int:
        return frame_count(len(audio), SAMPLE_RATE, self.frame_rate)

    def analyse(self, audio: Audio) -> tuple[Features, list[str]]:
        """The network's inputs for sound at `SAMPLE_RATE`, and any reasons to distrust it."""
        analyser, levels = self.trunk.analyser, self.constants.levels
        level_db = levels.level_db(audio) if levels else 0.0
        rows = analyser.front_end(audio, analyser.rate, level_db)
        warnings = self.familiarity.warnings(audio, level_db) if self.familiarity else []
        return analyser.inputs(rows), warnings or analyser.warnings(rows)

    def predict_blocks(self, inputs: Features, frames: int) -> Iterator[Images]:
        """So many frames, a block at a time, so that any length fits in memory."""
        return (images[: frames - times[0]] for times, images in self.padded_blocks(inputs, frames))

    def padded_blocks(
        self, inputs: Features, frames: int
    ) -> Iterator[tuple[Int[np.ndarray, " block"], Images]]:
        """Frame numbers and frames, in blocks of one size: the last runs on past the end."""
        on_a_cpu = getattr(self.network, "frames_at_once", _CPU_BLOCK_FRAMES)
        at_once = block_size(on_a_cpu, _ACCELERATOR_BLOCK_FRAMES)
        size = math.gcd(at_once, block_frames())
        # One call ahead, so that the device works while the caller does.
        calls = itertools.pairwise(itertools.chain(self._launch(inputs, frames, at_once), [None]))
        for first, (predicted, _) in zip(range(0, frames, at_once), calls, strict=False):
            images = np.asarray(predicted)
            for start in range(0, min(at_once, frames - first), size):
                yield first + start + np.arange(size), images[start:][:size]

    def _launch(self, inputs: Features, frames: int, at_once: int) -> Iterator[Array]:
        trunk, (layer, target) = self.trunk, self._on_device
        predict = functools.partial(_predict, trunk.network, trunk.on_device, layer)
        windows = trunk.windows(inputs, at_once)
        if trunk.analyser.rate == self.frame_rate:
            yield from (predict(window, target) for window in windows)
        elif frames:
            outputs = np.concatenate([predict(window, None) for window in windows])[: len(inputs)]
            padded = at_once * math.ceil(frames / at_once)
            outputs = retime(outputs, trunk.analyser.rate, self.frame_rate, padded)
            yield from (_decode(target, it) for it in np.split(outputs, padded // at_once))

    def probe(self) -> Float[np.ndarray, " probes"]:
        """A few numbers that sum up the response to fixed features. Other code gives others."""
        scaler, random = self.trunk.analyser.scaler, np.random.RandomState(0)  # A fixed stream.
        noise = random.standard_normal((_PROBES, len(scaler.feature_mean))).astype(np.float32)
        inputs = scaler.standardise(scaler.feature_mean + scaler.feature_scale * noise)
        images = np.concatenate(list(self.predict_blocks(inputs, _PROBES)))
        motion = images - self.constants.target.mean
        signs = random.choice([-1.0, 1.0], motion.shape)
        return (motion * signs).sum(axis=(1, 2)) / math.sqrt(motion[0].size)

    @functools.cached_property
    def _on_device(self) -> tuple[PyTree, Target]:
        return jax.device_put((self.layer, self.constants.target))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ManySpeakerModel:
    """One network for several speakers. `speakers[name]` is the model of one of them."""

    speakers: Mapping[str, InversionModel]

    def __repr__(self) -> str:
        return f"ManySpeakerModel({', '.join(self.speakers)})"

    def predict(self, audio: ArrayLike, sample_rate: float, speaker: str = "") -> Images:
        """The vocal tract of `speaker`, at their own image size and frame rate."""
        chosen = choose_speaker(list(self.speakers), speaker)
        return self.speakers[chosen].predict(audio, sample_rate)


Model = InversionModel | ManySpeakerModel


def choose_speaker(known: Sequence[str], wanted: str | None) -> str:
    """The known name that was asked for. With one speaker, none needs to be."""
    if not wanted and len(known) == 1:
        return known[0]
    if match := [name for name in known if wanted and name.lower() == str(wanted).lower()]:
        return match[0]
    if not wanted:
        raise InputError(
            f"the model draws several speakers ({', '.join(known)}); choose one with --speaker, "
            "or with speaker= in Python"
        )
    names = ", ".join(known) or "only one, who has no name"
    raise InputError(f"the model does not know the speaker {wanted}; it knows {names}")


@functools.partial(jax.jit, static_argnums=0)
def _predict(
    network: nn.Module,
    variables: PyTree,
    layer: PyTree,
    inputs: Float[Array, "window features"],
    target: Target | None,
) -> Float[Array, "frames ..."]:
    """The frames or, without a `target`, what it would decode."""
    outputs = networks.predict(network, variables, inputs[None])[0]
    if layer is not None:
        outputs = outputs @ layer["kernel"] + layer["bias"]
    return outputs if target is None else _decode(target, outputs)


@jax.jit
def _decode(target: Target, outputs: Float[Array, "frames ..."]) -> Float[Array, "frames h w"]:
    return jnp.clip(target.decode(outputs), 0, 1)


def block_frames() -> int:
    """The most frames that are handled at a time."""
    return block_size(_CPU_BLOCK_FRAMES, _ACCELERATOR_BLOCK_FRAMES)
