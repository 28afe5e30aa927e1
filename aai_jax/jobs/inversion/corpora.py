"""What `data.path` names, as a divided set of recordings."""

import dataclasses
import logging
import shlex
import sys
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import Recording
from aai_jax.errors import InputError
from aai_jax.progress import progress
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

PHANTOM = "phantom"
_PHANTOM_RECORDING_SECONDS = 12
_SMALLEST_SIDE = 11  # SSIM's window.
_READING_SETTINGS = ("path", "speaker", "include", "frame_rate", "phantom_seconds")


def load_corpus(config: ConfigDict, given: Any = None) -> Corpus:
    """Routes `config.data` to the phantom, USC-TIMIT or a folder, and logs the division."""
    data = config.data
    if given is not None:
        corpus = as_corpus(given).filled(data.split_rule)
    else:
        corpus = _phantom(data) if data.path == PHANTOM else _from_files(data)
        corpus = dataclasses.replace(corpus, settings={it: data[it] for it in _READING_SETTINGS})
    if min(corpus.train[0].image_shape) < _SMALLEST_SIDE:
        raise InputError(f"the frames must be at least {_SMALLEST_SIDE} pixels a side to be scored")
    return _logged(corpus)


def as_corpus(given: Any) -> Corpus:
    if isinstance(given, Corpus):
        return given
    if isinstance(given, Recording):
        return Corpus([given])
    if isinstance(given, list | tuple):
        return Corpus(given)
    raise InputError(
        f"a speech-to-MRI run takes a path, a Corpus or recordings, not {type(given).__name__}"
    )


def own_corpus(run: RunFolder) -> Corpus:
    """What the run was trained on, divided as it was then."""
    path = run.config.data.path
    if path != PHANTOM and not (path and Path(path).exists()):
        raise InputError(f"the data of {run.path} is not at hand; give the recordings to score")
    corpus = load_corpus(run.config)
    if corpus.fingerprint() != run.fingerprint:
        raise InputError(f"{path} has changed since training; name it to score all of it")
    return corpus


def as_test(data: Any, run: RunFolder) -> Corpus:
    """A corpus's test split, or else every recording. They must suit the run's model."""
    corpus = _read_all(data, run) if isinstance(data, Path) else as_corpus(data)
    corpus = dataclasses.replace(corpus, train=(), valid=(), test=corpus.test or corpus.recordings)
    first, kind = corpus.test[0], "{1}x{0} at {2:.1f} fps".format
    found = kind(*first.image_shape, first.frame_rate)
    if found != (predicted := kind(*run.facts["image_shape"], run.facts["frame_rate"])):
        raise InputError(f"{first.name} is {found}, but the model predicts {predicted}")
    return _logged(corpus)


def _read_all(path: Path, run: RunFolder) -> Corpus:
    from aai_jax.formats.corpus import find_corpus, keep_consistent, read_corpus

    try:
        files = find_corpus(path, run.facts["speaker"])
    except InputError:  # These files may not be sorted by speaker as the run's were.
        files = find_corpus(path)
    frame_rate = run.config.data.frame_rate
    recordings, skipped = keep_consistent(path, *read_corpus(files, frame_rate), bool(frame_rate))
    return Corpus(recordings, speaker=files.speaker, simulated=files.simulated, skipped=skipped)


def _logged(corpus: Corpus) -> Corpus:
    for line in corpus.describe():
        log.info("  %s", line)
    for name, reason in corpus.skipped:
        log.warning("Left out %s: %s", name, reason)
    return corpus


def _phantom(data: ConfigDict) -> Corpus:
    from aai_jax import phantom

    log.info("Data: the phantom, a simulated speaker.")
    count = max(5, round(data.phantom_seconds / _PHANTOM_RECORDING_SECONDS))
    seconds = max(1.0, data.phantom_seconds / count)
    recordings = [
        phantom.recording(index, seconds) for index in progress(range(count), "simulating")
    ]
    return Corpus(recordings, speaker=PHANTOM, simulated=True).filled(data.split_rule)


def _from_files(data: ConfigDict) -> Corpus:
    from aai_jax.formats.corpus import find_corpus
    from tfds_builders import rtmri_folder, usc_timit

    manual = usc_timit.manual_dir()
    path = Path(data.path) if data.path else usc_timit.find_in(manual, data.speaker)
    if path is None:
        raise InputError(_ways_to_get_data(manual))
    files = find_corpus(path, data.speaker, data.include)
    choice = {"path": path, "include": data.include, "frame_rate": data.frame_rate}
    if usc_timit.is_usc_timit(files):
        kind = "simulated, in USC-TIMIT's layout" if files.simulated else "USC-TIMIT"
        log.info("Data: %s, speaker %s, with the paper's split.", kind, files.speaker)
        config = f"{data.speaker.lower() or files.speaker}_recordings"
        return usc_timit.UscTimit(config=config, **choice).load()
    kind = "one recording" if len(files.takes) == 1 else "a folder of recordings"
    log.info("Data: %s%s.", kind, f" of {files.speaker}" if files.speaker else "")
    return rtmri_folder.RtmriRecordings(speaker=data.speaker, **choice).load(data.split_rule)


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
    if program not in ("run.py", "aai-jax"):  # A Python caller.
        return (
            f"no data was given, and USC-TIMIT is not in {manual}; set data.path to "
            "recordings or to phantom, pass data=, or run the command with --download"
        )
    launcher = ["python", program] if program == "run.py" else [program]
    command = shlex.join([*launcher, *sys.argv[1:]])
    return f"""\
no data.path was given, and USC-TIMIT is not in {manual}. Choose one:

  # USC-TIMIT's zip or tree, or a folder of your own recordings
  {command} --config.data.path=/path/to/USC-TIMIT.zip

  # download USC-TIMIT (8.5 GB)
  {command} --download

  # the built-in simulated speaker
  {command} --config.data.path=phantom"""
