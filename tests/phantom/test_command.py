import numpy as np
import pytest

from aai_jax import phantom
from aai_jax.formats.corpus import find_corpus, read_corpus
from aai_jax.formats.walls import read_wall


@pytest.mark.parametrize("name", ["tree", "speaker.zip"])
def test_the_corpus_reader_gets_back_what_was_simulated(cli, tmp_path, name):
    out = tmp_path / name
    cli("phantom", f"--out={out}", "--recordings=2", "--seconds=2", "--speaker=F2", "--seed=3")
    corpus = find_corpus(out)
    (first, second), skipped = read_corpus(corpus)
    expected = phantom.recording(1, 2, seed=3)

    assert (corpus.speaker, corpus.simulated, skipped) == ("f2", True, [])
    assert (first.name, second.name) == ("usctimit_mri_f2_001_005", "usctimit_mri_f2_006_010")
    assert (second.frame_rate, second.phones) == (1159 / 50, expected.phones)
    np.testing.assert_array_equal(second.frames, expected.frames)
    np.testing.assert_allclose(second.audio, expected.audio, atol=2**-15)
    assert list(tmp_path.iterdir()) == [out]


def test_a_speaker_who_is_there_is_kept_and_another_can_join(cli, tmp_path):
    small = (f"--out={tmp_path}", "--recordings=1", "--seconds=1")
    cli("phantom", *small)
    with pytest.raises(SystemExit, match="exists already"):
        cli("phantom", *small)
    cli("phantom", *small, "--speaker=f1")
    for speaker in ("M1", "F1"):
        wall = read_wall(tmp_path / "USC-TIMIT/MRI/Data" / speaker / "wall.csv")
        np.testing.assert_allclose(wall, phantom.wall(), atol=1e-3)


def test_several_speakers_each_have_their_own_head(cli, tmp_path):
    small = (f"--out={tmp_path}", "--recordings=1", "--seconds=0.2")
    cli("phantom", *small, "--speaker=m1,f1,m5")
    cli("phantom", *small, "--speaker=f2", "--anatomy=bass")
    for speaker, who in {"M1": "phantom", "F1": "woman", "M5": 9, "F2": "bass"}.items():
        wall = read_wall(tmp_path / "USC-TIMIT/MRI/Data" / speaker / "wall.csv")
        np.testing.assert_allclose(wall, phantom.wall(who), atol=1e-3)
        (found,), _ = read_corpus(find_corpus(tmp_path, speaker))
        np.testing.assert_array_equal(found.frames, phantom.recording(0, 0.2, speaker=who).frames)


@pytest.mark.parametrize(
    "option",
    [
        "--speaker=../x",
        "--speaker=m1,x",
        "--anatomy=x",
        "--recordings=0",
        "--seconds=0",
        "--seed=-1",
    ],
)
def test_bad_options_write_nothing(cli, tmp_path, option):
    with pytest.raises(SystemExit, match="error: "):
        cli("phantom", f"--out={tmp_path / 'x.zip'}", option)
    assert not list(tmp_path.iterdir())
