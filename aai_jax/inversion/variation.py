"""Fresh changes to each training clip, made inside the compiled step.

The copies in other voices are few. So at every step a clip is also spoken faster or slower, and its
formants and its spectral balance drift, as no two speakers make the same sounds alike.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from aai_jax.inversion.analyser import Analyser
from aai_jax.inversion.clips import Clips
from aai_jax.training.loop import Key

# These were chosen on held-out recordings of simulated speakers; docs/voices.md has the method.
_OWN_SHARE = 0.7  # Of the clips, which keep the speaker's own voice.
_TEMPO = 0.25  # The largest change of speed, as a natural logarithm.
_FORMANT_DRIFT = 1.2 / 32  # As a share of the mel scale.
_BALANCE_DRIFT = 0.25  # In standard deviations of the spectra.
_DRIFT_SPECTRA = 20  # A drift lasts so many spectra, which is about a syllable.
_WAVES = 6  # Cosines over the bands. A drift is as smooth as the last of them.
_BRIEF_TUNING_SECONDS = 300  # On less speech, weight decay holds a network close to its start.


def tuning_needs_copies(start: Analyser, seconds: float) -> bool:
    """A network that follows any voice still does after brief tuning, and copies cost accuracy."""
    return start.scaler.speech_mean is None or seconds > _BRIEF_TUNING_SECONDS


@dataclasses.dataclass(frozen=True)
class Variation:
    """The last `spectra * bands` inputs of a step are log-mel spectra, in order of time."""

    spectra: int
    bands: int

    def __call__(
        self, clips: Clips, chosen: Int[Array, " batch"], context: tuple[int, int], key: Key
    ) -> tuple[Float[Array, "batch window inputs"], dict[str, Any]]:
        """The varied clips' inputs, and their encoded frames."""
        own_key, copy_key, tempo_key, drift_key = jax.random.split(key, 4)
        column, others, own_share = (len(chosen), 1), clips.other_voices, _OWN_SHARE
        if others is None:  # Only the tempo varies.
            others, own_share = clips.features[:, None], 1.0
        is_own = jax.random.bernoulli(own_key, own_share, column)
        copy = jax.random.randint(copy_key, column, 0, others.shape[1])
        speed, lead = jax.random.uniform(tempo_key, (2, *column), minval=-1)
        speed, start = jnp.exp(_TEMPO * speed), clips.start[chosen, None] + lead / 2
        first, last = clips.first[chosen, None], clips.last[chosen, None]

        def inputs_at(rows: Int[Array, "batch time"]) -> Array:
            return jnp.where(is_own[..., None], clips.features[rows], others[rows, copy])

        steps = jnp.arange(-context[0], clips.length + context[1])
        inputs = _between(inputs_at, (start + speed * steps).clip(first, last))
        if count := self.spectra:

            def spectra_at(indices: Int[Array, "batch time"]) -> Array:
                mel = inputs_at(indices // count)[..., -count * self.bands :]
                stacks = mel.reshape(*indices.shape, count, self.bands)
                return jnp.take_along_axis(stacks, (indices % count)[..., None, None], 2)[:, :, 0]

            # The spectra have a finer clock than the steps, on whose middle one each step lies.
            offsets = (count * steps[:, None] + jnp.arange(count) - count // 2).ravel()
            times = count * start + count // 2 + speed * offsets
            spectra = _between(spectra_at, times.clip(count * first, count * last + count - 1))
            spectra = _drifted(spectra, ~is_own, drift_key).reshape(*inputs.shape[:2], -1)
            inputs = inputs.at[..., -count * self.bands :].set(spectra)

        times = (start + speed * jnp.arange(clips.length)).clip(first, last)
        return inputs, {
            name: values[times.round().astype(int)]
            if values.dtype == jnp.uint8
            else _between(values.__getitem__, times)
            for name, values in clips.encoded.items()
        }


def _between(rows_at: Any, times: Float[Array, "batch time"]) -> Float[Array, "batch time ..."]:
    """Linear interpolation between the rows at whole times."""
    before, after = (rows_at(whole(times).astype(int)) for whole in (jnp.floor, jnp.ceil))
    share = jnp.expand_dims(times % 1, range(2, before.ndim))
    return before + share * (after - before)


def _drifted(
    spectra: Float[Array, "batch time bands"], is_changed: Bool[Array, "batch 1"], key: Key
) -> Float[Array, "batch time bands"]:
    batch, time, bands = spectra.shape
    knots = jax.random.normal(key, (2, batch, time // _DRIFT_SPECTRA + 2, _WAVES))
    weights = jax.image.resize(knots, (2, batch, time, _WAVES), "linear")
    waves = jnp.cos(jnp.pi * jnp.arange(_WAVES)[:, None] * jnp.linspace(0, 1, bands))
    formants, balance = is_changed[..., None] * (weights @ waves) / (_WAVES / 2) ** 0.5
    places = (jnp.arange(bands) + _FORMANT_DRIFT * bands * formants).clip(0, bands - 1)
    below, above = (
        jnp.take_along_axis(spectra, whole(places).astype(int), 2)
        for whole in (jnp.floor, jnp.ceil)
    )
    return below + places % 1 * (above - below) + _BALANCE_DRIFT * spectra.std() * balance
