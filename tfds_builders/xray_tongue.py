"""Tongue shapes: `tfds.data_source("xray_tongue", builder_kwargs={"path": ...})`."""

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds
from ml_collections import ConfigDict

from aai_jax.data.tongue.grid import LINES
from aai_jax.data.tongue.shapes import LABELS
from aai_jax.formats.tongue.loading import load_shapes, phantom_shapes, sources_of
from aai_jax.formats.tongue.sources import Source
from tfds_builders.cache import CachedBuilder, Record, named_after


class XrayTongue(CachedBuilder):
    """Distances from the outer wall to the tongue along grid lines, from X-ray, MRI or ultrasound.

    Yang et al.'s own X-ray films are not public, so `path` is a user's file, folder or manifest,
    or "phantom" for simulated vowels. The other arguments are the `data.*` settings of a run.
    """

    VERSION = tfds.core.Version("1.2.0")
    # Data that was prepared earlier still opens, but TFDS builds only the newest version.
    SUPPORTED_VERSIONS: ClassVar = [tfds.core.Version("1.1.0"), tfds.core.Version("1.0.0")]
    RELEASE_NOTES: ClassVar[dict[str, str]] = {
        "1.2.0": "More layouts and label columns are read, and broken contours are left out.",
        "1.1.0": "Grids are fitted on training shapes, the split is even over vowels, and "
        "predicted shapes are skipped.",
        "1.0.0": "The first release.",
    }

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
        columns: str = "",
        parts: str = "",
        **kwargs: Any,
    ) -> None:
        self._seed = seed
        self._data = ConfigDict(
            {
                "path": str(path),
                "speaker": speaker,
                "include": include,
                "wall": str(wall),
                "scale": scale,
                "tongue_length": tongue_length,
                "tip": tip,
                "lines": lines,
                "vowels_only": vowels_only,
                "test_share": test_share,
                "columns": columns,
                "parts": parts,
                "split_rule": 2,
            }
        )
        if self._data.path == "phantom":
            identity = [phantom_shapes(lines).shapes.fingerprint()]
        else:
            identity = [_identity(source) for source in sources_of(self._data)]
        # Every version must hash the same things, or data prepared earlier would not be found.
        hints = [(columns, parts)] if columns or parts else []
        settings = (speaker, vowels_only, lines), seed, test_share, *hints
        kwargs["config"] = named_after(tfds.core.BuilderConfig("shapes"), identity, settings)
        super().__init__(**kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        distances = tfds.features.Tensor(
            shape=(None,), dtype=np.float64, encoding="bytes", doc="in mm, from the tip to the root"
        )
        labels = {label: tfds.features.Text() for label in LABELS if label != "split"}
        index = tfds.features.Scalar(np.int64, doc="the shape's place among those of all splits")
        return self.dataset_info({"distances": distances, "index": index, **labels})

    def records(self, _: tfds.download.DownloadManager) -> dict[str, Iterable[Record]]:
        dataset = load_shapes(self._data, self._seed)
        self.info.metadata.update(
            geometry={speaker: laid.to_json() for speaker, laid in dataset.geometry.items()},
            notes=dataset.notes,
            simulated=dataset.simulated,
        )
        shapes = dataset.shapes
        return {
            split: _to_records(shapes.mm, labels.drop(columns="split"))
            for split, labels in shapes.labels.groupby("split")
        }


def _to_records(mm: np.ndarray, labels: pd.DataFrame) -> Iterator[Record]:
    for index, row in labels.to_dict("index").items():
        yield {"distances": mm[index], "index": index, **row}


def _identity(source: Source) -> str:
    """Everything that decides a source's records, but not the folder that it is in."""
    files = [source.path, *([Path(source.setup.wall)] if source.setup.wall else [])]
    checksums = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    return repr((source.name, source.labels, dataclasses.replace(source.setup, wall=""), checksums))
