import dataclasses
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import aai_jax
from aai_jax import Corpus, Recording, phantom, presets
from aai_jax.errors import InputError
from aai_jax.formats.audio import write_wav
from aai_jax.jobs.inversion import corpora
from aai_jax.training.runs import RunFolder
from tests.media import save_take, tone
from tests.track_files import curve, save_mview, save_pos, save_table

SECOND = np.arange(100) / 100


def names(corpus):
    return {split: [each.name for each in members] for split, members in corpus.splits.items()}


def from_tracks(name="a", channels=("TT_x", "TT_y"), **options):
    return Recording.from_tracks(name, tone(1), 20_000, curve(SECOND), 100, channels, **options)


def test_tracks_are_the_target_only_without_video_or_when_asked_for(tmp_path):
    for index in range(5):
        save_table(tmp_path / f"s{index}.csv", SECOND)
        (tmp_path / f"s{index}.txt").write_text("What time is it?")
    tracks = aai_jax.load_corpus(tmp_path)
    assert names(tracks) == {"train": ["s0", "s1", "s2"], "valid": ["s3"], "test": ["s4"]}
    for index in range(5):
        save_take(tmp_path / f"s{index}.avi")
    assert aai_jax.load_corpus(tmp_path).test[0].image_shape == (16, 16)
    assert aai_jax.load_corpus(tmp_path, target="tracks").fingerprint() == tracks.fingerprint()
    with pytest.raises(InputError, match=r"set data\.target=tracks"):
        aai_jax.load_corpus(tmp_path, channels="TT")
    with pytest.raises(InputError, match="must be video or tracks"):
        aai_jax.load_corpus(tmp_path, target="ema")


def test_speakers_split_folders_labels_and_zips_work_as_for_video(tmp_path):
    root = tmp_path / "corpus"
    for speaker, rate in {"ann": 100, "ema": 50}.items():
        for place in ("train/csv/a", "train/csv/b", "valid/csv/c", "test/csv/d", "csv/stray"):
            table = save_table(root / speaker / f"{place}.csv", np.arange(rate) / rate, seconds=0)
            write_wav(table.parents[1] / "wav" / f"{table.stem}.wav", tone(1))
    (root / "ann/test/d.trans").write_text("0.1,0.5,m,me\n")
    (root / "speakers.csv").write_text("name,age\nann,30\n")
    save_table(root / "ann/train/csv/silent.csv", SECOND, seconds=0)
    write_wav(root / "ann/train/wav/alone.wav", tone(1))
    corpus = aai_jax.load_corpus(root, speaker="all")
    ann, ema = corpus.speakers.values()
    for own in (ann, ema):
        assert [[each.name[-1] for each in it] for it in own.splits.values()] == [
            [*"ab"],
            ["c"],
            ["d"],
        ]
    assert (ema.test[0].frame_rate, ann.test[0].phones) == (50, ((0.1, 0.5, "m", "me"),))
    assert dict(ann.skipped) == {
        "alone": "ann/train/wav/alone.wav has no tracks",
        "silent": "ann/train/csv/silent.csv has no sound",
        "ann/stray": "it is in none of the train, valid and test folders",
    }
    archive = shutil.make_archive(tmp_path / "corpus", "zip", root)
    assert aai_jax.load_corpus(archive, speaker="ann,ema").fingerprint() == corpus.fingerprint()
    assert len(aai_jax.load_corpus(root, speaker="ann", include="[acd].csv").train) == 1


