"""What a network predicts: the pixels, the coefficients of an image basis, or named tracks.

A target is fitted on the training frames. It encodes frames for the loss, decodes the network's
outputs and gives their squared error, so that training does not tell the kinds apart.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PyTree

from aai_jax import metrics
from aai_jax.inversion import images
from aai_jax.inversion.images import Images, Video
from aai_jax.inversion.subspace import principal_axes, sample

type AnyArray = Array | np.ndarray
Encoded = Mapping[str, Any]  # Arrays with a row for each frame.
PerFrame = dict[str, Float[np.ndarray, " _frames"]]


class Target(struct.PyTreeNode):
    """`mean` is the mean training frame."""

    mean: Float[AnyArray, "*frame"]
    is_image: ClassVar = True
    can_be_shared: ClassVar = False  # Whether a linear layer can turn any speaker's into another's.

    @classmethod
    def fit(cls, videos: Sequence[np.ndarray], components: int) -> "Target":
        """For images, a basis of so many components, or the pixels if that is 0."""
        if videos[0].ndim == 2:
            return Tracks.of(videos, components)
        return Basis.of(videos, components) if components else Pixels(images.mean_frame(videos))

    @classmethod
    def from_checkpoint(cls, arrays: Mapping[str, PyTree]) -> "Target":
        if tracks := arrays.get("tracks"):
            outputs, are_distances = int(tracks["outputs"]), bool(tracks["are_distances"])
            return Tracks(tracks["mean"], tracks["centre"], tracks["scale"], outputs, are_distances)
        return Basis(**arrays["basis"]) if "basis" in arrays else Pixels(arrays["mean_frame"])

    @staticmethod
    def mean_of(videos: Iterable[np.ndarray]) -> Float[np.ndarray, "*frame"]:
        return images.mean_frame(videos)

    def to_checkpoint(self) -> dict[str, PyTree]:
        return {"mean_frame": self.mean}

    @property
    def output_shape(self) -> tuple[int, ...]:
        """Of what the network gives for one frame."""
        raise NotImplementedError

    def encode(self, video: np.ndarray) -> Encoded:
        """What `squared_error` needs to know of each frame."""
        raise NotImplementedError

    def decode(self, outputs: Float[AnyArray, "..."]) -> Float[AnyArray, "..."]:
        """Tracks in their own units, or images on the 0..1 scale that are not yet clipped to it."""
        raise NotImplementedError

    def predicted(self, outputs: Float[Array, "..."]) -> Float[Array, "..."]:
        """The frames as a user gets them."""
        return jnp.clip(self.decode(outputs), 0, 1)

    def squared_error(self, outputs: Float[Array, "..."], encoded: Encoded) -> Float[Array, "..."]:
        """For each frame, the mean over its pixels or channels."""
        raise NotImplementedError

    def for_loss(self, outputs: Float[Array, "..."], encoded: Encoded) -> tuple[Array, Array]:
        """The predicted and the real frames, for a loss other than the squared error."""
        predicted = jnp.asarray(self.decode(outputs))
        return predicted, jnp.broadcast_to(images.scale_frames(encoded["frames"]), predicted.shape)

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


class Tracks(Target):
    """Channels in standard units, so that each counts the same. Gaps stay NaN, and add no error.

    Attributes:
        outputs: How many numbers the network gives. Those beyond the channels are unused, which
            lets one network serve speakers with other sensors, or start from a model of MRI.
        are_distances: Such channels are learnt as square roots. An error then costs more near
            contact, so closures are not averaged away, and no distance comes out below zero.
        weights: Of each channel's squared error, if they are not all to count the same.
    """

    centre: Float[AnyArray, " channels"]
    scale: Float[AnyArray, " channels"]
    outputs: int = struct.field(pytree_node=False)
    are_distances: bool = struct.field(pytree_node=False)
    weights: Float[AnyArray, " outputs"] | float = 1.0
    is_image: ClassVar = False
    can_be_shared: ClassVar = True

    @classmethod
    def of(
        cls, tracks: Sequence[np.ndarray], outputs: int, are_distances: bool = False
    ) -> "Tracks":
        learnt = np.ma.masked_invalid(np.concatenate(tracks), copy=False).astype(float)
        learnt = np.ma.sqrt(learnt) if are_distances else learnt
        centre, scale = learnt.mean(axis=0).filled(0), learnt.std(axis=0).filled(0)
        return cls(
            cls.mean_of(tracks),
            centre.astype(np.float32),
            np.where(scale > 0, scale, 1).astype(np.float32),
            max(outputs, len(centre)),
            are_distances,
        )

    @staticmethod
    def mean_of(videos: Iterable[np.ndarray]) -> Float[np.ndarray, "*frame"]:
        known = np.ma.masked_invalid(np.concatenate(list(videos)), copy=False)
        return known.mean(axis=0, dtype=float).filled(0).astype(np.float32)

    def to_checkpoint(self) -> dict[str, PyTree]:
        return {"tracks": dataclasses.asdict(self)}

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (self.outputs,)

    def standardise(
        self, values: Float[np.ndarray, "time channels"]
    ) -> Float[np.ndarray, "time channels"]:
        return ((np.sqrt(values) if self.are_distances else values) - self.centre) / self.scale

    def encode(self, video: np.ndarray) -> Encoded:
        unused = (0, 0), (0, self.outputs - len(self.mean))
        standard = self.standardise(video).astype(np.float32)
        return {"coefficients": np.pad(standard, unused, constant_values=np.nan)}

    def decode(self, outputs: Float[AnyArray, "..."]) -> Float[AnyArray, "*batch channels"]:
        channels = outputs[..., : len(self.mean)]
        values = self.centre + self.scale * channels
        return values.clip(min=0) ** 2 if self.are_distances else values

    def predicted(self, outputs: Float[Array, "..."]) -> Float[Array, "..."]:
        return jnp.asarray(self.decode(outputs))

    def squared_error(self, outputs: Float[Array, "..."], encoded: Encoded) -> Float[Array, "..."]:
        known = jnp.isfinite(encoded["coefficients"])
        errors = jnp.where(known, outputs - jnp.nan_to_num(encoded["coefficients"]), 0)
        return jnp.sum(self.weights * errors**2, -1) / jnp.sum(self.weights * known, -1).clip(min=1)

    def for_loss(self, outputs: Float[Array, "..."], encoded: Encoded) -> tuple[Array, Array]:
        """In standard units. In a gap, both are 0."""
        predicted, real = (it[..., : len(self.mean)] for it in (outputs, encoded["coefficients"]))
        predicted = jnp.where(jnp.isfinite(real), predicted, 0)
        return predicted, jnp.broadcast_to(jnp.nan_to_num(real), predicted.shape)
