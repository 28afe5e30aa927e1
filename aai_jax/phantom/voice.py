"""The phantom's sound: a glottal source and turbulence, filtered by a tube of the tract's shape."""

import numpy as np
from jaxtyping import Complex, Float

from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.phantom.gestures import TRACK_RATE, Gestures
from aai_jax.phantom.people import TRACT_CM, Person
from aai_jax.phantom.tract import area_function

SECTIONS = 34
SOUND_CM_PER_S = 35_000

_HOP, _FFT = 200, 800
_BLOCK = 256  # windows filtered at a time, so that they stay in cache
_HERTZ = np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE).astype(np.float32)
_ROOM_NOISE = 3e-4


def synthesise(
    gestures: Gestures, samples: int, rng: np.random.Generator, person: Person
) -> Float[np.ndarray, " samples"]:
    """Filters overlapping windows of the sources, each by the tract as it stands at its middle."""
    count = samples // _HOP + 2
    pulses = _windows(_glottal_source(gestures, samples, person.pitch), count)
    hiss = _windows(rng.standard_normal(samples, dtype=np.float32), count)
    taper = np.hanning(2 * _HOP + 1)[:-1].astype(np.float32)
    sound = np.zeros((count + _FFT // _HOP, _HOP), np.float32)
    for first in range(0, count, _BLOCK):
        block = np.arange(first, min(first + _BLOCK, count))
        voiced, turbulent = _filters(gestures.at(block * _HOP / SAMPLE_RATE), person.tract_cm)
        spectra = voiced * np.fft.rfft(pulses[block] * taper, _FFT)
        spectra += turbulent * np.fft.rfft(hiss[block] * taper, _FFT)
        for lag, piece in enumerate(np.split(np.fft.irfft(spectra), _FFT // _HOP, axis=1)):
            sound[block + lag] += piece
    return np.tanh(sound.ravel()[_HOP : _HOP + samples])


def tube_response(
    areas: Float[np.ndarray, "time sections"],
    hertz: Float[np.ndarray, " bins"],
    tract_cm: float = TRACT_CM,
) -> Complex[np.ndarray, "time bins"]:
    """Flow at the lips over flow at the glottis, for a tube with soft, lossy walls.

    The chain of sections is a polynomial in one section's round-trip delay. Walls and losses only
    change where it is evaluated, so all spectra are one matrix product.
    """
    sections = areas.shape[1]
    areas = np.maximum(areas, 0.02).T
    # Walk from the open lips, where the pressure is nil, back to the glottis.
    pressure, flow = np.zeros((2, sections + 1, areas.shape[1]))
    flow[0] = 1
    for area in areas[::-1]:
        outgoing = (flow + area * pressure) / 2
        returning = np.roll(flow - outgoing, 1, axis=0)
        pressure, flow = (outgoing - returning) / area, outgoing + returning
    bandwidth, wall_resonance = 70 + 1.6e-5 * hertz.astype(float) ** 2, 170
    s = 2 * np.pi * np.sqrt((1j * hertz + bandwidth / 2) ** 2 + wall_resonance**2)
    delay = tract_cm / SOUND_CM_PER_S
    # Leaving out the one-way delay itself keeps the filter causal and its peaks' heights right.
    powers = np.exp(s.real * delay - np.outer(np.linspace(0, 2 * delay, sections + 1), s))
    return 1 / (flow.T.astype(np.float32) @ powers.astype(np.complex64).view(np.float32)).view(
        np.complex64
    )


def _filters(now: Gestures, tract_cm: float) -> tuple[np.ndarray, np.ndarray]:
    """What the glottal pulses, and what white noise, pass through on their way out."""
    areas = area_function(now, SECTIONS)
    narrowest = areas.min(axis=1)
    openness = narrowest / (narrowest + 0.12)
    mouth = tube_response(areas, _HERTZ, tract_cm) * _column(openness)
    low, middle, high = (hertz * (TRACT_CM / tract_cm) for hertz in (270, 1100, 2300))
    nose = _resonance(low, 110) * (1 + 0.5 * _resonance(middle, 250) + 0.6 * _resonance(high, 300))
    voiced = mouth * _column(1 - 0.35 * now.velum) + nose * _column(0.1 + 0.55 * now.velum)

    # A narrow gap hisses, at the quarter-wave resonance of the cavity in front of it.
    front_cm = (np.argmin(areas[:, ::-1], axis=1) + 0.5) * tract_cm / SECTIONS
    peak = _column(np.minimum(SOUND_CM_PER_S / (4 * np.maximum(front_cm - 0.6, 0.1)), 9000))
    jet = now.pressure * (narrowest / 0.12) * np.exp(1 - narrowest / 0.12)
    obstacle = np.where(front_cm < 1, 0.2, 1)  # at the lips the jet meets no teeth
    frication = _resonance(peak, 0.35 * peak) * (_HERTZ / peak) * _column(0.03 * jet * obstacle)
    return voiced, frication + mouth * _column(
        0.012 * now.aspiration + 0.002 * now.voicing
    ) + _ROOM_NOISE


def _resonance(centre: float | np.ndarray, bandwidth: float | np.ndarray) -> np.ndarray:
    return centre**2 / (centre**2 - _HERTZ**2 + 1j * bandwidth * _HERTZ)


def _column(track: np.ndarray) -> np.ndarray:
    return track.astype(np.float32)[:, None]


def _glottal_source(
    gestures: Gestures, samples: int, pitch: float
) -> Float[np.ndarray, " samples"]:
    """The derivative of Rosenberg's pulse, which includes the radiation from the lips."""
    size = 2048
    phase = np.arange(size) / size
    flow = np.where(
        phase < 0.45,
        np.sin(np.pi / 2 * phase / 0.45) ** 2,
        np.cos(np.pi / 2 * np.minimum((phase - 0.45) / 0.15, 1)),
    )
    count = round(56 / pitch)  # all below the Nyquist frequency
    harmonics = np.fft.rfft(np.gradient(flow))[:count]
    harmonics *= 1 + 1j * np.arange(len(harmonics)) / 16  # a firm voice, with clear upper formants
    pulse = np.fft.irfft(harmonics, size)
    pulse = (0.22 * pulse / np.abs(pulse).max()).astype(np.float32)

    step = SAMPLE_RATE // TRACK_RATE
    cycles = np.cumsum(np.repeat(pitch * gestures.pitch * size / SAMPLE_RATE, step)[:samples])
    loudness = np.interp(
        np.arange(samples), np.arange(len(gestures.voicing)) * step, gestures.voicing
    )
    return pulse[cycles.astype(np.int64) & (size - 1)] * loudness.astype(np.float32)


def _windows(signal: np.ndarray, count: int) -> Float[np.ndarray, "count window"]:
    padded = np.pad(signal, (_HOP, count * _HOP - len(signal)))
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * _HOP)[::_HOP]
