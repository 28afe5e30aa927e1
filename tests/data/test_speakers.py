"""Corpora of several speakers, built from arrays."""

import dataclasses
import types

import numpy as np
import pytest

from aai_jax import Corpus, Recording, presets
from aai_jax.data.recording import Phone
from aai_jax.errors import InputError
from aai_jax.jobs.inversion import corpora
from aai_jax.presets.settings import with_settings


def take(speaker, name, words="", side=12, rate=10, seconds=10):
    edges = np.linspace(0, seconds, len(words.split()) + 1)
    phones = [Phone(*edges[n : n + 2], "a", word) for n, word in enumerate(words.split())]
    frames = np.zeros((seconds * rate, side, side), np.uint8)
    audio = np.zeros(seconds * 20_000, np.float32)
    return Recording(name, audio, frames, rate, tuple(phones), speaker=speaker)


def takes(speaker, names, **kind):
    return [take(speaker, name, **kind) for name in names.split()]


def load(given, **data):
    changes = {f"data.{key}": value for key, value in data.items()}
    return corpora.load_corpus(with_settings(presets.inverter(), changes), given)


def names(corpus):
    return [" ".join(each.name for each in split) for split in corpus.splits.values()]


def test_each_speaker_has_their_own_size_rate_names_and_marks():
    bob = [dataclasses.replace(it, simulated=True) for it in takes("Bob", "a b c d e", side=16)]
    corpus = Corpus([*bob, *takes("ann", "a b c d e f", rate=20)], skipped=[("bob/x/y", "why")])
    ann, bob = corpus.filled().speakers.values()
    assert (corpus.speaker, corpus.simulated) == ("", True)
    assert (ann.speaker, ann.simulated, ann.skipped) == ("ann", False, [])
    assert (bob.speaker, bob.simulated, bob.skipped) == ("bob", True, [("x/y", "why")])
    assert (names(ann), names(bob)) == (["a b c d", "e", "f"], ["a b c", "d", "e"])
    assert ann.speakers == {"ann": ann}
    assert ann.train[0].cut(0, 5).speaker == "ann"


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (take("bob", "a"), "speaker bob: two recordings are named a"),
        (take("bob", "b", side=20), "speaker bob: b and a differ"),
        (take("", "b"), "b names no speaker"),
    ],
)
def test_a_fault_names_its_speaker(odd, cause):
    with pytest.raises(InputError, match=cause):
        Corpus([take("ann", "a"), take("bob", "a"), odd])


@pytest.mark.parametrize("name", ["..", "a/b", "a\\b", ".a", "a\n", "x" * 300, "All", 3, None])
def test_a_name_must_suit_a_folder(name):
    with pytest.raises(InputError, match="cannot name a speaker"):
        Recording.from_arrays("a", np.zeros(1000), 1000, np.ones((9, 12, 12)), 9, speaker=name)


def test_names_count_in_the_fingerprint_only_among_several():
    def fingerprint(*speakers):
        return Corpus([take(name, "a") for name in speakers]).fingerprint()

    assert fingerprint("ann") == fingerprint("")
    assert fingerprint("ann", "bob") == fingerprint("bob", "ann") != fingerprint("ann", "cy")


def test_many_speakers_are_described_briefly():
    assert len(repr(Corpus([take(f"s{n}", "a", seconds=1) for n in range(75)]))) < 120


@pytest.mark.parametrize(
    ("speakers", "pattern"),
    [
        (("f1", "m1"), "usctimit_mri_{0}_00{1}_010"),
        (("sub001", "sub002"), "{0}_2drt_0{2}_vcv{1}_r{2}"),
        (("ann", "bob"), "{0}/text{1}"),
        (("ann", "bob"), "{0}{1}"),
        (("1", "2"), "{0}/text_{1}"),
        (("simulated", "m01"), "{3}_02{1}"),
    ],
)
def test_a_text_that_tests_for_one_trains_for_none(speakers, pattern):
    def split(who, *texts):
        prefix = ("vtl", "m01")[who]
        return [take(speakers[who], pattern.format(speakers[who], n, who, prefix)) for n in texts]

    splits = [
        (split(0, 1, 2), split(1, 3, 4)),
        (split(0, 3), split(1, 5)),
        (split(0, 4), split(1, 1)),
    ]
    first, second = map(load(Corpus(*(a + b for a, b in splits))).speakers.get, speakers)
    assert (first.train, first.valid) == (splits[0][0][1:], splits[1][0])
    assert (second.train, second.valid) == (splits[0][1][:1], splits[1][1])