def test_usc_timits_zip_gives_its_mri_unless_tracks_are_asked_for(tmp_path):
    tree, archive = tmp_path / "USC-TIMIT", tmp_path / "USC-TIMIT.zip"
    for speaker in ("F1", "M3"):
        mri, ema = (f"usctimit_{kind}_{speaker.lower()}_001_005" for kind in ("mri", "ema"))
        films, sensors = tree / "MRI/Data" / speaker, tree / "EMA/Data" / speaker
        save_take(films / "avi" / f"{mri}.avi", films / "wav" / f"{mri}.wav")
        save_mview(sensors / "mat" / f"{ema}.mat", {"TT": curve(SECOND, 3)}, audio=tone(1, 200))
        write_wav(sensors / "wav" / f"{ema}.wav", tone(1, 200))
        for folder, name in {films: mri, sensors: mri if speaker == "M3" else ema}.items():
            (folder / "trans").mkdir()
            (folder / "trans" / f"{name}.trans").write_text(f"0,1,{folder.parts[-3]},,,\n")
    with zipfile.ZipFile(archive, "w") as file:
        for path in tree.rglob("*.*"):
            file.write(path, path.relative_to(tmp_path))
    assert aai_jax.load_corpus(archive, speaker="m3").test[0].image_shape == (16, 16)
    corpus = aai_jax.load_corpus(archive, target="tracks", speaker="all")
    assert list(corpus.speakers) == ["f1", "m3"] and not corpus.skipped
    assert [each.phones[0].label for each in corpus.train] == ["EMA", "EMA"]
    np.testing.assert_allclose(corpus.train[1].audio[:500], tone(1, 200)[:500], atol=1e-4)
    assert aai_jax.load_corpus(tree / "EMA/Data/F1/mat").train[0].phones


def test_mview_files_alone_are_not_taken_for_tongue_shapes(tmp_path):
    save_mview(tmp_path / "a.mat", {"TT": curve(SECOND, 3)}, audio=tone(1))
    assert isinstance(aai_jax.load_corpus(tmp_path), Corpus)


def test_tracks_without_any_sound_are_refused(tmp_path):
    save_pos(tmp_path / "a.pos", np.ones((250, 8, 3)), 250)
    with pytest.raises(InputError, match=r"a\.pos has no sound"):
        aai_jax.load_corpus(tmp_path)


def test_tracks_from_arrays():
    values = np.ma.masked_equal([[1, 9], [np.inf, 2], [3, 4]] * 40, 9)
    channels = ["a", ("b", "deg")]
    recording = Recording.from_tracks("x", tone(2), 40_000, values, 100, channels, unit="mm")
    assert (recording.channels, len(recording.audio)) == ((("a", "mm"), ("b", "deg")), 20_000)
    np.testing.assert_array_equal(recording.frames[:3], [[1, np.nan], [np.nan, 2], [3, 4]])
    assert recording.frames.shape == (100, 2)
    for faulty, cause in [(["a"], "1 channels"), (["a", "A"], "of its own"), ("ab", "a list")]:
        with pytest.raises(InputError, match=cause):
            from_tracks(channels=faulty)


def test_channels_are_part_of_a_corpus():
    kinds = [from_tracks(), from_tracks(unit="mm"), from_tracks(channels=["TT_y", "TT_x"])]
    assert len({Corpus([each]).fingerprint() for each in kinds}) == 3
    with pytest.raises(InputError, match="differ in their channels or units"):
        Corpus([from_tracks("b"), kinds[1]])


def run_that_learnt(channels, /, speakers=(), **settings):
    config = presets.inverter()
    config.data.update(settings)
    facts = {"channels": channels, "frame_rate": 100.0, "image_shape": [len(channels)]}
    if not channels:
        facts = {"frame_rate": 25.0, "image_shape": [16, 16]}
    facts = {"speakers": dict.fromkeys(speakers, facts)} if speakers else facts | {"speaker": ""}
    return RunFolder(Path("run"), config, "", facts)


