import numpy as np
import pytest
from scipy.io import wavfile

from aai_jax.errors import InputError
from aai_jax.formats import containers, video
from aai_jax.formats.audio import read_audio
from aai_jax.formats.corpus import find_corpus, read_corpus
from aai_jax.formats.files import atomic_write, write_csv
from aai_jax.formats.video import read_comment, read_video
from aai_jax.formats.video_writing import write_video
from tests.media import ramp, save_sound, save_video, tone


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "tolerance"),
    [
        ("a.avi", "rawvideo", "pal8", 0),
        ("a.avi", "rawvideo", "bgr24", 0),
        ("a.avi", "mjpeg", "yuvj420p", 1.5),
        ("a.avi", "h264", "yuv420p", 1.5),
        ("a.mp4", "h264", "yuv420p", 1.5),
        ("a.mkv", "ffv1", "gray", 0),
    ],
)
def test_every_codec_gives_the_same_frames(tmp_path, name, codec, pixels, tolerance):
    found = read_video(save_video(tmp_path / name, ramp(20), codec, pixels))
    assert (found.frame_rate, found.start) == (25, 0)
    assert np.abs(found.frames.astype(int) - ramp(20)).mean() <= tolerance


def test_a_variable_rate_keeps_each_frame_at_its_time(tmp_path):
    stamps = [*range(10), *range(13, 30)]
    found = read_video(save_video(tmp_path / "a.mkv", ramp(30)[stamps], "ffv1", "gray", stamps))
    assert found.frame_rate == 25
    np.testing.assert_array_equal(found.frames[stamps], ramp(30)[stamps])


def test_a_picture_that_starts_late_gets_the_sound_of_its_own_time(tmp_path):
    audio = np.zeros(40_000, np.float32)
    audio[20_000] = 0.5
    save_video(tmp_path / "a.mkv", ramp(40), "ffv1", "gray", range(10, 50), audio=audio)
    (recording,), _ = read_corpus(find_corpus(tmp_path))
    assert recording.audio.argmax() / 20_000 == pytest.approx(1 - 10 / 25, abs=1e-3)


@pytest.mark.parametrize("gains", [(1,), (1, 1), (0, 1), (1, -1)])
@pytest.mark.parametrize(("rate", "codec"), [(44_100, "pcm_s24le"), (96_000, "pcm_f32le")])
def test_every_layout_gives_the_same_sound(tmp_path, gains, rate, codec):
    found = read_audio(save_sound(tmp_path / "a.wav", tone(1), rate, codec, gains))
    np.testing.assert_allclose(found[500:-500], tone(1)[500:-500], atol=1e-3)


def test_wav_samples_are_scipys(tmp_path):
    samples = np.random.default_rng(0).integers(-32768, 32767, 70_000, np.int16)
    wavfile.write(tmp_path / "a.wav", 20_000, samples)
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav") * 32768, samples)


@pytest.mark.parametrize(("suffix", "tolerance"), [(".avi", 0), (".mp4", 2), (".gif", 0)])
def test_written_video_reads_back(tmp_path, suffix, tolerance):
    frames, path = ramp(25, 31, 45), tmp_path / f"é a{suffix}"
    write_video(path, frames, 25, tone(1))
    assert np.abs(read_video(path).frames[:, :31, :45].astype(int) - frames).mean() <= tolerance
    if suffix != ".gif":
        assert np.corrcoef(read_audio(path)[:19_000], tone(1)[:19_000])[0, 1] > 0.99


@pytest.mark.parametrize("name", ["a.avi", "a.mov", "a.mkv"])
def test_a_truncated_video_is_refused(tmp_path, name):
    save_video(tmp_path / name, ramp(100), "mjpeg", "yuvj420p")
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=name):
        read_video(tmp_path / name)


def test_unusable_sound_is_named(tmp_path):
    (tmp_path / "text.wav").write_text("not sound")
    wavfile.write(tmp_path / "empty.wav", 20_000, np.zeros(0, np.int16))
    wavfile.write(tmp_path / "nan.wav", 20_000, np.full(99, np.nan, np.float32))
    (tmp_path / "cut.wav").write_bytes(save_sound(tmp_path / "a.wav", tone(1)).read_bytes()[:9000])
    for name in ("cut.wav", "text.wav", "empty.wav", "nan.wav", "missing.wav"):
        with pytest.raises(InputError, match=name):
            read_audio(tmp_path / name)


@pytest.mark.parametrize(
    ("module", "limit"),
    [(video, "MAX_IMAGE_SIDE"), (video, "MAX_FILE_BYTES"), (containers, "MAX_SECONDS")],
)
def test_limits_are_enforced(tmp_path, monkeypatch, module, limit):
    write_video(tmp_path / "a.avi", ramp(100), 25)
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(InputError, match="limit"):
        read_video(tmp_path / "a.avi")


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_write(tmp_path / "a.txt") as partial:
        partial.write_text("ne")
        raise OSError("full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


def test_text_in_a_table_cannot_become_a_formula(tmp_path):
    write_csv(tmp_path / "a.csv", ["name", "value"], [["=1+1", -2.5], ["@x", np.nan]])
    assert (tmp_path / "a.csv").read_text() == "name,value\n'=1+1,-2.5\n'@x,\n"


def test_a_tag_that_is_not_utf8_does_not_stop_a_video(tmp_path):
    path, frames = tmp_path / "a.avi", np.zeros((3, 8, 8), np.uint8)
    write_video(path, frames, 25, comment="Csapo")
    path.write_bytes(path.read_bytes().replace(b"Csapo", "Csapó".encode("latin-1")))
    assert read_comment(path).startswith("Csap") and len(read_video(path).frames) == 3