def test_transcripts_overrule_names():
    train = [
        take("bob", "renamed", "one two three"),
        take("bob", "renamed_r2"),
        take("bob", "x", "other words entirely"),
        take("bob", "y", "four five slip"),
    ]
    tests = [take("ann", "x", "One two three."), take("ann", "y", "four five six")]
    corpus = Corpus(
        [take("ann", "a"), *train], [take("ann", "b"), take("bob", "b")], [*tests, take("bob", "z")]
    )
    assert names(load(corpus).speakers["bob"]) == ["x", "b", "z"]


def test_a_lost_validation_set_is_refilled_and_lost_training_is_named():
    ann = takes("ann", "p q r s f")
    assert names(load([*ann, *takes("bob", "a b c d e f g")]).speakers["bob"]) == [
        "a b c d",
        "e",
        "g",
    ]
    with pytest.raises(InputError, match=r"^speaker bob: no recording is left to train on.* f;"):
        load(Corpus([*ann, take("bob", "f")], [take("bob", "v")], [take("bob", "t")]))


def test_texts_that_are_cut_in_time():
    story = " ".join(f"w{n}" for n in range(40))
    short = [take("ann", "story", story), take("bob", "story", story)]
    corpus = load([*short, take("cy", "tale", story), *takes("cy", "a b c d")])
    assert names(corpus.speakers["ann"]) == names(Corpus(short[:1]).filled())
    assert names(corpus.speakers["cy"]) == ["a b", "c", "d"]


def test_a_speaker_who_is_left_out_still_keeps_their_test_text():
    given = [*takes("ann", "a b c d e f"), *takes("bob", "c d e f a")]
    corpus = load(given, leave_out="Bob")
    assert (corpus.speaker, names(corpus)) == ("ann", ["b c d", "e", "f"])
    with pytest.raises(InputError, match="names cy, but the data holds ann, bob"):
        load(given, leave_out="cy")
    with pytest.raises(InputError, match="leaves no speaker"):
        load(given, leave_out="ann,bob")


def test_training_can_be_kept_to_some_minutes():
    given = [*takes("ann", "a b c d e f"), *takes("bob", "g h i j k", rate=20)]
    corpus = load(given, train_minutes=0.25)
    assert names(corpus.speakers["ann"]) == ["a b [0.0-5.0 s]", "e", "f"]
    assert [len(each.frames) for each in corpus.speakers["bob"].train] == [200, 100]
    assert load(corpus, train_minutes=0.25).fingerprint() == corpus.fingerprint()
    assert names(load(given[:6], train_minutes=9))[0] == "a b c d"
    with pytest.raises(InputError, match=r"speaker ann: .*too little"):
        load(given, train_minutes=0.001)


def test_other_data_is_checked_against_each_speakers_own_size():
    facts = {
        "ann": {"image_shape": [12, 12], "frame_rate": 10},
        "bob": {"image_shape": [16, 16], "frame_rate": 10},
    }
    run = types.SimpleNamespace(path="run", config=presets.inverter(), facts={"speakers": facts})
    given = [take("ann", "a"), take("bob", "a", side=16), take("cy", "a")]
    corpus = corpora.as_test(Corpus(given[1:], test=given[:1]), run)
    assert (corpus.test, list(corpus.speakers)) == (given[:2], ["ann", "bob"])
    with pytest.raises(InputError, match="speaker bob: a is 12x12"):
        corpora.as_test(take("bob", "a"), run)
    with pytest.raises(InputError, match=r"none of the speakers of run \(ann, bob\)"):
        corpora.as_test(take("", "a"), run)
