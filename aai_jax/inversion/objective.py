"""What training minimises: mean squared error on the 0..1 scale, with optional SSIM terms."""

import dataclasses

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, Int, PyTree

from aai_jax import metrics
from aai_jax.inversion.clips import Clips
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.networks import context_of
from aai_jax.training.loop import Key

# CW-SSIM is 0/0 on flat regions, where a loss needs a gentle slope instead.
_CW_SSIM_K = 1e-4 * 255**2


@dataclasses.dataclass(frozen=True)
class Objective:
    """`mse + ssim * (1 - SSIM) + cw_ssim * (1 - CW-SSIM)`, averaged over each clip's frames."""

    network: nn.Module
    ssim: float = 0.0
    cw_ssim: float = 0.0

    @property
    def is_structural(self) -> bool:
        return bool(self.ssim or self.cw_ssim)

    def __call__(
        self, params: PyTree, clips: Clips, chosen: Int[Array, " batch"], key: Key | None
    ) -> Float[Array, " batch"]:
        features = clips.gather(clips.features, chosen, context_of(self.network))
        rngs = {} if key is None else {"dropout": key}
        outputs = jnp.asarray(self.network.apply({"params": params}, features, rngs=rngs))
        if clips.basis is None:
            losses = self._pixel_loss(outputs, clips, chosen)
        elif self.is_structural:
            losses = self._pixel_loss(clips.basis.decode(outputs), clips, chosen)
        else:  # The same number as the pixel loss, without drawing a pixel.
            assert clips.coefficients is not None and clips.residuals is not None
            errors = (outputs - clips.gather(clips.coefficients, chosen)) * clips.basis.scale
            losses = jnp.sum(errors**2, axis=-1) / clips.basis.mean.size
            losses += clips.gather(clips.residuals, chosen)
        per_clip = losses.mean(axis=-1, where=clips.mask(chosen))
        return per_clip.reshape(-1, len(chosen)).mean(axis=0)  # Over an ensemble's members.

    def _pixel_loss(
        self, images: Float[Array, "batch time height width"], clips: Clips, chosen: Array
    ) -> Float[Array, "batch time"]:
        assert clips.frames is not None
        truth = jnp.broadcast_to(scale_frames(clips.gather(clips.frames, chosen)), images.shape)
        losses = jnp.mean((images - truth) ** 2, axis=(-2, -1))
        if self.ssim:
            losses += self.ssim * (1 - metrics.ssim(images, truth, data_range=1.0))
        if self.cw_ssim:
            levels = cw_ssim_levels(truth.shape[-2:])
            similarity = metrics.cw_ssim(images, truth, levels, k=_CW_SSIM_K, data_range=1.0)
            losses += self.cw_ssim * (1 - similarity)
        return losses


def cw_ssim_levels(image_shape: tuple[int, ...]) -> int:
    """Four, or fewer where the coarsest band would not hold CW-SSIM's 7x7 window."""
    return min(4, metrics.max_levels(image_shape))
