"""MGC-LSP, the input features of Csapo (2020), as batched Newton steps.

Mel-generalised cepstral analysis (Tokuda et al. 1994) with gamma = -1/3 models a frame's spectrum
as `gain / A**3`, where `A = 1 + sum(a[m] * phi[m])` over a frequency-warped basis. The best `a`
minimises `mean(periodogram * |A|**6)`, which is convex. Frames lie along the last axis throughout,
so that the small per-frame algebra runs as vector arithmetic.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from aai_jax.data import waveforms
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.devices import block_size
from aai_jax.errors import InputError
from aai_jax.features import clock
from aai_jax.features.lsp import line_spectral_frequencies

ORDER = 24
ALPHA = 0.42
WINDOW = 1024
# A Blackman window of unit power, and the int16 scale that SPTK works on.
_TAPER = 32768 * np.blackman(WINDOW) / np.linalg.norm(np.blackman(WINDOW))
_BIN_HZ = SAMPLE_RATE / WINDOW
_FILL_BINS = 50  # The kilohertz whose level is carried on above `top_hz`.
_MAX_STEPS = 40  # Of Newton's method. It only bounds the time that a hard frame can take.
_TOLERANCE = 1e-5  # Of the criterion's relative fall in a step; the next step would square it.

_dot = functools.partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def mgc_lsp(
    audio: ArrayLike,
    sample_rate: float,
    frame_rate: float = clock.PAPER_FRAME_RATE,
    *,
    top_hz: float = SAMPLE_RATE / 2,
    floor: float = 1e-8,
) -> Float[np.ndarray | Array, "frames 25"]:
    """The gain and 24 line spectral frequencies (radians) of each frame, as SPTK computes them.

    `audio` is mono, in -1..1. It is analysed at 20 kHz, and frame k is centred on sample
    `round(k * 20000 / frame_rate)`. A plain call returns a NumPy array and compiles once for all
    lengths. Under `jit` or `vmap`, both rates must be static.

    LSPs move a long way when a resampler or a codec empties the top of the band. To hide that, the
    spectrum above `top_hz` is made flat, at the level just below it. `floor` is added to the
    periodogram, in squared 16-bit steps. The defaults are SPTK's analysis, unchanged.
    """
    if not (top_hz >= 1000 and floor > 0):
        raise InputError(f"top_hz must be 1000 or more and floor above 0, not {top_hz} and {floor}")
    options = sample_rate, frame_rate, top_hz, floor
    if isinstance(audio, jax.core.Tracer):
        waveforms.check_format(audio.shape, audio.dtype, sample_rate)
        count = clock.frame_count(len(audio), sample_rate, frame_rate)
        shape = (-(-count // _block_frames()), _block_frames(), WINDOW // 2 + 1)

        def on_host(sound: ArrayLike) -> np.ndarray:
            blocks = list(_periodograms(np.asarray(sound), *options))
            return np.array(blocks, np.float32).reshape(shape)

        result = jax.ShapeDtypeStruct(shape, np.float32)
        periodograms = jax.pure_callback(on_host, result, audio, vmap_method="sequential")
        return jax.lax.map(_analyse, periodograms).reshape(-1, ORDER + 1)[:count]

    audio = waveforms.as_waveform(audio, sample_rate)
    count = clock.frame_count(len(audio), sample_rate, frame_rate)
    with jax.core.eval_context():  # Sound that a jitted function closes over arrives here too.
        features = [_analyse(block) for block in _periodograms(audio, *options)]
    return np.array(features, np.float32).reshape(-1, ORDER + 1)[:count]


def _block_frames() -> int:
    return block_size(128, 1024)


def _periodograms(
    audio: Float[np.ndarray, " samples"],
    sample_rate: float,
    frame_rate: float,
    top_hz: float,
    floor: float,
) -> Iterator[Float[np.ndarray, "block bins"]]:
    """Whole blocks, in float64 on the host: an empty band lies below a float32 FFT's noise."""
    count = clock.frame_count(len(audio), sample_rate, frame_rate)
    centres = clock.frame_centres(count + -count % _block_frames(), frame_rate)
    top = int(min(top_hz, SAMPLE_RATE / 2) / _BIN_HZ) + 1
    for frames in clock.frame_blocks(
        waveforms.resample(audio, sample_rate), centres, WINDOW, _block_frames()
    ):
        power = np.abs(np.fft.rfft(frames * _TAPER)) ** 2 + floor
        power[:, top:] = power[:, top - _FILL_BINS : top].mean(axis=1, keepdims=True)
        yield power.astype(np.float32)


