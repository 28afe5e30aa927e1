import shutil
import textwrap

import pytest

from aai_jax import phantom
from aai_jax.formats.audio import write_wav
from aai_jax.formats.listing import SIMULATED_MARKER
from aai_jax.formats.video_writing import write_video


@pytest.fixture(scope="session")
def write_sweep(tmp_path_factory):
    """Writes a config file whose `get_config` has the given body."""

    def write(body, preamble=""):
        path = tmp_path_factory.mktemp("config") / "my_sweep.py"
        imports = "from aai_jax import presets\nfrom aai_jax.sweeps import Slurm, Sweep, grid\n"
        body = textwrap.indent(textwrap.dedent(body), "    ")
        path.write_text(f"{imports}{textwrap.dedent(preamble)}\ndef get_config():\n{body}\n")
        return path

    return write


@pytest.fixture(scope="session")
def two_speakers(tmp_path_factory):
    """Simulated f2 and m1, each in a folder, with a file for each of the paper's splits."""
    root = tmp_path_factory.mktemp("corpus")
    for seed, speaker in enumerate(("f2", "m1")):
        for index, sentences in enumerate(("001_005", "081_085", "146_150")):
            recording = phantom.recording(index, 2, seed)
            file = root / speaker / f"usctimit_mri_{speaker}_{sentences}.avi"
            write_video(file, recording.frames, recording.frame_rate)
            write_wav(file.with_suffix(".wav"), recording.audio)
        (root / speaker / SIMULATED_MARKER).touch()
    return root


@pytest.fixture(scope="session")
def plain_folder(two_speakers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain") / "anna"
    folder.mkdir()
    for file in (two_speakers / "m1").glob("usctimit*"):
        shutil.copy(file, folder / f"take{file.name.rpartition('_')[2]}")
    return folder
