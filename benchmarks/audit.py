"""What the audit finds and what repair wins back, on recordings with injected faults.

python -m benchmarks.audit [--data PATH] [--real PATH ...] [--clips PATH ...] [--speed]
"""

import argparse
import dataclasses
import resource
from collections.abc import Callable
from pathlib import Path

import numpy as np

from aai_jax import features, phantom
from aai_jax.data.recording import Recording
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.formats.corpus import find_corpus, read_corpus
from aai_jax.inversion.audit import audit, repair
from aai_jax.inversion.images import scale_frames
from benchmarks.faults import damage_corpus, delay_sound, move_head
from benchmarks.timing import hardware, once, print_table

FAULTS = [("offset",), ("step",), ("head",), ("offset", "step", "head")]
REAL_DELAYS = (-0.9, -0.6, -0.3, -0.15, 0.15, 0.3, 0.6, 0.9)

Fit = Callable[[list[Recording]], Callable[[Recording], np.ndarray]]


def read(path: Path) -> list[Recording]:
    return [recording.trimmed() for recording in read_corpus(find_corpus(path))[0]]


def fit_ridge(train: list[Recording]) -> Callable[[Recording], np.ndarray]:
    """Ridge from a third of a second of log-mel to the pixels."""

    def inputs(recording: Recording) -> np.ndarray:
        mel = features.log_mel(recording.audio, SAMPLE_RATE, recording.frame_rate, 40)
        context = np.rint(np.linspace(-0.17, 0.17, 9) * recording.frame_rate).astype(int)
        rows = (np.arange(len(recording.frames))[:, None] + context).clip(0, len(mel) - 1)
        return np.pad(mel[rows].reshape(len(rows), -1) + 4, ((0, 0), (0, 1)), constant_values=100)

    x = np.concatenate([inputs(each) for each in train])
    y = np.concatenate([scale_frames(each.frames) for each in train]).reshape(len(x), -1)
    gram = x.T.astype(np.float64) @ x + 1000 * np.eye(x.shape[1])
    weights = np.linalg.solve(gram, x.T @ y)
    return lambda each: (inputs(each) @ weights).reshape(each.frames.shape)


def recovery_rows(recordings: list[Recording], fit: Fit = fit_ridge) -> list[list[object]]:
    """The last two recordings stay whole and test. Any model can stand in as `fit`."""
    train, test = recordings[:-2], recordings[-2:]
    truth = np.concatenate([scale_frames(each.frames) for each in test])
    mean = np.mean([scale_frames(each.frames).mean(axis=0) for each in train], axis=0)

    def r2(train: list[Recording]) -> float:
        predicted = np.concatenate(list(map(fit(train), test)))
        return float(1 - np.mean((predicted - truth) ** 2) / np.mean((mean - truth) ** 2))

    clean = r2(train)
    rows: list[list[object]] = [["none", clean, r2(repair(train, audit(train))), None]]
    for kinds in FAULTS:
        damaged, _ = damage_corpus(train, kinds)
        before, after = r2(damaged), r2(repair(damaged, audit(damaged)))
        rows.append([", ".join(kinds), before, after, f"{(after - before) / (clean - before):.0%}"])
    return rows


def accuracy_row(recordings: list[Recording], kinds: tuple[str, ...]) -> list[object]:
    """Over three draws of the faults."""
    errors, untouched = [], []
    for seed in range(3):
        damaged, offsets = damage_corpus(recordings, kinds, seed)
        for before, after, offset, finding in zip(
            recordings, damaged, offsets, audit(damaged), strict=True
        ):
            found = np.inf if finding.offset_s is None else finding.offset_s
            errors.append(abs(found - offset) * before.frame_rate)
            if after is before:
                untouched.append(not finding.problems)
    within = f"{np.sum(np.less_equal(errors, 1))} of {len(errors)}"
    return [", ".join(kinds), within, float(max(errors)), f"{sum(untouched)} of {len(untouched)}"]


def real_row(path: Path) -> list[object]:
    """Every recording is delayed alike, so that none is left to compare with."""
    recordings = read(path)
    plain = audit(recordings)
    errors = [
        None if None in (new.offset_s, old.offset_s) else abs(new.offset_s - old.offset_s - delay)
        for delay in REAL_DELAYS
        for old, new in zip(plain, audit([delay_sound(r, delay) for r in recordings]), strict=True)
    ]
    told = [error for error in errors if error is not None]
    problems = "; ".join(problem.message for each in plain for problem in each.problems)
    return [
        path.name,
        problems or "no fault",
        f"{len(told)} of {len(errors)}",
        max(told, default=None),
    ]


