"""What `data.path` names, as a divided set of recordings."""

import logging
import shlex
import sys
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from aai_jax.errors import InputError
from aai_jax.inversion.dataset import Dataset
from aai_jax.inversion.splits import split_recordings

log = logging.getLogger(__name__)

PHANTOM = "phantom"
_PHANTOM_RECORDING_SECONDS = 12


def load_dataset(data: ConfigDict) -> Dataset:
    """Routes `config.data` to the phantom, USC-TIMIT or a folder, and logs the division."""
    dataset = _phantom(data.phantom_seconds) if data.path == PHANTOM else _corpus(data)
    return _logged(dataset)


def load_as_test(path: Path, data: ConfigDict, facts: dict[str, Any]) -> Dataset:
    """Every recording in `path`, which must suit the model that `facts` describe."""
    from aai_jax.formats.corpus import find_corpus, keep_consistent, read_corpus

    try:
        corpus = find_corpus(path, facts["speaker"])
    except InputError:  # Somebody else's recordings can be scored too.
        corpus = find_corpus(path)
    recordings, skipped = read_corpus(corpus, data.frame_rate)
    recordings, skipped = keep_consistent(path, recordings, skipped, bool(data.frame_rate))
    found = *recordings[0].frames.shape[:0:-1], round(recordings[0].frame_rate, 1)
    drawn = *facts["image_shape"][::-1], round(facts["frame_rate"], 1)
    if found != drawn:
        kind = "{}x{} at {} fps".format
        raise InputError(f"{path} is {kind(*found)}, but the model draws {kind(*drawn)}")
    return _logged(Dataset({"test": recordings}, corpus.speaker, corpus.simulated, list(skipped)))


def _logged(dataset: Dataset) -> Dataset:
    for line in dataset.describe():
        log.info("  %s", line)
    for name, reason in dataset.skipped:
        log.warning("Left out %s: %s", name, reason)
    return dataset


def _phantom(seconds: float) -> Dataset:
    from tqdm import trange

    from aai_jax import phantom

    log.info("Data: the phantom, a simulated speaker.")
    count = max(5, round(seconds / _PHANTOM_RECORDING_SECONDS))
    indices = trange(count, desc="simulating", leave=False, delay=1)
    recordings = [phantom.recording(index, max(1.0, seconds / count)) for index in indices]
    return Dataset(split_recordings(recordings, {}), PHANTOM, simulated=True, skipped=[])


def _corpus(data: ConfigDict) -> Dataset:
    from aai_jax.formats.corpus import find_corpus
    from tfds_builders import rtmri_folder, usc_timit

    manual = usc_timit.manual_dir()
    path = Path(data.path) if data.path else usc_timit.find_in(manual, data.speaker)
    if path is None:
        raise InputError(_ways_to_get_data(manual))
    corpus = find_corpus(path, data.speaker, data.include)
    choice = {"path": path, "include": data.include, "frame_rate": data.frame_rate}
    if usc_timit.is_usc_timit(corpus):
        kind = "simulated, in USC-TIMIT's layout" if corpus.simulated else "USC-TIMIT"
        log.info("Data: %s, speaker %s, with the paper's split.", kind, corpus.speaker)
        config = f"{data.speaker.lower() or corpus.speaker}_recordings"
        return usc_timit.UscTimit(config=config, **choice).load()
    kind = "one recording" if len(corpus.takes) == 1 else "a folder of recordings"
    log.info("Data: %s%s.", kind, corpus.speaker and f" of {corpus.speaker}")
    return rtmri_folder.RtmriFolder(speaker=data.speaker, **choice).load()


def speaker_found(path: str, wanted: str, include: str) -> str | None:
    """Whom a run that asks for `wanted` would get: "" if unnamed, and None if it would stop."""
    if path == PHANTOM:
        return PHANTOM
    from aai_jax.formats.corpus import find_corpus
    from tfds_builders import usc_timit

    place = Path(path) if path else usc_timit.find_in(usc_timit.manual_dir(), wanted)
    try:
        speaker = find_corpus(place, wanted, include).speaker if place else None
    except InputError:
        return None
    return wanted.lower() if speaker == "" and not path else speaker


def download_unless_present(data: ConfigDict) -> None:
    from tfds_builders import usc_timit

    if data.path:
        raise InputError("--download fetches USC-TIMIT, so it cannot go with a data.path")
    if not usc_timit.find_in(usc_timit.manual_dir(), data.speaker):
        log.info("Saved USC-TIMIT as %s.", usc_timit.download())


def _ways_to_get_data(manual: Path) -> str:
    program = Path(sys.argv[0]).name
    command = shlex.join([*["python"] * program.endswith(".py"), program, *sys.argv[1:]])
    return f"""\
no data.path was given, and USC-TIMIT is not in {manual}. Choose one:

  # USC-TIMIT's zip or tree, or a folder of your own recordings
  {command} --config.data.path=/path/to/USC-TIMIT.zip

  # download USC-TIMIT (8.5 GB)
  {command} --download

  # the built-in simulated speaker
  {command} --config.data.path=phantom"""
