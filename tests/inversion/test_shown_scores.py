"""Scores and times as a report shows them."""

import numpy as np
import pytest

from aai_jax.data.recording import Channel, Phone
from aai_jax.inversion.example import running_r2, running_r2_of_tracks
from aai_jax.inversion.intervals import Estimate
from aai_jax.inversion.verdicts import verdict
from aai_jax.reports import inversion_figures, track_figures


def test_running_r2_is_that_of_each_window():
    errors, baseline = np.random.default_rng(0).uniform(size=(2, 60))
    r2 = running_r2(errors, baseline, 40)
    assert r2[30] == pytest.approx(1 - errors[25:36].sum() / baseline[25:36].sum())
    assert r2[0] == pytest.approx(1 - errors[:6].sum() / baseline[:6].sum())


def test_running_r2_weighs_channels_alike_and_skips_gaps():
    real = np.tile([[1.0, 1000.0], [-1.0, -1000.0]], (30, 1))
    predicted = real * [1, 0]
    real[20:40] = np.nan
    r2 = running_r2_of_tracks(real, predicted, np.zeros(2), 40)
    assert r2[[0, 22, 59]] == pytest.approx(0.5) and np.isnan(r2[30])


def test_the_verdict_names_the_gain_and_the_baseline():
    assert "beats the training mean, with 60% less" in verdict({"test": {"r2": 0.6, "pcc": 0.8}})
    repaired = verdict({"test": {"r2": -0.1}, "test_repaired": {"r2": 0.3}})
    assert "still mean frame once the frames are repaired, with 30% less" in repaired


def test_figures_give_the_times_and_frames_of_the_source():
    videos, is_speech = {"real": np.zeros((8, 4, 4), np.uint8)}, np.ones(8, bool)
    strip = inversion_figures.frame_strip(videos, 25, is_speech, 1000)
    assert strip.axes[0].get_xticklabels()[1].get_text() == "40.04 s\nframe 1001"
    consonants = track_figures.consonant_frames(videos, [Phone(0.04, 0.12, "P")], 25, 1000)
    assert consonants.axes[0].get_title().endswith("40.08 s, frame 1002")

    ones = np.ones((8, 1))
    scores = dict.fromkeys(("nmse", "ssim", "cw_ssim", "cw_ssim_ricker"), ones[:, 0])
    for figure in (
        inversion_figures.scores_over_time({"mean frame": scores}, 25, is_speech, 1000),
        track_figures.tracks_over_time(ones, Estimate((Channel("x"),), *[ones] * 3), 25, 1000),
        track_figures.r2_over_time(ones[:, 0], 25, 1000),
    ):
        assert figure.axes[0].lines[0].get_xdata()[[0, -1]] == pytest.approx([40, 40.28])
