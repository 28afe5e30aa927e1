import csv
import json

import numpy as np
import pytest
from scipy.io import wavfile
from skimage.metrics import structural_similarity

import aai_jax
from aai_jax import phantom
from aai_jax.data.tongue.grid import normal_grid
from aai_jax.formats.audio import read_audio, write_wav
from aai_jax.formats.video import read_video
from tests.media import save_take, tone


def scaled(paths):
    frames = np.concatenate([read_video(path).frames for path in paths]).astype(float)
    frames -= frames.min(axis=(1, 2), keepdims=True)
    return frames / frames.max(axis=(1, 2), keepdims=True)


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_scores_are_those_of_the_loaded_model(trained, corpus, speech):
    truth = scaled([speech.with_suffix(".avi")])
    still = scaled(corpus.glob("train/[abc]*.avi")).mean(axis=0)
    predicted = aai_jax.load(trained).predict(read_audio(speech), 20_000)[: len(truth)]
    scores = json.loads((trained / "metrics.json").read_text())
    nmse, baseline = np.mean((truth - predicted) ** 2), np.mean((truth - still) ** 2)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    ssim = [structural_similarity(a, b, **options) for a, b in zip(truth, predicted, strict=True)]
    assert scores["test"]["nmse"] == pytest.approx(nmse, rel=5e-3)
    assert scores["mean_frame"]["nmse"] == pytest.approx(baseline, rel=1e-4)
    assert scores["test"]["ssim"] == pytest.approx(np.mean(ssim), abs=1e-3)
    assert scores["test"]["r2"] == pytest.approx(1 - nmse / baseline, abs=5e-3)
    assert scores["test"]["r2"] > scores["test"]["r2_speech"] > 0.3


def test_validation_loss_in_the_basis_is_pixel_error(trained):
    best = min(float(row["valid_loss"]) for row in read_rows(trained / "history.csv"))
    scores = json.loads((trained / "metrics.json").read_text())
    assert scores["valid"]["nmse"] == pytest.approx(best, rel=0.02)


def test_the_run_folder_is_complete(trained):
    assert read_rows(trained / "scores.csv")[0]["recording"].startswith("'=e")
    figures = {path.stem for path in trained.glob("figures/*.pdf")}
    assert figures == {"frames", "scores_over_time", "loss", "shapes", "consonants"}
    assert len(read_audio(trained / "prediction.mp4")) > 7 * 20_000
    shapes = json.loads((trained / "metrics.json").read_text())["shapes"]
    assert shapes["rmse_mm"] < 0.8 * shapes["mean_shape_rmse_mm"]
    assert len(shapes["per_line"]["pcc"]) == 13
    assert {"vowel", "stop", "silence"} <= shapes["per_class"].keys()


def test_predicted_shapes_follow_the_true_tongue(cli, trained, tongue_run, speech, tmp_path):
    cli("predict", f"--workdir={trained}", speech, f"--out={tmp_path / 'x.npy'}")
    frames = np.load(tmp_path / "x.npy")
    assert (frames.dtype, frames.shape) == (np.float32, (186, 68, 68))
    np.testing.assert_array_equal(frames, aai_jax.load(trained).predict(read_audio(speech), 20_000))
    rows = read_rows(tmp_path / "x.csv")[:185]
    mm = np.array([[float(row[f"g{line}"]) for line in range(1, 14)] for row in rows])
    true = normal_grid(phantom.wall()).measure(phantom.contours(4, 8)) * phantom.MM_PER_PIXEL
    assert np.nanmean((mm - true) ** 2) < 0.7 * np.nanvar(true, axis=0).mean()
    codes = [[float(row["code_1"]), float(row["code_2"])] for row in rows]
    np.testing.assert_allclose(codes, aai_jax.load(tongue_run).encode(mm), atol=0.02)


