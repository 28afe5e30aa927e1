"""Runs a score over any number of images, a cache-sized chunk at a time.

A kernel scores one chunk. It takes float arrays shaped [chunk, channel, height, width], then
its numeric parameters, then its options by keyword, and returns a result for each image.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from .inputs import AnyArray, Images, working_dtype

if TYPE_CHECKING:
    from jax.typing import ArrayLike

Kernel = Callable[..., jax.Array]
Arrays = tuple[AnyArray, ...]

# An accelerator wants much work at once, and has no small cache to stay within. This makes a
# chunk millions of pixels, whose working memory still fits a small card.
_ACCELERATOR_FACTOR = 64
# NumPy input reaches an accelerator in pieces of this size. At 8 MB of float32, a piece is worth
# the fixed cost of a call, and a short video wastes little when it is padded to a whole one.
_TRANSFER_PIXELS = 2**21


def score_images(
    kernel: Kernel, images: Images, *parameters: ArrayLike, chunk_pixels: int, **options: Hashable
) -> jax.Array:
    """Applies `kernel` to every image, about `chunk_pixels` pixels at a time."""
    is_batch = math.prod(images.batch_shape) > 1
    on_host = is_batch and all(map(_is_on_host, images.arrays + parameters))
    if jax.default_backend() != "cpu":
        chunk_pixels = _TRANSFER_PIXELS if on_host else chunk_pixels * _ACCELERATOR_FACTOR
    chunk = max(1, chunk_pixels // math.prod(images.image_shape))

    def score(arrays: Arrays) -> jax.Array:
        return _score(arrays, parameters, images.channel_axis, kernel, (*options.items(),), chunk)

    return _from_host(score, images, chunk) if on_host else score(images.arrays)


def _is_on_host(value: ArrayLike) -> bool:
    if isinstance(value, jax.core.Tracer):
        return False
    if isinstance(value, jax.Array):
        return jax.default_backend() == "cpu" and value.devices() == {jax.devices()[0]}
    return True


def _from_host(score: Callable, images: Images, chunk: int) -> jax.Array:
    """Feeds chunks of one size, so that videos of every length share one compiled program."""
    count = math.prod(images.batch_shape)

    def chunks(array: AnyArray) -> Iterator[AnyArray]:
        array = np.asarray(array)
        if array.ndim == images.rank:  # A single image is sent to the device once.
            return itertools.repeat(jax.device_put(array), math.ceil(count / chunk))
        rows = array.reshape(count, *images.image_shape)
        return (_padded(rows[start : start + chunk], chunk) for start in range(0, count, chunk))

    # Inside someone's jit these arrays are constants, and their scores can be too.
    with jax.core.eval_context():
        # Every chunk is on its way before the first result is waited for.
        parts = [score(arrays) for arrays in zip(*map(chunks, images.arrays), strict=True)]
        scores = np.concatenate(jax.device_get(parts))[:count]
        return jax.device_put(scores.reshape(images.batch_shape + scores.shape[1:]))


def _padded(rows: np.ndarray, length: int) -> np.ndarray:
    """Repeats the last row up to `length`."""
    return rows if len(rows) == length else rows[np.arange(length).clip(max=len(rows) - 1)]


@functools.partial(jax.jit, static_argnums=(2, 3, 4, 5))
def _score(
    arrays: Arrays,
    parameters: Arrays,
    channel_axis: int | None,
    kernel: Kernel,
    options: tuple[tuple[str, Hashable], ...],
    chunk: int,
) -> jax.Array:
    images, dtype = Images(arrays, channel_axis), working_dtype(*arrays)
    batch = images.batch_shape

    def as_chunk(x: jax.Array) -> jax.Array:
        x = x.reshape(math.prod(x.shape[: -images.rank]), *images.image_shape).astype(dtype)
        return x[:, None] if channel_axis is None else jnp.moveaxis(x, channel_axis, 1)

    def score(arrays: Arrays, parameters: Arrays) -> jax.Array:
        chunks = map(as_chunk, jnp.broadcast_arrays(*arrays))
        numbers = (jnp.asarray(number, dtype) for number in parameters)
        return kernel(*chunks, *numbers, **dict(options))

    if math.prod(batch) <= chunk:
        scores = score(arrays, parameters)
    else:
        scores = _in_steps(score, images, parameters, chunk)
    return scores.reshape(batch + scores.shape[1:])


def _in_steps(score: Callable, images: Images, parameters: Arrays, chunk: int) -> jax.Array:
    """Scores a long batch in a compiled loop, which reads the images where they lie."""
    # A batch that is sharded over the devices splits into lanes without moving, and every step
    # takes some rows from each lane. The last step repeats a row where it would run out.
    count, shape = math.prod(images.batch_shape), images.image_shape
    lanes = math.gcd(images.batch_shape[0], jax.device_count())
    length = count // lanes
    steps = math.ceil(length / chunk)
    width = math.ceil(length / steps)
    schedule = np.arange(steps * width).reshape(steps, width).clip(max=length - 1)

    def take(x: AnyArray, rows: ArrayLike) -> jax.Array | None:
        if x.ndim == images.rank:
            return None
        in_lanes = x.reshape(count, *shape).reshape(lanes, length, *shape)
        return jnp.take(in_lanes, rows, axis=1, mode="clip")

    def step(taken: list, arrays: Arrays, parameters: Arrays) -> jax.Array:
        parts = [x if part is None else part for x, part in zip(arrays, taken, strict=True)]
        scores = score(parts, parameters)
        return scores.reshape(lanes, width, *scores.shape[1:])

    @jax.custom_jvp
    def loop(arrays: Arrays, parameters: Arrays) -> jax.Array:
        return jax.lax.map(
            lambda rows: step([take(x, rows) for x in arrays], arrays, parameters), schedule
        )

    def loop_over_a_copy(arrays: Arrays, parameters: Arrays) -> jax.Array:
        taken = jax.vmap(lambda rows: [take(x, rows) for x in arrays])(schedule)
        recomputed = jax.checkpoint(lambda part: step(part, arrays, parameters), prevent_cse=False)
        return jax.lax.map(recomputed, taken)

    # Differentiated, the first loop would add up a gradient of the whole batch at every step.
    loop.defjvp(lambda primals, tangents: jax.jvp(loop_over_a_copy, primals, tangents))
    scores = jnp.swapaxes(loop(images.arrays, parameters), 0, 1)
    each = scores.shape[3:]
    return scores.reshape(lanes, steps * width, *each)[:, :length].reshape(count, *each)
