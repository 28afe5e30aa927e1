import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

import aai_jax
from aai_jax.errors import InputError
from aai_jax.formats.tongue.loading import phantom_shapes
from aai_jax.jobs.articulation import Articulation
from aai_jax.tongue import paper

COLUMNS = [f"g{line + 1}" for line in range(13)]
ODD_VOWEL = "=</script><b>$u$"
ALONE = ("--config.compare.enabled=false", "--skip_report")
QUICK = ("--config=tongue", "--config.train.max_epochs=6", "--config.paper.structure=15")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The phantom's vowels, shared out among three speakers of different anatomy."""
    shapes = phantom_shapes().shapes
    speaker = np.arange(240) // 80
    anatomy = np.random.default_rng(0).uniform(0, 8, (3, 13))
    frame = pd.DataFrame(shapes.mm + anatomy[speaker], columns=COLUMNS).assign(
        speaker=speaker + 1,
        vowel=shapes.labels["vowel"].replace("u", ODD_VOWEL),
        token=shapes.labels["token"],
    )
    path = tmp_path_factory.mktemp("tongue") / "shapes.csv"
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def run(cli, table):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paper, "STRUCTURES", ((15,),))  # Each further one is seconds of compiling.
        cli(*QUICK, f"--config.data.path={table}", f"--workdir={table.parent / 'run'}")
    return table.parent / "run"


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_the_scores_are_those_of_the_loaded_model_and_of_an_independent_pca(run, table):
    frame, scores = pd.read_csv(table), pd.read_csv(run / "scores.csv")
    mm, speakers, test = frame[COLUMNS].to_numpy(), frame["speaker"], scores["split"] == "test"
    model = aai_jax.load(run)
    codes = model.encode(mm, speaker=speakers)
    np.testing.assert_allclose(codes, scores[["code_1", "code_2"]], atol=1e-4)
    restored = model.decode(codes, speaker=speakers)
    assert metrics(run)["test"]["rmse_mm"] == pytest.approx(rmse(restored[test], mm[test]))

    means = frame[~test].groupby("speaker")[COLUMNS].mean().loc[speakers].to_numpy()
    pca = PCA(2).fit((mm - means)[~test])
    restored = np.maximum(pca.inverse_transform(pca.transform(mm - means)) + means, 0)
    assert metrics(run)["pca"]["rmse_mm"] == pytest.approx(rmse(restored[test], mm[test]))
    assert (scores.groupby(["speaker", "token"])["split"].nunique() == 1).all()


def test_the_map_shows_vowels_and_not_speakers(run):
    found = metrics(run)
    assert found["test"]["silhouette"] > 0.5 > 0 > found["test"]["speaker_silhouette"]
    folds = found["leave_one_speaker_out"]
    assert [fold["test"]["neighbour_accuracy"] > 0.9 for fold in folds.values()] == [True] * 3
    assert found["parafac"]["r"] > 0.95


def test_the_papers_networks_all_learn(run):
    found, spread = metrics(run), aai_jax.load(run).statistics.spread
    assert len(found["comparison"]) == 6
    assert all(scores["rmse_mm"] < 0.7 * spread for scores in found["comparison"].values())
    assert found["comparison"]["tsdr_ae"]["rmse_mm_sd"] > 0
    assert found["step_one"]["13-15"]["pcc"] > 0.95
    assert len(list((run / "figures").glob("*.pdf"))) == 3


def test_a_model_needs_only_its_config_and_best_checkpoint(run, tmp_path):
    shutil.copy(run / "config.json", tmp_path)
    shutil.copytree(run / "checkpoints/best", tmp_path / "checkpoints/best")
    np.testing.assert_array_equal(*(aai_jax.load(path).decode([1, 2]) for path in (run, tmp_path)))


def test_encode_and_decode_take_any_batch_and_refuse_the_wrong_one(run):
    model = aai_jax.load(run)
    far = np.random.default_rng(0).normal(0, 50, (3, 200, 2))
    assert model.decode(far, speaker=2).shape == (3, 200, 13)
    assert model.decode(far).min() == 0
    assert model.encode(np.empty((0, 13))).shape == (0, 2)
    shapes = model.decode([model.vowels["a"], model.vowels["i"]])
    assert rmse(model.decode(model.encode(shapes)), shapes) < 0.1
    shapes[0, 3] = np.nan
    assert np.isnan(model.encode(shapes)).tolist() == [[True, True], [False, False]]
    with pytest.raises(InputError, match=r"\[\.\.\., 13\], not \[2, 12\]"):
        model.encode(shapes[:, :12])
    with pytest.raises(InputError, match="no speaker 'Ada'"):
        model.decode([0, 0], speaker="Ada")
    with pytest.raises(InputError, match=r"one for each of the \[2\] shapes, not \[3\]"):
        model.encode(shapes, speaker=model.speakers[:1] * 3)


