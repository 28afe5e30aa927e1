"""Zips tiny run folders of the current format, with their data and what they predict.

Run `python -m tests.stored.make` once for each new format version. Never change an earlier zip.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np

import aai_jax
from aai_jax import phantom, presets, runs
from aai_jax.cli import inversion_job, tongue_job
from aai_jax.formats.video import write_video


def configs():
    for name in ("fcdnn", "cnn", "lstm"):
        config = presets.paper(name)
        config.model.update(width=4, matmul_dtype="float32")
        yield name, config
    config = presets.inverter()
    config.model.update(width=4, depth=2, members=2, matmul_dtype="float32")
    config.features.bands = config.components = 4
    yield "inverter", config


def main():
    archive = Path(__file__).absolute().parent / f"format{runs.FORMAT_VERSION}"
    recording = phantom.recording(0, 2)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_video(
            Path("simulated.avi"), recording.frames[:, 20:32, 20:32], 23.18, recording.audio
        )
        expected = {}
        for name, config in configs():
            config.data.path, config.train.max_epochs = "simulated.avi", 3
            inversion_job.train(config, Path(name))
            audio = np.float32(recording.audio[12_000:16_000])
            expected |= {"audio": audio, name: aai_jax.load(name).predict(audio, 20_000)}
        config = presets.tongue()
        config.model.hidden, config.train.max_epochs, config.compare.enabled = 4, 2, False
        tongue_job.train(config, Path("tongue"))
        expected["tongue"] = aai_jax.load("tongue").decode([[1.0, -2.0]])

        np.savez_compressed("expected.npz", **expected)
        for pattern in ("*/report.html", "*/prediction.mp4", "*/figures/*", "*/tensorboard/*"):
            for bulky in Path().glob(pattern):
                bulky.unlink()
        for marker in Path().rglob("commit_success.txt"):
            marker.write_text("")  # It names the scratch folder.
        shutil.make_archive(str(archive), "zip")


if __name__ == "__main__":
    main()
