"""A speaker's recordings, divided and ready to learn from."""

import dataclasses
import hashlib
import json

import numpy as np

from aai_jax.inversion.splits import Splits


@dataclasses.dataclass(frozen=True)
class Dataset:
    """`skipped` holds (name, reason) for whatever was left out."""

    splits: Splits
    speaker: str
    simulated: bool
    skipped: list[tuple[str, str]]

    def fingerprint(self) -> str:
        """Of the decoded content and its division, so that it survives a copy or a zip."""
        digest = hashlib.sha256()
        for split, recordings in self.splits.items():
            for each in recordings:
                digest.update(json.dumps([split, each.frames.shape, each.frame_rate]).encode())
                digest.update(np.ascontiguousarray(each.audio).data)
                digest.update(np.ascontiguousarray(each.frames).data)
        return digest.hexdigest()

    def describe(self) -> list[str]:
        """A line for each split."""
        lines = []
        for split, recordings in self.splits.items():
            names = [each.name for each in recordings]
            shown = names if len(names) <= 6 else [*names[:2], "...", names[-1]]
            frames = sum(len(each.frames) for each in recordings)
            seconds = sum(each.seconds for each in recordings)
            lines.append(
                f"{split}: {frames:,} frames, {seconds:.0f} s, "
                f"in {len(names)} recording{'s' * (len(names) != 1)} ({', '.join(shown)})"
            )
        return lines