@jax.jit
def _analyse(periodogram: Float[Array, "batch bins"]) -> Float[Array, "batch 25"]:
    a, criterion = _minimise(periodogram.T)
    # A as a polynomial in the warped delay; its constant term moves into the gain.
    constant = 1 + ALPHA * a[:1]
    polynomial = (a + ALPHA * jnp.pad(a[1:], ((0, 1), (0, 0)))) / constant
    gain = jnp.sqrt(criterion) / constant**3
    return jnp.concatenate([gain, line_spectral_frequencies(polynomial)]).T


class _Basis(NamedTuple):
    """The warped basis on the FFT's bins, and the sums over bins that a Newton step needs."""

    response: Float[np.ndarray, "2*bins order"]  # a -> real and imaginary parts of A - 1
    gradient: Float[np.ndarray, "order 2*bins"]  # against phi[m]
    toeplitz: Float[np.ndarray, "order bins"]  # against phi[m] * conj(phi[n]), by m - n
    hankel: Float[np.ndarray, "2*order-1 2*bins"]  # against phi[m] * phi[n], by m + n
    mean: Float[np.ndarray, " bins"]  # over the whole circle, from its upper half


def _warped_basis() -> _Basis:
    delay = np.exp(-1j * np.linspace(0, np.pi, WINDOW // 2 + 1))
    powers = ((delay - ALPHA) / (1 - ALPHA * delay)) ** np.arange(2 * ORDER - 1)[:, None]
    first = (1 - ALPHA**2) * delay / (1 - ALPHA * delay)
    mean = np.r_[1, np.full(WINDOW // 2 - 1, 2), 1] / WINDOW

    def parts(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values.real, values.imag], axis=1, dtype=np.float32)

    return _Basis(
        response=parts(first * powers[:ORDER]).T,
        gradient=parts(mean * first * powers[:ORDER]),
        toeplitz=(mean * abs(first) ** 2 * powers[:ORDER].real).astype(np.float32),
        hankel=parts(mean * first**2 * powers),
        mean=mean.astype(np.float32),
    )


def _minimise(
    periodogram: Float[Array, "bins batch"],
) -> tuple[Float[Array, "order batch"], Float[Array, " batch"]]:
    """The `a` that minimises `mean(periodogram * |A|**6)`, and that minimum.

    The first step is linear prediction of the periodogram's cube root, which lands close by. It is
    Newton's step on `mean(cbrt(periodogram) * |A|**2)`, so it shares the loop's body.
    """
    basis = _warped_basis()
    rows, columns = np.indices((ORDER, ORDER))
    cube_root = jnp.exp(jnp.log(periodogram) / 3)

    def newton_step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        step, a, _, _ = state
        real, imag = jnp.split(_dot(basis.response, a), 2)
        real += 1
        power = real**2 + imag**2
        exponent = jnp.where(step == 0, 1.0, 3.0)
        scale = jnp.where(step == 0, cube_root, periodogram * power)
        weight = scale * power
        gradient = _dot(basis.gradient, jnp.concatenate([weight * real, weight * imag]))
        toeplitz = _dot(basis.toeplitz, weight)
        squared = jnp.concatenate([scale * (real**2 - imag**2), scale * 2 * real * imag])
        hankel = _dot(basis.hankel, squared)
        hessian = exponent * toeplitz[abs(rows - columns)] + (exponent - 1) * hankel[rows + columns]
        change = _solve(hessian, gradient)
        criterion = _dot(basis.mean, weight * power)
        fall = exponent * jnp.sum(gradient * change, axis=0)
        unsettled = (step == 0) | jnp.any(fall > _TOLERANCE * criterion)
        return step + 1, a - change, criterion - fall, unsettled & (step < _MAX_STEPS)

    a = jnp.zeros((ORDER, periodogram.shape[1]), jnp.float32)
    start: tuple[Array, ...] = (jnp.array(0), a, a[0], jnp.array(True))
    _, a, criterion, _ = jax.lax.while_loop(lambda state: state[-1], newton_step, start)
    return a, criterion


def _solve(matrix: Float[Array, "n n batch"], vector: Float[Array, "n batch"]) -> Array:
    """Gauss-Jordan elimination; a positive definite matrix needs no pivoting."""
    size = len(vector)

    def eliminate(index: Array, system: Array) -> Array:
        row = system[index] / system[index, index]
        is_pivot = jnp.arange(size)[:, None, None] == index
        return jnp.where(is_pivot, row, system - system[:, index, None] * row)

    system = jnp.concatenate([matrix, vector[:, None]], axis=1)
    return jax.lax.fori_loop(0, size, eliminate, system)[:, -1]
