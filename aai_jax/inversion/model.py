"""A trained inverter, as `aai_jax.load` returns it."""

import dataclasses
import functools
import itertools
import logging
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax.errors import FlaxError
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PyTree

from aai_jax.errors import InputError
from aai_jax.features import clock
from aai_jax.inversion import front_ends, networks
from aai_jax.inversion.front_ends import Audio, FrontEnd, Rows
from aai_jax.inversion.images import Basis
from aai_jax.inversion.networks import layers
from aai_jax.inversion.speech import FAR, Voice
from aai_jax.runs import RunFolder

log = logging.getLogger(__name__)

Images = Float[np.ndarray, "frames height width"]

_BLOCK_FRAMES = 128  # One compiled shape serves every length of sound.
_LOUDEST = 32  # Floats may overshoot 1, but beyond this they are integers that were never scaled.


class Constants(NamedTuple):
    """What is measured on the training split, rather than learnt."""

    feature_mean: Float[np.ndarray, " features"]
    feature_scale: Float[np.ndarray, " features"]
    mean_frame: Float[np.ndarray, "height width"]
    mean_speech_frame: Float[np.ndarray, "height width"]
    voice: Voice
    basis: Basis | None = None
    projection: Float[np.ndarray, "features inputs"] | None = None  # Onto principal axes.

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.mean_frame.shape if self.basis is None else (len(self.basis.components),)

    def standardise(self, rows: Rows) -> Rows:
        standard = (rows - self.feature_mean) / self.feature_scale
        return standard if self.projection is None else standard @ self.projection

    def to_checkpoint(self) -> dict[str, PyTree]:
        return {
            name: value._asdict() if isinstance(value, Voice | Basis) else value
            for name, value in self._asdict().items()
            if value is not None
        }

    @classmethod
    def from_checkpoint(cls, arrays: dict[str, Any]) -> "Constants":
        groups: dict[str, Any] = {"voice": Voice, "basis": Basis}
        return cls(
            **{key: groups[key](**it) if key in groups else it for key, it in arrays.items()}
        )


@dataclasses.dataclass(frozen=True, eq=False)
class InversionModel:
    """Draws one speaker's vocal tract, whoever is speaking. `whose` says whose it is."""

    front_end: FrontEnd
    network: nn.Module
    params: PyTree
    constants: Constants
    frame_rate: float
    whose: str

    @classmethod
    def load(cls, run: RunFolder) -> "InversionModel":
        arrays = run.best()
        params = arrays.pop("params")
        constants = Constants.from_checkpoint(arrays)
        frame_rate = run.facts["frame_rate"]
        network = networks.build(run.config.model.to_dict(), constants.output_shape, frame_rate)
        settings = run.config.features.to_dict()
        if (run.path / "encoder").is_dir():  # An export carries an encoder that was a local folder.
            settings["encoder"] = str(run.path / "encoder")
        front_end = front_ends.build(settings)
        return cls(front_end, network, params, constants, frame_rate, whose(run.facts))

    def predict(self, audio: ArrayLike, sample_rate: float) -> Images:
        """Frames in 0..1 at `frame_rate`, for sound in -1..1. Frame k is at k / frame_rate."""
        waveform = clock.resample(clock.as_waveform(audio, sample_rate), sample_rate)
        if (peak := np.abs(waveform).max(initial=0)) > _LOUDEST:
            raise InputError(f"sound must be in -1..1, not {peak:.0f}: divide by its full scale")
        for doubt in self.doubts(waveform):
            log.warning("Warning: %s", doubt)
        rows = self.front_end(waveform, self.frame_rate)
        images = np.empty((len(rows), *self.constants.mean_frame.shape), np.float32)
        done = 0
        for block in self.draw(rows):
            images[done : done + len(block)] = block
            done += len(block)
        return images

    def doubts(self, audio: Audio) -> list[str]:
        """Reasons not to trust the prediction for this sound, as sentences."""
        distance = self.constants.voice.distance(audio)
        if np.isinf(distance):
            return ["The sound is silent, so the prediction shows no speech."]
        if distance > FAR:
            return [
                f"The sound is far from what the model was trained on (distance {distance:.1f}, "
                "where its own speaker has about 1): another voice, microphone, bandwidth or noise."
            ]
        return []

    def draw(self, rows: Rows) -> Iterator[Images]:
        """The frames for these features, a block at a time, so that any length fits in memory."""
        return (images[: len(rows) - times[0]] for times, images in self.draw_blocks(rows))

    def draw_blocks(self, rows: Rows) -> Iterator[tuple[Int[np.ndarray, " block"], Images]]:
        """Frame numbers and frames, in blocks of one size: the last runs on past the end."""
        before, after = networks.context_of(self.network)
        at_once = getattr(self.network, "frames_at_once", _BLOCK_FRAMES)
        size = math.gcd(at_once, _BLOCK_FRAMES)
        firsts = range(0, len(rows), at_once)

        def launch(first: int) -> Float[Array, "frames height width"]:
            times = np.arange(first - before, first + at_once + after)
            heard = self.constants.standardise(rows.take(times, axis=0, mode="clip"))
            return _draw(self.network, *self._on_device, heard)

        # One call ahead, so that the device works while the caller does.
        calls = itertools.pairwise(itertools.chain(map(launch, firsts), [None]))
        for first, (drawn, _) in zip(firsts, calls, strict=True):
            images = np.asarray(drawn)
            for start in range(0, min(at_once, len(rows) - first), size):
                yield first + start + np.arange(size), images[start:][:size]

    @functools.cached_property
    def _on_device(self) -> tuple[PyTree, Basis | None]:
        frames = sum(networks.context_of(self.network)) + 1
        heard = self.constants.standardise(np.tile(self.constants.feature_mean, (1, frames, 1)))
        try:
            params = layers.round_kernels(self.network, self.params, heard)
        except FlaxError as error:
            raise InputError("the saved weights do not fit this model's code") from error
        return jax.device_put((params, self.constants.basis))


@functools.partial(jax.jit, static_argnums=0)
def _draw(
    network: nn.Module, params: PyTree, basis: Basis | None, heard: Float[Array, "heard features"]
) -> Float[Array, "frames height width"]:
    outputs = jnp.asarray(network.apply({"params": params}, heard[None]))[0]
    return jnp.clip(outputs if basis is None else basis.decode(outputs), 0, 1)


def whose(facts: dict[str, Any]) -> str:
    """Names the speaker as well as a run's facts allow."""
    if facts["simulated"]:
        return "the simulated speaker (no real person)"
    speaker = f"speaker {facts['speaker']}" if facts["speaker"] else "the speaker"
    source = facts.get("source") or (None if facts["speaker"] else "the training data")
    return f"{speaker} of {source}" if source else speaker
