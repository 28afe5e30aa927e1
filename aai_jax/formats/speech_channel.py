"""Which of a recording's channels is the speech, beside scanner noise, EGG, sync pulses or DC.

Loudness cannot tell. What marks speech is that the shape of its spectrum moves from sound to
sound. The others are steady, or only grow louder and quieter.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError

_STEP = 1024  # 51 ms: about half a phone.
_BLOCK = 1024  # Steps at a time, so that hours of sound need little memory.
# Formants move between these bands. Each is too wide for a change of pitch to empty it.
_EDGES_HZ = (300, 800, 1300, 1900, 2600, 3500, 5000, 7000)
_FLOOR_DB = 45  # Below the channel's loud steps.
_SILENT_POWER = 1e-10  # One bit of 16.
_STEADY_SHARE = 0.9  # Of each band's background, which is taken away.
_LEVELS = 6  # Classes of loudness, each with a usual shape of its own.
_LEAST_MOVEMENT_DB = 0.7
_LEAST_TREBLE = 1e-4  # The share of power above 1300 Hz.
_RIVAL, _EQUAL = 0.7, 0.85  # Shares of the best channel's movement.
_ALIKE = 0.7  # The correlation between the shapes in two recordings of one voice.
_COPY = 0.99  # And that between the samples of two copies of one recording.

Sound = Float[np.ndarray, " _samples"]


def speech_channel(name: str, channels: Sequence[Sound]) -> int:
    """Its index. Of several recordings of one voice, it is the loudest of the cleanest."""
    bands = [_band_power(each) for each in channels]
    power = [each.sum(axis=1).mean() for each in bands]
    live = [index for index, each in enumerate(power) if each > _SILENT_POWER]
    if len(live) < 2:
        return int(np.argmax(power))
    shapes = {index: _moving_shape(bands[index]) for index in live}
    movement = {it: 0.0 if _is_muffled(bands[it]) else _movement_db(shapes[it]) for it in live}
    most = max(movement.values())
    is_speech = most >= _LEAST_MOVEMENT_DB
    if not is_speech:  # A held vowel or a moment of sound: any could be the voice.
        movement, most = dict.fromkeys(live, 1.0), 1.0
    best = max((it for it in live if movement[it] >= _EQUAL * most), key=power.__getitem__)
    for rival in (it for it in live if it != best and movement[it] >= _RIVAL * most):
        is_copy = abs(_correlation(channels[best], channels[rival])) > _COPY
        if not (is_copy or (is_speech and _correlation(shapes[best], shapes[rival]) > _ALIKE)):
            first, second = sorted((best + 1, rival + 1))
            doubt = "either could be the speech" if is_speech else "neither is clearly speech"
            raise InputError(
                f"{name}: channels {first} and {second} differ, and {doubt}; "
                "choose one with --channel or data.channel"
            )
    return best


def _band_power(sound: Sound) -> Float[np.ndarray, "steps bands"]:
    """The first band is all that lies below the formants."""
    sound = np.pad(sound, (0, _STEP - len(sound)), "wrap") if len(sound) < _STEP else sound
    steps = sound[: len(sound) // _STEP * _STEP].reshape(-1, _STEP)
    window = (np.hanning(_STEP) / _STEP).astype(np.float32)
    edges = np.multiply((0, *_EDGES_HZ), _STEP / SAMPLE_RATE).astype(int)
    blocks = (steps[start : start + _BLOCK] for start in range(0, len(steps), _BLOCK))
    spectra = (np.fft.rfft((it - it.mean(axis=1, keepdims=True)) * window) for it in blocks)
    return np.concatenate([np.add.reduceat(np.abs(it) ** 2, edges, 1)[:, :-1] for it in spectra])


def _is_muffled(power: Float[np.ndarray, "steps bands"]) -> bool:
    """As from a sensor on the throat, with nothing at the second formant or above."""
    return bool(power[:, 3:].sum() < _LEAST_TREBLE * power.sum())


def _moving_shape(power: Float[np.ndarray, "steps bands"]) -> Float[np.ndarray, "steps bands-1"]:
    """Each step's spectrum in dB, less its level and the shape that is usual at that level."""
    floor = np.quantile(power.sum(axis=1), 0.95) * 10 ** (-_FLOOR_DB / 10) + _SILENT_POWER**2
    # A scanner's steady noise would hide the movement of speech that is quieter than itself.
    steady = _STEADY_SHARE * np.quantile(power, 0.2, axis=0)
    spectrum = 10 * np.log10(np.maximum(power - steady, steady / 9)[:, 1:] + np.float64(floor))
    level = spectrum.mean(axis=1)
    shape = spectrum - level[:, None]
    classes = np.digitize(level, np.linspace(level.min(), level.max(), _LEVELS + 1)[1:-1])
    for each in np.unique(classes):
        shape[classes == each] -= shape[classes == each].mean(axis=0)
    return shape


def _movement_db(shape: Float[np.ndarray, "steps bands"]) -> float:
    """Only what lasts from one step to the next counts, which noise and clicks do not."""
    lasting = np.sum(shape[1:] * shape[:-1]) / shape.size
    return float(np.sqrt(max(lasting, 0)))


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    shared = min(len(a), len(b))
    a, b = (np.ravel(each[:shared] - each[:shared].mean()) for each in (a, b))
    return float(a @ b) / (float(np.linalg.norm(a) * np.linalg.norm(b)) or 1.0)
