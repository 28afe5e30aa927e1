"""The same speech in another voice, with the timing kept: a small source-filter vocoder.

The spectral envelope is stretched in frequency, as by a vocal tract of another length, and is
driven by a new source at another pitch. The sound then gets a microphone, a room and some noise.
"""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float
from scipy import fft, ndimage, signal

from aai_jax.data.waveforms import SAMPLE_RATE, Audio

Spectrogram = Float[np.ndarray, "_frames _bins"]
Spectra = Complex[np.ndarray, "_frames _bins"]
type Random = np.random.Generator

_WINDOW, _HOP = 512, 128
_PITCH_WINDOW = 1024  # Three periods of the lowest pitch.
_LOWEST_PITCH, _HIGHEST_PITCH = 60, 450
_UNVOICED, _VOICED = 0.35, 0.7  # The autocorrelation at the pitch period.
_HERTZ = fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE).astype(np.float32)
_MELS = np.log1p(_HERTZ / 700) / np.log1p(_HERTZ[-1] / 700)  # From 0 to 1.
_NEPERS_PER_DB = np.log(10) / 20
# A man's and a child's formants differ by about half, and their pitch by more than twice that.
_MANS_PITCH, _CHILDS_FORMANTS, _PITCH_PER_FORMANTS = 115, 1.45, 2.2


