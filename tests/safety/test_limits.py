"""A full disk or a full memory is one line, and leaves nothing half written."""

import contextlib
import resource

import pytest

from aai_jax import cli
from aai_jax.errors import InputError
from aai_jax.formats import video
from aai_jax.formats.video_writing import write_video
from tests.media import ramp, save_take, tone
from tfds_builders import RtmriRecordings


@contextlib.contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", ["a.avi", "a.mp4", "a.gif"])
def test_a_video_that_does_not_fit_is_named(tmp_path, capfd, name):
    with pytest.raises(OSError, match=f"cannot write .*/{name}"), files_of_at_most(5000):
        write_video(tmp_path / name, ramp(100), 25, tone(4))
    assert not list(tmp_path.iterdir()) and not capfd.readouterr().err


def test_prepared_data_that_does_not_fit_is_named(tmp_path):
    save_take(tmp_path / "a.avi", seconds=4)
    builder = RtmriRecordings(path=tmp_path / "a.avi", data_dir=tmp_path / "prepared")
    records = builder.records

    def records_then_full(manager):
        found = records(manager)
        limits.enter_context(files_of_at_most(500))
        return found

    builder.records = records_then_full
    with pytest.raises(OSError, match="set TFDS_DATA_DIR"), contextlib.ExitStack() as limits:
        builder.prepare()
    assert not list(tmp_path.rglob("*array_record*"))


def test_a_lack_of_memory_is_one_line(tmp_path, monkeypatch):
    def exhaust(*_):
        raise MemoryError

    save_take(tmp_path / "a.avi")
    monkeypatch.setattr(video, "with_square_pixels", exhaust)
    with pytest.raises(InputError, match=r"a\.avi does not fit in memory"):
        video.read_video(tmp_path / "a.avi")
    monkeypatch.setattr(cli, "_dispatch", exhaust)
    with pytest.raises(SystemExit, match="error: out of memory"):
        cli.main(["shapes"])
