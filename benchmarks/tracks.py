"""The accuracy of predicted measures and tracks, and of their intervals.

    python -m benchmarks.tracks truth RUN FOLDER [VOICE ...] [--split=valid]
    python -m benchmarks.tracks folds FOLDER [--config=inverter_ssl]

`truth` holds a run's learnt measures against the true tracks in FOLDER, a simulated speaker. Each
VOICE is a folder of another speaker who says the same words with the same timing.
`folds` tests every recording of tracks once, over three runs, and scores all test frames together.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import aai_jax
from aai_jax import Corpus, Recording
from aai_jax.data.waveforms import SAMPLE_RATE, Audio
from aai_jax.inversion import track_scores
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.track_scores import Compared
from aai_jax.jobs import articulation, configs
from aai_jax.jobs.inversion.corpora import own_corpus
from aai_jax.tongue.closures import CONTACT_MM, count_closures
from aai_jax.training.runs import RunFolder
from benchmarks.timing import print_table
from benchmarks.voices import parallel_sound

_FOLDS, _OPEN_MM = 3, 4
_INTERVALS = ["Coverage", "Width", "Error, wide over narrow"]


def _compare(model: InversionModel, each: Recording, audio: Audio, real: np.ndarray) -> Compared:
    estimate = model.predict_tracks(np.pad(audio, (0, SAMPLE_RATE // 10)), SAMPLE_RATE)
    return Compared(each.name, real, estimate.part(slice(len(real))))


def _intervals(scores: dict) -> list[float]:
    width = np.mean([each["width"] for each in scores["per_channel"].values()])
    return [scores["coverage"], float(width), scores["wide_over_narrow"]]


def truth(path: Path, folder: Path, voices: Sequence[Path], split: str) -> Iterator[list]:
    run, model = RunFolder.open(path), aai_jax.load(path)
    recordings, tracer = own_corpus(run).splits[split], articulation.stored_wall(run)
    traced = [tracer.follow([each.frames]).tracks for each in recordings]
    # The tables have two rows a frame.
    tables = [pd.read_csv(folder / f"{it.name}.csv")[::2][: len(it.frames)] for it in recordings]
    true = pd.concat(tables)

    def row(title: str, predicted: Sequence[dict], intervals: Sequence[float | None]) -> list:
        versions = [{"real": dict(a), "ours": b} for a, b in zip(tables, predicted, strict=True)]
        phones = [each.phones for each in recordings]
        lips = count_closures(list(zip(phones, versions, strict=True)), model.frame_rate)["lips"]
        ours = pd.concat(map(pd.DataFrame, predicted))
        false = np.mean(ours.lip_aperture[true.lip_aperture.to_numpy() > _OPEN_MM] < CONTACT_MM)
        pccs = [np.corrcoef(ours[it], true[it])[0, 1] for it in ("lip_aperture", "velum_opening")]
        return [title, f"{lips['ours']} of {lips['tokens']}", f"{false:.1%}", *pccs, *intervals]

    frames = (model.predict(it.audio, SAMPLE_RATE)[: len(it.frames)] for it in recordings)
    yield row(
        "traced in predicted frames", [tracer.follow([it]).measures for it in frames], [None] * 3
    )
    sounds = {"learnt": [each.audio for each in recordings]}
    for voice in voices:
        sounds[f"learnt, voice of {voice.name}"] = [parallel_sound(voice, it) for it in recordings]
    for title, audios in sounds.items():
        compared = [_compare(model, *it) for it in zip(recordings, audios, traced, strict=True)]
        scores, _ = track_scores.summarise(compared, model.measures.constants.target.mean)
        yield row(title, [each.estimate.columns for each in compared], _intervals(scores))


def folds(folder: Path, config: str) -> Iterator[list]:
    recordings = aai_jax.load_corpus(folder, target="tracks").recordings
    recordings.sort(key=lambda each: each.name)
    compared = []
    for fold in range(_FOLDS):
        test = recordings[fold::_FOLDS]
        corpus = Corpus([each for each in recordings if each not in test], test=test)
        with tempfile.TemporaryDirectory() as workdir:
            run = aai_jax.train(configs.load_config(config, {}), workdir, data=corpus, report=False)
        compared += [_compare(run.model, each, each.audio, each.frames) for each in test]
        scores = run.scores["test"]
        yield [f"fold {fold + 1}", scores["pcc"], scores["rmse"], *_intervals(scores)]
    scores, still = track_scores.summarise(compared, run.model.constants.target.mean)
    yield ["all test frames", scores["pcc"], scores["rmse"], *_intervals(scores)]
    yield ["the mean", None, still["rmse"], None, None, None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("truth", "folds"))
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--config", default="inverter_ssl")
    args = parser.parse_args()
    if args.study == "truth":
        run, folder, *voices = args.paths
        header = ["Measures", "Lips close", "Falsely", "Lips, r", "Velum, r", *_INTERVALS]
        print_table(header, truth(run, folder, voices, args.split))
    else:
        print_table([args.config, "PCC", "RMSE", *_INTERVALS], folds(*args.paths, args.config))


if __name__ == "__main__":
    main()
