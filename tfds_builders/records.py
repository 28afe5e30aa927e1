"""Recordings as TFDS records, and back."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import SPLITS, Phone, Recording
from aai_jax.data.splits import Splits
from aai_jax.data.spool import streamed
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.formats.corpus import CorpusFiles, find_corpus, keep_consistent, read_corpus
from tfds_builders.cache import CachedBuilder, Record

Source = str | PathLike[str] | CorpusFiles  # Files that were found already are not listed again.


def files_in(source: Source, speaker: str, include: str) -> CorpusFiles:
    if isinstance(source, CorpusFiles):
        return source
    return find_corpus(Path(source), speaker, include)


def recording_features() -> dict[str, Any]:
    return {
        "name": tfds.features.Text(),
        "audio": tfds.features.Tensor(
            shape=(None,), dtype=np.float32, encoding="bytes", doc=f"-1..1, at {SAMPLE_RATE} Hz"
        ),
        "frames": tfds.features.Tensor(shape=(None, None, None), dtype=np.uint8, encoding="bytes"),
        # As bytes, because TFDS would otherwise round these to float32.
        "frame_rate": tfds.features.Tensor(shape=(), dtype=np.float64, encoding="bytes"),
        "phone_times": tfds.features.Tensor(
            shape=(None, 2), dtype=np.float64, encoding="bytes", doc="start and end, in seconds"
        ),
        "phones": tfds.features.Sequence(tfds.features.Text()),
        "words": tfds.features.Sequence(tfds.features.Text(), doc="the word of each phone"),
    }


def to_records(recordings: Iterable[Recording]) -> Iterator[Record]:
    return map(to_record, streamed(recordings))


def to_record(recording: Recording) -> Record:
    return {
        "name": recording.name,
        "audio": recording.audio,
        "frames": recording.frames,
        "frame_rate": np.float64(recording.frame_rate),
        "phone_times": np.reshape([phone[:2] for phone in recording.phones], (-1, 2)),
        "phones": [phone.label for phone in recording.phones],
        "words": [phone.word for phone in recording.phones],
    }


def from_record(record: Record, mm_per_pixel: float = 0.0) -> Recording:
    labels = zip(record["phone_times"].tolist(), record["phones"], record["words"], strict=True)
    return Recording(
        record["name"].decode(),
        record["audio"],
        record["frames"],
        float(record["frame_rate"]),
        tuple(
            Phone(start, end, label.decode(), word.decode()) for (start, end), label, word in labels
        ),
        mm_per_pixel=mm_per_pixel,
    )


class RecordingsBuilder(CachedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """The part that does not depend on how a corpus is laid out or divided."""

    def read(
        self, files: CorpusFiles, fixed: Mapping[str, str | None], frame_rate: float
    ) -> list[Recording]:
        """Decodes the files, and notes what was left out in `info.metadata`."""
        with self.noting_choices():
            recordings, skipped = read_corpus(files, frame_rate)
        test = [name for name, split in fixed.items() if split == "test"]
        recordings, skipped = keep_consistent(
            files.path, recordings, skipped, bool(frame_rate), test
        )
        self.info.metadata.update(speaker=files.speaker, simulated=files.simulated, skipped=skipped)
        self.info.metadata["mm_per_pixel"] = recordings[0].mm_per_pixel
        return recordings

    def stored(self, split: str) -> Iterator[Recording]:
        size = self.info.metadata.get("mm_per_pixel", 0.0)
        return (from_record(record, size) for record in self.as_data_source(split))

    def to_corpus(self, splits: Splits) -> Corpus:
        notes = self.info.metadata
        skipped = [(name, reason) for name, reason in notes["skipped"]]
        train, valid, test = (splits[name] for name in SPLITS)
        return Corpus(train, valid, test, notes["speaker"], notes["simulated"], skipped)
