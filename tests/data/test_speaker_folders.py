"""Corpora of several speakers, read from files."""

import types

import pytest

import aai_jax
from aai_jax import presets
from aai_jax.errors import InputError
from aai_jax.formats import corpus as finding
from aai_jax.formats.corpus import Listing, find_corpus
from aai_jax.formats.video import PREDICTED
from aai_jax.formats.video_writing import write_video
from aai_jax.jobs.inversion import corpora
from aai_jax.presets.settings import with_settings
from tests.media import ramp, save_take


def config(path, **data):
    changes = {f"data.{key}": it for key, it in (data | {"path": str(path)}).items()}
    return with_settings(presets.inverter(), changes)


def touch(root, names):
    for name in names.split():
        (root / f"{name}.avi").parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.avi").touch()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("D/F1/avi/usctimit_mri_f1_001_005 D/M1/avi/usctimit_mri_m1_001_005", {"f1": 1, "m1": 1}),
        ("sub001/2drt/video/sub001_a sub002/2drt/video/sub002_a", {"sub001": 1, "sub002": 1}),
        ("Ann/train/a Ann/test/b bob/train/a", {"ann": 2, "bob": 1}),
        ("train/ann/a test/ann/b train/bob/a", {"ann": 2, "bob": 1}),
        ("x/ann/avi/a x/ann/day/b x/bob/a", {"ann": 2, "bob": 1}),
        ("ann_a ann_b bob_a bob_b cy_a", {"ann": 2, "bob": 2, "cy": 1}),
        ("train/ann_a test/ann_b train/bob_a test/bob_b", {"ann": 2, "bob": 2}),
        ("s1/s1 s1/s2 s2/s1 s2/s2", {"s1": 2, "s2": 2}),
        ("pilot/sub001_a rainbow/rainbow", {"rainbow": 1, "sub001": 1}),
        ("day1/sub001_a day2/sub001_b", {"sub001": 2}),
        ("train/avi/a valid/avi/b test/mp4/c", {"": 3}),
        ("session1/a session2/a", {"": 2}),
        ("a b extra/c", {"": 3}),
        ("001_005 006_010 011_015", {"": 3}),
        ("rainbow_r1 rainbow_r2 wind_r1 wind_r2", {"": 4}),
        ("train_a train_b test_a test_b", {"": 4}),
        ("vtl_001 vtl_002", {"": 2}),
    ],
)
def test_all_finds_the_speakers_and_nothing_else(tmp_path, files, expected):
    touch(tmp_path, files)
    found = Listing.of(tmp_path).files_of_each()
    assert {name: len(own.takes) for name, own in found.items()} == expected
    assert found == {name: find_corpus(tmp_path, name) for name in expected}
    assert corpora.speakers_in(config(tmp_path, speaker="all").data) == list(expected)


