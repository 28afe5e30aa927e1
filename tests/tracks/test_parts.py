"""The pure parts of learning tracks, against plain versions and known truth."""

import jax
import numpy as np
import pytest
from scipy import stats

from aai_jax.data.phones import closure_place
from aai_jax.data.recording import Channel, Phone
from aai_jax.features.clock import retime
from aai_jax.inversion import regression, track_scores
from aai_jax.inversion.intervals import Errors, Estimate, Intervals, cues_of
from aai_jax.inversion.targets import Tracks
from aai_jax.tongue.closures import count_closures

rng = np.random.default_rng(0)


def test_a_gap_adds_neither_error_nor_gradient():
    real = np.float32([[1, 10], [3, np.nan], [5, 30], [np.nan, np.nan]])
    target = Tracks.of([real], outputs=3)
    encoded, outputs = target.encode(real), jax.numpy.ones((4, 3))
    first = (1 - np.float32([-2, 0, 2]) / np.std([1, 3, 5])) ** 2
    wanted = [(first[0] + 4) / 2, first[1], first[2] / 2, 0]
    np.testing.assert_allclose(target.squared_error(outputs, encoded), wanted, 1e-5)
    gradient = jax.grad(lambda it: target.squared_error(it, encoded).sum())(outputs)
    assert np.isfinite(gradient).all() and not gradient[np.isnan(encoded["coefficients"])].any()
    np.testing.assert_allclose(target.decode(encoded["coefficients"]), real, 1e-5)


def test_a_distance_is_never_negative():
    real = np.float32([[0], [1], [9]])
    target = Tracks.of([real], 0, are_distances=True)
    np.testing.assert_allclose(target.decode(target.encode(real)["coefficients"]), real, atol=1e-5)
    assert target.decode(np.float32([[-5]])) == 0


def test_another_rate_keeps_a_gap_and_does_not_pull_its_edges_to_zero():
    rows = np.full((40, 1), 7, np.float32)
    rows[15:26], rows[3] = np.nan, np.nan
    slower = retime(rows, 200, 50, 10)[:, 0]
    assert np.isnan(slower).tolist() == [frame in (4, 5, 6) for frame in range(10)]
    np.testing.assert_allclose(slower[np.isfinite(slower)], 7, 1e-6)


def test_regression_uses_every_known_value_where_no_row_is_whole():
    x, kernel = rng.normal(size=(400, 3)), rng.normal(size=(3, 2))
    y = np.hstack([x @ kernel, np.full((400, 1), np.nan)])
    y[::2, 0] = y[1::2, 1] = np.nan

    def solve_for(columns):
        moments = regression.moments(x, y[:, columns])
        return regression.solve([moments], moments)

    np.testing.assert_allclose(regression.around_gaps([y], solve_for), np.c_[kernel, [0] * 3], 1e-3)


def errors(frames, size):
    """They are four times as large in a pause."""
    loud = np.repeat(rng.integers(0, 2, frames // 50), 50).astype(float)
    cues = cues_of(rng.normal(size=(frames, 2)), loud, 50.0)
    return Errors(cues, size * rng.normal(size=(frames, 2)) * (4 - 3 * loud[:, None]) * [1, 0.3])


def test_intervals_cover_new_errors_though_training_erred_less():
    intervals = Intervals.fit([errors(3000, 0.02)], [errors(2000, 0.1)], 50.0)
    cues, new = errors(5000, 0.1)
    half, is_pause = intervals.half_widths(cues), cues[:, 0, 5] < 0.01
    for part in (is_pause, ~is_pause):
        np.testing.assert_allclose(np.mean(abs(new[part]) <= half[part], axis=0), 0.8, atol=0.06)
    assert half[is_pause].mean() > 2.5 * half[~is_pause].mean()
    assert (intervals.half_widths(cues, lost=0.2) > half).all()


def test_scores_are_taken_over_all_frames_of_each_channel():
    real = rng.normal(size=(60, 2)) + np.repeat([0, 3], 30)[:, None]
    guess = real + rng.normal(size=(60, 2)) * [0.5, 2]
    real[5:9, 1] = np.nan
    estimate = Estimate((Channel("a", "mm"), Channel("b")), guess, guess - 1, guess + 1)
    halves = [
        track_scores.Compared("", real[it], estimate.part(it)) for it in (slice(30), slice(30, 60))
    ]
    ours, still = track_scores.summarise(halves, np.array([1.0, 2.0]))
    known = np.isfinite(real[:, 1])
    a, b = real[known, 1], guess[known, 1]
    assert ours["per_channel"]["b"] == ours["per_channel"]["b"] | {"frames": 56, "unit": ""}
    assert ours["per_channel"]["b"]["coverage"] == np.mean(abs(a - b) <= 1)
    pccs = stats.pearsonr(real[:, 0], guess[:, 0]).statistic, stats.pearsonr(a, b).statistic
    assert ours["pcc"] == pytest.approx(np.mean(pccs))
    assert still["per_channel"]["b"]["rmse"] == pytest.approx(np.mean((a - 2) ** 2) ** 0.5)
    assert np.isnan(still["pcc"]) and still["r2"] == 0


@pytest.mark.parametrize(
    ("alphabet", "places"),
    [
        ("AA1 IY0", {"M": "lips", "N": "tongue_tip", "NG": "tongue_body", "TH": "", "DX": ""}),
        ("a i u", {"pʰ": "lips", "t̪": "tongue_tip", "N": "tongue_body", "ɡ": "tongue_body"}),
        ("a i u", {"f": "", "ʔ": "", "a": "", "": "", "sil": "", "br": ""}),
    ],
)
def test_a_label_names_its_place_in_each_alphabet(alphabet, places):
    assert {label: closure_place(label, alphabet.split()) for label in places} == places


def test_closures_are_counted_by_token_beside_the_closures_elsewhere():
    labels = ["aa", "p", "aa", "aa", "m", "aa", "aa", "bcl", "b", "aa"]
    phones = [Phone(index - 0.1, index + 0.1, label) for index, label in enumerate(labels)]
    real = np.array([9, 0, 9, 9, 1, 9, 9, 0, 5, 9.0])
    versions = {
        "real": {"lip_aperture": real},
        "predicted": {"lip_aperture": np.array([0, 3, 9, 9, 1, 9, 9, 2, 5, 9.0])},
    }
    counts = {"tokens": 3, "real": 3, "real_elsewhere": 0, "predicted": 1}
    assert count_closures([(phones, versions)], 1.0) == {
        "lips": counts | {"predicted_elsewhere": 1 / 7}
    }
