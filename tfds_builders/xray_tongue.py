"""Tongue shapes: `tfds.data_source("xray_tongue", builder_kwargs={"path": ...})`."""

import dataclasses
import hashlib
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds

from aai_jax.tongue.geometry import Geometry
from aai_jax.tongue.grid import LINES
from aai_jax.tongue.reading import Choice, phantom_dataset, read_dataset
from aai_jax.tongue.shapes import LABELS, Dataset, Shapes, split_by_token
from aai_jax.tongue.sources import Setup, Source, find_sources
from tfds_builders.cache import CachedBuilder, named_after


class XrayTongue(CachedBuilder):
    """Distances from the outer wall to the tongue along grid lines, from X-ray, MRI or ultrasound.

    Yang et al.'s own X-ray films are not public, so `path` is a user's file, folder or manifest,
    or "phantom" for simulated vowels. The other arguments are the `data.*` settings of a run.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(
        self,
        *,
        path: str | PathLike[str] = "phantom",
        speaker: str = "",
        include: str = "",
        wall: str | PathLike[str] = "",
        scale: float = 0.0,
        tongue_length: float = 0.0,
        tip: str = "",
        lines: int = LINES,
        vowels_only: bool = True,
        test_share: float = 0.5,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        self._choice = Choice(speaker, vowels_only, lines)
        self._seed, self._test_share = seed, test_share
        if path == "phantom":
            self._sources, identity = [], [phantom_dataset(lines).shapes.fingerprint()]
        else:
            setup = Setup(str(wall), scale, tongue_length, tip)
            self._sources = find_sources(Path(path).expanduser(), setup, include)
            identity = [_identity(source) for source in self._sources]
        settings = dataclasses.astuple(self._choice), seed, test_share
        kwargs["config"] = named_after(tfds.core.BuilderConfig("shapes"), identity, settings)
        super().__init__(**kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        distances = tfds.features.Tensor(
            shape=(None,), dtype=np.float64, encoding="bytes", doc="in mm, from the tip to the root"
        )
        labels = {label: tfds.features.Text() for label in LABELS if label != "split"}
        index = tfds.features.Scalar(np.int64, doc="the shape's place among those of all splits")
        return self.dataset_info({"distances": distances, "index": index, **labels})

    def _split_generators(self, _: tfds.download.DownloadManager) -> dict[str, Iterator[Any]]:
        if self._sources:
            dataset = read_dataset(self._sources, self._choice)
        else:
            dataset = phantom_dataset(self._choice.lines)
        self.info.metadata.update(
            geometry={speaker: laid.to_json() for speaker, laid in dataset.geometry.items()},
            notes=dataset.notes,
            simulated=dataset.simulated,
        )
        shapes = split_by_token(dataset.shapes, self._seed, self._test_share)
        return {
            split: self._generate_examples(shapes.mm, labels.drop(columns="split"))
            for split, labels in shapes.labels.groupby("split")
        }

    def _generate_examples(self, mm: np.ndarray, labels: pd.DataFrame) -> Iterator[tuple[int, Any]]:
        for index, row in labels.to_dict("index").items():
            yield index, {"distances": mm[index], "index": index, **row}

    def load(self) -> Dataset:
        """Prepares the shapes unless that is done, and reads them in their files' order."""
        self.prepare()
        records = [
            record | {"split": split.encode()}
            for split in self.info.splits
            for record in self.as_data_source(split)
        ]
        records.sort(key=lambda record: record["index"])
        labels = {label: [record[label].decode() for record in records] for label in LABELS}
        shapes = Shapes(np.stack([record["distances"] for record in records]), pd.DataFrame(labels))
        stored = self.info.metadata
        geometry = {name: Geometry.from_json(laid) for name, laid in stored["geometry"].items()}
        return Dataset(shapes, geometry, stored["notes"], stored["simulated"])


def _identity(source: Source) -> str:
    """Everything that decides a source's records, but not the folder that it is in."""
    files = [source.path, *([Path(source.setup.wall)] if source.setup.wall else [])]
    checksums = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    return repr((source.name, source.labels, dataclasses.replace(source.setup, wall=""), checksums))