def test_many_inputs_go_to_a_folder_and_a_bad_one_costs_only_itself(cli, trained, speech, tmp_path):
    (tmp_path / "bad.wav").write_text("junk")
    write_wav(tmp_path / "blip.wav", tone(0.01))
    inputs = tmp_path / "bad.wav", tmp_path / "blip.wav", speech
    with pytest.raises(SystemExit, match=r"bad\.wav cannot be read"):
        cli("predict", f"--workdir={trained}", *inputs, f"--out={tmp_path / 'out'}")
    assert len(read_video(tmp_path / "out" / "blip.mp4").frames) == 1
    assert len(read_video(tmp_path / "out" / f"{speech.stem}.mp4").frames) == 186


def test_predict_says_whose_tract_it_is_and_when_it_warns(cli, trained, speech, tmp_path, capsys):
    wavfile.write(tmp_path / "noise.wav", 16_000, np.random.default_rng(0).normal(0, 0.1, 16_000))
    for sound, warned in ((speech, False), (tmp_path / "noise.wav", True)):
        cli("predict", f"--workdir={trained}", sound, f"--out={tmp_path / sound.stem}.gif")
        said = capsys.readouterr().err
        assert "vocal tract of the speaker of jane doe" in said
        assert ("far from what the model was trained on" in said) == warned


def test_python_warns_and_refuses_too(trained, caplog):
    predict = aai_jax.load(trained).predict
    noise = np.random.default_rng(0).normal(0, 0.1, 16_000)
    predict(noise, 16_000)
    assert "far from what the model was trained on" in caplog.text
    assert predict(noise[:0], 16_000).shape == (0, 68, 68)
    with pytest.raises(ValueError, match="divide by its full scale"):
        predict(noise * 32768, 16_000)


def test_an_input_is_never_overwritten(cli, trained, tmp_path):
    save_take(tmp_path / "a.avi")
    with pytest.raises(SystemExit, match="is an input"):
        cli("predict", f"--workdir={trained}", tmp_path / "a.avi", f"--out={tmp_path}/./a.avi")


def test_evaluate_repeats_the_scores_and_keeps_others_apart(cli, run, corpus, tmp_path):
    before = (run / "metrics.json").read_text()
    (run / "metrics.json").unlink()
    cli("evaluate", f"--workdir={run}", "--skip_report")
    cli("evaluate", f"--workdir={run}", corpus / "valid", "--skip_report")
    assert (run / "metrics.json").read_text() == before
    other = json.loads((run / "evaluations" / "valid" / "metrics.json").read_text())
    assert other["test"] == pytest.approx(json.loads(before)["valid"])
    assert other["cautions"] == []
    cli("evaluate", f"--workdir={run}", corpus / "train" / "a.avi")
    for name in ("metrics.json", "report.html"):
        assert "Training also had a;" in (run / "evaluations" / "a" / name).read_text()
    save_take(tmp_path / "small.avi")
    with pytest.raises(SystemExit, match=r"is 16x16 at 25\.0 fps, but the model predicts 68x68"):
        cli("evaluate", f"--workdir={run}", tmp_path / "small.avi")


def test_an_export_predicts_alike_and_tells_nothing(cli, trained, speech, tmp_path):
    out = tmp_path / "gift"
    cli("export", f"--workdir={trained}", f"--out={out}")
    assert {path.name for path in out.iterdir()} == {"config.json", "checkpoints", "tongue"}
    content = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert not [word for word in ("jane", "b é", str(tmp_path.parent)) if word.encode() in content]
    audio = read_audio(speech)
    np.testing.assert_array_equal(
        *(aai_jax.load(it).predict(audio, 20_000) for it in (out, trained))
    )
    with pytest.raises(SystemExit, match="exists already"):
        cli("export", f"--workdir={trained}", f"--out={out}")


def test_predicting_loads_neither_tfds_nor_pysptk(run_py, trained, speech, tmp_path):
    words = "predict", f"--workdir={trained}", speech, f"--out={tmp_path / 'x.mp4'}"
    imports = run_py(*words, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "flax" in imports
    assert "tensorflow_datasets" not in imports and "pysptk" not in imports