def test_the_pointer_draws_what_the_model_decodes(run, page):
    page.goto((run / "report.html").as_uri())
    assert ODD_VOWEL in page.locator("#map .vowel").all_text_contents()
    assert page.inner_text(".subject") == "Data shapes.csv · Run run"
    assert page.locator("figcaption a").count() == 3
    assert page.eval_on_selector_all(
        ".scroll", "all => all.every(it => it.scrollWidth <= it.clientWidth)"
    )
    page.select_option("#speaker", "2")
    drawn = set()
    for x, y in ((100, 100), (300, 330)):
        page.hover("#map", position={"x": x, "y": y})
        numbers = np.array(re.findall(r"-?\d+\.\d+", page.inner_text("#readout")), dtype=float)
        np.testing.assert_allclose(numbers[2:], aai_jax.load(run).decode(numbers[:2], 2), atol=0.15)
        drawn.add(page.get_attribute("#tongue", "points"))
    assert len(drawn) == 2


def test_a_model_labels_its_map_with_all_shapes_but_is_scored_with_training_ones(run, table):
    frame, model = pd.read_csv(table), aai_jax.load(run)
    is_train = pd.read_csv(run / "scores.csv")["split"] == "train"
    means = frame[is_train].groupby("speaker")[COLUMNS].mean()
    average = frame[COLUMNS] - means.loc[frame["speaker"]].to_numpy() + means.mean()
    is_a = frame["vowel"] == "a"
    in_a_viewer = Articulation(np.zeros((3, 2)), 1.0, model).vowel_map()
    for place, chosen in ((in_a_viewer, is_a), (model.vowels, is_a & is_train)):
        np.testing.assert_allclose(
            place["a"], model.encode(average[chosen].mean().to_numpy()), atol=1e-3
        )


def test_other_shapes_are_scored_apart_from_the_runs_own(run, table, tmp_path):
    frame, before = pd.read_csv(table)[:80], metrics(run)
    frame[COLUMNS] += 5
    frame.assign(speaker="new").to_csv(tmp_path / "new.csv")
    found = aai_jax.evaluate(run, tmp_path / "new.csv")
    assert found["test"]["rmse_mm"] < 1.3 * before["test"]["rmse_mm"]
    assert metrics(run) == before
    frame.drop(columns="g13").to_csv(tmp_path / "short.csv")
    with pytest.raises(InputError, match="12 grid lines"):
        aai_jax.evaluate(run, tmp_path / "short.csv")


def test_a_given_split_is_kept_and_test_shapes_teach_nothing(cli, table, tmp_path):
    frame = pd.read_csv(table).assign(split=np.repeat(["train", "valid", "test"] * 4, 20))
    for name in ("first", "second"):
        frame.to_csv(tmp_path / f"{name}.csv")
        data = f"--config.data.path={tmp_path / name}.csv"
        cli(*QUICK, data, *ALONE, f"--workdir={tmp_path / name}")
        frame.loc[frame["split"] == "test", COLUMNS] *= 1.2
    assert pd.read_csv(tmp_path / "first/scores.csv")["split"].tolist() == frame["split"].tolist()
    assert "comparison" not in metrics(tmp_path / "first")
    first, second = (aai_jax.load(tmp_path / name).decode([1, 2]) for name in ("first", "second"))
    np.testing.assert_array_equal(first, second)


def test_more_epochs_carry_a_run_on_as_if_unbroken(cli, tmp_path):
    for name, epochs in (("resumed", 2), ("resumed", 4), ("unbroken", 4)):
        limit = f"--config.train.max_epochs={epochs}"
        cli(*QUICK, limit, *ALONE, f"--workdir={tmp_path / name}")
    assert aai_jax.evaluate(tmp_path / "resumed") == metrics(tmp_path / "unbroken")
    assert metrics(tmp_path / "resumed") == metrics(tmp_path / "unbroken")
    assert metrics(tmp_path / "resumed")["simulated"]


def test_the_papers_network_can_be_the_delivered_one(cli, tmp_path):
    choice = "--config.model.name=tsdr_ae", *ALONE
    cli(*QUICK, *choice, f"--workdir={tmp_path}")
    vowels = aai_jax.load(tmp_path).vowels
    assert vowels["i"][0] < vowels["o"][0]
    assert vowels["u"][1] > vowels["a"][1]
    assert metrics(tmp_path)["rmse_over_pca"] < 2


@pytest.mark.parametrize("setting", ["model.name=pca", "paper.structure=0", "compare.seeds=0"])
def test_a_wrong_setting_stops_before_any_work(cli, tmp_path, setting):
    with pytest.raises(SystemExit, match=setting.partition("=")[0]):
        cli("--config=tongue", f"--config.{setting}", f"--workdir={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()
