"""Read, split, fit, measure: what may reach training, and what the first release's runs keep."""

import json
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

import aai_jax
from aai_jax.data.tongue.geometry import Geometry, schematic
from aai_jax.data.tongue.shapes import Shapes
from aai_jax.data.tongue.splitting import hold_out, split_by_token
from aai_jax.errors import InputError
from aai_jax.formats.tongue.loading import load_shapes, phantom_shapes
from aai_jax.formats.tongue.measuring import measure
from aai_jax.formats.tongue.reading import Choice, read_shapes
from aai_jax.formats.tongue.sources import Setup, find_sources
from aai_jax.presets.tongue import tongue
from aai_jax.tongue import experiment
from tests import small

COLUMNS = [f"g{line + 1}" for line in range(13)]


def configured(path, **data):
    config = tongue()
    config.data.update(path=str(path), **data)
    config.train.max_epochs, config.compare.enabled = 1, False
    return config


def load(path, seed=0, **data):
    return load_shapes(configured(path, **data).data, seed)


def weights(corpus):
    trial = experiment.Trial.on(corpus, 0)
    (model,) = experiment.fit_delivered(configured(""), [trial])
    leaves = jax.tree.leaves([model.coder.params, trial.statistics.to_checkpoint()])
    return np.concatenate([np.ravel(leaf) for leaf in leaves])


def contours(seed, count=12, degrees=(140, -10), points=30, size=1.0, **labels):
    """Bumpy arcs in long form, with the tip on the left."""
    rng, angles = np.random.default_rng(seed), np.radians(np.linspace(*degrees, points))
    bumps = rng.normal(0, 1.5, (count, 3)) @ np.cos(np.arange(3)[:, None] * angles)
    x, y = size * (42 + bumps) * np.stack([np.cos(angles), np.sin(angles)])[:, None]
    tokens = np.repeat([f"{seed}-{n}" for n in range(count)], points)
    return pd.DataFrame({"x": x.ravel(), "y": y.ravel(), "token": tokens, **labels})


def distances(seed, count=12, turn=0.0, **labels):
    """A table as `shapes` writes it, on a grid that is turned by `turn` radians."""
    mm = np.random.default_rng(seed).uniform(5, 20, (count, 13))
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    points = schematic(13).grid.points(mm) @ rotation
    places = {f"{a}{i + 1}": points[:, i, j] for i in range(13) for j, a in enumerate("xy")}
    return pd.DataFrame(mm, columns=COLUMNS).assign(**places, **labels).round(3)


def write(path, *frames):
    pd.concat(frames).to_csv(path, index=False)
    return path


def write_wall(path):
    angles = np.radians(np.linspace(170, -30, 50))
    return str(write(path, pd.DataFrame({"x": 55 * np.cos(angles), "y": 55 * np.sin(angles)})))


@pytest.mark.parametrize("setting", ["fan", "wall", "tongue_length"])
def test_other_test_contours_leave_the_weights_alone(tmp_path, setting):
    wall = {"wall": write_wall(tmp_path / "wall.csv")}
    data = {"fan": {}, "wall": wall, "tongue_length": {"tongue_length": 110.0}}[setting]
    train = contours(0, speaker="A", split="train")
    train.loc[12:16, ["x", "y"]] = np.nan  # Too long to bridge in 30 points, but not in 90.
    test = {"speaker": "A", "split": "test"}
    usual = contours(1, 3, **test)
    others = [
        [usual],
        [usual, contours(2, 30, degrees=(110, 20), points=90, size=1.2, **test)],
        [usual, contours(3, 30, **test).eval("x = -x")],
        [contours(4, degrees=(120, -30), speaker="B", split="test")],
    ]
    first, *rest = (weights(load(write(tmp_path / "a.csv", *t, train), **data)) for t in others)
    for found in rest:
        np.testing.assert_array_equal(found, first)