class Speech(NamedTuple):
    """What is said, apart from the pitch at which it is said."""

    envelope: Spectrogram  # Log amplitude.
    voicing: Float[np.ndarray, " frames"]  # From 0 to 1.
    pitch: float  # The speaker's usual one, in Hz.
    samples: int

    @classmethod
    def of(cls, audio: Audio) -> "Speech":
        audio = np.asarray(audio - audio.mean(), np.float32)
        periods, periodicity = _periods(audio)
        voicing = np.interp(periodicity, (_UNVOICED, _VOICED), (0, 1)).astype(np.float32)
        # A constant, such as digital silence less the mean, repeats best at the shortest lag.
        is_pitched = (periodicity >= _VOICED) & (periods > SAMPLE_RATE // _HIGHEST_PITCH)
        period = np.median(periods[is_pitched]) if is_pitched.any() else SAMPLE_RATE / _MANS_PITCH
        # A mean over the distance between two harmonics removes them, and little else.
        box = np.clip(0.55 * _WINDOW / period + 0.5 - np.abs(np.arange(-8, 9)), 0, 1)
        power = ndimage.convolve1d(np.abs(_stft(audio)) ** 2, box / box.sum(), 1, mode="mirror")
        envelope = np.log(power + 1e-10 * power.mean() + 1e-30) / 2
        return cls(envelope, voicing, float(SAMPLE_RATE / period), len(audio))


class NewVoice(NamedTuple):
    """`formants` multiplies the speaker's own. The defaults change nothing else."""

    formants: float
    pitch: float  # In Hz.
    unevenness: float = 0.0  # The share by which the formants' factor varies with frequency.
    equaliser_db: float = 0.0
    reverberation_seconds: float = 0.0
    signal_to_noise_db: float = np.inf

    @classmethod
    def draw(cls, random: Random, own_pitch: float) -> "NewVoice":
        """Any voice from a large man's to a child's. The speaker's pitch says where they stand."""
        own = np.clip((own_pitch / _MANS_PITCH) ** (1 / (2 * _PITCH_PER_FORMANTS)), 1, 1.3)
        formants = _log_uniform(random, 0.88, _CHILDS_FORMANTS)
        pitch = _MANS_PITCH * formants**_PITCH_PER_FORMANTS * random.lognormal(0, 0.25)
        return cls(
            formants=float(formants / own),
            pitch=float(np.clip(pitch, 75, 380)),
            unevenness=0.06,
            equaliser_db=5.0,
            reverberation_seconds=random.uniform(0.1, 0.5) if random.random() < 0.3 else 0.0,
            signal_to_noise_db=random.uniform(15, 45),
        )


def speak(speech: Speech, voice: NewVoice, random: Random) -> Audio:
    """The speech in that voice, at a fixed level."""
    noise = _stft(random.standard_normal(speech.samples, np.float32))
    source = _source(speech, voice.pitch, noise, random)
    audio = _istft(source * _minimum_phase(_envelope(speech, voice, random)), speech.samples)
    if voice.reverberation_seconds:
        audio = signal.oaconvolve(audio, _room(voice.reverberation_seconds, random))[: len(audio)]
    colour = np.exp(_curves(random, 4) - 2 * random.random() * _MELS)
    hiss = _istft(noise[::-1] * colour, speech.samples)
    audio += hiss * (audio.std() / (hiss.std() + 1e-20) * 10 ** (-voice.signal_to_noise_db / 20))
    return np.asarray(audio * (0.05 / (audio.std() + 1e-20)), np.float32)


def _envelope(speech: Speech, voice: NewVoice, random: Random) -> Spectrogram:
    stretch = voice.formants * np.exp(voice.unevenness * _curves(random, 6))
    bins = np.minimum(np.arange(len(_HERTZ)) / stretch, len(_HERTZ) - 1.001).astype(np.float32)
    below, above = (speech.envelope[:, bins.astype(int) + step] for step in (0, 1))
    # Speakers also differ in the balance between their voiced and their voiceless sounds.
    gains = _curves(random, 6) + speech.voicing[:, None] * _curves(random, 3) / 2
    return (
        below + bins % 1 * (above - below) + np.float32(voice.equaliser_db * _NEPERS_PER_DB) * gains
    )


def _source(speech: Speech, pitch: float, noise: Spectra, random: Random) -> Spectra:
    """Pulses where the speech is voiced, up to a frequency where breath takes over."""
    frames = np.arange(len(speech.voicing)) * _HOP
    syllables = np.arange(0, frames[-1] + SAMPLE_RATE, SAMPLE_RATE // 3)
    intonation = pitch * random.lognormal(0, 0.12, len(syllables))
    pulses = _pulses(np.interp(np.arange(speech.samples), syllables, intonation))
    share = speech.voicing[:, None] / (1 + (_HERTZ / _log_uniform(random, 3000, 9000)) ** 4)
    return np.sqrt(share) * _stft(pulses) + np.sqrt(1 - share) * noise


def _pulses(hertz: Float[np.ndarray, " samples"]) -> Float[np.ndarray, " samples"]:
    """All the harmonics below half the sample rate, with unit power in all."""
    phase = (np.pi * (np.cumsum(hertz / SAMPLE_RATE) % 1)).astype(np.float32)
    phase = phase.clip(1e-4, np.pi - 1e-3)
    harmonics = np.floor(SAMPLE_RATE / 2 / hertz).astype(np.float32)
    return (np.sin((2 * harmonics + 1) * phase) / np.sin(phase) - 1) / np.sqrt(2 * harmonics)


def _room(seconds: float, random: Random) -> Float[np.ndarray, " taps"]:
    """The direct sound, and an echo 3 to 15 dB weaker that falls by 60 dB in `seconds`."""
    decay = np.logspace(0, -3, round(seconds * SAMPLE_RATE))
    response = random.standard_normal(len(decay)) * decay
    response *= 10 ** (-random.uniform(3, 15) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response.astype(np.float32)


def _curves(random: Random, waves: int) -> Float[np.ndarray, " bins"]:
    """A smooth random function of frequency, with a mean square of about 1."""
    cosines = np.cos(np.pi * np.arange(1, waves + 1)[:, None] * _MELS)
    return (random.standard_normal(waves) @ cosines * np.sqrt(2 / waves)).astype(np.float32)


def _log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _periods(audio: Audio) -> tuple[np.ndarray, Float[np.ndarray, " frames"]]:
    """Each frame's likeliest period in samples, and how nearly it repeats after that."""
    lags = np.arange(SAMPLE_RATE // _HIGHEST_PITCH, SAMPLE_RATE // _LOWEST_PITCH)
    frames, window = (
        fft.irfft(np.abs(fft.rfft(each)) ** 2)
        for each in (_frames(audio, _PITCH_WINDOW), _hann(_PITCH_WINDOW))
    )
    correlation = frames[:, lags] / (frames[:, :1] + 1e-30)
    periods = lags[correlation.argmax(axis=1)]
    return periods, correlation.max(axis=1) * window[0] / window[periods]


def _minimum_phase(envelope: Spectrogram) -> Spectra:
    """A filter that rings after each pulse, as a vocal tract does, and not before it."""
    cepstrum = fft.irfft(envelope)[:, : _WINDOW // 2 + 1]
    cepstrum[:, 1:-1] *= 2
    phase = fft.rfft(cepstrum, _WINDOW).imag
    return np.exp(envelope) * (np.cos(phase) + 1j * np.sin(phase))


@functools.cache
def _hann(width: int) -> Float[np.ndarray, " width"]:
    return np.hanning(width + 1)[:-1].astype(np.float32)


def _frames(audio: Audio, width: int) -> Float[np.ndarray, "frames width"]:
    padded = np.pad(audio, (width // 2, width // 2 + _HOP))
    return np.lib.stride_tricks.sliding_window_view(padded, width)[::_HOP] * _hann(width)


def _stft(audio: Audio) -> Spectra:
    return fft.rfft(_frames(audio, _WINDOW))


def _istft(spectra: Spectra, samples: int) -> Audio:
    """Overlap and add, up to a constant factor."""
    quarters = (fft.irfft(spectra) * _hann(_WINDOW)).reshape(len(spectra), -1, _HOP)
    audio = np.zeros((len(spectra) + quarters.shape[1], _HOP), np.float32)
    for index in range(quarters.shape[1]):
        audio[index : index + len(spectra)] += quarters[:, index]
    return audio.ravel()[_WINDOW // 2 :][:samples]