@pytest.mark.parametrize("speakers", [(), ("ann", "bob")])
def test_other_data_is_read_as_the_run_learnt_it(tmp_path, speakers):
    save_table(tmp_path / "ann/a.csv", np.arange(101) / 101, header="time,UL_x (cm),TT_y,TT_x")
    save_take(tmp_path / "ann/a.avi")
    learnt = [["tt_x", "mm"], ["tt_y", "mm"]]
    for settings in ({}, {"channels": "tt=7"}):
        run = run_that_learnt(learnt, speakers, unit="mm", **settings)
        (found,) = corpora.as_test(tmp_path, run).test
        assert (found.channels, found.frame_rate) == ((("tt_x", "mm"), ("tt_y", "mm")), 100)
        np.testing.assert_allclose(found.frames, curve(SECOND, 3)[:, [2, 1]], atol=0.01)
    assert corpora.as_test(tmp_path, run_that_learnt([], speakers)).test[0].image_shape == (16, 16)
    for channel, cause in {
        "UL_x": "in cm, but it is needed in mm",
        "LL_x": "no channel LL",
    }.items():
        with pytest.raises(InputError, match=cause):
            corpora.as_test(tmp_path, run_that_learnt([[channel, "mm"]], speakers))


def test_given_recordings_must_be_of_the_runs_kind():
    tracks, run = from_tracks(), run_that_learnt([["TT_y", ""]])
    np.testing.assert_array_equal(corpora.as_test(tracks, run).test[0].frames, tracks.frames[:, 1:])
    with pytest.raises(InputError, match=r"is tracks at 100\.0 fps, but the model predicts 16x16"):
        corpora.as_test(tracks, run_that_learnt([]))
    video = dataclasses.replace(tracks, frames=np.zeros((100, 16, 16), "u1"), channels=())
    with pytest.raises(InputError, match=r"is 16x16 at 100\.0 fps, but the model predicts tracks"):
        corpora.as_test(video, run)


def test_check_says_what_can_be_read(cli, tmp_path, capsys):
    save_table(tmp_path / "a.csv", SECOND)
    save_table(tmp_path / "b.csv", SECOND, header="when,x")
    (finding,) = aai_jax.check(tmp_path)
    assert finding.problems[0].message == "b.csv has no column named time"
    cli("check", tmp_path, f"--out={tmp_path / 'check.json'}")
    assert "would use 1 s of 2 channels at 100 Hz" in capsys.readouterr().out
    assert aai_jax.check([from_tracks()]) == []


def test_the_phantoms_tracks_follow_its_phones():
    tracks, video = phantom.tracks(2, 8, speaker="woman"), phantom.recording(2, 8, speaker="woman")
    assert (tracks.phones, tracks.frames.shape) == (video.phones, (800, 14))
    np.testing.assert_array_equal(tracks.audio, video.audio)

    def during(name, labels):
        column = tracks.frames[:, tracks.channels.index((name, "mm"))]
        return np.mean([column[int(50 * (a + b))] for a, b, it, _ in tracks.phones if it in labels])

    vowels = ("aa", "ae", "ah", "eh")
    assert during("lip_aperture", ("p", "b", "m")) < 0.5 < 5 < during("lip_aperture", vowels)
    assert (
        during("velum_opening", ("p", "t", "k", "s")) < 1 < 3 < during("velum_opening", ("m", "n"))
    )
    assert during("TT_y", ("t", "d", "n")) > during("TT_y", vowels) + 8


def test_the_phantoms_tracks_are_a_target_in_memory_and_on_disk(cli, tmp_path):
    made = aai_jax.load_corpus("phantom", target="tracks", channels="tip=TT", phantom_seconds=5)
    assert made.simulated and made.test[0].channels == (("tip_x", "mm"), ("tip_y", "mm"))
    for _ in range(2):
        cli("phantom", f"--out={tmp_path}", "--recordings=5", "--seconds=1", "--overwrite")
    written = aai_jax.load_corpus(tmp_path, target="tracks", channels="tip=TT")
    assert (written.speaker, written.simulated, written.skipped) == ("m1", True, [])
    assert (written.test[0].frame_rate, written.test[0].phones) == (100, made.test[0].phones)
    np.testing.assert_allclose(written.test[0].frames, made.test[0].frames, atol=1e-3)
