"""Recordings as TFDS records, and back."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from aai_jax.formats.corpus import Corpus, keep_consistent, read_corpus
from aai_jax.inversion.dataset import Dataset
from aai_jax.inversion.splits import Splits, split_recordings
from aai_jax.recording import SAMPLE_RATE, SPLITS, Phone, Recording
from tfds_builders.cache import CachedBuilder

Record = dict[str, Any]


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


def to_records(recordings: list[Recording]) -> Iterator[Record]:
    """Empties the list as it goes, since TFDS keeps a copy of each record until the last."""
    while recordings:
        recording = recordings.pop(0)
        yield {
            "name": recording.name,
            "audio": recording.audio,
            "frames": recording.frames,
            "frame_rate": np.float64(recording.frame_rate),
            "phone_times": np.reshape([phone[:2] for phone in recording.phones], (-1, 2)),
            "phones": [phone.label for phone in recording.phones],
            "words": [phone.word for phone in recording.phones],
        }


def from_record(record: Record) -> Recording:
    labels = zip(record["phone_times"].tolist(), record["phones"], record["words"], strict=True)
    return Recording(
        record["name"].decode(),
        record["audio"],
        record["frames"],
        float(record["frame_rate"]),
        tuple(
            Phone(start, end, label.decode(), word.decode()) for (start, end), label, word in labels
        ),
    )


class RecordingsBuilder(CachedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """The part that does not depend on how a corpus is laid out or divided."""

    def read_splits(
        self, corpus: Corpus, fixed: dict[str, str | None], frame_rate: float
    ) -> Splits:
        """Decodes and divides the corpus, and notes what was left out in `info.metadata`."""
        recordings, skipped = read_corpus(corpus, frame_rate)
        recordings, skipped = keep_consistent(corpus.path, recordings, skipped, bool(frame_rate))
        self.info.metadata.update(
            speaker=corpus.speaker, simulated=corpus.simulated, skipped=skipped
        )
        return split_recordings(recordings, fixed)

    def _generate_examples(self, records: Iterable[Record]) -> Iterator[tuple[int, Record]]:
        return enumerate(records)

    def load(self) -> Dataset:
        """Prepares the recordings unless that is done, and reads them into memory."""
        self.prepare()
        sources = {split: self.as_data_source(split) for split in SPLITS}
        splits = {split: list(map(from_record, source)) for split, source in sources.items()}
        notes = self.info.metadata
        skipped = [(name, reason) for name, reason in notes["skipped"]]
        return Dataset(splits, notes["speaker"], notes["simulated"], skipped)
