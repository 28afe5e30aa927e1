import numpy as np
import pytest

from aai_jax.data.recording import Phone, Recording
from aai_jax.data.splits import paper_split, split_recordings
from aai_jax.errors import InputError


def counting(name, frames=10):
    """Sound and picture both hold the time, so that any slip between them shows."""
    audio = np.arange(frames * 800, dtype=np.float32) / 800
    pixels = np.arange(frames, dtype=np.uint8).reshape(-1, 1, 1)
    return Recording(name, audio, pixels, 25, (Phone(7, 8, "a"),))


def names(splits):
    return {split: [each.name for each in members] for split, members in splits.items()}


def test_the_papers_split_goes_by_name():
    every = [f"usctimit_mri_f1_{first:03}_{first + 4:03}" for first in range(1, 460, 5)]
    present = [name for name in every if "331" not in name]
    fixed = {name: paper_split(name) for name in present}
    found = names(split_recordings(list(map(counting, present)), fixed))
    assert [name[-7:] for name in found["test"]] == ["146_150", "441_445"]
    assert [name[-7:] for name in found["valid"]] == ["081_085", "171_175", "251_255", "401_405"]
    assert len(found["train"]) == 85


def test_the_last_recordings_are_held_out():
    found = names(split_recordings([counting(f"take{index}") for index in range(28)], {}))
    assert (found["valid"], found["test"]) == (["take24", "take25"], ["take26", "take27"])


def test_a_false_start_is_never_the_test_set():
    takes = [*(counting(f"take{index}", 100) for index in range(5)), counting("take5", 4)]
    found = names(split_recordings(takes, {}))
    assert (found["valid"], found["test"]) == (["take3"], ["take4"])
    assert "take5" in found["train"]


def test_repetitions_of_a_text_stay_together():
    texts = ["vcv1", "vcv2", "bvt", "rainbow", "northwind"]
    takes = [f"s_2drt_{5 * r + n:02}_{text}_r{r}" for r in (1, 2) for n, text in enumerate(texts)]
    found = names(split_recordings(list(map(counting, takes)), {}))
    assert found["test"] == ["s_2drt_09_northwind_r1", "s_2drt_14_northwind_r2"]


def test_one_recording_is_cut_in_time_with_gaps():
    splits = split_recordings([counting("a", 200)], {})
    spans = [tuple(each.frames[[0, -1], 0, 0]) for (each,) in splits.values()]
    assert spans == [(0, 134), (140, 154), (160, 199)]
    (test,) = splits["test"]
    assert test.audio[0] == 160
    assert test.phones[0][:2] == pytest.approx((0.6, 1.6))


def test_a_missing_validation_split_comes_out_of_training():
    found = names(split_recordings([counting("a", 100), counting("b")], {"b": "test"}))
    assert found == {"train": ["a [0.0-3.5 s]"], "valid": ["a [3.6-4.0 s]"], "test": ["b"]}


def test_too_little_is_refused():
    with pytest.raises(InputError, match="too short"):
        split_recordings([counting("a", 3)], {})
