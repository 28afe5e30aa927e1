import shutil
import sys

import numpy as np
import pydicom
import pytest
from pydicom.dataset import Dataset

import aai_jax
from aai_jax import phantom
from aai_jax.errors import InputError
from aai_jax.formats.audio import write_wav
from aai_jax.formats.corpus import find_corpus, read_corpus
from aai_jax.formats.frames import read_frames
from aai_jax.formats.walls import write_wall
from tests import small
from tests.media import ramp, tone

PATIENT = "Quixote"
FRAMES = ramp(12) * np.uint16(8)


def save(path, frames, **fields):
    dataset = Dataset()
    dataset.SOPClassUID, dataset.SeriesInstanceUID = pydicom.uid.MRImageStorage, "1.2.3"
    dataset.PatientName = dataset.PatientID = PATIENT
    dataset.set_pixel_data(frames, fields.pop("photometric", "MONOCHROME2"), 12)
    dataset.update(fields)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_series(folder, frames=FRAMES, rate=25, suffix=".dcm"):
    """The names sort in another order than the frames, and the clock passes midnight."""
    for index, frame in enumerate(frames):
        minutes, seconds = divmod((86_399.8 + index / rate) % 86_400, 60)
        clock = f"{minutes // 60:02.0f}{minutes % 60:02.0f}{seconds:09.6f}"
        fields = {"InstanceNumber": index + 1, "AcquisitionTime": clock, "PixelSpacing": [2.9, 2.9]}
        save(folder / f"{PATIENT}{index}{suffix}", frame, **fields)
    return folder


def group(**fields):
    item = Dataset()
    item.update(fields)
    return [item]


@pytest.mark.parametrize("suffix", [".dcm", ".IMA", ""])
def test_a_series_gives_its_frames_rate_and_pixel_size(tmp_path, suffix):
    video = read_frames(save_series(tmp_path / "take", suffix=suffix))
    np.testing.assert_array_equal(video.frames, FRAMES)
    assert (video.frame_rate, video.mm_per_pixel) == (pytest.approx(25), 2.9)


def test_one_file_may_hold_the_film(tmp_path):
    cine = save(tmp_path / "a.dcm", 4095 - FRAMES, FrameTime=20, photometric="MONOCHROME1")
    times = [f"20200101120000.{40_000 * index:06d}" for index in range(len(FRAMES))]
    enhanced = save(
        tmp_path / "b.dcm",
        np.repeat(FRAMES, 2, axis=2),
        SharedFunctionalGroupsSequence=group(PixelMeasuresSequence=group(PixelSpacing=[2, 1])),
        PerFrameFunctionalGroupsSequence=[
            group(FrameContentSequence=group(FrameAcquisitionDateTime=it))[0] for it in times
        ],
    )
    for path, rate, size in ((cine, 50, 0), (enhanced, 25, 2)):
        video = read_frames(path)
        np.testing.assert_allclose(video.frames.astype(int), FRAMES, atol=3)
        assert (video.frame_rate, video.mm_per_pixel) == (pytest.approx(rate), size)


def test_a_corpus_pairs_a_series_with_the_sound_of_its_folders_name(tmp_path):
    corpus = tmp_path / "corpus"
    for name, sound in {"a": "a.wav", "b": "b/b.wav"}.items():
        save_series(corpus / name)
        write_wav(corpus / sound, tone(0.48))
    save(corpus / "c.dcm", FRAMES, FrameTime=40)
    write_wav(corpus / "c.wav", tone(0.48))
    archive = tmp_path / shutil.make_archive(str(corpus), "zip", corpus)
    for path, names in {
        corpus: "abc",
        archive: "abc",
        corpus / "a": "a",
        corpus / "b": "b",
    }.items():
        recordings, skipped = read_corpus(find_corpus(path))
        assert ([it.name for it in recordings], skipped) == (list(names), [])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "lacks or repeats a frame after its image number 5"),
        (lambda file: file.write_bytes(file.read_bytes()[:-99]), "not a whole DICOM image"),
        (lambda file: save(file, FRAMES[0], SeriesInstanceUID="1.9"), "several series"),
    ],
)
def test_a_damaged_series_is_refused_without_naming_the_patient(tmp_path, damage, message):
    damage(save_series(tmp_path / "take") / f"{PATIENT}5.dcm")
    with pytest.raises(InputError, match=message) as raised:
        read_frames(tmp_path / "take")
    assert PATIENT not in str(raised.value)


def test_without_pydicom_the_message_names_the_extra(tmp_path, monkeypatch):
    path = save(tmp_path / "a.dcm", FRAMES)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(InputError, match=r"\[dicom\]"):
        read_frames(path)


def test_a_run_takes_the_pixel_size_and_stores_no_patient_field(tmp_path, tfds_data_dir):
    recording, config = phantom.recording(0, 4), small.ridge()
    save_series(tmp_path / "data/take", recording.frames * np.uint16(4), recording.frame_rate)
    write_wav(tmp_path / "data/take.wav", recording.audio)
    write_wall(tmp_path / "wall.csv", phantom.wall(), phantom.landmarks())
    config.shapes.update(wall=str(tmp_path / "wall.csv"), learn=False)
    aai_jax.train(config, tmp_path / "run", data=tmp_path / "data", report=False)
    assert '"mm_per_pixel": 2.9' in (tmp_path / "run/config.json").read_text()
    stored = [*(tmp_path / "run").rglob("*"), *tfds_data_dir.rglob("*.json")]
    assert not any(PATIENT.encode() in file.read_bytes() for file in stored if file.is_file())
