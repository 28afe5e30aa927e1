"""What the builders share: prepared data is named after its sources, and is built once."""

import contextlib
import dataclasses
import functools
import hashlib
import io
import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock
import tensorflow_datasets as tfds
from tensorflow_datasets.core.dataset_builder import ShardBasedBuilder

from aai_jax.formats.choices import summarised

log = logging.getLogger("aai_jax.data")

Record = dict[str, Any]


def fingerprint(*parts: Any) -> str:
    """A short name for JSON-able values, such as file checksums and settings."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def named_after(config: tfds.core.BuilderConfig, *sources: Any) -> tfds.core.BuilderConfig:
    """A config whose folder changes whenever `sources` do, so that stale data is never read."""
    return dataclasses.replace(config, name=f"{config.name}_{fingerprint(*sources)}")


class CachedBuilder(ShardBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Writes ArrayRecord files, which need no TensorFlow, and is safe under concurrent starts.

    Each split is one shard that is written in order. TFDS's usual shuffler would spill a split of
    over 1 GB to disk, which needs TensorFlow.
    """

    def __init__(self, **kwargs: Any) -> None:
        kwargs["file_format"] = kwargs.get("file_format") or "array_record"
        super().__init__(**kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def dataset_info(self, features: dict[str, Any], **details: Any) -> tfds.core.DatasetInfo:
        """For `_info`. Records keep their order, and `info.metadata` is stored with them."""
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
            **details,
        )

    def records(self, manager: tfds.download.DownloadManager) -> dict[str, Iterable[Record]]:
        """The records of each split. A subclass provides them."""
        raise NotImplementedError

    def _shard_iterators_per_split(self, manager: tfds.download.DownloadManager) -> dict[str, list]:
        splits = self.records(manager)
        return {name: [functools.partial(enumerate, each)] for name, each in splits.items()}

    def prepare(self) -> None:
        """`download_and_prepare` with one line in the log in place of TFDS's running commentary."""
        is_prepared = Path(self.data_dir).exists()
        log.info("%s %s", "Reusing" if is_prepared else "Preparing", self.data_dir)
        tfds.disable_progress_bar()
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                self.download_and_prepare()
        finally:
            tfds.enable_progress_bar()
        for line in self.info.metadata.get("choices", ()) if is_prepared else ():
            log.info("%s", line)

    @contextlib.contextmanager
    def noting_choices(self) -> Iterator[None]:
        """Stores what the readers chose, so that a run which reuses the data can log it too."""
        with summarised() as lines:
            yield
        self.info.metadata["choices"] = lines

    def download_and_prepare(self, **kwargs: Any) -> None:
        folder = Path(self.data_dir)
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(folder.parent / ".lock"):
                if not folder.exists():
                    with _naming_a_full_disk(folder):
                        super().download_and_prepare(**kwargs)
        # Another process may have been the one that prepared it.
        self.info.read_from_directory(folder)


@contextlib.contextmanager
def _naming_a_full_disk(folder: Path) -> Iterator[None]:
    """ArrayRecord reports a failed write as a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if not (cause := re.search(r"\w+\(\) failed: ([^;]+)", str(error))):
            raise
        raise OSError(
            f"cannot prepare the data in {folder}: {cause[1]}; make room there, or set "
            "TFDS_DATA_DIR to a folder on a larger disk"
        ) from error
