"""A simulated speaker, so that the demo and the tests need no download.

Gestures (`script`, `gestures`) shape one vocal tract (`tract`), which is both drawn as a noisy
midsagittal MRI (`anatomy`, `scanner`) and sounded as a tube (`voice`). It is no real person.
"""

from aai_jax.phantom.speaker import FRAME_RATE, VowelContours, contours, recording, vowel_contours
from aai_jax.phantom.tract import MM_PER_PIXEL, wall

__all__ = [
    "FRAME_RATE",
    "MM_PER_PIXEL",
    "VowelContours",
    "contours",
    "recording",
    "vowel_contours",
    "wall",
]
