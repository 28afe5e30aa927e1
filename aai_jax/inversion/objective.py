"""What training minimises: the network's error on a batch of clips."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Bool, Float, Int, PyTree

from aai_jax.errors import InputError
from aai_jax.inversion import networks, output_layers
from aai_jax.inversion.clips import Clips
from aai_jax.inversion.structural import cw_ssim_loss, ssim_loss
from aai_jax.inversion.targets import Target
from aai_jax.inversion.variation import Variation
from aai_jax.training.loop import Extras, Key, Losses
from aai_jax.training.losses import ExampleLoss, with_extras
from aai_jax.training.numbers import Number, is_on


@dataclasses.dataclass(frozen=True)
class Objective:
    """`loss + ssim * (1 - SSIM) + cw_ssim * (1 - CW-SSIM)`, averaged over each clip's frames.

    Without a `loss`, the first term is the mean squared error.
    """

    network: nn.Module
    loss: ExampleLoss | None = None
    ssim: Number = 0.0
    cw_ssim: Number = 0.0
    variation: Variation | None = None
    traceable: ClassVar = ("network", "ssim", "cw_ssim")

    @property
    def needs_frames(self) -> bool:
        return self.loss is not None or is_on(self.ssim) or is_on(self.cw_ssim)

    def __call__(
        self,
        params: PyTree,
        clips: Clips,
        chosen: Int[Array, " batch"],
        key: Key | None,
        collections: PyTree = None,
    ) -> Losses:
        context = networks.context_of(self.network)
        if key is not None and self.variation:
            key, variation_key = jax.random.split(key)
            features, encoded = self.variation(clips, chosen, context, variation_key)
        else:
            features = clips.gather(clips.features, chosen, context)
            encoded = {name: clips.gather(values, chosen) for name, values in clips.encoded.items()}
        variables = {"params": output_layers.without_layers(params), **(collections or {})}
        if key is None:
            outputs = networks.predict(self.network, variables, features)
        else:
            outputs, collections = networks.train(self.network, variables, features, key)
        if layers := params.get(output_layers.KEY):
            outputs = output_layers.apply(layers, outputs, clips.speaker[chosen])
        inside, extras = clips.mask(chosen), Extras()

        if self.needs_frames:
            predicted, real = clips.target.for_loss(outputs, encoded)
        if self.loss:
            values, extras = _for_each_clip(self.loss, predicted, real, inside, clips.target)
        else:
            values = clips.target.squared_error(outputs, encoded).mean(axis=-1, where=inside)
        for weight, term in ((self.ssim, ssim_loss), (self.cw_ssim, cw_ssim_loss)):
            if is_on(weight):
                values += weight * term(predicted, real).mean(axis=-1, where=inside)

        def over_members(per_clip: Float[Array, "..."]) -> Float[Array, " batch"]:
            return per_clip.reshape(-1, len(chosen)).mean(axis=0)

        return Losses(over_members(values), jax.tree.map(over_members, extras), collections or {})


def _for_each_clip(
    loss: ExampleLoss,
    predicted: Float[Array, "*frames"],
    real: Float[Array, "*frames"],
    inside: Bool[Array, "batch time"],
    target: Target,
) -> tuple[Float[Array, " all_clips"], Extras]:
    """A user's loss, without the frames by which a clip overhangs its recording."""

    def one_clip(predicted: Array, real: Array, inside: Bool[Array, " time"]) -> Any:
        def mean(values: Array) -> Float[Array, ""]:
            if not jnp.ndim(values):
                return values / inside.mean()  # The overhang was given no error.
            if len(values) != len(inside):
                raise InputError(
                    f"the loss turns two clips of {real.shape} into {values.shape}; it must give "
                    "a number, or an array with time as its first axis"
                )
            return values.reshape(len(inside), -1).mean(axis=1).mean(where=inside)

        result = loss(
            jnp.where(jnp.expand_dims(inside, range(1, real.ndim)), predicted, real), real
        )
        return jax.tree.map(mean, with_extras(result))

    inside = jnp.broadcast_to(inside, real.shape[: -target.mean.ndim])
    clips = (jax.lax.collapse(each, 0, inside.ndim - 1) for each in (predicted, real, inside))
    return jax.vmap(one_clip)(*clips)
