"""A small simulated speaker, and a config that learns it in a moment.

Tests that keep to these shapes share their compiled code.
"""

import dataclasses
import functools

import jax
import numpy as np

from aai_jax import Corpus, Recording, phantom, presets
from aai_jax.formats.audio import write_wav
from aai_jax.formats.video_writing import write_video
from aai_jax.inversion.constants import Utterance


@functools.cache
def recording(index, seconds=6, speaker=""):
    """The phantom at half its size."""
    whole = phantom.recording(index, seconds, speaker=speaker)
    frames = whole.frames.reshape(-1, 34, 2, 34, 2).mean(axis=(2, 4)).astype(np.uint8)
    return dataclasses.replace(whole, name=f"s{index}", frames=frames)


def stranger(index):
    """Another anatomy: the same head, mirrored."""
    own = recording(index)
    return dataclasses.replace(own, name=f"other{index}", frames=own.frames[:, :, ::-1].copy())


def utterance(inputs, frames):
    """With no sound behind its inputs."""
    silent = Recording("made up", np.zeros(1, np.float32), frames, 25.0)
    return Utterance(silent, np.ones(len(frames), bool), inputs=inputs, encoded={"frames": frames})


def corpus(**splits):
    usual = {"train": [0, 1, 2], "valid": [3], "test": [4]}
    return Corpus(**{name: list(map(recording, some)) for name, some in usual.items()} | splits)


def config(folds=0, max_epochs=6, copies=0):
    small = presets.inverter()
    small.features.bands, small.components, small.voices.copies = 12, 8, copies
    small.model.update(width=16, depth=1, members=1, context_seconds=0.05)
    small.train.update(learning_rate=0.02, max_epochs=max_epochs, folds=folds, warmup_epochs=0)
    return small


def ridge():
    return presets.ridge(config())


def save(folder, splits):
    """Writes a corpus, or a dict of lists of recordings, into a subfolder for each key."""
    for split, members in getattr(splits, "splits", splits).items():
        for each in members:
            write_video(folder / split / f"{each.name}.avi", each.frames, each.frame_rate)
            write_wav(folder / split / f"{each.name}.wav", each.audio)
    return folder


def assert_same(a, b):
    jax.tree.map(np.testing.assert_array_equal, a, b)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
