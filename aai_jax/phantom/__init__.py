"""Simulated speakers, so that the demo and the tests need no download.

Gestures (`script`, `gestures`) shape one vocal tract (`tract`), which is both drawn as a noisy
midsagittal MRI (`anatomy`, `scanner`) and sounded as a tube (`voice`). `people` gives each
speaker a head and a voice of their own. None is a real person.
"""

from aai_jax.phantom.people import SPEAKERS, is_speaker, person
from aai_jax.phantom.points import landmarks
from aai_jax.phantom.sensors import tracks
from aai_jax.phantom.speaker import (
    FRAME_RATE,
    VowelContours,
    contours,
    recording,
    vowel_contours,
    wall,
)
from aai_jax.phantom.tract import MM_PER_PIXEL

__all__ = [
    "FRAME_RATE",
    "MM_PER_PIXEL",
    "SPEAKERS",
    "VowelContours",
    "contours",
    "is_speaker",
    "landmarks",
    "person",
    "recording",
    "tracks",
    "vowel_contours",
    "wall",
]
