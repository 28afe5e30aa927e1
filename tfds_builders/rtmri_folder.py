"""Anyone's recordings: `tfds.data_source("rtmri_folder", builder_kwargs={"path": ...})`."""

import dataclasses
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from aai_jax.formats.corpus import find_corpus
from aai_jax.formats.pairing import Skipped
from aai_jax.inversion.splits import folder_split
from tfds_builders.cache import named_after
from tfds_builders.records import RecordingsBuilder, recording_features, to_records


class RtmriFolder(RecordingsBuilder):
    """One speaker's real-time MRI with sound, at any image size and frame rate."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(
        self,
        *,
        path: str | PathLike[str],
        speaker: str = "",
        include: str = "",
        frame_rate: float = 0.0,
        **kwargs: Any,
    ) -> None:
        self._corpus = find_corpus(Path(path), speaker, include)
        self._frame_rate = frame_rate
        sources = self._corpus.checksums(), self._corpus.speaker, self._corpus.simulated
        kwargs["config"] = named_after(tfds.core.BuilderConfig("folder"), sources, frame_rate)
        super().__init__(**kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        return self.dataset_info(recording_features())

    def _split_generators(self, _: tfds.download.DownloadManager) -> dict[str, Iterator[Any]]:
        corpus = self._corpus
        fixed = {take.name: folder_split(take.video.path) for take in corpus.takes}
        if "train" in fixed.values():
            reason = "it is in none of the train, valid and test folders"
            strays = [Skipped(name, reason) for name, split in fixed.items() if not split]
            takes = [take for take in corpus.takes if fixed[take.name]]
            corpus = dataclasses.replace(corpus, takes=takes, skipped=corpus.skipped + strays)
        splits = self.read_splits(corpus, fixed, self._frame_rate)
        return {name: self._generate_examples(to_records(split)) for name, split in splits.items()}
