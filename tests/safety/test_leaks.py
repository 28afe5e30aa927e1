"""Nothing of the test data, and no prediction, reaches training."""

import dataclasses
import logging

import numpy as np
import pandas as pd
import pytest

import aai_jax
from aai_jax import Recording, phantom
from aai_jax.data.recording import Phone
from aai_jax.data.splits import split_recordings
from aai_jax.errors import InputError
from aai_jax.formats.files import write_npy_blocks
from aai_jax.formats.video_writing import write_video
from benchmarks.faults import delay_sound, move_head
from tests import small


def test_the_test_split_leaves_the_trained_weights_identical(tmp_path):
    # A fault in training too, so that the repair has something to decide.
    train = [delay_sound(small.recording(0), 0.3), *map(small.recording, (1, 2))]
    others = [small.recording(index) for index in range(5, 10)]
    moved = [delay_sound(move_head(each, 3, 0), 0.1) for each in others]
    louder = [dataclasses.replace(each, audio=each.audio * 3) for each in moved]
    first, second = (
        aai_jax.train(small.config(folds=3), tmp_path / name, data=corpus, report=False)
        for name, corpus in (
            ("a", small.corpus(train=train)),
            ("b", small.corpus(train=train, test=louder)),
        )
    )
    small.assert_same(first.model.params, second.model.params)
    small.assert_same(*(each.model.constants.to_checkpoint() for each in (first, second)))
    # What training fitted is applied to the test frames, and puts their head back.
    assert second.scores["test_repaired"]["r2"] > 0.2 > second.scores["test"]["r2"]


def test_test_files_do_not_vote_on_the_frame_rate(tmp_path):
    others = [dataclasses.replace(small.recording(n), frame_rate=23.2) for n in range(4, 10)]
    splits = {"train": [small.recording(0)], "valid": [small.recording(3)], "test": others}
    assert aai_jax.load_corpus(small.save(tmp_path, splits)).train[0].frame_rate == 23.18


def take(name, text=""):
    phones = tuple(Phone(n, n + 1, "a", word) for n, word in enumerate(text.split()))
    return Recording(name, np.zeros(8000), np.zeros((10, 1, 1), np.uint8), 25, phones)


def held_out(recordings):
    splits = split_recordings(recordings, {})
    return [{each.name for each in splits[split]} for split in ("valid", "test")]


@pytest.mark.parametrize(
    "pattern",
    [
        "s{text}_rep{n}",
        "s{text}_take{n}",
        "S{text}-R{n}",
        "00{text}{letter}",
        "rep{n}_s{text}",
        "session{n}/s{text}",
        "s{text}/rep{n}",
        "s{text}r{n}",
        "s{text} ({n})",
        "s{text}_{n}",
        "sub-01_ses-{n}_task-s{text}_run-0{n}",
    ],
)
def test_repetitions_are_told_by_their_names(pattern, caplog):
    caplog.set_level(logging.INFO, "aai_jax")
    names = {
        text: {pattern.format(text=text, n=n, letter="abc"[n - 1]) for n in (1, 2, 3)}
        for text in range(1, 7)
    }
    recordings = [take(name) for name in sorted(set().union(*names.values()))]
    assert held_out(recordings) == [names[5], names[6]]
    assert ", ".join(sorted(names[6])) in caplog.text


def test_transcripts_say_more_than_names():
    texts = [f"{word} is said here" for word in ("one", "two", "three", "four", "five")]
    renamed = [
        take(f"x{n:02}", text.title() if n > 4 else text) for n, text in enumerate(texts * 2)
    ]
    assert held_out(renamed) == [{"x03", "x08"}, {"x04", "x09"}]
    unrelated = [take(f"s_take{n}", f"a{n} b{n} c{n}") for n in range(5)]
    assert held_out(unrelated) == [{"s_take3"}, {"s_take4"}]
    slips = [take("z_r1", "she had a suit"), take("z_r2", "she had her suit"), take("z_r3")]
    assert held_out([*unrelated, *slips])[1] == {"z_r1", "z_r2", "z_r3"}


def test_a_given_split_that_repeats_a_text_gets_a_caution(tmp_path):
    again = dataclasses.replace(small.recording(0), name="again")
    run = aai_jax.train(small.ridge(), tmp_path, data=small.corpus(test=[again]), report=False)
    assert "again seems to repeat the text of s0" in run.scores["cautions"][0]


def test_a_prediction_in_the_corpus_is_skipped_and_displaces_nothing(cli, tmp_path):
    folder = small.save(tmp_path / "data", small.corpus())
    real = folder / "test" / "s4.mkv"  # An .avi of the same name would be preferred.
    (folder / "test" / "s4.avi").rename(real)
    run = aai_jax.train(small.ridge(), tmp_path / "run", data=folder, report=False)
    before = aai_jax.load_corpus(folder)
    for out in ("test/s4.avi", "train/extra.mp4", "predictions/s0.mp4"):
        cli("predict", f"--workdir={run.path}", real.with_suffix(".wav"), f"--out={folder / out}")
    after = aai_jax.load_corpus(folder)
    assert after.fingerprint() == before.fingerprint()
    assert sum("is a prediction" in reason for _, reason in after.skipped) == 3
    with pytest.raises(InputError, match="is a prediction"):
        aai_jax.evaluate(run, folder / "train" / "extra.mp4")


@pytest.mark.parametrize("suffix", [".avi", ".mp4", ".gif", ".npy"])
def test_shapes_of_a_prediction_keep_the_mark(cli, tmp_path, suffix):
    frames, path = phantom.recording(0, 1).frames, tmp_path / f"x{suffix}"
    if suffix == ".npy":
        write_npy_blocks(path, frames.shape, [frames / 255], "Predicted from sound")
        np.testing.assert_allclose(np.load(path), frames / 255, atol=1e-6)
    else:
        write_video(path, frames, 25, comment="Predicted from sound")
    cli("shapes", path, "--wall=phantom", "--frame_rate=25", f"--out={tmp_path}")
    assert (pd.read_csv(tmp_path / "x.csv")["predicted"] == 1).all()


def test_an_overlay_is_no_recording(cli, tmp_path):
    recording = phantom.recording(0, 2)
    write_video(tmp_path / "a.avi", recording.frames, recording.frame_rate, recording.audio)
    options = "--wall=phantom", f"--out={tmp_path}", f"--overlay={tmp_path / 'b.mp4'}"
    cli("shapes", tmp_path / "a.avi", *options)
    assert aai_jax.load_corpus(tmp_path).skipped == [
        ("b.mp4", "b.mp4 is an overlay, not a recording")
    ]
