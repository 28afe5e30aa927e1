"""What `predict` reads beside the sound, and what becomes of its videos."""

import av
import numpy as np
import pytest

import aai_jax
from aai_jax import phantom
from aai_jax.formats import enlarging
from aai_jax.formats.audio import read_audio, write_wav
from aai_jax.formats.labels_beside import labels_beside
from aai_jax.formats.video import read_video, to_uint8


@pytest.fixture
def sound(tmp_path):
    write_wav(tmp_path / "wav" / "a.wav", phantom.recording(0, 1).audio[:10_000])
    return tmp_path / "wav" / "a.wav"


def test_videos_are_large_enough_to_watch_and_read_back_at_their_true_size(cli, trained, sound):
    expected = to_uint8(aai_jax.load(trained).predict(read_audio(sound), 20_000)).astype(float)
    for name, flags, side, error in (
        ("a.mp4", [], 476, 1.5),
        ("b.gif", [], 340, 0),
        ("c.mp4", ["--true_size"], 68, 3),
    ):
        out = sound.with_name(name)
        cli("predict", f"--workdir={trained}", sound, f"--out={out}", *flags)
        with av.open(out) as container:
            assert next(container.decode(video=0)).width == side
        assert abs(read_video(out).frames[0] - expected[0]).mean() <= error


def test_enlarging_is_undone_exactly_unless_the_video_was_resized():
    frame = np.random.default_rng(0).integers(0, 256, (9, 14), np.uint8)
    large, comment = enlarging.enlarge(frame, 3), enlarging.with_note("x", frame.shape, 3)
    even = np.pad(large, ((0, 1), (0, 0)))
    np.testing.assert_array_equal(even[enlarging.true_pixels(comment, 28, 42)], frame)
    assert frame[enlarging.true_pixels(comment, 9, 14)].shape == (9, 14)


def test_labels_are_found_as_in_a_corpus(sound, tmp_path):
    assert labels_beside(sound) is None
    (tmp_path / "trans").mkdir()
    for name in ("trans/A.trans", "wav/a.TextGrid"):
        (tmp_path / name).touch()
        assert labels_beside(sound) == labels_beside(sound.with_stem("a_audio")) == tmp_path / name


def test_bad_labels_stop_predict_only_if_they_were_asked_for(cli, trained, sound, capsys):
    labels, table = sound.with_suffix(".trans"), sound.with_suffix(".csv")
    labels.write_text("junk")
    command = "predict", f"--workdir={trained}", sound, f"--out={table}"
    with pytest.raises(SystemExit, match="expected start,end"):
        cli(*command, f"--labels={labels}")
    cli(*command)
    assert "the labels are left out" in capsys.readouterr().err and table.exists()
