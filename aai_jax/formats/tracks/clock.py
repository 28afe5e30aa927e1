"""From rows with time stamps to frames at a steady rate, of which the k-th is at k / rate."""

import math

import numpy as np
from jaxtyping import Float

_LONGEST_STEP = 1.75  # Of the usual step between rows. A longer one has lost a row.
_SLACK = 0.02  # Of a frame. A row this near to a frame's time is that frame.


def rate_of(times: Float[np.ndarray, " rows"]) -> float:
    """Rows a second, in the fewest digits that the rising, rounded time stamps allow."""
    steps = np.diff(times)
    usual = steps[steps < _LONGEST_STEP * np.median(steps)].mean()
    frames = np.concatenate([[0], np.cumsum(np.maximum(1, np.rint(steps / usual)))])
    period, start = np.polyfit(frames, times, 1)
    scatter = np.abs((times - start) / period - frames).max()
    drift = max(min(scatter, 1), _SLACK) / 4  # In frames, by the last row.
    roundings = (float(f"{1 / period:.{digits}g}") for digits in range(1, 18))
    return next(rate for rate in roundings if abs(rate * period - 1) * frames[-1] <= drift)


def on_clock(
    times: Float[np.ndarray, " rows"],
    values: Float[np.ndarray, "rows channels"],
    rate: float,
    seconds: float,
) -> Float[np.ndarray, "time channels"]:
    """The frames from time 0 to the last row, or to `seconds` if that is sooner.

    A frame at a row's time is that row. One between two successive rows lies on the line between
    them. Any other, such as one where a row is missing, is NaN.
    """
    usual_step = rate / rate_of(times)  # In frames.
    rounding = _rounding_of(times) * rate if abs(usual_step - 1) < _SLACK else 0.0
    places = _settled(times * rate, rounding)
    count = min(math.floor(places[-1]) + 1, math.ceil(seconds * rate))
    frames = np.arange(max(count, 0))
    after = np.searchsorted(places, frames)
    before = np.where(places[after] == frames, after, np.maximum(after - 1, 0))
    step = places[after] - places[before]
    share = ((frames - places[before]) / np.where(step > 0, step, 1))[:, None]
    tracks = values[before] + share * (values[after] - values[before])
    tracks[(frames < places[0]) | (step > _LONGEST_STEP * usual_step)] = np.nan
    return tracks


def _rounding_of(times: Float[np.ndarray, " rows"]) -> float:
    """Half of the last decimal place that the times use."""
    decimals = next((it for it in range(9) if np.abs(times - times.round(it)).max() < 1e-10), 9)
    return 0.5 * 10.0**-decimals


def _settled(places: Float[np.ndarray, " rows"], rounding: float) -> Float[np.ndarray, " rows"]:
    """Times in frames, made whole wherever only their rounding keeps them from it."""
    whole = np.rint(places)
    misses = np.abs(places - whole)
    if misses.max() <= _SLACK + rounding and (np.diff(whole) > 0).all():
        return whole
    return np.where(misses <= _SLACK, whole, places)
