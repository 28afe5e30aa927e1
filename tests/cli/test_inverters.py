import json
import shutil

import numpy as np
import pytest

import aai_jax
from aai_jax import phantom
from aai_jax.formats.audio import read_audio, write_wav
from aai_jax.formats.video_writing import write_video
from benchmarks.faults import delay_sound
from tests import small
from tests.cli.test_viewer import script_of
from tests.compiling import optimised


def scores_of(workdir):
    return json.loads((workdir / "metrics.json").read_text())


def test_repair_wins_back_what_offsets_cost_and_leaves_the_files_alone(cli, corpus, tmp_path):
    damaged = shutil.copytree(corpus, tmp_path / "damaged")
    for name, samples in (("train/a", 8000), ("train/c", -6000), ("valid/d", 10_000)):
        write_wav(damaged / f"{name}.wav", np.roll(read_audio(damaged / f"{name}.wav"), samples))
    sound = (damaged / "train/a.wav").read_bytes()
    scores = {}
    for name, data, repair in (("clean", corpus, 0), ("raw", damaged, 0), ("mended", damaged, 1)):
        flags = f"--config.data.path={data}", f"--config.data.repair={bool(repair)}"
        report = [] if name == "raw" else ["--skip_report"]
        cli(
            "--config=ridge",
            "--config.features.bands=12",
            *flags,
            *report,
            f"--workdir={tmp_path / name}",
        )
        scores[name] = scores_of(tmp_path / name)
    clean, raw, mended = (each["test"]["r2"] for each in scores.values())
    assert clean - raw > 0.1
    assert (mended - raw) / (clean - raw) > 0.9
    assert scores["mended"]["valid_repaired"]["r2"] > scores["mended"]["valid"]["r2"] + 0.2
    assert "Nothing was repaired" in (tmp_path / "raw" / "report.html").read_text()
    assert (damaged / "train/a.wav").read_bytes() == sound


@pytest.mark.slow
def test_millimetres_and_pictures_come_from_the_repaired_test_data(tmp_path):
    *train, valid, test = (phantom.recording(index, 8) for index in range(5))
    config = small.ridge()
    config.shapes.update(wall="phantom", learn=False)
    config.data.repair, errors = True, []
    for name, each in {"clean": test, "early": delay_sound(test, -0.4)}.items():
        corpus = aai_jax.Corpus(train, [valid], [each])
        run = aai_jax.train(config, tmp_path / name, data=corpus, report=each is not test)
        errors.append(run.scores["shapes"]["rmse_mm"])
    assert run.scores["test"]["r2"] < run.scores["test_repaired"]["r2"] - 0.2
    assert errors[1] < 1.15 * errors[0]
    first = script_of(tmp_path / "early/report.html")["first"]
    assert first == pytest.approx(0.4 * test.frame_rate, abs=1.5)


@pytest.mark.slow
@optimised()
def test_an_export_carries_a_local_encoder(cli, corpus, speech, tmp_path):
    pytest.importorskip("transformers")
    from tests.features.test_encoders import save_tiny

    save_tiny(tmp_path / "mine")
    encoder = f"--config.features.encoder={tmp_path / 'mine'}", "--config.features.layers=1"
    cli(
        "--config=ridge_ssl",
        f"--config.data.path={corpus}",
        *encoder,
        "--config.features.bands=12",
        "--skip_report",
        f"--workdir={tmp_path}/run",
    )
    assert scores_of(tmp_path / "run")["test"]["r2"] > 0.3
    expected = aai_jax.load(tmp_path / "run").predict(read_audio(speech), 20_000)
    cli("export", f"--workdir={tmp_path}/run", f"--out={tmp_path}/gift")
    shutil.rmtree(tmp_path / "mine")
    found = aai_jax.load(tmp_path / "gift").predict(read_audio(speech), 20_000)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.slow
def test_an_untrained_lstm_run_is_complete_on_odd_frames(cli, tmp_path):
    recording = phantom.recording(0, 6)
    write_video(tmp_path / "a.avi", recording.frames[:, 9:40, 7:52], 23.18, recording.audio)
    flags = f"--config.data.path={tmp_path / 'a.avi'}", "--config.train.max_epochs=0"
    cli("--config=lstm_m1", *flags, f"--workdir={tmp_path}/run")
    assert np.isfinite(list(scores_of(tmp_path / "run")["test"].values())).all()
    assert aai_jax.load(tmp_path / "run").predict(recording.audio[:50], 20_000).shape == (1, 31, 45)
