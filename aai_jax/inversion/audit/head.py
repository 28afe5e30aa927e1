"""Where the head is: rigid registration on the parts that do not move in speech."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from aai_jax.data.recording import Recording
from aai_jax.inversion.audit.damage import Survey
from aai_jax.inversion.audit.findings import HeadMove
from aai_jax.inversion.audit.pixels import moved_grid, shrink

Image = Float[np.ndarray, "height width"]

# Correlations with the template. Below the first, a head is always another one: real people's
# correlate by about 0.6. Above the second it never is: a moved, resampled head keeps 0.96.
_OTHER_HEAD, _SAME_HEAD = 0.75, 0.94
# Between the two lie similar heads, but also one head on two days. A strict match may differ from
# the template this many times as much as the head does from itself within a recording.
_LEEWAY = 6
_SMALLEST_MOVE = 0.008  # Of the image's side: about half a pixel, or 1.6 mm, in USC-TIMIT.
# One window's mean image still shows what was said in it. So it counts as moved only if the move
# leaves at most this share of its mismatch with the template. A real move leaves about 0.05.
_MOST_LEFT_BY_A_MOVE = 0.2
_REACH = 0.15  # Of the side: the largest shift that is looked for.
_FIRST_TURNS = (0, 11, -11)  # Degrees. Gauss-Newton steps cover about eight from each.
_CANDIDATES = 300  # Windows from which the template is chosen.
_STEPS = 12  # Of Gauss-Newton, at most. It usually settles in three.


@dataclasses.dataclass(frozen=True, eq=False)
class Template:
    """The head in its most common place, and how far each pixel can be trusted to stay there."""

    image: Image
    weight: Image
    least_likeness: float | Float[np.ndarray, ""] = _OTHER_HEAD  # Of a strict match.

    @classmethod
    def of(cls, surveys: Sequence[Survey]) -> "Template":
        windows = [
            pair for seen in surveys for pair in zip(seen.means, seen.variances, strict=True)
        ]
        windows = [pair for pair in windows if pair[0].any()] or windows
        means, variances = map(
            np.array, zip(*windows[:: len(windows) // _CANDIDATES + 1], strict=True)
        )
        images = np.array([_detail(mean) for mean in means])
        flat = (images * np.sqrt(_stillness(means, variances))).reshape(len(images), -1)
        flat /= np.linalg.norm(flat, axis=1, keepdims=True) + 1e-9
        likeness, count = flat @ flat.T, max(min(3, len(flat)), len(flat) // 6)
        typical = np.sort(likeness)[:, -count].argmax()
        near = np.argsort(likeness[typical])[-count:]
        weight = _stillness(means[near], variances[near])
        return cls(images[near].mean(axis=0), weight, _least_likeness(surveys, weight))

    def register(self, mean: Image) -> tuple[Float[np.ndarray, " 3"], float]:
        """The head's pose (right, down, degrees) in `mean`, and its correlation once aligned."""
        image, tries = _detail(mean), []
        for degrees in _FIRST_TURNS:
            tries.append(self._register_from(image, degrees))
            if tries[-1][1] >= _OTHER_HEAD:
                break
        return max(tries, key=lambda each: each[1])

    def _register_from(self, image: Image, degrees: float) -> tuple[np.ndarray, float]:
        turned = self._sample(image, (0, 0, degrees)).reshape(image.shape) if degrees else image
        pose = np.array([*self._coarse_shift(turned), degrees], float)
        for _ in range(_STEPS):
            aligned = self._sample(image, pose)
            gain, *step = self._solver @ aligned
            if gain < 0.05:
                break
            pose -= np.array(step) / gain
            if np.abs(step).max() < 0.03 * gain:
                break
        return pose, self._correlation(aligned)

    def resembles(
        self, means: Float[np.ndarray, "windows height width"], strictly: bool = False
    ) -> bool:
        """Whether a recording's mean images show this head, wherever it lies."""
        lit = [mean for mean in means if mean.std() > 0]
        least = self.least_likeness if strictly else _OTHER_HEAD
        return any(self.register(mean)[1] >= least for mean in lit[:: len(lit) // 6 + 1])

    def mismatch(self, frames: np.ndarray, pose: np.ndarray) -> Float[np.ndarray, " time"]:
        return np.array([-self._correlation(self._sample(_detail(each), pose)) for each in frames])

    def _sample(self, image: Image, pose: Sequence[float] | np.ndarray) -> np.ndarray:
        grid = moved_grid(image.shape, list(pose))
        return ndimage.map_coordinates(image, grid, order=1, mode="nearest").ravel()

    def _correlation(self, aligned: np.ndarray) -> float:
        return _correlation(self.image, aligned, self.weight)

    def _coarse_shift(self, image: Image) -> tuple[int, int]:
        scores = np.fft.irfft2(np.fft.rfft2(image) * self._spectrum, image.shape)
        down, right = (np.arange(-int(_REACH * n), int(_REACH * n) + 1) for n in image.shape)
        row, column = divmod(scores[np.ix_(down, right)].argmax(), len(right))
        return int(right[column]), int(down[row])

    @functools.cached_property
    def _spectrum(self) -> np.ndarray:
        return np.fft.rfft2(self.weight * self.image).conj()

    @functools.cached_property
    def _solver(self) -> Float[np.ndarray, "4 pixels"]:
        """Weighted least squares for an image's gain and its small change of pose."""
        along_y, along_x = (
            ndimage.correlate1d(self.image, [-0.5, 0, 0.5], axis) for axis in (0, 1)
        )
        turn_y, turn_x = moved_grid(self.image.shape, (0, 0, 1)) - np.indices(self.image.shape)
        basis = np.array([self.image, along_x, along_y, along_x * turn_x + along_y * turn_y])
        root = np.sqrt(self.weight).ravel()
        return np.linalg.pinv(basis.reshape(4, -1).T * root[:, None]) * root


def track_head(recording: Recording, seen: Survey, template: Template) -> tuple[HeadMove, ...]:
    """The stretches in which the head is out of place."""
    poses, likeness = map(np.array, zip(*map(template.register, seen.means), strict=True))
    # A window that is dark, or blurred by a move, says nothing.
    clear = np.flatnonzero(likeness >= max(_OTHER_HEAD, np.percentile(likeness, 75) - 0.1))
    if not len(clear):
        return ()
    if len(clear) == 1:
        unmoved = 1 + template.mismatch(seen.means[clear], np.zeros(3))[0]
        if 1 - likeness[clear[0]] > _MOST_LEFT_BY_A_MOVE * unmoved:
            return ()
    side = max(template.image.shape)
    stays = _stays(clear, poses, side)
    places = [np.median(poses[stay], axis=0) for stay in stays]
    cuts = [0]
    for (before, after), pair in zip(
        itertools.pairwise(stays), itertools.pairwise(places), strict=True
    ):
        first, stop = max(seen.edges[before[-1]], cuts[-1]), seen.edges[after[0] + 1]
        frames = shrink(recording.frames[first:stop], seen.shrinkage)
        cost = np.cumsum(template.mismatch(frames, pair[0]) - template.mismatch(frames, pair[1]))
        cuts.append(first + int(np.r_[0, cost].argmin()))
    times = np.array([*cuts, len(recording.frames)]) / recording.frame_rate
    scale = [seen.shrinkage, seen.shrinkage, 1]
    return tuple(
        HeadMove(float(start), float(end), *np.round(place * scale, 2).tolist())
        for start, end, place in zip(times, times[1:], places, strict=False)
        if end > start and _distance(place, side) > _SMALLEST_MOVE
    )


def _correlation(a: np.ndarray, b: np.ndarray, weight: np.ndarray) -> float:
    a, b, weight = a.ravel(), b.ravel(), weight.ravel()
    return float((weight * a) @ b / (np.sqrt((weight @ a**2) * (weight @ b**2)) + 1e-12))


def _least_likeness(surveys: Sequence[Survey], weight: Image) -> float:
    """The steadier a head's images are, the smaller a difference tells of another head."""
    pairs = [pair for seen in surveys for pair in itertools.pairwise(seen.means)]
    steadiness = [
        _correlation(_detail(a), _detail(b), weight)
        for a, b in pairs[:: len(pairs) // _CANDIDATES + 1]
    ]
    usual = np.median(steadiness) if steadiness else 0
    return float(np.clip(1 - _LEEWAY * (1 - usual), _OTHER_HEAD, _SAME_HEAD))


def _stays(windows: np.ndarray, poses: np.ndarray, side: int) -> list[list[int]]:
    """Runs of windows with one pose. A window alone is a swallow or a blur, and is passed over."""
    stays = [[windows[0]]]
    for window, following in itertools.zip_longest(windows[1:], windows[2:]):
        place = np.median(poses[stays[-1]], axis=0)
        if _distance(poses[window] - place, side) < _SMALLEST_MOVE:
            stays[-1].append(window)
        elif following and _distance(poses[following] - poses[window], side) < _SMALLEST_MOVE:
            stays.append([window])
    return [stay for stay in stays if len(stay) > 1] or [list(windows)]


def _distance(pose: np.ndarray, side: int) -> float:
    """How far a pose moves a typical pixel of the head, as a share of the image's side."""
    return float(np.hypot(np.hypot(pose[0], pose[1]) / side, np.radians(pose[2]) / 4))


def _detail(image: Image) -> Image:
    """Local contrast: the anatomy without the coils' shading, which does not move with the head."""
    fine, coarse = ndimage.gaussian_filter(image, 0.8), ndimage.gaussian_filter(image, 3)
    return (fine - coarse) / (coarse + 0.5 * image.mean() + 1e-6)


def _stillness(means: np.ndarray, variances: np.ndarray) -> Image:
    """Near 1 where a pixel varies no more than most tissue does, and 0 along the borders."""
    mean, variance = means.mean(axis=0), ndimage.gaussian_filter(variances.mean(axis=0), 1.5)
    usual = np.percentile(variance[mean >= mean.mean()], 25) + 1e-3 * variance.max() + 1e-9
    weight = np.zeros_like(mean)
    weight[3:-3, 3:-3] = 1 / (1 + (variance[3:-3, 3:-3] / (2 * usual)) ** 2)
    return weight
