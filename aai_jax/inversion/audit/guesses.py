"""First guesses at the timing, which assume that no recording is right.

At the true lag, and only there, different stretches of speech agree on how sound and picture
covary. That needs no model, and half a minute of one recording is enough to show it.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from aai_jax.inversion.audit import paths
from aai_jax.inversion.audit.paths import Leg, Path
from aai_jax.inversion.audit.tracks import LAGS, Track, at_every_lag

_COMPONENTS = 12  # The strongest of the picture's. With no model, the others only add noise.
_BLOCK_STEPS = 25  # A second, so that blocks are nearly independent.
_FEWEST_BLOCKS = 8  # With fewer, chance agreement is as strong as real agreement.
_RISE_SPACING = 6  # Lags between the drifts that are tried: the width of a peak.
# In standard deviations.
_CLEAR = 5.0  # The best of some thousands of lines reaches about 4 by chance.
_DRIFT_COST = 1.5  # There are many more sloping lines than level ones.
_SD_PER_MEDIAN_DEVIATION = 1.48  # For a Gaussian.


def first_guesses(options: Sequence[Sequence[Track]]) -> tuple[list[Track], list[list[Path]]]:
    """The likelier track of each recording, and some ways to align them all, best first."""
    tracks, lines, clarities = [], [], []
    pooled, squares = np.zeros(()), np.zeros(LAGS)
    for choices in options:
        blocks = list(map(_covariances, choices))
        pooled = pooled + blocks[0].sum(axis=0)
        squares += np.sum(blocks[0] ** 2, axis=(0, 2))
        verdicts = list(map(_clearest_line, choices, blocks))
        best = int(np.argmax([clarity for clarity, _ in verdicts]))
        best = best if verdicts[best][0] > _CLEAR else 0
        tracks.append(choices[best])
        clarities.append(verdicts[best][0])
        lines.append(verdicts[best][1])
    enough = min(_CLEAR, max(clarities))
    alone = [line if each >= enough else () for line, each in zip(lines, clarities, strict=True)]
    lag = float(np.argmax(np.sum(pooled**2, axis=1) - squares))
    together: list[Path] = [(Leg(0, len(track.picture), lag),) for track in tracks]
    return tracks, [alone, together] if any(alone) and alone != together else [together]


def _covariances(track: Track) -> Float[np.ndarray, "blocks lags pairs"]:
    """Sound against picture, in blocks of a second or more."""
    sound, picture = at_every_lag(track.sound), track.picture[:, :_COMPONENTS]
    edges = paths.block_edges(len(picture), _BLOCK_STEPS)
    blocks = [
        np.tensordot(sound[first:stop], picture[first:stop], (0, 0)).swapaxes(0, 1)
        for first, stop in itertools.pairwise(edges)
    ]
    return np.array(blocks).reshape(len(blocks), LAGS, -1)


def _clearest_line(track: Track, blocks: np.ndarray) -> tuple[float, Path]:
    """The line along which different blocks agree most, and by how many standard deviations."""
    if len(blocks) < _FEWEST_BLOCKS:
        return 0.0, ()
    rises = paths.possible_rises(len(track.picture), _RISE_SPACING)
    sums = paths.sum_along_lines(blocks, rises)
    agreement = np.vecdot(sums, sums) - paths.sum_along_lines(np.vecdot(blocks, blocks), rises)
    agreement -= np.median(agreement)
    clarity = agreement / (_SD_PER_MEDIAN_DEVIATION * np.median(abs(agreement)) + 1e-9)
    clarity[rises != 0] -= _DRIFT_COST
    row, lag = np.unravel_index(clarity.argmax(), clarity.shape)
    return float(clarity.max()), (Leg(0, len(track.picture), float(lag), float(rises[row])),)
