import shutil

import pytest

from aai_jax import phantom
from aai_jax.formats.alignments import write_trans
from aai_jax.formats.audio import write_wav
from aai_jax.formats.video_writing import write_video

NAMES = ["a", "b é", "c", "d", "=e<img src=x onerror=throw(1)>"]


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Five recordings of the phantom, as a user's own folder."""
    folder = tmp_path_factory.mktemp("data") / "jane doe"
    for index, name in enumerate(NAMES):
        recording = phantom.recording(index, 8)
        home = folder / ("train", "train", "train", "valid", "test")[index]
        write_video(home / f"{name}.avi", recording.frames, recording.frame_rate)
        write_wav(home / f"{name}.wav", recording.audio)
        write_trans(home / f"{name}.trans", recording.phones)
    (folder / "train" / "<b>broken.avi").write_text("junk")
    return folder


@pytest.fixture(scope="session")
def speech(corpus):
    return corpus / "test" / f"{NAMES[-1]}.wav"


@pytest.fixture(scope="session")
def tongue_run(cli, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("runs") / "tongue"
    cli(
        "--config=tongue", "--config.compare.enabled=False", "--skip_report", f"--workdir={workdir}"
    )
    return workdir


@pytest.fixture(scope="session")
def flags(corpus):
    small = (
        "--config.model.width=32",
        "--config.model.depth=2",
        "--config.model.context_seconds=0.1",
    )
    return (
        "--config=inverter",
        f"--config.data.path={corpus}",
        "--config.train.learning_rate=0.01",
        "--config.train.folds=0",
        "--config.voices.copies=0",
        *small,
    )


@pytest.fixture(scope="session")
def trained(cli, flags, tongue_run, tmp_path_factory):
    """An inverter with a wall and a vowel map. Tests that would change it use `run`."""
    workdir = tmp_path_factory.mktemp("runs") / "inverter"
    shapes = "--config.shapes.wall=phantom", f"--config.shapes.tongue_run={tongue_run}"
    cli(*flags, *shapes, "--config.train.max_epochs=30", f"--workdir={workdir}")
    return workdir


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "moved")
