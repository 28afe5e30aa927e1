import dataclasses
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import Recording
from aai_jax.data.splits import paper_split
from aai_jax.reports.sweep_tables import Comparison, paper_tables
from aai_jax.sweeps import published, statistics
from aai_jax.sweeps.results import DataFacts, Result
from aai_jax.sweeps.trials import Outcome

SCORE = "test.nmse"


def run(variant, value, seed=0, data="f1", test_set="", recordings=(), genuine=False):
    config = SimpleNamespace(seed=seed, task="inversion")
    facts = DataFacts(data, False, genuine, "", test_set or data)
    scores = {} if value is None else {SCORE: value}
    return Result(
        "",
        Path(),
        config,
        Outcome("done", ""),
        facts,
        variant,
        data,
        scores,
        [{SCORE: it} for it in recordings],
    )


def interval(difference):
    return difference.scores[SCORE].low, difference.scores[SCORE].high


def scipys(ours, theirs):
    return pytest.approx(tuple(stats.ttest_rel(ours, theirs).confidence_interval()))


def test_seeds_are_paired_by_number_and_a_failed_one_drops_its_pair():
    a, b = [1.0, 2.0, 4.0, 3.0], [1.5, 2.2, 4.9, None]
    results = [run("a", value, seed) for seed, value in enumerate(a)]
    results += [run("b", value, seed) for seed, value in enumerate(b)][::-1]
    (difference,) = statistics.differences(results, [SCORE])
    assert (difference.variant, difference.unit, difference.units) == ("b", "seed", 3)
    assert interval(difference) == scipys(b[:3], a[:3])
    summary = statistics.summarise(results)[1]
    assert (len(summary.done), summary.trials) == (3, 4)
    assert summary.estimate(SCORE)[:2] == pytest.approx((np.mean(b[:3]), stats.tstd(b[:3])))


def test_across_speakers_each_counts_once_however_many_seeds():
    values = np.random.default_rng(0).normal(size=(2, 3, 4))
    results = [
        run("ab"[variant], value, seed, f"s{speaker}")
        for (variant, speaker, seed), value in np.ndenumerate(values)
    ]
    overall, *each = statistics.differences(results, [SCORE])
    assert (overall.unit, overall.units, len(each)) == ("speaker", 3, 3)
    assert interval(overall) == scipys(values[1].mean(axis=1), values[0].mean(axis=1))


def test_one_seed_falls_back_on_recordings_and_one_recording_gives_no_interval():
    a, b = [1.0, 2.0, 4.0], [1.1, 2.5, 4.2]
    results = [run("a", 2.3, recordings=a), run("b", 2.6, recordings=b)]
    (difference,) = statistics.differences(results, [SCORE])
    assert (difference.unit, interval(difference)) == ("recording", scipys(b, a))
    (lone,) = statistics.differences([run("a", 1.0), run("b", 3.0)], [SCORE])
    assert lone.scores[SCORE].mean == 2
    assert np.isnan(interval(lone)).all()


def test_runs_with_different_test_sets_are_never_paired():
    results = [run(name, 1.0, seed, test_set=name) for name in "ab" for seed in range(3)]
    assert statistics.differences(results, [SCORE]) == []


def validated(data="f1", **variants):
    """The test scores rank the variants the other way round."""
    return [
        dataclasses.replace(run(name, 1.0, seed, data), scores={"valid.r2": r2, "test.r2": 1 - r2})
        for name, values in variants.items()
        for seed, r2 in enumerate(values)
    ]


def test_the_best_on_validation_comes_first_and_is_marked():
    results = validated(a=[0.1, 0.2, 0.3], b=[0.41, 0.5, 0.62], c=[0.3, 0.4, 0.5])
    stranger = dataclasses.replace(run("d", 1.0, test_set="easy"), scores={"valid.r2": 0.35})
    comparison = Comparison.of([run("failed", None), *results, stranger])
    table = comparison.scores_table
    assert [row[1].text for row in table.rows] == ["b", "c", "d", "a", "failed", "mean frame"]
    assert [row[1].text for row in table.rows if row[1].strong] == ["b"]
    assert (table.header[3:5], table.better[-1]) == (["validation r²", "test r²"], "lower")
    assert stats.ttest_rel([0.41, 0.5, 0.62], [0.3, 0.4, 0.5]).pvalue < 0.05
    assert comparison.verdict == (
        "b wins (validation r² 0.510, against 0.400 for c), "
        "and the difference is clear over 3 seeds."
    )