def short_clips(recordings: list[Recording], seed: int, count: int = 66) -> list[Recording]:
    """Up to `count` clips of 1 to 2 s, cut at random."""
    rng, clips = np.random.default_rng(seed), []
    for each in recordings:
        first = int(rng.uniform(0, 1) * each.frame_rate)
        while (stop := first + int(rng.uniform(1, 2) * each.frame_rate)) <= len(each.frames):
            clips.append(each.cut(first, stop, f"{each.name} {first}"))
            first = stop
    return [clips[index] for index in sorted(rng.permutation(len(clips))[:count])]


def tongue_only(recording: Recording) -> Recording:
    """Like ultrasound, this view has little that stays still."""
    height, width = recording.image_shape
    rows, columns = (
        slice(int(0.42 * height), int(0.75 * height)),
        slice(width // 3, int(0.7 * width)),
    )
    return dataclasses.replace(recording, frames=recording.frames[:, rows, columns].copy())


def clip_rows(path: Path) -> list[list[object]]:
    """Faults found in sound clips, over ten cuts; then real faults in every fifth clip."""
    rows: list[list[object]] = []
    whole = read(path)
    for view, recordings in (("head", whole), ("tongue", list(map(tongue_only, whole)))):
        cuts = [short_clips(recordings, seed) for seed in range(10)]
        kinds = [{it.kind for it in each.problems} for clips in cuts for each in audit(clips)]
        late, moved = [], []
        for clips in cuts[:3]:
            damaged = list(clips)
            damaged[::5] = [delay_sound(each, 0.25) for each in clips[::5]]
            damaged[1::5] = [move_head(each, 1.2, 0.8, 1) for each in clips[1::5]]
            findings = audit(damaged)
            late += [abs((each.offset_s or 0) - 0.25) < 0.06 for each in findings[::5]]
            moved += [bool(each.head) for each in findings[1::5]]
        retimed = sum(bool(each & {"offset", "step", "drift", "misfit"}) for each in kinds)
        false = [retimed, sum("head" in each for each in kinds)]
        found = [f"{sum(each)} of {len(each)}" for each in (late, moved)]
        rows.append([path.name, view, len(kinds), *false, *found])
    return rows


def speed_rows() -> list[list[object]]:
    """Full-size speakers are twelve recordings over and over, with every kind of fault."""
    few, _ = damage_corpus([phantom.recording(index, 26) for index in range(12)], FAULTS[-1])
    speaker = [dataclasses.replace(few[index % 12], name=str(index)) for index in range(92)]
    doubled = [each.frames.repeat(2, axis=1).repeat(2, axis=2) for each in few]
    large = [dataclasses.replace(r, frames=doubled[i % 12]) for i, r in enumerate(speaker)]
    rows: list[list[object]] = []
    for recordings in (few[:1], speaker, large):
        findings: list = []
        auditing = once(lambda r=recordings, findings=findings: findings.extend(audit(r)))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
        repairing = sum(once(lambda r=r, f=findings: len(repair([r], f))) for r in recordings)
        frames, side = sum(len(r.frames) for r in recordings), recordings[0].frames.shape[1]
        rows.append([f"{frames:,} of {side}x{side}", auditing, repairing, peak])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a corpus with no faults (default: the phantom)")
    parser.add_argument("--real", type=Path, nargs="*", default=[], help="corpora to delay whole")
    parser.add_argument("--speed", action="store_true", help="only time the audit and the repair")
    parser.add_argument("--clips", type=Path, nargs="+", help="only cut these into short clips")
    args = parser.parse_args()
    if args.clips:
        header = [
            "Corpus",
            "View",
            "Clips",
            "False sync",
            "False head",
            "Late found",
            "Moved found",
        ]
        print_table(header, [row for path in args.clips for row in clip_rows(path)])
        return
    if args.speed:
        print(hardware())
        print_table(["Frames", "Audit (s)", "Repair (s)", "Peak so far (MB)"], speed_rows())
        return
    recordings = read(args.data) if args.data else [phantom.recording(i, 20) for i in range(14)]
    print_table(
        ["Injected", "Offset within a frame", "Worst (frames)", "Untouched and left alone"],
        [accuracy_row(recordings, kinds) for kinds in (FAULTS[0], FAULTS[-1])],
    )
    print()
    print_table(["Injected", "r2", "r2 after repair", "Won back"], recovery_rows(recordings))
    if args.real:
        print()
        print_table(["Corpus", "Untouched", "Delays told", "Worst (s)"], map(real_row, args.real))


if __name__ == "__main__":
    main()
