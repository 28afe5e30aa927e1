"""Which trials a sweep has. Nothing here trains."""

import re
from pathlib import Path

import numpy as np
import pytest

from aai_jax import presets
from aai_jax.jobs import sweep_trials
from aai_jax.sweeps import Sweep, grid, slurm


@pytest.fixture
def plan(cli, capsys, tmp_path):
    def names(config, *flags):
        cli("sweep", f"--config={config}", f"--workdir={tmp_path / 'sweep'}", "--dry_run", *flags)
        assert not (tmp_path / "sweep").exists()
        return [line.split()[-1] for line in capsys.readouterr().out.splitlines()]

    return names


def paper_trials(*speakers):
    return [
        f"data.speaker={speaker}," * bool(speaker) + f"model.name={model}"
        for speaker in speakers
        for model in ("fcdnn", "cnn", "lstm")
    ]


@pytest.mark.parametrize("name", ["paper_tables", "learning_rate", "tongue_structure"])
def test_bundled_sweeps_list_twelve_trials_without_any_data(plan, name):
    assert len(set(plan(name))) == 12


def test_a_dry_run_notices_missing_data(cli, capsys, tmp_path):
    flags = f"--config.data.path={tmp_path / 'typo'}", f"--workdir={tmp_path}"
    cli("sweep", "--config=learning_rate", "--dry_run", *flags)
    assert "typo does not exist" in capsys.readouterr().err


def test_paper_tables_keeps_the_speakers_that_the_data_holds(plan, two_speakers):
    assert plan("paper_tables", f"--config.data.path={two_speakers}") == paper_trials("f2", "m1")
    assert plan("paper_tables", f"--config.data.path={two_speakers}/m1") == paper_trials("m1")


def test_paper_tables_runs_other_data_once_under_no_borrowed_name(plan, plain_folder):
    for path in (plain_folder, "phantom"):
        assert plan("paper_tables", f"--config.data.path={path}") == paper_trials("")


def test_a_speaker_who_is_asked_for_is_never_replaced(plan, two_speakers):
    with pytest.raises(SystemExit, match="no speaker f1"):
        plan("paper_tables", f"--config.data.path={two_speakers}/m1", "--config.data.speaker=f1")


def test_a_flag_that_fixes_a_swept_setting_narrows_the_sweep(plan):
    assert plan("paper_tables", "--config.data.speaker=f2") == paper_trials("f2")
    assert plan("learning_rate", "--config.train.learning_rate=0.5") == [
        f"train.learning_rate=0.5,seed={seed}" for seed in range(3)
    ]


def test_flags_reach_every_trial_and_trials_share_no_config(tmp_path):
    sweep = Sweep(presets.inverter(), [{"seed": np.int64(4)}, {"model.width": 3}])
    first, second = sweep_trials.expand(sweep, {"train.max_epochs": "7"}, tmp_path)
    assert (first.config.seed, first.config.model.width) == (4, sweep.base.model.width)
    assert (second.config.seed, second.config.model.width) == (sweep.base.seed, 3)
    assert first.config.train.max_epochs == second.config.train.max_epochs == 7


def test_any_values_give_distinct_folders_inside_the_sweep(tmp_path):
    globs = ["a/b", "a*b", "../../b", "x" * 300, "x" * 301]
    sweep = Sweep({"..": presets.inverter()}, [{}, *grid({"data.include": globs})])
    folders = {trial.folder.resolve() for trial in sweep_trials.expand(sweep, {}, tmp_path)}
    assert len(folders) == 6
    assert all(each.parent == tmp_path / "trials" and len(each.name) < 120 for each in folders)


@pytest.mark.parametrize(
    ("body", "flags", "message"),
    [
        ("return presets.inverter()", [], "is not a sweep"),
        ("return Sweep(presets.inverter(), [])", [], "list of dicts"),
        ("return Sweep(presets.inverter(), {'seed': [0, 1]})", [], "list of dicts"),
        ("return Sweep('demo')", [], "base is the config of one run"),
        ("return Sweep(presets.inverter(), [{'sead': 1}])", [], "did you mean seed"),
        ("return Sweep(presets.inverter(), grid({'model.name': 'cnn'}))", [], "a list of values"),
        ("return Sweep({'a': presets.inverter(), 'b': presets.tongue()})", [], "share no score"),
        ("return Sweep(presets.inverter())", ["--config.slurm.gpu=1"], "did you mean slurm.gpus"),
    ],
)
def test_a_faulty_sweep_is_one_line(plan, write_sweep, body, flags, message):
    with pytest.raises(SystemExit, match=message):
        plan(write_sweep(body), *flags)


def test_slurm_settings_come_from_the_config_and_the_flags(write_sweep):
    config = write_sweep("return Sweep(presets.inverter(), slurm=Slurm('gpu', 'lab', gpus=1))")
    sweep = sweep_trials.load_sweep(config, {"slurm.gpus": "2", "slurm.minutes": "30"})
    asked = slurm.parameters(sweep.slurm)
    assert asked.items() >= {"partition": "gpu", "account": "lab", "time": 30}.items()
    assert asked["gres"] == "gpu:2"
    assert "mem" not in asked


def test_slurm_flags_are_not_ignored_without_slurm(cli):
    with pytest.raises(SystemExit, match="add --slurm"):
        cli("sweep", "--config=learning_rate", "--config.slurm.partition=gpu")


def test_prepare_only_prepares_each_speaker_once_and_trains_nothing(
    cli, two_speakers, tmp_path, capsys
):
    flags = f"--config.data.path={two_speakers}", f"--workdir={tmp_path / 'sweep'}"
    cli("sweep", "--config=paper_tables", "--prepare_only", *flags)
    prepared = re.findall(r"(?:Preparing|Reusing) (.*)", capsys.readouterr().err)
    assert [Path(folder).parent.name[:2] for folder in prepared] == ["f2", "m1"]
    assert all(Path(folder, "dataset_info.json").is_file() for folder in prepared)
    assert not (tmp_path / "sweep").exists()


def test_missing_data_stops_the_sweep_before_any_trial(cli, tmp_path):
    with pytest.raises(SystemExit, match="--download"):
        cli("sweep", "--config=paper_tables", f"--workdir={tmp_path / 'sweep'}")
    assert not (tmp_path / "sweep").exists()


def test_a_folder_with_someone_elses_results_is_left_alone(cli, two_speakers, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(SystemExit, match="but no sweep"):
        data = f"--config.data.path={two_speakers}"
        cli("sweep", "--config=paper_tables", data, f"--workdir={tmp_path}")
    assert (tmp_path / "results.csv").read_text() == "mine"
