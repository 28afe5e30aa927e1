"""A trained inverter, as `aai_jax.load` returns it."""

import dataclasses
import functools
import itertools
import logging
import math
from collections.abc import Iterator, Mapping, Sequence

import jax
import numpy as np
from flax import linen as nn
from flax.errors import FlaxError
from jaxtyping import Array, Float, Int, PyTree
from numpy.typing import ArrayLike

from aai_jax.data.recording import Channel
from aai_jax.data.waveforms import SAMPLE_RATE, Audio, standard_waveform
from aai_jax.devices import block_size
from aai_jax.errors import InputError
from aai_jax.features.clock import frame_count, retime
from aai_jax.inversion import networks
from aai_jax.inversion.analyser import Analyser
from aai_jax.inversion.constants import Constants
from aai_jax.inversion.familiarity import Familiarity
from aai_jax.inversion.front_ends import Features
from aai_jax.inversion.intervals import Cues, Estimate, Intervals, Values, cues_of
from aai_jax.inversion.networks import layers
from aai_jax.inversion.speech import loudness
from aai_jax.inversion.targets import Target, Tracks

log = logging.getLogger(__name__)

# One compiled shape serves every length of sound.
_CPU_BLOCK_FRAMES, _ACCELERATOR_BLOCK_FRAMES = 128, 1024
_PROBES = 16

Frames = Float[np.ndarray, "_time ..."]  # Images, or a row of tracks for each frame.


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
        channels: What the columns of a model of tracks are. A model of MRI has none.
        measures: The model of tracks that a run learnt from its wall, if it did.
    """

    trunk: Trunk
    constants: Constants
    frame_rate: float
    name: str = ""
    speaker: str = ""
    layer: PyTree = None
    familiarity: Familiarity | None = None
    channels: tuple[Channel, ...] = ()
    intervals: Intervals | None = None
    measures: "InversionModel | None" = None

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

    def predict(self, audio: ArrayLike, sample_rate: float, speaker: str = "") -> Frames:
        """Images in 0..1, or tracks, for sound in -1..1. Frame k is at k / frame_rate."""
        waveform, inputs = self._analysed(audio, sample_rate, speaker)
        return self.frames(inputs, self.frame_count(waveform))

    def predict_tracks(self, audio: ArrayLike, sample_rate: float, speaker: str = "") -> Estimate:
        """The tracks with their 80% intervals. For a model of MRI, these are its measures."""
        if not (self.channels or self.measures):
            raise InputError("this model has no tracks or measures; train it with shapes.wall")
        waveform, inputs = self._analysed(audio, sample_rate, speaker)
        return (self.measures or self).estimate(inputs, waveform, self.frame_count(waveform))

    def _analysed(self, audio: ArrayLike, rate: float, speaker: str) -> tuple[Audio, Features]:
        choose_speaker(list(self.speakers), speaker)
        waveform = standard_waveform(audio, rate)
        inputs, warnings = self.analyse(waveform)
        for warning in warnings:
            log.warning("Warning: %s", warning)
        return waveform, inputs

    def frames(self, inputs: Features, count: int) -> Frames:
        frames, done = np.empty((count, *self.image_shape), np.float32), 0
        for block in self.predict_blocks(inputs, count):
            frames[done : done + len(block)] = block
            done += len(block)
        return frames

    def estimate(self, inputs: Features, audio: Audio, count: int) -> Estimate:
        """So many frames of tracks. An unfamiliar voice widens their intervals."""
        if self.intervals is None:
            raise InputError("this run has no intervals yet; run its training command to the end")
        level_db, decode = self.level_db(audio), self.constants.target.decode
        standard, cues = self.standard_tracks(inputs, audio, level_db, count)
        lost = self.familiarity.share_lost(audio, level_db) if self.familiarity else 0.0
        half = self.intervals.half_widths(cues, lost)
        bounds = (np.asarray(decode(standard + side * half), np.float32) for side in (0, -1, 1))
        return Estimate(self.channels, *bounds)

    def standard_tracks(
        self, inputs: Features, audio: Audio, level_db: float, count: int
    ) -> tuple[Values, Cues]:
        """The prediction in standard units, and the cues to how far it is off."""
        target = self.constants.target
        assert isinstance(target, Tracks)
        standard = target.standardise(self.frames(inputs, count))
        heard = loudness(audio, self.frame_rate, level_db, count)
        return standard, cues_of(standard, heard, self.frame_rate)

    def level_db(self, audio: Audio) -> float:
        return self.constants.levels.level_db(audio) if self.constants.levels else 0.0

    def frame_count(self, audio: Audio) -> int:
        return frame_count(len(audio), SAMPLE_RATE, self.frame_rate)

    def analyse(self, audio: Audio) -> tuple[Features, list[str]]:
        """The network's inputs for sound at `SAMPLE_RATE`, and any reasons to distrust it."""
        analyser, level_db = self.trunk.analyser, self.level_db(audio)
        rows = analyser.front_end(audio, analyser.rate, level_db)
        warnings = self.familiarity.warnings(audio, level_db) if self.familiarity else []
        return analyser.inputs(rows), warnings or analyser.warnings(rows)

    def predict_blocks(self, inputs: Features, frames: int) -> Iterator[Frames]:
        """So many frames, a block at a time, so that any length fits in memory."""
        return (images[: frames - times[0]] for times, images in self.padded_blocks(inputs, frames))

    def padded_blocks(
        self, inputs: Features, frames: int
    ) -> Iterator[tuple[Int[np.ndarray, " block"], Frames]]:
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
        motion = (self.frames(inputs, _PROBES) - self.constants.target.mean).reshape(_PROBES, -1)
        signs = random.choice([-1.0, 1.0], motion.shape)
        return (motion * signs).sum(axis=1) / math.sqrt(motion[0].size)

    @functools.cached_property
    def _on_device(self) -> tuple[PyTree, Target]:
        return jax.device_put((self.layer, self.constants.target))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ManySpeakerModel:
    """One network for several speakers. `speakers[name]` is the model of one of them."""

    speakers: Mapping[str, InversionModel]

    def __repr__(self) -> str:
        return f"ManySpeakerModel({', '.join(self.speakers)})"

    def predict(self, audio: ArrayLike, sample_rate: float, speaker: str = "") -> Frames:
        """The vocal tract of `speaker`, at their own image size and frame rate."""
        chosen = choose_speaker(list(self.speakers), speaker)
        return self.speakers[chosen].predict(audio, sample_rate)

    def predict_tracks(self, audio: ArrayLike, sample_rate: float, speaker: str = "") -> Estimate:
        chosen = choose_speaker(list(self.speakers), speaker)
        return self.speakers[chosen].predict_tracks(audio, sample_rate)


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
def _decode(target: Target, outputs: Float[Array, "frames ..."]) -> Float[Array, "frames ..."]:
    return target.predicted(outputs)


def block_frames() -> int:
    """The most frames that are handled at a time."""
    return block_size(_CPU_BLOCK_FRAMES, _ACCELERATOR_BLOCK_FRAMES)
