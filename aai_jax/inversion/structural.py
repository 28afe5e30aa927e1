"""The structural terms that a config can add to the loss."""

from jaxtyping import Array, Float

from aai_jax import metrics
from aai_jax.inversion.images import cw_ssim_levels

# CW-SSIM is 0/0 on flat regions, where a loss needs a gentle slope instead. This is SSIM's C1.
CW_SSIM_K = 1e-4 * 255**2


def ssim_loss(
    predicted: Float[Array, "*batch height width"], real: Float[Array, "*batch height width"]
) -> Float[Array, "*batch"]:
    return 1 - metrics.ssim(predicted, real, data_range=1.0)


def cw_ssim_loss(
    predicted: Float[Array, "*batch height width"], real: Float[Array, "*batch height width"]
) -> Float[Array, "*batch"]:
    levels = cw_ssim_levels(real.shape[-2:])
    return 1 - metrics.cw_ssim(predicted, real, levels, k=CW_SSIM_K, data_range=1.0)