def test_a_lead_is_clear_only_against_the_runner_up():
    assert stats.ttest_rel([0.5, 0.3, 0.6], [0.3, 0.4, 0.5]).pvalue > 0.05
    close = validated(a=[0.0, -0.2, 0.1], b=[0.5, 0.3, 0.6], c=[0.3, 0.4, 0.5])
    assert Comparison.of(close).verdict.endswith("the difference is not clear over 3 seeds.")
    for seeds in (1, 2):  # Two that give the same scores are no more evidence than one.
        assert "cannot tell" in Comparison.of(validated(a=[0.1] * seeds, b=[0.9] * seeds)).verdict


def test_no_variant_wins_by_easier_data():
    results = validated(a=[0.2], b=[0.1]) + validated("easy", b=[0.9])
    stranger = dataclasses.replace(run("c", 1.0, test_set="other"), scores={"valid.r2": 0.9})
    comparison = Comparison.of([*results, stranger])
    assert comparison.verdict.startswith("a leads")
    assert comparison.best == {("f1", "a")}


def nmse_table(results):
    table = paper_tables(statistics.summarise(results))[1]
    return {row[0].text: [f"{c.text} {c.aside}".strip() for c in row[1:3]] for row in table.rows}


def test_published_values_stand_only_beside_the_real_speakers():
    results = [
        run(model, 0.01, data=speaker, genuine=speaker != "f2")
        for speaker in ("f1", "f2", "m1", "m2")
        for model in ("fcdnn", "lstm")
    ]
    table = nmse_table(results)
    assert table["m2"] == ["0.01000 (0.0050)", "0.01000 (0.0038)"]
    assert table["f2"] == table["average"] == ["0.01000", "0.01000"]


def test_no_average_hides_a_failed_speaker():
    results = [run("fcdnn", 0.01), run("lstm", 0.02)]
    results += [run("fcdnn", 0.03, data="m1"), run("lstm", None, data="m1")]
    assert nmse_table(results)["average"] == ["0.02000", "–"]


@pytest.mark.parametrize("score", ["valid.nmse", "test.nmse", "test.ssim", "test.cw_ssim_ricker"])
@pytest.mark.parametrize("network", published.NETWORKS)
def test_the_published_averages_follow_from_their_rows(score, network):
    rows = [published.value(score, speaker, network) for speaker in published.SPEAKERS]
    last_digit = 1e-4 if "nmse" in score else 1e-2
    assert published.value(score, "average", network) == pytest.approx(
        np.mean(rows), abs=last_digit
    )


def test_only_a_whole_real_speaker_counts_as_the_papers_data():
    def corpus(firsts=range(1, 460, 5), prefix="usctimit_mri_f1", side=68, simulated=False):
        splits = {"train": [], "valid": [], "test": []}
        for first in firsts:
            numbers = f"_{first:03d}_{first + 4:03d}"
            frames = np.empty((1, side, side), np.uint8)
            recording = Recording(prefix + numbers, np.zeros(800), frames, 25)
            splits[paper_split("usctimit_mri_f1" + numbers)].append(recording)
        return Corpus(**splits, speaker="f1", simulated=simulated)

    assert published.is_the_papers_data(corpus())
    assert not published.is_the_papers_data(corpus(simulated=True))
    assert not published.is_the_papers_data(corpus(firsts=[1, 81, 171, 251, 401, 146, 441]))
    assert not published.is_the_papers_data(corpus(prefix="anna"))
    assert not published.is_the_papers_data(corpus(side=84))
