"""Runs a score over any number of images, a cache-sized chunk at a time.

A kernel scores one chunk: it takes float arrays shaped [chunk, channel, height, width], then
its numeric parameters, then its options by keyword, and returns a result per image.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

import jax

from .inputs import AnyArray, working_dtype

if TYPE_CHECKING:
    from jax.typing import ArrayLike

Kernel = Callable[..., jax.Array]
Options = tuple[tuple[str, Hashable], ...]

_ACCELERATOR_FACTOR = 256


def score_images(
    kernel: Kernel,
    images: Sequence[AnyArray],
    *parameters: ArrayLike,
    chunk_pixels: int,
    **options: Hashable,
) -> jax.Array:
    """Applies `kernel` to images shaped [..., channel, height, width]."""
    if jax.default_backend() != "cpu":
        chunk_pixels *= _ACCELERATOR_FACTOR
    chunk = max(1, chunk_pixels // math.prod(images[0].shape[-3:]))
    return _score(tuple(images), parameters, kernel, tuple(options.items()), chunk)


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def _score(images, parameters, kernel, options, chunk):
    dtype = working_dtype(*images)
    batch = max((image.shape[:-3] for image in images), key=len)

    def one(rows):
        chosen = [image if row is None else row for image, row in zip(images, rows, strict=True)]
        return kernel(*(x[None].astype(dtype) for x in chosen), *parameters, **dict(options))[0]

    if not batch:
        return one([None] * len(images))
    rows = [x.reshape(-1, *x.shape[-3:]) if x.ndim > 3 else None for x in images]
    scores = jax.lax.map(one, rows, batch_size=chunk)
    return scores.reshape(*batch, *scores.shape[1:])
