"""What a network predicts: the pixels, or the coefficients of an image basis.

A target is fitted on the training frames. It encodes frames for the loss, decodes the network's
outputs, gives their squared error and scores a prediction. No other code tells the kinds apart.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PyTree

from aai_jax import metrics
from aai_jax.inversion import images
from aai_jax.inversion.images import Images, Video
from aai_jax.inversion.subspace import principal_axes, sample

AnyArray = Array | np.ndarray
Encoded = Mapping[str, Any]  # Arrays with a row for each frame.
PerFrame = dict[str, Float[np.ndarray, " _frames"]]


class Target(struct.PyTreeNode):
    """`mean` is the mean training frame."""

    mean: Float[AnyArray, "height width"]
    can_be_shared: ClassVar = False  # Whether a linear layer can turn any speaker's into another's.

    @classmethod
    def fit(cls, videos: Sequence[Video], components: int) -> "Target":
        """A basis of so many components, or the pixels if that is 0."""
        return Basis.of(videos, components) if components else Pixels(images.mean_frame(videos))

    @classmethod
    def from_checkpoint(cls, arrays: Mapping[str, PyTree]) -> "Target":
        return Basis(**arrays["basis"]) if "basis" in arrays else Pixels(arrays["mean_frame"])

    def to_checkpoint(self) -> dict[str, PyTree]:
        return {"mean_frame": self.mean}

    @property
    def output_shape(self) -> tuple[int, ...]:
        """Of what the network gives for one frame."""
        raise NotImplementedError

    def encode(self, video: Video) -> Encoded:
        """What `squared_error` needs to know of each frame."""
        raise NotImplementedError

    def decode(self, outputs: Float[AnyArray, "..."]) -> Float[AnyArray, "*batch height width"]:
        """Images on the 0..1 scale, not yet clipped to it."""
        raise NotImplementedError

    def squared_error(self, outputs: Float[Array, "..."], encoded: Encoded) -> Float[Array, "..."]:
        """For each frame, the mean over its pixels."""
        raise NotImplementedError

    def score(self, truth: Images, predicted: Images) -> PerFrame:
        levels = images.cw_ssim_levels(truth.shape[1:])
        scores = {
            "nmse": metrics.nmse(truth, predicted, data_range=1.0),
            "ssim": metrics.ssim(truth, predicted, data_range=1.0),
            "cw_ssim": metrics.cw_ssim(truth, predicted, levels),
            "cw_ssim_ricker": metrics.cw_ssim_ricker(truth, predicted, data_range=1.0),
        }
        return {name: np.asarray(values) for name, values in scores.items()}


class Pixels(Target):
    """The first paper's target. Frames stay bytes until a batch needs them."""

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.mean.shape

    def encode(self, video: Video) -> Encoded:
        return {"frames": video}

    def decode(self, outputs: Float[AnyArray, "..."]) -> Float[AnyArray, "*batch height width"]:
        return outputs

    def squared_error(self, outputs: Float[Array, "..."], encoded: Encoded) -> Float[Array, "..."]:
        return jnp.mean((outputs - images.scale_frames(encoded["frames"])) ** 2, axis=(-2, -1))


class Basis(Target):
    """Principal components of the training frames, sharing one scale.

    With one scale, squared error in the coefficients is squared error in the pixels.
    """

    components: Float[AnyArray, "components height width"]  # Orthonormal.
    scale: Float[AnyArray, ""]  # Gives the coefficients a mean square of 1.
    can_be_shared: ClassVar = True

    @classmethod
    def of(cls, videos: Sequence[Video], count: int) -> "Basis":
        mean = images.mean_frame(videos)
        centred = np.asarray(images.scale_frames(sample(videos))) - mean
        axes, scale = principal_axes(centred.reshape(len(centred), -1), count)
        return cls(mean, axes.reshape(count, *mean.shape), np.array(scale, np.float32))

    def to_checkpoint(self) -> dict[str, PyTree]:
        return {"mean_frame": self.mean, "basis": dataclasses.asdict(self)}

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.components.shape[:1]

    def encode(self, video: Video) -> Encoded:
        """Each frame's coefficients, and what turns their error into that of the pixels.

        A residual is the error that no coefficients can remove. A gain is the same for all of a
        speaker's frames, and lets one batch hold frames of several speakers.
        """
        coefficients, residuals = [], []
        for block in images.scaled_blocks(video):
            centred = (block - self.mean).reshape(len(block), -1)
            projected = centred @ self._axes.T
            coefficients.append(projected / self.scale)
            residuals.append(np.vecdot(centred, centred) - np.vecdot(projected, projected))
        return {
            "coefficients": np.concatenate(coefficients),
            "residuals": np.concatenate(residuals) / self.mean.size,
            "gains": np.full(len(video), self.scale**2 / self.mean.size, np.float32),
        }

    def decode(self, outputs: Float[AnyArray, "..."]) -> Float[AnyArray, "*batch height width"]:
        flat = (outputs * self.scale) @ self._axes
        return self.mean + flat.reshape(*flat.shape[:-1], *self.mean.shape)

    def squared_error(self, outputs: Float[Array, "..."], encoded: Encoded) -> Float[Array, "..."]:
        """The same number as from the pixels, without computing any."""
        errors = jnp.sum((outputs - encoded["coefficients"]) ** 2, axis=-1)
        return errors * encoded["gains"] + encoded["residuals"]

    @property
    def _axes(self) -> Float[AnyArray, "components pixels"]:
        return self.components.reshape(len(self.components), -1)
