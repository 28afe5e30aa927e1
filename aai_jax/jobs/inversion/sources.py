"""Finding and reading each speaker on their own: the phantom, USC-TIMIT or a folder."""

import functools
import logging
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ml_collections import ConfigDict

from aai_jax.data.corpus import Corpus
from aai_jax.data.speakers import naming
from aai_jax.data.spool import spooled
from aai_jax.errors import InputError
from aai_jax.progress import progress

if TYPE_CHECKING:  # Loading a model needs no video library.
    from aai_jax.formats.corpus import CorpusFiles

log = logging.getLogger(__name__)

PHANTOM = "phantom"
_PHANTOM_RECORDING_SECONDS = 12
_PHANTOMS_IN_ALL = 3

Found = dict[str, "CorpusFiles | None"]  # Each speaker's files. A phantom has none.


def find_one(path: str, speaker: str, include: str) -> Found:
    """The speaker who is asked for. Data of one speaker also answers to the paper's names."""
    if path == PHANTOM:
        from aai_jax import phantom

        return {speaker.lower() if phantom.is_speaker(speaker) else PHANTOM: None}
    from aai_jax.formats.corpus import find_corpus
    from tfds_builders import usc_timit

    place = Path(path) if path else usc_timit.find_in(usc_timit.manual_dir(), speaker)
    if place is None:
        raise InputError(_ways_to_get_data(usc_timit.manual_dir()))
    files = find_corpus(place, speaker, include)
    return {files.speaker: files}


def find_each(path: str, speakers: Sequence[str], include: str) -> Found:
    """These speakers, who must all be there. With no names, everyone."""
    if path == PHANTOM:
        from aai_jax import phantom

        names = speakers or phantom.SPEAKERS[:_PHANTOMS_IN_ALL]
        return {phantom.person(name).name: None for name in names}
    from aai_jax.formats.corpus import Listing
    from tfds_builders import usc_timit

    manual = usc_timit.manual_dir()
    if place := Path(path) if path else usc_timit.find_in(manual, ""):
        return dict(Listing.of(place, include).files_of_each(speakers))
    # The manual folder may hold a flat folder for each speaker.
    folders = {name: usc_timit.find_in(manual, name) for name in speakers or usc_timit.SPEAKERS}
    present = {name: folder for name, folder in folders.items() if folder}
    if not present:
        raise InputError(_ways_to_get_data(manual))
    if missing := [name for name in speakers if name not in present]:
        raise InputError(f"{manual} holds no folder of the speaker {missing[0]}")
    return {name: Listing.of(folder, include).files_of(name) for name, folder in present.items()}


def read(found: Found, data: ConfigDict) -> dict[str, Corpus]:
    """Each speaker, prepared and divided as in a run on them alone."""
    speakers = {}
    for name, files in found.items():
        asked = name if len(found) > 1 else str(data.speaker).lower()
        with naming(name if len(found) > 1 else ""):
            speakers[name] = _from_files(files, asked, data) if files else _phantom(name, data)
    return speakers


def read_whole(path: Path, speaker: str, frame_rate: float) -> Corpus:
    """One speaker's recordings, undivided and without a prepared copy."""
    from aai_jax.formats.corpus import Listing

    listing = Listing.of(path)
    try:
        files = listing.files_of(speaker)
    except InputError:  # These files may not be sorted by speaker as the run's were.
        files = listing.files_of("")
    return _decoded(files, frame_rate)


def read_known(path: Path, known: Sequence[str], frame_rate: float) -> dict[str, Corpus]:
    """As `read_whole`, for each of the `known` speakers who can be told in the path."""
    from aai_jax.formats.corpus import Listing
    from aai_jax.formats.speakers import folder_name

    listing = Listing.of(path)
    inside = [name for name in known if listing.has(name)]
    own = next((it for it in map(folder_name, (path, path.resolve())) if it in known), None)
    # In one speaker's folder, a file that is named like another speaker is named after its text.
    if own and not (inside and listing.speakers() != [""]):
        found = {own: listing.files_of("")}
    else:
        found = listing.files_of_each(inside) if inside else {}
    speakers = {}
    for name, files in found.items():
        with naming(name):
            speakers[name] = _decoded(files, frame_rate)
    return speakers


def _decoded(files: "CorpusFiles", frame_rate: float) -> Corpus:
    from aai_jax.formats.corpus import keep_consistent, read_corpus

    recordings, skipped = read_corpus(files, frame_rate)
    recordings, skipped = keep_consistent(files.path, recordings, skipped, bool(frame_rate))
    return Corpus(recordings, speaker=files.speaker, simulated=files.simulated, skipped=skipped)


def _phantom(name: str, data: ConfigDict) -> Corpus:
    from aai_jax import phantom

    speaker = "" if name == PHANTOM else name
    log.info("Data: the phantom, a simulated speaker%s.", speaker and f" ({speaker})")
    count = max(5, round(data.phantom_seconds / _PHANTOM_RECORDING_SECONDS))
    seconds = max(1.0, data.phantom_seconds / count)
    simulate = functools.partial(phantom.recording, seconds=seconds, speaker=speaker)
    recordings = spooled(map(simulate, progress(range(count), "simulating")))
    return Corpus(recordings, speaker=name, simulated=True).filled(data.split_rule)


def _from_files(files: "CorpusFiles", asked: str, data: ConfigDict) -> Corpus:
    from tfds_builders import rtmri_folder, usc_timit

    if usc_timit.is_usc_timit(files):
        kind = "simulated, in USC-TIMIT's layout" if files.simulated else "USC-TIMIT"
        log.info("Data: %s, speaker %s, with the paper's split.", kind, files.speaker)
        # The builder refuses to pass one of USC-TIMIT's speakers off as another.
        config = f"{asked if asked in usc_timit.SPEAKERS else files.speaker}_recordings"
        return usc_timit.UscTimit(config=config, path=files, frame_rate=data.frame_rate).load()
    kind = "one recording" if len(files.takes) == 1 else "a folder of recordings"
    log.info("Data: %s%s.", kind, f" of {files.speaker}" if files.speaker else "")
    builder = rtmri_folder.RtmriRecordings(path=files, frame_rate=data.frame_rate)
    return builder.load(data.split_rule)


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
