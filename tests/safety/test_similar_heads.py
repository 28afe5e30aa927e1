"""The three simulated speakers share an outline, and differ only as one person's days may."""

import pytest

import aai_jax
from aai_jax.errors import InputError
from tests import small


@pytest.fixture(scope="module")
def speakers(reference_data):
    def pieces(folder):
        whole = aai_jax.load_corpus(reference_data / folder, include="*026*").train[0]
        return [whole.cut(n * 80, n * 80 + 80, f"{folder} {n}") for n in range(4)]

    return pieces("simulated"), pieces("voices/m01")


def test_a_similar_head_is_refused(speakers, tmp_path):
    own, other = speakers
    corpus = aai_jax.Corpus(own[:2], own[2:3], own[3:])
    run = aai_jax.train(small.ridge(), tmp_path, data=corpus, report=False)
    assert aai_jax.evaluate(run, own[3:])["test"] == pytest.approx(run.scores["test"])
    with pytest.raises(InputError, match="shows another speaker"):
        aai_jax.evaluate(run, other[3:])


def test_similar_heads_have_still_frames_of_their_own(speakers, tmp_path):
    own, other = speakers
    config = small.ridge()
    config.data.allow_mixed = True
    corpus = aai_jax.Corpus(own[:2] + other[:2], own[2:3], other[3:])
    scores = aai_jax.train(config, tmp_path, data=corpus, report=False).scores
    mean = sum(each.frames.mean(axis=0) for each in other[:2]) / 2
    error = ((other[3].frames - mean) ** 2).mean() / 255**2
    assert scores["mean_frame"]["nmse"] == pytest.approx(error, rel=0.02)


def test_similar_heads_in_folders_of_their_own_are_not_blended(speakers, tmp_path):
    own, other = ([it.cut(0, 80, it.name.replace("/", " ")) for it in some] for some in speakers)
    days = small.save(tmp_path / "days", {"monday": own[:2], "friday": own[2:]})
    assert aai_jax.load_corpus(days).test
    people = small.save(tmp_path / "people", {"ann": own, "bob": other})
    for speaker in ("", "f1"):
        with pytest.raises(InputError, match=r"seems to hold several speakers \(ann, bob\)"):
            aai_jax.load_corpus(people, speaker=speaker)
    assert aai_jax.load_corpus(people, allow_mixed=True).test


def test_the_tracks_of_two_speakers_are_not_pooled(reference_data):
    with pytest.raises(InputError, match=r"several speakers \(m01, w02\)"):
        aai_jax.load_corpus(reference_data / "voices", target="tracks", include="*026*")
