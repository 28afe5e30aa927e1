import dataclasses
import errno
import gc
import io
import re
import weakref
from pathlib import Path

import numpy as np
import pytest

from aai_jax import Corpus, Recording
from aai_jax.data import spool
from aai_jax.errors import InputError

PROC = Path("/proc/self")
on_linux = pytest.mark.skipif(not PROC.exists(), reason="needs Linux's /proc")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path


def noise(index, side=11):
    rng = np.random.default_rng(index)
    frames = rng.integers(256, size=(25, side, 2 * side), dtype=np.uint8)[:, :, ::2]
    return Recording(f"a{index}", rng.uniform(-1, 1, 20_001), frames, 25, speaker="ann")


def resident_megabytes(folder):
    mappings = (PROC / "smaps").read_text().split(str(folder))[1:]
    return sum(int(re.search(r"Rss: +(\d+)", each)[1]) for each in mappings) / 1024


def test_arrays_come_back_unchanged_and_read_only(cache):
    for index, found in enumerate(spool.spooled(map(noise, range(3)))):
        spool.release()
        np.testing.assert_array_equal(found.audio, noise(index).audio, strict=True)
        np.testing.assert_array_equal(found.frames, noise(index).frames, strict=True)
        assert (found.name, found.speaker, type(found.frames)) == (f"a{index}", "ann", np.ndarray)
        assert not found.frames.flags.writeable
        assert spool.is_spooled(found.cut(2, 9).audio) and not spool.is_spooled(found.audio.copy())
    assert spool.spooled([]) == []
    assert [path.name for path in cache.rglob("*")] == ["aai-jax"]


def test_a_recording_is_let_go_once_it_is_written():
    seen = []

    def source():
        for index in range(5):
            assert sum(frames() is not None for frames in seen) <= 1
            seen.append(weakref.ref((each := noise(index)).frames))
            yield each

    assert len(spool.spooled(source())) == 5


@on_linux
def test_a_corpus_keeps_nothing_resident(cache):
    corpus = Corpus(spool.spooled(noise(index, side=200) for index in range(8))).filled()
    assert resident_megabytes(cache) == 0
    corpus.fingerprint()
    assert resident_megabytes(cache) == 0
    assert all(each.frames.max() == 255 for each in corpus.recordings)
    assert resident_megabytes(cache) > 7
    spool.release()
    assert resident_megabytes(cache) == 0


@on_linux
def test_one_file_is_open_until_the_last_view_goes(cache):
    def open_files():
        return sum(cache in each.resolve().parents for each in (PROC / "fd").iterdir())

    recordings = spool.spooled(map(noise, range(4)))
    assert open_files() == 1
    del recordings
    gc.collect(0)
    assert open_files() == 0


def test_a_full_disk_is_named(monkeypatch, cache):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: Full())
    with pytest.raises(InputError, match=f"{cache.name}.*No space left.*XDG_CACHE_HOME"):
        spool.spooled([noise(0)])


def test_sound_that_is_not_numbers_cannot_hide_in_a_spool():
    with pytest.raises(InputError, match="NaN"):
        spool.spooled([dataclasses.replace(noise(0), audio=np.full(20_000, np.nan))])
