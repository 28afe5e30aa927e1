"""No command loses a file: an existing one needs --overwrite, and an input is never replaced."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import aai_jax
from aai_jax import phantom
from aai_jax.errors import InputError
from aai_jax.formats.audio import write_wav
from aai_jax.formats.video_writing import write_video
from tests import small


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    recording = phantom.recording(0, 1)
    for name in "ab":
        write_video(folder / f"{name}.avi", recording.frames, recording.frame_rate)
        write_wav(folder / f"{name}.wav", recording.audio)
    data = small.save(folder / "data", small.corpus())
    aai_jax.train(small.ridge(), folder / "run", data=data, report=False)
    aai_jax.export(folder / "run", folder / "gift")
    return folder


@pytest.fixture
def here(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "here"))
    return Path()


@pytest.fixture(scope="module")
def tongue_run(tmp_path_factory):
    config = aai_jax.presets.tongue()
    config.compare.enabled, config.train.max_epochs = False, 1
    return aai_jax.train(config, tmp_path_factory.mktemp("map"), report=False).path


@pytest.mark.parametrize(
    ("words", "existing"),
    [
        ("predict --workdir=run a.wav --out=out --format=npy", "out/a.npy"),
        ("predict --workdir=run a.wav --out=x.gif", "x.gif"),
        ("predict --workdir=run a.wav --out=b.avi", "b.avi"),
        ("features a.wav --out=x.npy --kind=log_mel", "x.npy"),
        ("features a.wav b.wav --out=out --kind=log_mel", "out/b.npy"),
        ("shapes a.avi --wall=phantom --out=x.csv", "x.csv"),
        ("shapes a.avi --wall=phantom --out=x.csv --overlay=b.avi", "b.avi"),
        ("shapes --wall=phantom --out=x.csv --overlay a.avi b.avi", "a.avi"),
        ("shapes a.avi --out=x.csv", "x_wall.html"),
        ("compare a.avi b.avi --out=x.csv", "x.csv"),
        ("check a.avi --out=x.json", "x.json"),
        ("check a.avi --out=x.json", "x.html"),
        ("check a.avi", "check.html"),
        ("evaluate --workdir=run --out=out --skip_report", "out/scores.csv"),
        ("table run --out=x.tex", "x.tex"),
        ("phantom --recordings=1 --seconds=1 --out=x.zip", "x.zip"),
    ],
)
def test_an_existing_file_is_replaced_only_when_asked(cli, here, words, existing):
    file = Path(existing)
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        file.write_text("corrected by hand")
    before = small.contents(here)
    with pytest.raises(SystemExit, match=f"{existing} exists already.*--overwrite"):
        cli(*words.split())
    assert small.contents(here) == before
    cli(*words.split(), "--overwrite")
    assert file.read_bytes() != before[file]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("predict --workdir=run a.avi --out=a.avi", "is an input"),
        ("predict --workdir=run a.avi --out=link.avi", "is an input"),
        ("shapes a.avi --wall=phantom --out=x.csv --overlay=a.avi", "is an input"),
        ("export --workdir=gift --out=gift", "is an input"),
        ("export --workdir=gift --out=run", "no earlier output"),
        ("export --workdir=run --out=data", "no earlier output"),
        ("predict --workdir=run a.wav --out=run/report.html", "belongs to the run"),
        ("compare a.avi b.avi --out=run/history.csv", "belongs to the run"),
        ("evaluate --workdir=run data/test --out=run", "belongs to the run"),
        ("evaluate --workdir=gift data/test", "is an export.*--out"),
        ("evaluate --workdir=gift data/test --out=gift/scores", "is an export"),
        ("evaluate --workdir=run --out=gift", "is an export"),
    ],
)
def test_some_files_are_never_replaced(cli, here, words, message):
    Path("link.avi").symlink_to("a.avi")
    before = small.contents(here)
    with pytest.raises(SystemExit, match=message):
        cli(*words.split(), "--overwrite")
    assert small.contents(here) == before


def test_a_second_check_replaces_its_default_page(cli, here):
    cli("check", "a.avi")
    cli("check", "b.avi")
    assert "Check of b.avi" in Path("check.html").read_text()


def test_an_export_is_scored_elsewhere_and_can_be_replaced(cli, here):
    before = small.contents(Path("gift"))
    cli("evaluate", "--workdir=gift", "data/test", "--out=scores", "--skip_report")
    assert small.contents(Path("gift")) == before
    assert Path("scores/metrics.json").exists()
    cli("export", "--workdir=run", "--out=gift", "--overwrite")
    small.assert_same(*(aai_jax.load(name).params for name in ("gift", "run")))


def with_map(tongue_run):
    config = small.ridge()
    config.data.update(path="phantom", phantom_seconds=6)
    config.shapes.tongue_run = str(tongue_run)
    return config


def test_a_run_keeps_a_tongue_run_that_lies_where_its_copy_would(tongue_run, tmp_path):
    inside = shutil.copytree(tongue_run, tmp_path / "tongue")
    before = small.contents(inside)
    assert aai_jax.train(with_map(inside), tmp_path, report=False).scores["shapes"]
    with pytest.raises(InputError, match="holds something else"):
        aai_jax.train(with_map(tongue_run), tmp_path, report=False)
    assert small.contents(inside) == before


def test_a_run_replaces_only_its_own_copy_of_the_tongue_run(tongue_run, tmp_path):
    for _ in range(2):
        aai_jax.train(with_map(tongue_run), tmp_path, report=False)
    np.testing.assert_array_equal(
        *(aai_jax.load(path).decode([1, 2]) for path in (tongue_run, tmp_path / "tongue"))
    )
    (tmp_path / "tongue" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds something else"):
        aai_jax.train(with_map(tongue_run), tmp_path, report=False)
    assert (tmp_path / "tongue" / "notes.txt").read_text() == "mine"
