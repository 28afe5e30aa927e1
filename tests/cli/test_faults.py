import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import aai_jax
from aai_jax import presets
from aai_jax.formats.video import read_video
from aai_jax.formats.video_writing import write_video
from aai_jax.training import runs
from aai_jax.training.history import read_history
from tests.media import tone

ROOT = Path(__file__).parents[2]
FULL_ONCE_TRAINING_STARTS = """
import resource, runpy
from aai_jax.training import driver

def train(*arguments, train=driver.train):
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    return train(*arguments)

driver.train = train
runpy.run_path("run.py", run_name="__main__")
"""


def losses(workdir):
    return [row | {"seconds": 0} for row in read_history(workdir)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_killed_run_resumes_to_the_same_result(cli, flags, trained, tmp_path):
    words = *flags, "--config.train.max_epochs=30", f"--workdir={tmp_path}"
    with subprocess.Popen([sys.executable, ROOT / "run.py", *words]) as process:
        while process.poll() is None and not any(tmp_path.glob("checkpoints/*/*tmp*")):
            time.sleep(0.002)
        process.kill()
    assert not (tmp_path / "metrics.json").exists()
    cli(*words)
    assert losses(tmp_path) == losses(trained)
    scores = (json.loads((each / "metrics.json").read_text()) for each in (tmp_path, trained))
    assert next(scores)["test"] == next(scores)["test"]


def test_a_full_disk_loses_nothing_and_more_epochs_carry_on(cli, flags, run, corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "copied")
    words = *flags, f"--config.data.path={copy}", "--config.train.max_epochs=31", f"--workdir={run}"
    before, heard = read_history(run), aai_jax.load(run).predict(tone(1), 20_000)
    script = FULL_ONCE_TRAINING_STARTS
    failed = subprocess.run([sys.executable, "-Bc", script, *words], capture_output=True, cwd=ROOT)
    assert failed.returncode == 1
    assert b"Traceback" not in failed.stderr
    assert b"error: cannot write a checkpoint" in failed.stderr
    np.testing.assert_array_equal(aai_jax.load(run).predict(tone(1), 20_000), heard)
    cli(*words)
    assert read_history(run)[:-1] == before


def test_nothing_else_may_take_over_a_run(cli, flags, run, corpus, tmp_path):
    changed = shutil.copytree(corpus, tmp_path / "changed")
    (changed / "train" / "a.avi").unlink()
    before = contents(run)
    for flag, message in (
        ("--config.seed=1", "holds a run with seed=0, not 1"),
        ("--config.train.max_epochs=2", "has trained for 30 epochs"),
        (f"--config.data.path={changed}", "the data differs"),
    ):
        with pytest.raises(SystemExit, match=message):
            cli(*flags, flag, f"--workdir={run}")
    with runs.claim(run), pytest.raises(SystemExit, match="another process"):
        cli(*flags, f"--workdir={run}")
    assert contents(run) == before


def test_two_speakers_are_not_blended(cli, flags, corpus, tmp_path):
    mixed = shutil.copytree(corpus, tmp_path / "mixed")
    video = read_video(mixed / "train" / "c.avi")
    write_video(mixed / "train" / "c.avi", video.frames[:, :, ::-1], video.frame_rate)
    with pytest.raises(SystemExit, match="c: its anatomy differs"):
        cli(*flags, f"--config.data.path={mixed}", f"--workdir={tmp_path / 'run'}")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--config=demo --config.train.max_epoch=1", "did you mean train.max_epochs"),
        ("--config=demo --config.seed=one", "seed takes a value like 0"),
        ("--config=demo --config.train.batch_size=0", "above 0"),
        ("--config=demo --config.model.name=gpt", "no model 'gpt'"),
        ("--config=demo --config.data.path=nowhere", "nowhere does not exist"),
        ("--config=demo --config.data.path=.", "holds no video"),
        ("--config=nothing", "no config file nothing"),
        ("--config=faulty.py", "faulty.py, line 2: ZeroDivisionError"),
        ("--workdir=x", "required: --config"),
        ("trian", "no command 'trian'"),
        ("evaluate --workdir=.", "not a run folder"),
        ("predict --workdir=. faulty.py --out=x.png", "must be a folder or end in"),
        ("predict --workdir=. faulty.py --out=x.mp4 --format=npy", "contradicts x.mp4"),
    ],
)
def test_bad_input_gets_one_line(cli, words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("faulty.py").write_text("def get_config():\n    return 1 / 0\n")
    with pytest.raises(SystemExit, match=message) as stop:
        cli(*words.split())
    assert "\n" not in str(stop.value)
    assert not Path("runs").exists()


def test_help_imports_nothing_heavy(run_py):
    result = run_py("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "predict" in result.stdout
    assert "numpy" not in result.stderr


def test_a_newer_format_is_refused_plainly(run):
    stored = json.loads((run / "config.json").read_text())
    (run / "config.json").write_text(json.dumps(stored | {"format_version": 99}))
    with pytest.raises(ValueError, match="newer aai-jax"):
        aai_jax.load(run)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("nn.Dense(3)(x)", r"must give \(1, 1, 96\)"),
        ("x[..., :96]", "has no parameters"),
    ],
)
def test_a_users_network_is_held_to_the_contract(cli, corpus, tmp_path, body, message):
    (tmp_path / "own.py").write_text(
        "from flax import linen as nn\n"
        "from aai_jax import presets\n"
        "from aai_jax.inversion import networks\n"
        "@networks.register('own')\n"
        "class Own(nn.Module):\n"
        f"    __call__ = nn.compact(lambda self, x: {body})\n"
        "def get_config():\n"
        "    config = presets.inverter()\n"
        "    config.model = {'name': 'own'}\n"
        "    return config\n"
    )
    with pytest.raises(SystemExit, match=message):
        cli(
            f"--config={tmp_path}/own.py", f"--config.data.path={corpus}", f"--workdir={tmp_path}/r"
        )
    assert runs.check_resumable(tmp_path / "r", presets.ridge()) is None


def test_weights_that_no_longer_fit_the_code_are_named(run):
    stored = json.loads((run / "config.json").read_text())
    stored["config"]["model"]["width"] += 1
    (run / "config.json").write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="do not fit"):
        aai_jax.load(run).predict(tone(1), 20_000)


def test_tongues_without_a_speaker_are_the_runs_own(cli, tongue_run, tmp_path):
    run = shutil.copytree(tongue_run, tmp_path / "run")
    model, header = aai_jax.load(run), ",".join(f"g{line}" for line in range(1, 14))
    for folder, vowel, results in (("one", "u", "x"), ("two", "i", "x-2")):
        (tmp_path / folder).mkdir()
        mm = model.decode([model.vowels[vowel]])
        np.savetxt(tmp_path / folder / "x.csv", mm, delimiter=",", header=header, comments="")
        cli("evaluate", f"--workdir={run}", tmp_path / folder / "x.csv")
        row = pd.read_csv(run / "evaluations" / results / "scores.csv").iloc[0]
        assert [row.code_1, row.code_2] == pytest.approx(model.encode(mm)[0], abs=1e-3)
