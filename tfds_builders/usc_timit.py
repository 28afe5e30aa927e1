"""USC-TIMIT: `tfds.data_source("usc_timit/m1", builder_kwargs={"path": "USC-TIMIT.zip"})`."""

import dataclasses
import zipfile
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import filelock
import numpy as np
import tensorflow_datasets as tfds

from aai_jax import features
from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import SPLITS, Recording
from aai_jax.data.splits import folder_split, paper_split, split_recordings
from aai_jax.data.spool import spooled, streamed
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError
from aai_jax.formats.corpus import CorpusFiles
from aai_jax.formats.pairing import Skipped
from tfds_builders.cache import Record, named_after
from tfds_builders.records import (
    RecordingsBuilder,
    Source,
    files_in,
    recording_features,
    to_records,
)

URL = "https://zenodo.org/api/records/19422914/files/USC-TIMIT.zip/content"
ZIP_NAME = "USC-TIMIT.zip"
TIMEOUT, RETRIES = 20, 3  # Seconds of silence from the server, and further attempts.
SPEAKERS = tuple(f"{sex}{number}" for sex in "fm" for number in range(1, 6))


@dataclasses.dataclass(eq=False)
class UscTimitConfig(tfds.core.BuilderConfig):
    """`m1` holds the first paper's frame pairs, and `m1_recordings` what they are made from."""

    speaker: str = ""
    pairs: bool = True


class UscTimit(RecordingsBuilder):
    """Real-time MRI of read sentences (Narayanan et al. 2014), with the split of Csapó 2020."""

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = f"Put {ZIP_NAME} from {URL}, or its tree, in the manual folder."
    BUILDER_CONFIGS: ClassVar = [
        UscTimitConfig(speaker + ending, speaker=speaker, pairs=not ending)
        for ending in ("", "_recordings")
        for speaker in SPEAKERS
    ]

    def __init__(
        self,
        *,
        config: str | UscTimitConfig = SPEAKERS[0],
        path: Source | None = None,
        include: str = "",
        frame_rate: float = 0.0,
        **kwargs: Any,
    ) -> None:
        if isinstance(config, str):
            if config not in self.builder_configs:
                raise InputError(f"USC-TIMIT's speakers are {', '.join(SPEAKERS)}, not {config!r}")
            config = self.builder_configs[config]
        assert isinstance(config, UscTimitConfig)
        self._include, self._frame_rate, self._corpus = include, frame_rate, None
        path = path or find_in(manual_dir(kwargs.get("data_dir")), config.speaker)
        if path:
            self._corpus = _find_speaker(path, config.speaker, include)
            config = named_after(
                config, self._corpus.checksums(), self._corpus.simulated, frame_rate
            )
        super().__init__(config=config, **kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        homepage = "https://sail.usc.edu/span/usc-timit/"
        if not self.builder_config.pairs:
            return self.dataset_info(recording_features(), homepage=homepage)
        pair = {
            "recording": tfds.features.Text(),
            "index": tfds.features.Scalar(np.int32),
            "mgc_lsp": tfds.features.Tensor(shape=(25,), dtype=np.float32),
            "frame": tfds.features.Tensor(shape=(68, 68), dtype=np.uint8, encoding="bytes"),
        }
        return self.dataset_info(pair, homepage=homepage, supervised_keys=("mgc_lsp", "frame"))

    def records(self, manager: tfds.download.DownloadManager) -> dict[str, Iterable[Record]]:
        speaker, corpus = self.builder_config.speaker, self._corpus
        if corpus is None:  # The caller may have named another manual folder since.
            folder = Path(manager.manual_dir)
            corpus = _find_speaker(find_in(folder, speaker) or folder, speaker, self._include)
        fixed = {take.name: paper_split(take.name) for take in corpus.takes}
        splits = split_recordings(self.read(corpus, fixed, self._frame_rate), fixed)
        if self.builder_config.pairs:
            return {name: _frame_pairs(split) for name, split in splits.items()}
        return {name: to_records(split) for name, split in splits.items()}

    def load(self) -> Corpus:
        """The recordings of a `_recordings` config, which are prepared unless that is done."""
        self.prepare()
        return self.to_corpus({split: spooled(self.stored(split)) for split in SPLITS})


def _frame_pairs(recordings: list[Recording]) -> Iterator[Record]:
    for recording in streamed(recordings):
        if recording.frames.shape[1:] != (68, 68):
            raise InputError(f"{recording.name} is not 68x68; use the `_recordings` config")
        spectra = np.asarray(features.mgc_lsp(recording.audio, SAMPLE_RATE, recording.frame_rate))
        for index, (spectrum, frame) in enumerate(zip(spectra, recording.frames, strict=False)):
            yield {"recording": recording.name, "index": index, "mgc_lsp": spectrum, "frame": frame}


def is_usc_timit(corpus: CorpusFiles) -> bool:
    """Whether the paper's split applies: its names are there, and no folder says otherwise."""
    return {paper_split(take.name) for take in corpus.takes} >= set(SPLITS) and not any(
        folder_split(take.video.path) for take in corpus.takes
    )


def _find_speaker(source: Source, speaker: str, include: str) -> CorpusFiles:
    corpus = files_in(source, speaker, include)
    path = corpus.path
    if not is_usc_timit(corpus):
        raise InputError(f"{path} lacks USC-TIMIT's validation or test files; use rtmri_folder")
    if corpus.speaker != speaker:
        raise InputError(
            f"{path} holds speaker {corpus.speaker}, not {speaker}; "
            f"to use it, add --config.data.speaker={corpus.speaker}"
        )
    takes = [take for take in corpus.takes if paper_split(take.name)]
    strays = [
        Skipped(take.name, "it is not named like USC-TIMIT's recordings")
        for take in corpus.takes
        if not paper_split(take.name)
    ]
    return dataclasses.replace(corpus, takes=takes, skipped=corpus.skipped + strays)


def manual_dir(data_dir: str | PathLike[str] | None = None) -> Path:
    root = data_dir or tfds.core.constants.get_default_data_dir()
    return Path(root).expanduser() / "downloads" / "manual"


def find_in(folder: Path, speaker: str) -> Path | None:
    """The zip, its tree or the speaker's flat folder, within a manual folder."""
    names = (ZIP_NAME, "USC-TIMIT", speaker, speaker.upper())
    return next((folder / name for name in names if name and (folder / name).exists()), None)


def download() -> Path:
    """Fetches the zip into the manual folder, where later runs find it. It can resume."""
    import gdown

    target = manual_dir() / ZIP_NAME
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(target.with_name(f".{ZIP_NAME}.lock")):
            gdown.download(
                URL, str(target), use_cookies=False, resume=True, timeout=TIMEOUT, retries=RETRIES
            )
    except (gdown.exceptions.DownloadError, OSError) as error:
        raise InputError(
            f"cannot download {URL} ({error}); run the command again to go on from where it "
            f"stopped, or put the file at {target}"
        ) from error
    if not zipfile.is_zipfile(target):
        target.unlink()
        raise InputError(f"{URL} gave no zip file; fetch it in a browser, and put it at {target}")
    return target