def test_a_test_speaker_without_a_wall_does_not_take_the_others_away(tmp_path):
    write_wall(tmp_path / "wall.csv")
    write(tmp_path / "a.csv", contours(0))
    write(tmp_path / "b.csv", contours(1))
    datasets = []
    for wall in ("wall.csv", ""):
        rows = f"file,speaker,split,wall\na.csv,A,train,wall.csv\nb.csv,B,test,{wall}\n"
        (tmp_path / "manifest.csv").write_text(rows)
        datasets.append(load(tmp_path))
    np.testing.assert_array_equal(*map(weights, datasets))
    assert [laid.convention for laid in datasets[1].geometry.values()] == ["wall", "fan"]
    assert "['B'] have no wall" in datasets[1].notes[0]


def test_other_test_rows_of_a_table_leave_the_weights_alone(tmp_path):
    train, test = distances(0, speaker="A", split="train", frame=range(12)), {"split": "test"}
    others = [
        distances(1, speaker="A", **test),
        distances(2, 40, turn=0.02, speaker="A", **test),
        distances(3, 2, speaker="A", **test).assign(x3=np.nan, g2=[np.nan, 9]),
        distances(4, turn=0.5, speaker="B", **test),
        distances(5, speaker="A", vowel="a", **test),  # Must not drop the unlabelled frames.
    ]
    first, *rest = (weights(load(write(tmp_path / "a.csv", rows, train))) for rows in others)
    for found in rest:
        np.testing.assert_array_equal(found, first)


@pytest.mark.parametrize("make", [contours, distances])
def test_the_values_of_dealt_test_shapes_leave_the_weights_alone(tmp_path, make):
    frame = (
        contours(0, 20) if make is contours else distances(0, 20, token=[*"abcdefghijklmnopqrst"])
    )
    before = load(write(tmp_path / "a.csv", frame))
    tested, values = before.shapes.part("test").labels["token"], frame.columns.drop("token")
    frame.loc[frame["token"].isin(tested), values] *= 1.15
    frame.loc[frame["token"].isin(tested[:3]), values] = np.nan
    after = load(write(tmp_path / "a.csv", frame))
    assert len(after.shapes) == len(before.shapes) - 3
    np.testing.assert_array_equal(weights(after), weights(before))


def test_a_left_out_speaker_does_not_shape_the_model_that_scores_them(tmp_path, monkeypatch):
    trials = []

    def record(_config, folds):
        trials.append(folds[-1])
        raise StopIteration

    monkeypatch.setattr(experiment, "fit_delivered", record)
    for turn in (0.0, 0.5):
        rows = distances(0, speaker="A"), distances(1, turn=turn, speaker="B")
        with pytest.raises(StopIteration):
            experiment.leave_one_speaker_out(tongue(), load(write(tmp_path / "a.csv", *rows)))
    np.testing.assert_array_equal(*(trial.statistics.pca.axes for trial in trials))


def test_new_contours_of_a_known_speaker_keep_the_fitted_scale(tmp_path):
    frame = contours(0)
    trained = load(write(tmp_path / "a.csv", frame), tongue_length=150.0)
    stored = {"": Geometry.from_json(json.loads(json.dumps(trained.geometry[""].to_json())))}
    one = write(tmp_path / "b.csv", frame[:30])
    read = read_shapes(find_sources(one, Setup(tongue_length=150.0)), Choice())
    np.testing.assert_allclose(measure(read, 13, stored).shapes.mm, trained.shapes.mm[:1])


@pytest.mark.parametrize("share", [0.2, 0.5, 0.7])
def test_every_deal_is_even_over_speakers_and_vowels_at_once(share):
    for seed in range(12):
        # Harshman's five speakers by ten vowels, and then uneven tables with empty cells.
        sizes = np.random.default_rng(seed).integers(0, 4, 50) if seed > 5 else 1
        speaker, vowel = np.divmod(np.repeat(np.arange(50), sizes), 10)
        labels = pd.DataFrame({"speaker": speaker, "vowel": vowel, "split": "", "all": 0})
        labels["token"] = labels.index
        _, held = hold_out(Shapes(np.zeros((len(labels), 3)), labels), share, seed)
        tested = split_by_token(labels, seed, share)["split"] == "test"
        for aside in (tested, labels["token"].isin(held.labels["token"])):
            for by in (["speaker"], ["vowel"], ["speaker", "vowel"], ["all"]):
                groups = aside.groupby([labels[name] for name in by])
                assert (abs(groups.sum() - share * groups.size()) < 0.999).all()


