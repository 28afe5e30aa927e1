"""A wall that cannot be right is refused, and one that only looks rough is not."""

import numpy as np
import pandas as pd
import pytest

from aai_jax import phantom
from aai_jax.data.tongue.grid import resample
from aai_jax.errors import InputError
from aai_jax.formats.files import write_npy_blocks
from aai_jax.formats.video import prediction_comment
from aai_jax.jobs.shapes import Options, trace_files

WALL = resample(phantom.wall(), 25)
FLIPPED = WALL * (1, -1) + (0, 67)


@pytest.fixture(scope="module")
def frames():
    return phantom.recording(0, 2).frames


@pytest.fixture
def traced(tmp_path):
    def trace(video, wall, frame_rate=25):
        if isinstance(wall, np.ndarray):
            np.savetxt(tmp_path / "wall.csv", wall, delimiter=",")
            wall = tmp_path / "wall.csv"
        if isinstance(video, np.ndarray):
            np.save(tmp_path / "a.npy", video)
            video = tmp_path / "a.npy"
        options = Options(2.9, frame_rate=frame_rate, overwrite=True)
        trace_files([video], str(wall), tmp_path / "a.csv", options)
        return pd.read_csv(tmp_path / "a.csv")

    return trace


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ([*range(25), 0], "line 26: by point 26 the wall has come back"),
        ([*range(4), *range(5, 25), 4], "by point 25"),
        ([*range(12, -1, -1), *range(13, 25)], "by point 14"),
        ([*range(15), 13, 12, 11, *range(15, 25)], "by point 17"),
        (range(12, -1, -1), "point 1 .* seems to be its rear end"),
    ],
)
def test_points_out_of_order_are_named(traced, frames, order, message):
    with pytest.raises(InputError, match=message):
        traced(frames, WALL[list(order)])


def test_a_wall_or_a_video_that_is_upside_down_is_refused(traced, frames):
    for video, wall in ((frames, FLIPPED), (frames[:, ::-1], FLIPPED), (frames[:, ::-1], WALL)):
        with pytest.raises(InputError, match="upside down"):
            traced(video, wall)


def test_a_wall_may_be_shaky_short_reversed_or_mirrored(traced, frames):
    def distances(*inputs):
        return traced(*inputs).filter(regex="^g").to_numpy()

    expected, dense = distances(frames, WALL), resample(WALL, 120)
    shaky = dense + np.random.default_rng(0).normal(0, 0.25, dense.shape)
    mirrored = frames[..., ::-1], WALL * (-1, 1) + (67, 0)
    for inputs in ((frames, WALL[::-1]), mirrored, (frames, shaky)):
        assert np.abs(distances(*inputs) - expected).mean() < 0.8
    assert np.isfinite(distances(frames, WALL[:13])).all()


def test_a_predicted_array_knows_its_frame_rate(traced, frames, tmp_path):
    comment = prediction_comment("Predicted from sound.", 12.5)
    write_npy_blocks(tmp_path / "b.npy", frames.shape, [frames / 255], comment)
    assert traced(tmp_path / "b.npy", WALL, frame_rate=None)["time"][1] == 0.08


def test_wide_pixels_give_the_same_millimetres_with_either_wall(traced, reference_data):
    real, awkward = reference_data / "rtmri/usc_timit_traced", reference_data / "awkward/video"
    expected = traced(real / "F1_342.avi", real / "F1_wall.csv").filter(regex="^g")
    for wall in (awkward / "wide_pixels_wall.csv", real / "F1_wall.csv"):
        found = traced(awkward / "wide_pixels.mp4", wall).filter(regex="^g")
        assert (found - expected).abs().mean().mean() < 0.3


def test_a_wall_of_other_frames_is_refused_and_a_slightly_loose_one_is_not(traced, frames):
    enlarged = frames.repeat(2, axis=1).repeat(2, axis=2)
    for video, wall in (
        (enlarged, WALL),
        (frames, np.add(WALL, (8, 0))),
        (frames[:, ::-1, ::-1], WALL),
    ):
        with pytest.raises(InputError, match="trace it on these very frames"):
            traced(video, wall)
    for shift in ((0, 2), (0, -2), (2, 0), (-2, 0)):
        assert len(traced(frames, WALL + shift)) == len(frames)
