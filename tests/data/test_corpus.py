import shutil
import zipfile

import numpy as np
import pytest

from aai_jax.errors import InputError
from aai_jax.formats.audio import write_wav
from aai_jax.formats.corpus import find_corpus, keep_consistent, read_corpus
from aai_jax.formats.video_writing import write_video
from tests.media import ramp, save_take, tone


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def pairs(path, **choice):
    return {
        str(take.video.path): take.audio and str(take.audio.path)
        for take in find_corpus(path, **choice).takes
    }


def load(path, frame_rate=0.0):
    return keep_consistent(path, *read_corpus(find_corpus(path), frame_rate), bool(frame_rate))


@pytest.mark.parametrize(
    "expected",
    [
        {"a.avi": "a.wav"},
        {"Sí là.AVI": "sí là.WAV"},
        {"caf\u00e9.avi": "cafe\u0301.wav"},
        {"avi/a.avi": "wav/a.wav"},
        {"2drt/video/a_video.mp4": "2drt/audio/a_audio.wav"},
        {"pictures/a.avi": "recordings/a.flac"},
        {"video/train/a.avi": "audio/train/a.wav", "video/test/a.avi": "audio/test/a.wav"},
        {"s1/a.avi": None, "s2/a.avi": "s2/a.wav"},
    ],
)
def test_each_video_finds_its_own_sound(tmp_path, expected):
    touch(tmp_path, *expected, *filter(None, expected.values()))
    assert pairs(tmp_path) == expected


def test_usc_timits_twins_and_litter_are_passed_over(tmp_path):
    name, home = "usctimit_mri_m3_001_005", "MRI/Data/M3"
    touch(
        tmp_path,
        f"{home}/avi/{name}.avi",
        f"{home}/avi/._{name}.avi",
        f"__MACOSX/{home}/avi/{name}.avi",
        f"{home}/avi_withaudio/{name}_withaudio.avi",
        f"{home}/wav/{name}.wav",
        f"EMA/Data/M3/trans/{name}.trans",
        "EMA/Data/M3/wav/usctimit_ema_m3_001_005.wav",
    )
    found = find_corpus(tmp_path)
    assert pairs(tmp_path) == {f"{home}/avi/{name}.avi": f"{home}/wav/{name}.wav"}
    assert (found.takes[0].labels, found.skipped, found.speaker) == (None, [], "m3")


def test_one_video_or_its_folder_still_finds_the_sound_next_door(tmp_path):
    touch(tmp_path, "avi/a.avi", "avi/b.avi", "wav/a.wav", "wav/b.wav")
    assert pairs(tmp_path / "avi" / "a.avi") == {"avi/a.avi": "wav/a.wav"}
    assert pairs(tmp_path / "avi") == pairs(tmp_path)
    assert pairs(tmp_path, include="b*") == {"avi/b.avi": "wav/b.wav"}


def test_several_speakers_need_a_choice(tmp_path):
    touch(tmp_path, "sub001_a.mp4", "sub002_a.mp4")
    with pytest.raises(InputError, match="sub001, sub002"):
        find_corpus(tmp_path, "m1")
    with pytest.raises(InputError, match="no file or folder of the speaker bob"):
        find_corpus(tmp_path / "sub001_a.mp4", "bob")
    assert list(pairs(tmp_path, speaker="SUB002")) == ["sub002_a.mp4"]


def test_unusable_recordings_are_named_with_the_reason(tmp_path):
    save_take(tmp_path / "good.avi", tmp_path / "good.wav", sound_seconds=1.2)
    save_take(tmp_path / "inside.avi")
    save_take(tmp_path / "long.avi", tmp_path / "long.wav", sound_seconds=4)
    write_video(tmp_path / "mute.avi", ramp(25, 16, 16), 25)
    write_wav(tmp_path / "orphan.wav", tone(1))
    (tmp_path / "junk.avi").write_text("junk")
    write_video(tmp_path / "black.avi", 0 * ramp(25, 16, 16), 25, tone(1))
    touch(tmp_path, "run/metrics.json", "run/prediction.mp4")
    recordings, skipped = load(tmp_path)
    assert [(each.name, len(each.audio)) for each in recordings] == [
        ("good", 20_000),
        ("inside", 20_000),
    ]
    reasons = {
        "black": "blank",
        "long": "4.00 s",
        "mute": "no sound",
        "orphan": "no video",
        "junk": "cannot be read",
    }
    assert dict(skipped).keys() == reasons.keys()
    assert all(reasons[name] in reason for name, reason in skipped)


@pytest.mark.parametrize("odd", [{"side": 20}, {"rate": 50}])
def test_a_mixture_is_refused(tmp_path, odd):
    save_take(tmp_path / "a.avi")
    save_take(tmp_path / "b.avi", **odd)
    with pytest.raises(InputError, match="mixes"):
        load(tmp_path)


def test_a_wrong_header_rate_is_never_believed(tmp_path):
    write_video(tmp_path / "wrong.avi", ramp(100, 16, 16), 30)
    write_wav(tmp_path / "wrong.wav", tone(4))
    with pytest.raises(InputError, match="25 fps would fit"):
        load(tmp_path)
    assert load(tmp_path, frame_rate=25)[0][0].seconds == 4
    save_take(tmp_path / "a.avi")
    save_take(tmp_path / "b.avi")
    assert [name for name, _ in load(tmp_path)[1]] == ["wrong"]


def test_a_zip_is_read_in_place_whatever_its_members_are_called(tmp_path):
    save_take(tmp_path / "data" / "a.avi", tmp_path / "data" / "a.wav")
    archive = tmp_path / "deep" / "data.zip"
    shutil.make_archive(archive.with_suffix(""), "zip", tmp_path / "data")
    with zipfile.ZipFile(archive, "a") as file:
        file.write(tmp_path / "data" / "a.avi", "../escaped.avi")
    before = set(tmp_path.rglob("*"))
    (zipped,), (plain,) = load(archive)[0], load(tmp_path / "data")[0]
    np.testing.assert_array_equal(zipped.frames, plain.frames)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("folder", "count", "side", "rate"),
    [
        ("usc75", 1, 84, 65040 / 781),
        ("rainbow", 1, 84, 65040 / 781),
        ("usc_timit_m3", 5, 204, 23.18),
    ],
)
def test_real_folders_load_as_they_are(reference_data, folder, count, side, rate):
    recordings, skipped = load(reference_data / "rtmri" / folder)
    assert (len(recordings), skipped) == (count, [])
    assert {(*each.frames.shape[1:], each.frame_rate) for each in recordings} == {
        (side, side, rate)
    }