def test_predicted_shapes_change_nothing_but_the_notes(tmp_path):
    real = distances(0, 30, frame=range(30))
    before = load(write(tmp_path / "real.csv", real).parent)
    write(tmp_path / "a.csv", distances(1, predicted=1).drop(columns="g13"))
    beside = load(tmp_path)
    assert beside.notes == ["a.csv: 12 shapes are skipped because they are marked as predicted."]
    write(tmp_path / "real.csv", real, distances(2, 5, predicted=1).assign(g1=999))
    within = load(tmp_path)
    assert "real.csv: 5 shapes are skipped" in within.notes[1]
    for after in (beside, within):
        pd.testing.assert_frame_equal(after.shapes.labels, before.shapes.labels)
        np.testing.assert_array_equal(weights(after), weights(before))
    with pytest.raises(InputError, match=r"a\.csv holds only predicted shapes"):
        load(tmp_path / "a.csv")


def test_a_predicted_table_may_lie_among_contours(tmp_path):
    wall = write_wall(tmp_path / "wall.csv")
    before = load(write(tmp_path / "real.csv", contours(0)).parent, wall=wall)
    write(tmp_path / "a.csv", distances(1, predicted=1))
    assert load(tmp_path, wall=wall).shapes.fingerprint() == before.shapes.fingerprint()


def test_a_run_reads_its_shapes_without_tfds():
    code = (
        "import sys, aai_jax; aai_jax.load_corpus('phantom', task='tongue');"
        "sys.exit('tensorflow_datasets' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_builder_holds_a_runs_splits_under_the_first_releases_name(tmp_path):
    from tfds_builders import XrayTongue

    builder = XrayTongue(data_dir=tmp_path)
    builder.prepare()
    for split in ("train", "test"):
        stored = [record["distances"] for record in builder.as_data_source(split)]
        np.testing.assert_array_equal(stored, load("phantom").shapes.part(split).mm)
    assert str(builder.version) == "1.2.0"
    assert XrayTongue(data_dir=tmp_path, version="1.0.0").data_dir.endswith(
        "shapes_8ca68de61c6b2799/1.0.0"
    )


def test_rule_1_deals_as_the_first_release_did():
    """The expected tokens were dealt by that release."""
    labels = split_by_token(phantom_shapes().shapes.labels, 0, rule=1)
    assert labels.query("split == 'test'")["token"].unique()[:8].tolist() == [
        "a1",
        "u1",
        "o2",
        "u2",
        "e3",
        "i3",
        "o3",
        "u3",
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(contours(0), "fitted with the test shapes"), (distances(0, predicted=1), "predicted shapes")],
)
def test_a_released_run_that_leaked_is_left_as_it_is(tmp_path, rows, cause):
    path, workdir = write(tmp_path / "a.csv", rows), tmp_path / "run"
    config = configured(path, split_rule=1)
    config.compare.enabled, config.train.max_epochs = False, 1
    scores = aai_jax.train(config, workdir, report=False).scores
    stored = json.loads((workdir / "config.json").read_text())
    del stored["config"]["data"]["split_rule"]  # As the first release stored it.
    (workdir / "config.json").write_text(json.dumps(stored))
    before, config.data.split_rule = small.contents(workdir), 2
    with pytest.raises(InputError, match=f"cannot be trained further, because .*{cause}"):
        aai_jax.train(config, workdir)
    assert aai_jax.evaluate(workdir) == scores
    assert small.contents(workdir) == before
