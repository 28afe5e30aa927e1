"""Small corpora of the phantom's speakers. The woman is filmed at twice the rate, and smaller."""

import dataclasses
import functools

from aai_jax import Corpus, phantom
from tests import small


@functools.cache
def recording(speaker, index):
    own = dataclasses.replace(small.recording(index, speaker=speaker), speaker=speaker)
    if speaker != "woman":
        return own
    # Frame 2k + 1 lies halfway between two of the phantom's.
    frames = own.frames[:, 1:-1, 1:-1].repeat(2, axis=0).astype(float)
    frames[1:-1:2] = (frames[1:-1:2] + frames[2::2]) / 2
    return dataclasses.replace(
        own, frames=frames.astype("uint8"), frame_rate=2 * phantom.FRAME_RATE
    )


def corpus_of(*speakers, train=(0, 1, 2), valid=(3,), test=(4,)):
    splits = (train, valid, test)
    return Corpus(*([recording(who, n) for who in speakers for n in split] for split in splits))
