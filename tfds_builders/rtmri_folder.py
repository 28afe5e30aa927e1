"""Anyone's recordings: `tfds.data_source("rtmri_folder", builder_kwargs={"path": ...})`."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import Recording
from aai_jax.data.splits import LARGEST_RECORD_BYTES, SPLIT_RULE, split_recordings
from aai_jax.data.spool import spooled
from tfds_builders.cache import Record, named_after
from tfds_builders.records import (
    RecordingsBuilder,
    Source,
    files_in,
    recording_features,
    to_records,
)


class _FolderBuilder(RecordingsBuilder, skip_registration=True):  # type: ignore[call-arg]
    def __init__(
        self,
        *,
        path: Source,
        speaker: str = "",
        include: str = "",
        frame_rate: float = 0.0,
        channel: int = 0,
        tier: str = "",
        **kwargs: Any,
    ) -> None:
        files = files_in(path, speaker, include)
        files = dataclasses.replace(
            files, channel=channel or files.channel, tier=tier or files.tier
        )
        sources = files.checksums(), files.speaker, files.simulated
        kwargs["config"] = named_after(tfds.core.BuilderConfig("folder"), sources, frame_rate)
        self._files, self._fixed = files.split_by_folder()
        self._frame_rate = frame_rate
        super().__init__(**kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        return self.dataset_info(recording_features())


class RtmriFolder(_FolderBuilder):
    """One speaker's real-time MRI with sound, divided into train, valid and test as a run would."""

    VERSION = tfds.core.Version("1.2.0")
    # Both took the loudest channel and the pixels as stored. 1.0.0 is divided by split rule 1.
    SUPPORTED_VERSIONS: ClassVar = [tfds.core.Version("1.1.0"), tfds.core.Version("1.0.0")]

    def records(self, _: tfds.download.DownloadManager) -> dict[str, Iterable[Record]]:
        recordings = self.read(self._files, self._fixed, self._frame_rate)
        splits = split_recordings(recordings, self._fixed)
        return {name: to_records(split) for name, split in splits.items()}


class RtmriRecordings(_FolderBuilder):
    """One speaker's real-time MRI with sound, decoded but not divided. Runs read this."""

    VERSION = tfds.core.Version("1.2.0")
    SUPPORTED_VERSIONS: ClassVar = [tfds.core.Version("1.0.0")]

    def records(self, _: tfds.download.DownloadManager) -> dict[str, Iterable[Record]]:
        recordings = self.read(self._files, self._fixed, self._frame_rate)
        return {"recordings": to_records(part for each in recordings for part in _parts(each))}

    def load(self, rule: int = SPLIT_RULE) -> Corpus:
        """Prepares the recordings unless that is done, reads them, and divides them."""
        self.prepare()
        by_name = itertools.groupby(self.stored("recordings"), lambda part: part.name)
        recordings = spooled(_joined(list(parts)) for _, parts in by_name)
        return self.to_corpus(split_recordings(recordings, self._fixed, rule))


def _parts(recording: Recording) -> Iterator[Recording]:
    """Parts that fit a record. Each has the whole recording's name and labels."""
    count = math.ceil(recording.frames.nbytes / LARGEST_RECORD_BYTES)
    sounds, videos = (np.array_split(it, count) for it in (recording.audio, recording.frames))
    for audio, frames in zip(sounds, videos, strict=True):
        yield dataclasses.replace(recording, audio=audio, frames=frames)


def _joined(parts: list[Recording]) -> Recording:
    if len(parts) == 1:
        return parts[0]
    audio = np.concatenate([part.audio for part in parts])
    frames = np.concatenate([part.frames for part in parts])
    return dataclasses.replace(parts[0], audio=audio, frames=frames)
