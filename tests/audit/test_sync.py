import dataclasses
import itertools

import numpy as np
import pytest

from aai_jax.inversion.audit import audit, paths, repair
from aai_jax.inversion.audit.tracks import LAGS
from benchmarks.audit import read, recovery_rows, short_clips, tongue_only
from benchmarks.faults import delay_sound, drift, lose_frames

FRAME = 50 / 1159


def kinds(finding):
    return [problem.kind for problem in finding.problems]


def test_a_clean_corpus_is_left_alone(speaker):
    findings = audit(speaker)
    assert [(each.offset_s, each.problems) for each in findings] == [(0, ())] * 6
    assert repair(speaker, findings) == speaker


@pytest.mark.parametrize(
    "delays", [(1, -1, 0, 0.13, -0.5, 0.3), (0.1, 0.1, 0.1, 0.1, 0.1, 0), (-0.4,) * 6]
)
def test_finds_offsets_even_where_most_recordings_are_wrong(speaker, delays):
    damaged = list(map(delay_sound, speaker, delays))
    findings = audit(damaged)
    np.testing.assert_allclose([each.offset_s for each in findings], delays, atol=FRAME / 2)
    assert list(map(kinds, findings)) == [["offset"] if delay else [] for delay in delays]
    assert not any(each.problems for each in audit(repair(damaged, findings)))


def test_repair_moves_the_labels_with_the_sound(speaker):
    damaged = [delay_sound(speaker[0], 0.5), *speaker[1:3]]
    mended = repair(damaged, audit(damaged))[0]
    assert mended.name == speaker[0].name
    np.testing.assert_array_equal(mended.frames, speaker[0].frames[: len(mended.frames)])
    ours, original = (
        [phone.end for phone in each.phones if 1 < phone.end < 10.5]
        for each in (mended, speaker[0])
    )
    np.testing.assert_allclose(ours[:20], original[:20], atol=FRAME / 2)


@pytest.mark.parametrize("black", [False, True])
def test_finds_a_step_and_cuts_there(speaker, black):
    damaged = [lose_frames(speaker[0], 4, 10 * FRAME, black), *speaker[1:3]]
    findings = audit(damaged)
    before, after = findings[0].segments
    assert before.offset_s == 0
    assert findings[0].offset_s == after.offset_s == pytest.approx(10 * FRAME, abs=FRAME / 2)
    assert after.start == pytest.approx(4, abs=0.3)
    assert kinds(findings[0]) == ["step"] + ["black"] * black
    mended = repair(damaged, findings)
    assert len(mended) == 4
    assert not any(each.problems for each in audit(mended))


@pytest.mark.parametrize("rate", [0.02, -0.05, 30 / 23.18 - 1])
def test_finds_a_wrong_frame_rate(speaker, rate):
    damaged = [drift(each, rate) for each in speaker[:3]]
    findings = audit(damaged)
    for finding in findings:
        assert kinds(finding) == ["drift"]
        ends = np.array([0, finding.seconds])
        np.testing.assert_allclose(finding.segments[0].offset_at(ends), rate * ends, atol=FRAME)
    assert not any(each.problems for each in audit(repair(damaged, findings)))


def test_short_pieces_learn_from_the_long_one(speaker):
    late = delay_sound(speaker[0], 0.3)
    pieces = [late.cut(0, 190, "train"), late.cut(195, 230, "valid"), late.cut(235, 278, "test")]
    np.testing.assert_allclose([each.offset_s for each in audit(pieces)], 0.3, atol=FRAME)


def test_a_short_clip_is_moved_only_by_more_than_its_syllables_explain(speaker):
    def with_clips(*delays, usual=0.0):
        whole = [delay_sound(each, usual) for each in speaker[:2]]
        clips = [delay_sound(speaker[3], it).cut(70, 105, str(it)) for it in delays]
        return [each.offset_s for each in audit([*whole, *clips])[2:]]

    assert with_clips(0.0, 0.1, 0.3) == [0, None, pytest.approx(0.3, abs=FRAME)]
    assert with_clips(0.13, usual=0.13) == [pytest.approx(0.13, abs=FRAME)]


def test_what_a_short_clip_says_is_no_move_of_the_head(reference_data):
    clips = short_clips([tongue_only(each) for each in read(reference_data / "rtmri/rainbow")], 0)
    assert repair(clips, audit(clips)) == clips


def test_a_part_tells_the_time_in_its_source(speaker):
    part = lose_frames(speaker[0], 8, 10 * FRAME, black=True).cut(116, 260)
    step, black = audit([part, *speaker[1:3]])[0].problems
    assert step.message.endswith("at 8.0 s")
    assert black.message.endswith(f"at {185 * FRAME:.2f} s")
    assert black.start == pytest.approx((185 - 116) * FRAME)


def test_weak_evidence_changes_nothing(speaker):
    unrelated = [dataclasses.replace(a, audio=b.audio) for a, b in itertools.pairwise(speaker)]
    for recordings in (unrelated, [delay_sound(speaker[0], 0.2).cut(20, 60)]):
        findings = audit(recordings)
        assert all(each.offset_s is None for each in findings)
        assert repair(recordings, findings) == recordings


def test_another_recordings_sound_is_dropped(speaker):
    damaged = [dataclasses.replace(speaker[0], audio=speaker[5].audio), *speaker[1:5]]
    findings = audit(damaged)
    assert kinds(findings[0]) == ["misfit"]
    assert repair(damaged, findings) == speaker[1:5]


def test_the_staircase_is_the_best_of_all_paths():
    scores = np.random.default_rng(0).normal(size=(40, LAGS))
    costs = np.random.default_rng(1).uniform(2, 9, 41)
    viterbi = scores[0]
    for row, cost in zip(scores[1:], costs[1:-1], strict=True):
        viterbi = row + np.maximum(viterbi, viterbi.max() - cost)
    path, value = paths.best_staircase(scores, costs)
    assert len(path) > 2
    assert value == pytest.approx(viterbi.max())
    assert paths.total(scores, path) - sum(costs[leg.first] for leg in path[1:]) == pytest.approx(
        value
    )


def test_repair_wins_back_what_the_faults_cost(speaker):
    (_, clean, unharmed, _), *_, (_, damaged, mended, _) = recovery_rows(speaker)
    assert unharmed == clean
    assert mended - damaged > 0.9 * (clean - damaged) > 0.1


@pytest.mark.parametrize("name", ["usc75", "rainbow"])
def test_real_recordings(reference_data, name):
    (recording,) = read(reference_data / "rtmri" / name)
    (finding,) = audit([recording])
    assert (finding.offset_s, finding.problems) == (0, ())
    for delay in (-0.7, 0.25):
        assert audit([delay_sound(recording, delay)])[0].offset_s == pytest.approx(delay, abs=0.13)


def test_the_real_step_in_usc_timit(reference_data):
    findings = audit(read(reference_data / "rtmri/usc_timit_m3"))
    assert list(map(kinds, findings)) == [[], [], ["step"], [], []]
    assert [each.offset_s for each in findings[2].segments] == pytest.approx([0, 0.45], abs=0.13)
    match = findings[2].match  # Its picture must show the step too.
    offsets = np.linspace(match.lowest, match.highest, len(match.grid[0]))
    assert match.times[1] == pytest.approx(findings[2].segments[1].start, abs=0.01)
    assert offsets[np.argmax(match.grid, axis=1)] == pytest.approx([0, 0.5], abs=0.06)
