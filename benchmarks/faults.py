"""Known damage, to do to sound recordings. Each function returns a new recording."""

import dataclasses

import numpy as np
from scipy import ndimage

from aai_jax.data.recording import Recording
from aai_jax.data.waveforms import SAMPLE_RATE


def delay_sound(recording: Recording, seconds: float) -> Recording:
    """The sound comes this much later, or earlier, and keeps its length."""
    shift, length = round(seconds * SAMPLE_RATE), len(recording.audio)
    audio = np.pad(recording.audio, (max(shift, 0), max(-shift, 0)))[max(-shift, 0) :][:length]
    phones = tuple(
        phone._replace(start=phone.start + seconds, end=phone.end + seconds)
        for phone in recording.phones
    )
    return dataclasses.replace(recording, audio=audio, phones=phones)


def lose_frames(recording: Recording, at: float, seconds: float, black: bool = False) -> Recording:
    """The video skips ahead at time `at`, so that from there on the sound is `seconds` late."""
    first = round(at * recording.frame_rate)
    lost = np.arange(first, first + round(seconds * recording.frame_rate))
    frames = np.delete(recording.frames, lost, axis=0)
    if black:
        frames[first] = 0
    return dataclasses.replace(recording, frames=frames).trimmed()


def drift(recording: Recording, rate: float) -> Recording:
    """The video was really taken at `1 / (1 + rate)` of the frame rate that it claims."""
    taken = np.rint(np.arange(0, len(recording.frames) - 1, 1 + rate)).astype(int)
    return dataclasses.replace(recording, frames=recording.frames[taken])


def move_head(
    recording: Recording, right: float, down: float, degrees: float = 0, at: float = 0
) -> Recording:
    """From time `at`, the image is turned clockwise about its centre and then shifted."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    back, middle = (
        np.array([[cos, -sin], [sin, cos]]),
        (np.array(recording.frames.shape[1:]) - 1) / 2,
    )
    offset = middle - back @ (middle + np.array([down, right]))
    frames = recording.frames.copy()
    for frame in frames[round(at * recording.frame_rate) :]:
        moved = ndimage.affine_transform(frame, back, offset, output=np.float32, mode="nearest")
        frame[:] = np.rint(moved).clip(0, 255)
    return dataclasses.replace(recording, frames=frames)


def damage_corpus(
    recordings: list[Recording], kinds: tuple[str, ...], seed: int = 0
) -> tuple[list[Recording], list[float]]:
    """Does each of `kinds` ("offset", "step", "head") to its own random three quarters.

    Also gives each recording's true offset over its longest stretch.
    """
    rng = np.random.default_rng(seed)
    damaged, offsets = list(recordings), [0.0] * len(recordings)
    for kind in kinds:
        for index in rng.permutation(len(damaged))[: round(0.75 * len(damaged))]:
            recording = damaged[index]
            if kind == "offset":
                seconds = rng.choice([-1, 1]) * rng.uniform(0.08, 1)
                damaged[index] = delay_sound(recording, seconds)
                offsets[index] += seconds
            elif kind == "step":
                share = rng.choice([0.2, 0.6]) + rng.uniform(0, 0.2)
                seconds = (
                    round(rng.uniform(0.15, 0.5) * recording.frame_rate) / recording.frame_rate
                )
                at = share * recording.seconds
                damaged[index] = lose_frames(recording, at, seconds, black=rng.random() < 0.5)
                offsets[index] += seconds * (share < 0.5)
            else:
                right, down, degrees = rng.uniform(-3, 3, 3)
                at = rng.choice([0, rng.uniform(0.2, 0.8)]) * recording.seconds
                damaged[index] = move_head(recording, right, down, degrees, at)
    return damaged, offsets