def test_missing_speakers_and_strays_are_named(tmp_path):
    touch(tmp_path, "f1/a m1/a pilot/sub001_a")
    write_video(tmp_path / "out" / "a.mp4", ramp(5), 25, comment=PREDICTED)
    assert Listing.of(tmp_path).speakers() == ["f1", "m1", "sub001"]
    found = [corpora.speaker_found(str(tmp_path), it, "") for it in ("all", "F1,pilot", "f1,m2")]
    assert found == ["all", "f1,pilot", None]
    with pytest.raises(InputError, match="speaker m2; it holds f1, m1, sub001"):
        aai_jax.load_corpus(tmp_path, speaker="f1,m2")
    with pytest.raises(InputError, match=r"data\.speaker=all"):
        aai_jax.load_corpus(tmp_path)
    with pytest.raises(InputError, match=r"^speaker f1: no recording"):
        aai_jax.load_corpus(tmp_path, speaker="all")
    touch(tmp_path, "stray")
    with pytest.raises(InputError, match=r"stray\.avi is none of theirs"):
        aai_jax.load_corpus(tmp_path, speaker="all")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A link to a plain folder, a speaker of USC-TIMIT, and one with a split of their own."""
    root, elsewhere = tmp_path_factory.mktemp("speakers"), tmp_path_factory.mktemp("elsewhere")
    for name in "abcde":
        save_take(elsewhere / "avi" / f"{name}.avi", elsewhere / "wav" / f"{name}.wav")
    (elsewhere / "SIMULATED.txt").touch()
    (root / "ann").symlink_to(elsewhere)
    for name in ("train/c", "train/f", "valid/g", "test/a"):
        save_take(root / "bob" / f"{name}.avi", side=20, rate=50)
    (root / "bob/train/junk.avi").touch()
    for number in ("001_005", "081_085", "146_150"):
        save_take(root / "M1" / f"usctimit_mri_m1_{number}.avi")
    return root


def test_each_speaker_is_read_as_they_are_alone(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    alone = {name: aai_jax.load_corpus(folder, speaker=name) for name in ("ann", "bob", "m1")}
    prepared, listings, list_files = set(tmp_path.glob("*/*")), [], finding.list_files
    monkeypatch.setattr(finding, "list_files", lambda it: listings.append(it) or list_files(it))
    together = aai_jax.load_corpus(folder, speaker="all").speakers
    assert (set(tmp_path.glob("*/*")), listings) == (prepared, [folder])
    assert [each.name for each in together["ann"].train] == ["ann/c", "b"]
    assert together["m1"].test[0].name == "usctimit_mri_m1_146_150"
    for name, own in together.items():
        splits = ["valid", "test"] if name == "ann" else ["train", "valid", "test"]
        assert own.fingerprint(splits) == alone[name].fingerprint(splits)
        assert (own.simulated, own.skipped) == (name == "ann", alone[name].skipped)

    without_bob = config(folder, speaker="ann", leave_out="bob")
    corpus = corpora.load_corpus(without_bob)
    assert corpus.fingerprint() == together["ann"].fingerprint()
    assert corpora.load_corpus(without_bob, corpus).fingerprint() == corpus.fingerprint()
    assert corpora.speakers_in(without_bob.data) == ["ann"]


def test_other_data_is_matched_to_the_runs_speakers(folder):
    facts = {
        "ann": {"image_shape": [16, 16], "frame_rate": 25},
        "bob": {"image_shape": [20, 20], "frame_rate": 50},
    }
    run = types.SimpleNamespace(path="run", config=presets.inverter(), facts={"speakers": facts})

    def counts(path):
        return {name: len(own.test) for name, own in corpora.as_test(path, run).speakers.items()}

    assert counts(folder) == {"ann": 5, "bob": 4}
    assert counts(folder / "bob" / "test") == {"bob": 1}
    assert counts(folder / "ann" / "avi" / "a.avi") == {"ann": 1}
    with pytest.raises(InputError, match="ann, bob"):
        counts(folder / "M1")


def test_check_audits_each_speaker_on_their_own(folder):
    findings = {each.name: each for each in aai_jax.check(folder, speaker="bob,m1")}
    assert {name.partition("/")[0] for name in findings} == {"bob", "m1"}
    kinds = {problem.kind for each in findings.values() for problem in each.problems}
    assert findings["bob/junk"].problems and "other_speaker" not in kinds


@pytest.mark.parametrize(
    ("speaker", "expected"),
    [
        ("all", ["child", "phantom", "woman"]),
        (("bass", "phantom7"), ["bass", "phantom7"]),
        ("Woman", ["woman"]),
        ("m1", ["phantom"]),
    ],
)
def test_the_phantom_offers_several(speaker, expected):
    assert corpora.speakers_in(config("phantom", speaker=speaker).data) == expected


def test_two_phantoms_are_tested_on_the_same_words():
    corpus = aai_jax.load_corpus("phantom", speaker="phantom,child", phantom_seconds=5)
    child, phantom = corpus.test
    assert (child.speaker, phantom.speaker, child.phones) == ("child", "phantom", phantom.phones)
    assert len(corpus.train) == 6 and all(own.simulated for own in corpus.speakers.values())
