"""Trials that are made from the data's speakers, and trials that start from other trials."""

import dataclasses
import json
import shutil

import pandas as pd
import pytest
from scipy import stats

import aai_jax
from aai_jax import presets
from aai_jax.errors import InputError
from aai_jax.jobs import sweep, sweep_trials, sweep_worker
from aai_jax.reports.sweep_new_speaker import curves
from aai_jax.sweeps import LeaveEachOut, Sweep, local, new_speaker, results
from aai_jax.sweeps.new_speaker import Point
from aai_jax.sweeps.trials import stages
from tests import small

PHANTOM = {"data.path": "phantom"}
ADAPTED = "data.speaker=bob,data.train_minutes=0.2,init_from=data.leave_out=bob"


def planned(flags, tmp_path, config="new_speaker"):
    return sweep.plan_sweep(str(config), flags, tmp_path / "sweep", download=False)


def results_of(workdir):
    return pd.read_csv(workdir / "results.csv", index_col="trial")


@pytest.fixture(scope="module", autouse=True)
def in_this_process():
    """A worker takes seconds to start, and would compile everything again."""

    def run_each(worker, groups, *_):
        yield from map(worker, groups)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "find_devices", lambda: ("cpu", [{}]))
        patch.setattr(local, "run_each", run_each)
        for name in ("_log_to", "set_up_process"):
            patch.setattr(sweep_worker, name, lambda *_: None)
        yield


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Ann has 6 s to train on, and Bob has 12."""
    root = tmp_path_factory.mktemp("speakers")
    for name, make, train in (("ann", small.recording, [0]), ("bob", small.stranger, [1, 2])):
        splits = {"train": train, "valid": [3], "test": [4]}
        small.save(root / name, {split: list(map(make, some)) for split, some in splits.items()})
    return root


@pytest.fixture(scope="module")
def command(write_sweep, corpus):
    def words(trials, workdir, *flags):
        imports = "from aai_jax.sweeps import LeaveEachOut\nfrom tests import small"
        config = write_sweep(f"return Sweep(small.config(max_epochs=1), {trials})", imports)
        data = f"--config.data.path={corpus}"
        return "sweep", f"--config={config}", data, f"--workdir={workdir}", *flags

    return words


@pytest.fixture(scope="module")
def finished(cli, command, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("new_speaker")
    cli(*command("LeaveEachOut([0.2, 1])", workdir, "--skip_report"))
    return workdir


def test_the_flags_choose_the_speakers_and_never_undo_leaving_one_out(tmp_path):
    everyone = planned(PHANTOM, tmp_path).trials
    assert [len(stage) for stage in stages(everyone)] == [3 + 3 * 6, 3 * 6]
    a, b, c = (trial.config.data.leave_out for trial in everyone[::13])
    for flag in ({"data.speaker": f"{a},{c}"}, {"data.leave_out": b}):
        plan = planned(PHANTOM | flag, tmp_path)
        data = {(it.config.data.speaker, it.config.data.leave_out) for it in plan.trials}
        assert data == {(f"{a},{c}", a), (a, ""), (f"{a},{c}", c), (c, "")}
        assert plan.flags == PHANTOM


def test_one_speaker_is_one_line(corpus, tmp_path):
    for flags in (
        {"data.path": f"{corpus}/ann"},
        {"data.path": str(corpus), "data.speaker": "ann"},
    ):
        with pytest.raises(InputError, match=r"^leaving a speaker out needs two .* only \w+$"):
            planned(flags, tmp_path)


@pytest.mark.parametrize(
    ("base", "trials", "flags", "message"),
    [
        (presets.inverter(), [{"init_from": {"seed": 1}}, {"seed": 1}], {}, "not a trial before"),
        (presets.inverter(), [{}, {"init_from": {}}], {"init_from": "a"}, "sets init_from itself"),
        (presets.inverter(), LeaveEachOut([0, 1]), PHANTOM, "minutes above 0"),
        (presets.tongue(), LeaveEachOut([1]), {}, "only a speech-to-MRI sweep"),
        (dict.fromkeys("ab", presets.inverter()), LeaveEachOut([1]), {}, "takes one base"),
    ],
)
def test_a_faulty_plan_is_refused(base, trials, flags, message, tmp_path):
    with pytest.raises(InputError, match=message):
        sweep_trials.expand(Sweep(base, trials), flags, tmp_path)


def test_trials_that_start_from_their_own_seed_are_one_variant(tmp_path):
    first = [{"seed": 0}, {"seed": 1}]
    changes = [*first, *({**each, "init_from": each} for each in first)]
    trials = sweep_trials.expand(Sweep(presets.inverter(), changes), {}, tmp_path)
    variants = [each.variant for each in results.gather(trials, {})]
    assert variants == ["inverter"] * 2 + ["init_from=(inverter)"] * 2


def test_adapted_is_compared_with_alone_at_each_amount_over_the_speakers(tmp_path):
    trials = sweep_trials.expand(Sweep(presets.inverter(), LeaveEachOut([1, 2])), PHANTOM, tmp_path)
    # For each speaker: the others, then alone and adapted at each amount. One run failed.
    values = [9, 1, 2, None, 5, 9, 2, 4, 3, 4, 9, 3, 7, 5, 8]
    ended = [
        dataclasses.replace(new_speaker.labelled(each, trial), scores={"r2": r2} if r2 else {})
        for each, trial, r2 in zip(results.gather(trials, {}), trials, values, strict=True)
    ]
    one, two = new_speaker.differences(ended, ["r2"])
    assert (one.variant, one.unit, one.units) == ("adapted, 1 min", "speaker", 3)
    interval = stats.ttest_rel([2, 4, 7], [1, 2, 3]).confidence_interval()
    assert one.scores["r2"][2:] == pytest.approx(tuple(interval))
    assert (two.variant, two.units, two.scores["r2"].mean) == ("adapted, 2 min", 2, 2)


def test_the_results_name_each_run_and_the_minutes_really_used(finished):
    table = results_of(finished)
    assert list(table.status) == ["done"] * 3
    assert list(table.speaker) == ["bob"] * 3  # Ann has too little speech.
    assert list(table.training) == ["others", "alone", "adapted"]
    assert list(table.minutes.dropna()) == [0.1999] * 2  # Whole frames.
    assert str(finished) not in (finished / "results.csv").read_text()
    run = json.loads((finished / "trials" / ADAPTED / "config.json").read_text())
    assert run["config"]["init_from"] == str(finished / "trials" / "data.leave_out=bob")

    latex = (finished / "table.tex").read_text()
    assert f"bob & adapted & {table['test.r2'][ADAPTED]:.3f}" in latex
    assert "others" not in latex
    assert (finished / "figures" / "sweep_new_speaker.pdf").is_file()
    page, gain = (finished / "report.html").read_text(), table["test.r2"].diff()[ADAPTED]
    assert "Not compared" not in page
    assert f"changes test r² by {gain:+.3f}, which is no clear difference" in page


def test_a_moved_sweep_keeps_its_trials_and_finds_their_starts(
    finished, cli, command, tmp_path, capsys
):
    moved = shutil.copytree(finished, tmp_path / "moved")
    (moved / "trials" / ADAPTED / "outcome.json").unlink()
    words = command("LeaveEachOut([0.2, 1])", moved, "--skip_report")
    cli(*words, "--dry_run")
    states = [line[:10].strip() for line in capsys.readouterr().out.splitlines()]
    assert states == [*["skipped"] * 5, "done", "done", "to run", "skipped", "skipped"]
    cli(*words)
    assert list(results_of(moved)["test.r2"]) == pytest.approx(
        list(results_of(finished)["test.r2"])
    )
    assert str(finished) not in (moved / "trials" / ADAPTED / "config.json").read_text()


def test_a_speaker_with_too_little_speech_is_only_trained_with(cli, command, tmp_path, capsys):
    cli(*command("LeaveEachOut([0.2])", tmp_path, "--prepare_only"))
    assert "all that the 3 trials need" in capsys.readouterr().err
    with pytest.raises(SystemExit, match=r"no speaker has as much .* ann has 0\.10 minutes"):
        cli(*command("LeaveEachOut([1])", tmp_path))


def test_slurm_gets_a_trial_only_after_its_start_is_done(cli, command, tmp_path, monkeypatch):
    submitted = []

    def run_on_slurm(worker, trials, *_):
        submitted.append([trial.name for trial in trials])
        for trial in trials:
            trial.record("diverged" if trial.config.seed else "failed")

    monkeypatch.setattr(sweep, "Queue", lambda *_: "a queue")
    monkeypatch.setattr(sweep, "_run_on_slurm", run_on_slurm)
    trials = [{"seed": 0}, {"seed": 1}, {"init_from": {"seed": 0}}, {"init_from": {"seed": 1}}]
    with pytest.raises(SystemExit, match="no trial finished"):
        cli(*command(trials, tmp_path, "--slurm", "--config.data.speaker=ann"))
    assert submitted == [["seed=0", "seed=1"]]
    assert list(results_of(tmp_path).message[2:]) == [
        "it starts from seed=0, which failed",
        "it starts from seed=1, which diverged",
    ]


@pytest.mark.slow
def test_runs_of_several_speakers_are_swept_and_tabled(cli, command, tmp_path):
    cli(*command([{"seed": 0}], tmp_path, "--config.data.speaker=all"))
    assert list(results_of(tmp_path).data) == ["ann,bob"]
    page = (tmp_path / "report.html").read_text()
    assert all(f"Frames: {name}, of ann,bob" in page for name in ("ann", "bob"))
    assert [it.data for it in aai_jax.table(tmp_path / "trials" / "seed=0").results] == ["ann,bob"]
    assert results.describe_speakers("a,b,c,d,e", "f") == "5 speakers without f"


def test_a_table_names_a_start_without_its_path(finished):
    runs = [finished / "trials" / name for name in (ADAPTED.rpartition(",")[0], ADAPTED)]
    (difference,) = aai_jax.table(*runs).differences
    assert difference.variant == "inverter, init_from=data.leave_out=bob"


def test_the_figure_has_panels_for_few_speakers_and_means_for_many():
    def points(speakers):
        return [
            Point(f"s{n}", training, 1, 0.9, n + gain)
            for n in range(speakers)
            for training, gain in (("alone", 0), ("adapted", 0.5))
        ]

    few = curves(points(5), is_simulated=True)
    assert [axes.get_title() for axes in few.axes] == [f"s{n}" for n in range(5)]
    assert few.axes[2].lines[1].get_xydata().tolist() == [[0.9, 2.5]]
    assert "Simulated data" in [text.get_text() for text in few.texts]
    (axes,) = curves(points(14)[:-1], is_simulated=False).axes  # The last one has no pair.
    assert [line.get_ydata()[0] for line in axes.lines[-2:]] == [6, 6.5]
