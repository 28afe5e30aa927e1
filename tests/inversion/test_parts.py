import jax
import numpy as np
import pytest
from skimage.metrics import structural_similarity
from sklearn.linear_model import Ridge as SklearnRidge

from aai_jax import phantom, presets
from aai_jax.inversion import fitting, front_ends, networks, scoring
from aai_jax.inversion.clips import make_examples
from aai_jax.inversion.fitting import Heard
from aai_jax.inversion.images import Basis, scale_frames
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.networks import ridge
from aai_jax.inversion.objective import Objective
from aai_jax.recording import Recording


@pytest.fixture(scope="module")
def heard():
    front_end = front_ends.build({"name": "log_mel", "bands": 8})
    recordings = [phantom.recording(index, 7) for index in range(3)]
    return [
        Heard(each, front_end(each.audio, each.frame_rate)[: len(each.frames)])
        for each in recordings
    ]


def test_clips_cover_every_frame_once_and_stay_within_their_recording():
    rows = [np.arange(5.0)[:, None], np.arange(100.0, 103)[:, None]]
    videos = [np.zeros((len(each), 2, 2), np.uint8) for each in rows]
    examples = jax.device_put(make_examples(rows, videos, length=2, batch_size=9))
    clips, every = examples.arrays, np.arange(5)
    drawn = clips.gather(clips.features, every)[..., 0][clips.mask(every)]
    assert drawn.tolist() == [0, 1, 2, 3, 4, 100, 101, 102]
    assert examples.weights.tolist() == [2, 2, 1, 2, 1]
    windows = clips.gather(clips.features, every, (2, 1))[..., 0].tolist()
    assert windows[2:4] == [[2, 3, 4, 4, 4], [100, 100, 100, 101, 102]]


def test_a_blank_frame_scales_to_black():
    frames = np.array([[[7, 7]], [[10, 30]]], np.uint8)
    assert scale_frames(frames).tolist() == [[[0, 0]], [[0, 1]]]


def test_the_basis_is_as_good_as_a_full_svd(heard):
    frames = heard[0].recording.frames
    basis = Basis.fit([frames], 8)
    coefficients, residuals = basis.encode(frames)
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


def test_ridge_is_scikit_learns(heard, monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", [1e-3])
    config = presets.ridge()
    constants = fitting.measure_constants(config, heard[:1])
    state, _ = fitting.set_up(config, constants, heard[:1], heard[1:])
    network = state.recipe.loss.network
    padded = np.pad(constants.standardise(heard[0].rows), (network.context, (0, 0)), "edge")
    x = np.asarray(network.taps(padded[None])[0], float)
    y, _ = constants.basis.encode(heard[0].recording.frames)
    expected = SklearnRidge(1e-3 * np.sum(x**2), fit_intercept=False).fit(x, y).coef_.T
    np.testing.assert_allclose(state.params["map"]["kernel"], expected, atol=1e-3)


@pytest.mark.parametrize("at_once", [64, 128, 512])
def test_blocks_join_without_a_seam(heard, monkeypatch, at_once):
    monkeypatch.setattr(ridge.Ridge, "frames_at_once", at_once, raising=False)
    config = presets.ridge()
    constants = fitting.measure_constants(config, heard[:2])
    state, _ = fitting.set_up(config, constants, heard[:2], heard[2:])
    network, rows = state.recipe.loss.network, heard[2].rows
    model = InversionModel(
        lambda *_: rows, network, state.params, constants, phantom.FRAME_RATE, ""
    )
    padded = np.pad(constants.standardise(rows), (network.context, (0, 0)), "edge")
    whole = constants.basis.decode(network.apply({"params": state.params}, padded[None]))[0]
    np.testing.assert_allclose(np.concatenate(list(model.draw(rows))), whole.clip(0, 1), atol=1e-5)
    np.testing.assert_allclose(model.predict(np.zeros(9), 20_000), whole.clip(0, 1), atol=1e-5)


def test_structural_terms_add_to_the_loss_and_have_gradients(heard):
    config = presets.inverter()
    config.model.update(width=8, members=2)
    config.loss.update(ssim=0.5, cw_ssim=0.1)
    constants = fitting.measure_constants(config, heard[:1])
    state, data = jax.device_put(fitting.set_up(config, constants, heard[:1], heard[1:]))
    clips, first = data.train.arrays, np.array([0])
    # Before any training, the network draws the mean frame.
    truth = scale_frames(heard[0].recording.frames[: clips.length])
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    ssim = np.mean([structural_similarity(each, constants.mean_frame, **options) for each in truth])
    loss = jax.jit(Objective(state.recipe.loss.network, ssim=0.5))(state.params, clips, first, None)
    expected = np.mean((truth - constants.mean_frame) ** 2) + 0.5 * (1 - ssim)
    np.testing.assert_allclose(loss, expected, rtol=1e-3)
    slopes = jax.jit(jax.grad(lambda p: state.recipe.loss(p, clips, first, state.key)[0]))
    total = sum(float(abs(leaf).sum()) for leaf in jax.tree.leaves(slopes(state.params)))
    assert 0 < total < np.inf


def test_telling_speech_from_silence_earns_nothing_on_speech():
    is_speech = np.array([True, True, False, False])
    # The model draws the mean of speech in speech, and silence exactly.
    model, still = {"nmse": np.array([1.0, 1, 0, 0])}, {"nmse": np.array([3.0, 3, 2, 2])}
    ours, _ = scoring.summarise([scoring.FrameScores("", model, still, is_speech, np.ones(4))])
    assert (ours["r2"], ours["r2_speech"]) == (0.8, 0)


def test_silent_training_data_is_refused():
    silent = Recording("a", np.zeros(20_000, "f"), np.zeros((25, 16, 16), np.uint8), 25)
    with pytest.raises(ValueError, match="silent"):
        fitting.measure_constants(presets.inverter(), [Heard(silent, np.zeros((25, 3), "f"))])
