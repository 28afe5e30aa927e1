"""Whole sweeps, with tiny models."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from aai_jax.training.history import read_history

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "own_model.py"
TINY = [
    *("--config.data.phantom_seconds=10", "--config.train.max_epochs=3"),
    *("--config.model.width=8", "--config.components=4", "--config.train.folds=0"),
    "--config.shapes.learn=False",
]


def results_of(workdir):
    return pd.read_csv(workdir / "results.csv", index_col="trial")


@pytest.fixture
def one_worker(monkeypatch):
    """Each worker takes seconds to start. The sweep of `own` has two."""
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "1")


@pytest.fixture(scope="module")
def own(cli, write_sweep, tmp_path_factory):
    """The example's model against ours, beside a trial that fails and one that diverges."""
    config = write_sweep(
        """
        sweep = own_model_sweep.get_config()
        sweep.base["inverter"].model.update(depth=1, members=1, context_seconds=0.05)
        broken, wild = own_model.get_config(), own_model.get_config()
        broken.model.name = "<b>nothing</b>"
        wild.train.learning_rate = 1e30
        return Sweep({**sweep.base, "broken": broken, "wild": wild}, sweep.trials[:2])
        """,
        "import own_model, own_model_sweep",
    )
    for file in EXAMPLE.parent.glob("own_model*.py"):
        shutil.copy(file, config.parent)
    workdir = tmp_path_factory.mktemp("own")
    command = ["sweep", f"--config={config}", f"--workdir={workdir}", *TINY]
    cli(*command)
    return workdir, command


def test_a_failed_or_diverged_trial_costs_only_itself(own):
    table = results_of(own[0])
    assert list(table.status) == ["done"] * 4 + ["failed"] * 2 + ["diverged"] * 2
    assert "there is no model" in table.message["broken,seed=0"]
    assert list(table["test.nmse"].notna()) == list(table.status == "done")


def test_the_table_holds_each_runs_own_scores(own):
    table = results_of(own[0]).query("status == 'done'")
    assert table["test.nmse"].is_unique
    for name, row in table.iterrows():
        metrics = json.loads((own[0] / "trials" / name / "metrics.json").read_text())
        assert row["test.ssim"] == pytest.approx(metrics["test"]["ssim"])
        assert (row.data, row.simulated, row.epochs) == ("phantom", True, 3)


def test_the_page_shows_the_paired_interval_and_what_it_is_over(own, page):
    page.goto((own[0] / "report.html").as_uri())
    text, scores = page.inner_text("main"), results_of(own[0]).groupby("variant")["test.r2"]
    pair = (scores.get_group(name) for name in ("window_mlp", "inverter"))
    assert "[{:+.4f}, {:+.4f}]".format(*stats.ttest_rel(*pair).confidence_interval()) in text
    assert all(words in text for words in ("2 seeds", "resampled", "Simulated", "<b>nothing</b>"))
    valid = results_of(own[0]).groupby("variant")["valid.r2"].mean()
    assert page.inner_text(".result").startswith(valid.idxmax())
    rows = page.locator("table").first.locator("tr")
    assert rows.nth(1).get_attribute("class") == "best"
    assert rows.nth(1).locator("a").first.get_attribute("title") == f"{valid.idxmax()},seed=0"
    assert page.get_by_role("link", name="PDF").count() == page.locator("figure").count()
    fit = "tables => tables.every(it => it.scrollWidth <= it.clientWidth)"
    assert page.eval_on_selector_all(".scroll", fit)
    for link in page.eval_on_selector_all(
        "a", "links => links.map(a => decodeURIComponent(a.pathname))"
    ):
        assert Path(link).is_file()


@pytest.mark.slow
def test_a_users_model_loads_predicts_and_is_scored_in_a_new_process(
    own, run_py, two_speakers, tmp_path
):
    run = shutil.copytree(own[0] / "trials" / "window_mlp,seed=0", tmp_path / "run")
    options = f"--workdir={run}", f"--config={EXAMPLE}"
    run_py("predict", *options, next(two_speakers.glob("m1/*.wav")), f"--out={tmp_path}/x.npy")
    frames = np.load(tmp_path / "x.npy")
    assert frames.shape[1:] == (68, 68)
    assert frames.std(axis=0).max() > 0

    scores = json.loads((run / "metrics.json").read_text())["test"]
    (run / "metrics.json").unlink()
    run_py("evaluate", *options, "--skip_report")
    assert json.loads((run / "metrics.json").read_text())["test"] == pytest.approx(scores)


def test_other_settings_never_mix_with_a_sweeps_old_trials(own, cli):
    before = (own[0] / "results.csv").read_bytes()
    with pytest.raises(SystemExit, match=r"model\.width=8, not 9"):
        cli(*own[1], "--config.model.width=9")
    assert (own[0] / "results.csv").read_bytes() == before


@pytest.mark.usefixtures("one_worker")
@pytest.mark.slow
def test_paper_tables_names_each_speaker_truly(cli, write_sweep, two_speakers, tmp_path, capsys):
    config = write_sweep(
        """
        sweep = configs.call_get_config("paper_tables")
        sweep.base.model.width = 4
        return sweep
        """,
        "from aai_jax.jobs import configs",
    )
    flags = f"--config.data.path={two_speakers}", "--config.train.max_epochs=1"
    cli("sweep", f"--config={config}", f"--workdir={tmp_path}", *flags)
    table = results_of(tmp_path)
    assert list(table.data) == ["f2"] * 3 + ["m1"] * 3
    assert list(table.variant) == ["fcdnn", "cnn", "lstm"] * 2
    assert table.groupby("data").test_set.first().is_unique

    printed, page = capsys.readouterr().err, (tmp_path / "report.html").read_text()
    row = ["m1", *(f"{value:.5f}" for value in table["test.nmse"][3:])]
    assert row in [line.split()[:4] for line in printed.splitlines()]
    for text in (printed, page):
        assert all(words in text for words in ("Table 2: CW-SSIM (Ricker)", "f1, m2", "Simulated"))
        assert "published values" not in text
    assert page.count("Figure 2") == page.count("Figure 3") == 2


@pytest.mark.usefixtures("one_worker")
@pytest.mark.slow
def test_a_killed_sweep_resumes_and_reuses_compiled_code(cli, run_py, write_sweep, tmp_path):
    config = write_sweep(
        """
        base = configs.call_get_config("tongue_structure").base
        base.model.name, base.train.max_epochs, base.train.patience = "surface", 30, 30
        return Sweep(base, grid({"model.learning_rate": [1e-2, 2e-2, 3e-2]}))
        """,
        "from aai_jax.jobs import configs",
    )
    words = ["sweep", f"--config={config}", f"--workdir={tmp_path}", "--skip_report"]
    first, second, third = (tmp_path / "trials" / f"model.learning_rate=0.0{n}" for n in "123")
    with subprocess.Popen(
        ["env", "JAX_LOG_COMPILES=1", sys.executable, ROOT / "run.py", *words]
    ) as sweep:
        while not read_history(second) and sweep.poll() is None:
            time.sleep(0.01)
        sweep.kill()
    assert not (tmp_path / "results.csv").exists()
    logs = [(trial / "log.txt").read_text() for trial in (first, second)]
    assert ["Compiling jit(train_steps)" in log for log in logs] == [True, False]

    cli(*words)
    assert list(results_of(tmp_path).status) == ["done"] * 3
    assert (first / "log.txt").read_text() == logs[0]
    for trial in (second, third):
        assert [row["epoch"] for row in read_history(trial)] == list(range(1, 31))
