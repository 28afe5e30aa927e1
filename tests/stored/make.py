"""Zips tiny run folders and prepared data of the current formats, with their sources.

Run `python -m tests.stored.make` once for each new format version. Never change an earlier zip.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np

import aai_jax
import tfds_builders
from aai_jax import phantom, presets
from aai_jax.formats.video_writing import write_video
from aai_jax.training import runs


def configs():
    for name in ("fcdnn", "cnn", "lstm"):
        config = presets.paper(name)
        config.model.update(width=4, matmul_dtype="float32")
        yield name, config
    config = presets.inverter()
    config.model.update(width=4, depth=2, members=2, matmul_dtype="float32")
    config.features.bands = config.components = 4
    yield "inverter", config


def write_recording():
    recording = phantom.recording(0, 2)
    write_video(Path("simulated.avi"), recording.frames[:, 20:32, 20:32], 23.18, recording.audio)
    return recording


def prepare_data():
    write_recording()
    rows = "".join(f"{first},9,{20 - first}\n" for first in range(6, 16))
    Path("a.csv").write_text(f"g1,g2,g3\n{rows}")
    for name in tfds_builders.__all__:
        if name != "UscTimit":  # It stores the records of RtmriFolder, at version 1.0.0.
            path = "a.csv" if name == "XrayTongue" else "simulated.avi"
            getattr(tfds_builders, name)(path=path, data_dir="prepared").prepare()


def train_adapted(inverter):
    """Two speakers, one of them at another size and rate, from the stored inverter."""
    woman = phantom.recording(0, 2, speaker="woman")
    write_video(Path("two/woman/a.avi"), woman.frames[::2, 20:34, 20:34], 11.59, woman.audio)
    Path("two/man").mkdir()
    shutil.copy("simulated.avi", "two/man/a.avi")
    inverter.init_from = "inverter"
    inverter.data.update(path="two", speaker="all", repair=False)
    return aai_jax.train(inverter, "adapted", report=False).model


def train_tracks(inverter):
    """A run on tracks, and one with a model of measures. That needs the whole head."""
    tracks, whole = phantom.tracks(0, 3), phantom.recording(0, 3)
    inverter.init_from, inverter.data.speaker, inverter.components = "", "", 2
    models = {"tracks": aai_jax.train(inverter, "tracks", data=tracks, report=False).model}
    inverter.shapes.wall = "phantom"
    return models | {
        "measures": aai_jax.train(inverter, "measures", data=whole, report=False).model
    }


def train_runs():
    recording = write_recording()
    expected = {}
    for name, config in configs():
        config.data.path, config.train.max_epochs = "simulated.avi", 3
        aai_jax.train(config, name, report=False)
        audio = np.float32(recording.audio[12_000:16_000])
        expected |= {"audio": audio, name: aai_jax.load(name).predict(audio, 20_000)}
    expected["adapted"] = train_adapted(config).predict(audio, 20_000, speaker="woman")
    for name, model in train_tracks(config).items():
        expected[name] = np.stack(model.predict_tracks(audio, 20_000)[1:])
    config = presets.tongue()
    config.model.hidden, config.train.max_epochs, config.compare.enabled = 4, 2, False
    aai_jax.train(config, "tongue", report=False)
    expected["tongue"] = aai_jax.load("tongue").decode([[1.0, -2.0]])

    np.savez_compressed("expected.npz", **expected)
    for events in Path().glob("**/tensorboard/*"):
        events.unlink()
    for file in Path().glob("*/config.json"):
        file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))
    for marker in Path().rglob("commit_success.txt"):
        marker.write_text("")  # It names the scratch folder.


def main():
    archives = {
        f"format{runs.FORMAT_VERSION}": train_runs,
        f"prepared{tfds_builders.RtmriFolder.VERSION}": prepare_data,
    }
    for name, fill in archives.items():
        archive = Path(__file__).absolute().with_name(name)
        if not Path(f"{archive}.zip").exists():
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                fill()
                shutil.make_archive(str(archive), "zip")


if __name__ == "__main__":
    main()
