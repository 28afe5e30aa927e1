import functools
import http.server
import shutil
import threading

import numpy as np
import pytest
import tensorflow_datasets as tfds
from scipy.io import wavfile

from aai_jax import features, presets
from aai_jax.errors import InputError
from aai_jax.jobs.inversion import corpora
from tests.media import ramp, save_take, tone
from tfds_builders import RtmriRecordings, UscTimit, usc_timit

NUMBERS = ("001_005", "006_010", "081_085", "146_150")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus") / "USC-TIMIT"
    for speaker in ("f1", "m1"):
        home = root / "MRI" / "Data" / speaker.upper()
        for index, number in enumerate(NUMBERS):
            name = f"usctimit_mri_{speaker}_{number}"
            files = home / "avi" / f"{name}.avi", home / "wav" / f"{name}.wav"
            save_take(*files, rate=23.18, side=68, hertz=300 + 100 * index)
    shutil.make_archive(root, "zip", root.parent, root.name)
    return root


@pytest.fixture
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds"


def test_frame_pairs_through_tfds(tree):
    kwargs = {"path": tree.with_suffix(".zip")}
    test = tfds.data_source("usc_timit/m1", split="test", builder_kwargs=kwargs)
    rate, samples = wavfile.read(tree / "MRI/Data/M1/wav/usctimit_mri_m1_146_150.wav")
    expected = features.mgc_lsp(samples[:19_845] / 32768, rate, 23.18)
    assert len(test) == 23
    assert (test[7]["recording"], test[7]["index"]) == (b"usctimit_mri_m1_146_150", 7)
    np.testing.assert_allclose(test[7]["mgc_lsp"], expected[7], rtol=1e-3)
    np.testing.assert_array_equal(test[7]["frame"], ramp(23, 68, 68)[7])


def test_zip_tree_and_flat_folder_hold_the_same(tree, tmp_path):
    for file in (tree / "MRI/Data/M1").glob("*/*"):
        shutil.copy(file, tmp_path)
    paths = (tree.with_suffix(".zip"), tree, tmp_path)
    found = [UscTimit(config="m1_recordings", path=path).load() for path in paths]
    assert len({corpus.fingerprint() for corpus in found}) == 1
    assert [len(split) for split in found[0].splits.values()] == [2, 1, 1]
    assert found[0].splits["test"][0].frame_rate == 23.18
    with pytest.raises(InputError, match="speaker m1, not f2"):
        UscTimit(config="f2", path=tmp_path)


def test_prepared_data_is_reused_until_a_file_changes(tmp_path):
    for name in ("train/a", "valid/a", "test/a", "stray"):
        save_take(tmp_path / f"{name}.avi", tmp_path / f"{name}.wav")
    corpus = RtmriRecordings(path=tmp_path).load()
    assert [split[0].name for split in corpus.splits.values()] == ["train/a", "valid/a", "test/a"]
    assert [name for name, _ in corpus.skipped] == ["stray"]
    assert RtmriRecordings(path=tmp_path).is_prepared()
    save_take(tmp_path / "test/a.avi", tmp_path / "test/a.wav", hertz=900)
    kwargs = {"path": tmp_path}
    (record,) = tfds.data_source("rtmri_folder", split="test", builder_kwargs=kwargs)
    np.testing.assert_allclose(record["audio"], tone(1, 900), atol=1e-4)


def test_without_data_the_three_ways_on_are_shown(cli, data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["run.py"])
    with pytest.raises(SystemExit, match=r"(?s)data.path=/path.*--download.*data.path=phantom"):
        cli("--config=lstm_m1", f"--workdir={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()


def test_a_download_lands_where_later_runs_look(tree, data_dir, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tree.parent)
    config = presets.paper("lstm", "f1")
    data = config.data
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            monkeypatch.setattr(usc_timit, "URL", f"http://127.0.0.1:{server.server_port}/none")
            with pytest.raises(InputError, match="cannot download"):
                corpora.download_unless_present(data)
            monkeypatch.setattr(usc_timit, "URL", usc_timit.URL.replace("none", "USC-TIMIT.zip"))
            corpora.download_unless_present(data)
        finally:
            server.shutdown()
    corpora.download_unless_present(data)
    assert corpora.load_corpus(config).splits["test"][0].name == "usctimit_mri_f1_146_150"
    assert len(tfds.data_source("usc_timit/f1_recordings", split="train")) == 2


def test_a_split_beyond_tfdss_memory_buffer_needs_no_tensorflow(tmp_path, monkeypatch):
    monkeypatch.setattr("tensorflow_datasets.core.shuffle.MAX_MEM_BUFFER_SIZE", 100)
    save_take(tmp_path / "large.avi", seconds=4, hertz=123)
    assert len(RtmriRecordings(path=tmp_path).load().splits["test"][0].frames) == 20
