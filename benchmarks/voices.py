"""How well a trained run follows voices that it never heard.

    python -m benchmarks.voices RUN [FOLDER ...] [--split=valid]

The run's test sound is changed by Praat, which must be installed, and each prediction is scored on
the run's own test frames. A FOLDER holds another speaker who says the same words with the same
timing, in sound files whose names end as those of the test recordings do.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import aai_jax
from aai_jax import Recording
from aai_jax.data.waveforms import SAMPLE_RATE, Audio
from aai_jax.formats.audio import read_audio, write_wav
from aai_jax.formats.listing import AUDIO_SUFFIXES
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.model import InversionModel
from aai_jax.jobs.inversion.corpora import own_corpus
from aai_jax.training.runs import RunFolder
from benchmarks.timing import print_table

# The factor on the formants, and the semitones by which the pitch moves.
CHANGES = {
    "pitch +5 semitones": (1.0, 5),
    "formants x0.9, pitch -4": (0.9, -4),
    "formants x1.15, pitch +7": (1.15, 7),
    "formants x1.3, pitch +12": (1.3, 12),
}
_SCRIPT = """sound = Read from file: "in.wav"
To Pitch: 0, 75, 500
median = Get quantile: 0, 0, 0.5, "Hertz"
selectObject: sound
Change gender: 75, 500, {formants}, median * 2 ^ ({semitones} / 12), 1, 1
Save as WAV file: "out.wav"
"""


def through_praat(audio: Audio, formants: float, semitones: float) -> Audio:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_wav(folder / "in.wav", 0.4 * audio / abs(audio).max())
        (folder / "change.praat").write_text(_SCRIPT.format(formants=formants, semitones=semitones))
        subprocess.run(["praat", "--run", folder / "change.praat"], check=True)
        return read_audio(folder / "out.wav")


def parallel_sound(folder: Path, recording: Recording) -> Audio:
    files = folder.glob(f"*_{recording.name.rpartition('_')[2]}.*")
    return read_audio(next(file for file in files if file.suffix in AUDIO_SUFFIXES))


def r2(model: InversionModel, recordings: Sequence[Recording], sounds: Sequence[Audio]) -> float:
    errors = np.zeros(2)
    for recording, audio in zip(recordings, sounds, strict=True):
        real = scale_frames(recording.frames)
        padded = np.pad(audio, (0, SAMPLE_RATE // 10))[: len(recording.audio)]
        inputs, _ = model.analyse(padded)
        predicted = np.concatenate(list(model.predict_blocks(inputs, len(real))))
        errors += [np.sum((it - real) ** 2) for it in (predicted, model.constants.target.mean)]
    return float(1 - errors[0] / errors[1])


def voices(
    recordings: Sequence[Recording], folders: Sequence[Path]
) -> Iterator[tuple[str, list[Audio]]]:
    yield "own voice", [each.audio for each in recordings]
    for folder in folders:
        sounds = [parallel_sound(folder, each) for each in recordings]
        yield folder.name, sounds
        yield (
            f"{folder.name}, formants x1.18, pitch +6",
            [through_praat(it, 1.18, 6) for it in sounds],
        )
    for title, change in CHANGES.items():
        yield title, [through_praat(each.audio, *change) for each in recordings]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    args = parser.parse_args()
    model, corpus = aai_jax.load(args.run), own_corpus(RunFolder.open(args.run))
    recordings, levels, rows = corpus.splits[args.split], model.constants.levels, []
    for title, sounds in voices(recordings, args.folders):
        level_db = levels.level_db(sounds[0]) if levels else 0.0
        warns = model.familiarity.warnings(sounds[0], level_db)
        rows.append([title, f"{r2(model, recordings, sounds):.3f}", "yes" if warns else "no"])
    print_table(["Voice", "r2", "Warns"], rows)


if __name__ == "__main__":
    main()
