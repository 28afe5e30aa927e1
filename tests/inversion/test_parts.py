import jax
import numpy as np
import pytest
from sklearn.linear_model import Ridge as SklearnRidge

from aai_jax import phantom, presets
from aai_jax.data.recording import Recording
from aai_jax.inversion import fitting, front_ends, networks, scoring
from aai_jax.inversion.clips import make_examples
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.networks import ridge
from aai_jax.inversion.targets import Basis, Pixels
from benchmarks.problems import model_of, problem_of
from tests import small


@pytest.fixture(scope="module")
def recordings():
    return [phantom.recording(index, 7) for index in range(3)]


def solved_ridge(train, valid):
    config = presets.ridge()
    config.features.bands = 8
    problem, constants = problem_of(config, train, valid)
    return problem, constants, fitting.set_up(config, problem)[0].params


def test_clips_cover_every_frame_once_and_stay_within_their_recording():
    rows = [np.arange(5.0)[:, None], np.arange(100.0, 103)[:, None]]
    utterances = [small.utterance(each, np.zeros((len(each), 2, 2), np.uint8)) for each in rows]
    examples = jax.device_put(
        make_examples([utterances], Pixels(np.zeros((2, 2))), length=2, batch_size=9)
    )
    clips, every = examples.arrays, np.arange(5)
    covered = clips.gather(clips.features, every)[..., 0][clips.mask(every)]
    assert covered.tolist() == [0, 1, 2, 3, 4, 100, 101, 102]
    assert examples.weights.tolist() == [2, 2, 1, 2, 1]
    windows = clips.gather(clips.features, every, (2, 1))[..., 0].tolist()
    assert windows[2:4] == [[2, 3, 4, 4, 4], [100, 100, 100, 101, 102]]


def test_a_blank_frame_scales_to_black():
    frames = np.array([[[7, 7]], [[10, 30]]], np.uint8)
    assert scale_frames(frames).tolist() == [[[0, 0]], [[0, 1]]]


def test_the_basis_is_as_good_as_a_full_svd(recordings):
    frames = recordings[0].frames
    basis = Basis.of([frames], 8)
    coefficients, residuals, _ = basis.encode(frames).values()
    errors = np.mean((basis.decode(coefficients) - scale_frames(frames)) ** 2, axis=(1, 2))
    np.testing.assert_allclose(errors, residuals, rtol=1e-3)
    strengths = np.linalg.svdvals((scale_frames(frames) - basis.mean).reshape(len(frames), -1))
    assert errors.mean() == pytest.approx(np.sum(strengths[8:] ** 2) / frames.size, rel=0.01)


@pytest.mark.parametrize("frame_rate", [23.18, 50, 65040 / 781])
def test_features_and_context_follow_the_videos_clock(frame_rate):
    audio = np.zeros(600 * 20_000, np.float32)
    frame = round(590 * frame_rate)
    audio[round(frame / frame_rate * 20_000)] = 1
    rows = front_ends.build({"name": "log_mel", "bands": 8})(audio, frame_rate)
    assert rows.sum(axis=1).argmax() == frame
    network = networks.build(presets.inverter().model.to_dict(), (4,), frame_rate)
    assert np.divide(network.context, frame_rate) == pytest.approx([0.7, 0.7], abs=0.03)


def test_ridge_is_scikit_learns(recordings, monkeypatch):
    monkeypatch.setattr("aai_jax.inversion.regression._PENALTIES", np.array([1e-3]))
    problem, constants, params = solved_ridge(recordings[:1], recordings[1:])
    network = problem.network
    padded = np.pad(problem.train[0][0].inputs, (network.context, (0, 0)), "edge")
    x = np.asarray(network.taps(padded[None])[0], float)
    y = constants.target.encode(recordings[0].frames)["coefficients"]
    expected = SklearnRidge(1e-3 * np.sum(x**2), fit_intercept=False).fit(x, y).coef_.T
    np.testing.assert_allclose(params["map"]["kernel"], expected, atol=1e-3)


@pytest.mark.parametrize("at_once", [64, 128, 512])
def test_blocks_join_without_a_seam(recordings, monkeypatch, at_once):
    monkeypatch.setattr(ridge.Ridge, "frames_at_once", at_once, raising=False)
    problem, constants, params = solved_ridge(recordings[:2], recordings[2:])
    network, rows = problem.network, problem.valid[0][0].inputs
    model = model_of(problem, constants, params)
    padded = np.pad(rows, (network.context, (0, 0)), "edge")
    whole = constants.target.decode(network.apply({"params": params}, padded[None]))[0]
    np.testing.assert_allclose(
        np.concatenate(list(model.predict_blocks(rows, len(rows)))), whole.clip(0, 1), atol=1e-5
    )
    audio = recordings[2].audio[: int(len(rows) / phantom.FRAME_RATE * 20_000)]
    in_blocks = np.concatenate(list(model.predict_blocks(model.analyse(audio)[0], len(rows))))
    np.testing.assert_array_equal(model.predict(audio, 20_000), in_blocks)


def test_telling_speech_from_silence_earns_nothing_on_speech():
    is_speech = np.array([True, True, False, False])
    # The model predicts the mean of speech in speech, and silence exactly.
    model, still = {"nmse": np.array([1.0, 1, 0, 0])}, {"nmse": np.array([3.0, 3, 2, 2])}
    ours, _ = scoring.summarise([scoring.FrameScores("", model, still, is_speech, np.ones(4))])
    assert (ours["r2"], ours["r2_speech"]) == (0.8, 0)


def test_silent_training_data_is_refused():
    silent = Recording("a", np.zeros(20_000, "f"), np.zeros((25, 16, 16), np.uint8), 25)
    with pytest.raises(ValueError, match="silent"):
        problem_of(presets.inverter(), [silent], [silent])
