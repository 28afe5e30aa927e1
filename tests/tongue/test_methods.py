import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import pearsonr
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsClassifier

from aai_jax.data.tongue.geometry import schematic
from aai_jax.formats.tongue.loading import load_shapes
from aai_jax.presets.tongue import tongue
from aai_jax.tongue import baselines, deformation, experiment, scoring
from tests.compiling import optimised


def test_the_snake_response_minimises_equation_2():
    def energy(u):
        internal = deformation.TENSION * np.sum(np.diff(u) ** 2)
        internal += deformation.RIGIDITY * np.sum(np.diff(u, 2) ** 2)
        return internal / 2 + np.sum(u**2) / 2 - u[3]

    least = minimize(energy, np.zeros(13)).x
    np.testing.assert_allclose(deformation.snake_response(13)[3], least / least[3], atol=1e-4)


def test_deformations_are_smooth_mostly_at_the_front_and_inside_the_wall():
    rng = np.random.default_rng(0)
    moves = deformation.deform(np.full((5000, 13), 20.0), 1.0, rng) - 20
    assert moves[:, :6].var() > 2 * moves[:, 6:].var()
    assert np.diff(moves).std() < 0.7 * moves.std()  # Independent moves would give 1.41.
    assert deformation.deform(np.full((100, 13), 0.1), 3.0, rng).min() == 0


def test_pca_restores_what_scikit_learn_does():
    shapes = np.random.default_rng(0).normal(size=(40, 13)) * np.arange(13)
    shapes -= shapes.mean(axis=0)
    ours, theirs = baselines.Pca.fit(shapes, schematic(13).grid.directions), PCA(2).fit(shapes)
    expected = theirs.inverse_transform(theirs.transform(shapes))
    np.testing.assert_allclose(ours.decode(ours.encode(shapes)), expected, atol=1e-8)


def test_parafac_finds_planted_factors():
    rng = np.random.default_rng(0)
    speakers, vowels, lines = (rng.normal(size=(size, 2)) for size in (5, 10, 13))
    anatomy = rng.normal(size=(5, 1, 13))
    fit = baselines.parafac(np.einsum("sf,vf,lf->svl", speakers, vowels, lines) + anatomy)
    assert fit.r > 0.99999
    assert (np.abs(np.corrcoef(fit.lines.T, lines.T)[:2, 2:]).max(axis=1) > 0.9999).all()


def test_scores_match_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    labels = np.array([*"aiu" * 20, "o"])
    codes = rng.normal(size=(61, 2)) + (labels == "a")[:, None]
    assert scoring.silhouette(codes, labels) == pytest.approx(silhouette_score(codes, labels))
    assert np.isnan(scoring.silhouette(codes, np.full(61, "")))
    halves = codes[:30], labels[:30], codes[30:], labels[30:]
    expected = KNeighborsClassifier(1).fit(*halves[:2]).score(*halves[2:])
    assert scoring.neighbour_accuracy(*halves) == pytest.approx(expected)
    a, b = rng.normal(size=(2, 5, 13))
    np.testing.assert_allclose(scoring.Errors.between(a, b).pcc, pearsonr(a, b, axis=1).statistic)


def load(path, seed=0):
    data = tongue().data
    data.path = str(path)
    return load_shapes(data, seed)


@optimised()
def on_half_splits(path, splits=10):
    """For each split: the delivered model, and its test RMSE over PCA's."""
    datasets = [load(path, seed) for seed in range(splits)]
    divided = [corpus.shapes for corpus in datasets]
    trials = [experiment.Trial.on(corpus, seed) for seed, corpus in enumerate(datasets)]
    models = experiment.fit_delivered(tongue(), trials)
    errors = [
        [scoring.score(each, shapes.part("test"), None)["rmse_mm"] for each in (model, model.pca())]
        for model, shapes in zip(models, divided, strict=True)
    ]
    return models, np.divide(*np.transpose(errors))


def test_every_split_of_the_phantom_beats_pca_and_gives_a_vowel_chart():
    models, ratios = on_half_splits("phantom")
    assert ratios.mean() < 0.8
    for model in models:
        a, e, i, o, u = (model.vowels[vowel] for vowel in "aeiou")
        assert max(i[0], e[0]) < min(o[0], u[0])
        assert i[1] > e[1] > a[1]
        assert u[1] > o[1] > a[1]


@pytest.mark.slow
def test_harshmans_x_rays(reference_data):
    path = reference_data / "tongue/harshman/distances.csv"
    corpus = load(path)
    assert experiment.parafac_of_vowels(corpus.shapes)["r"] == pytest.approx(0.9624, abs=1e-4)
    models, ratios = on_half_splits(path, splits=50)  # The mean of ten is uncertain by 0.01.
    assert ratios.mean() <= 1.0
    for model in models:
        codes = model.encode(corpus.shapes.mm, corpus.shapes.speakers)
        heed, hod, hoed = (
            codes[corpus.shapes.vowels == v].mean(0) for v in ("heed", "hod", "hoed")
        )
        assert heed[0] < hoed[0]
        assert heed[1] > hod[1]


def test_corettas_ultrasound(reference_data):
    models, ratios = on_half_splits(reference_data / "tongue/coretta/it01_distances.csv")
    assert ratios.mean() <= 0.95
    assert all(model.vowels["u"][1] > model.vowels["a"][1] for model in models)
