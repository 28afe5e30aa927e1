"""Finding and reading each speaker on their own: the phantom, USC-TIMIT or a folder."""

import collections
import dataclasses
import logging
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ml_collections import ConfigDict

from aai_jax.data.channels import Choice, choices_in, chosen_from
from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import Channel, Recording, whole_name
from aai_jax.data.speakers import listed, naming
from aai_jax.data.splits import SPLIT_RULE, paper_split, split_recordings
from aai_jax.data.spool import spooled
from aai_jax.errors import InputError
from aai_jax.progress import progress

if TYPE_CHECKING:  # Loading a model needs no video library.
    from aai_jax.formats.corpus import CorpusFiles

log = logging.getLogger(__name__)

PHANTOM = "phantom"
_PHANTOM_RECORDING_SECONDS = 12
_PHANTOMS_IN_ALL = 3
_HEADS_COMPARED = 3  # Recordings of each apparent speaker, in case one is damaged.

Found = dict[str, "CorpusFiles | None"]  # Each speaker's files. A phantom has none.
Facts = Mapping[str, Any]  # What a run noted about a speaker.


def find_one(path: str, speaker: str, include: str, target: str = "") -> Found:
    """The speaker who is asked for. Data of one speaker also answers to the paper's names."""
    if path == PHANTOM:
        from aai_jax import phantom

        return {speaker.lower() if phantom.is_speaker(speaker) else PHANTOM: None}
    from aai_jax.formats.corpus import find_corpus
    from tfds_builders import usc_timit

    place = Path(path) if path else usc_timit.find_in(usc_timit.manual_dir(), speaker)
    if place is None:
        raise InputError(_ways_to_get_data(usc_timit.manual_dir()))
    files = find_corpus(place, speaker, include, target)
    return {files.speaker: files}


def find_each(path: str, speakers: Sequence[str], include: str, target: str = "") -> Found:
    """These speakers, who must all be there. With no names, everyone."""
    if path == PHANTOM:
        from aai_jax import phantom

        names = speakers or phantom.SPEAKERS[:_PHANTOMS_IN_ALL]
        return {phantom.person(name).name: None for name in names}
    from aai_jax.formats.corpus import Listing
    from tfds_builders import usc_timit

    manual = usc_timit.manual_dir()
    if place := Path(path) if path else usc_timit.find_in(manual, ""):
        return dict(Listing.of(place, include, target).files_of_each(speakers))
    # The manual folder may hold a flat folder for each speaker.
    folders = {name: usc_timit.find_in(manual, name) for name in speakers or usc_timit.SPEAKERS}
    present = {name: folder for name, folder in folders.items() if folder}
    if not present:
        raise InputError(_ways_to_get_data(manual))
    if missing := [name for name in speakers if name not in present]:
        raise InputError(f"{manual} holds no folder of the speaker {missing[0]}")
    return {name: Listing.of(it, include, target).files_of(name) for name, it in present.items()}


def read(found: Found, data: ConfigDict) -> dict[str, Corpus]:
    """Each speaker, prepared and divided as in a run on them alone."""
    speakers = {}
    for name, files in found.items():
        asked = name if len(found) > 1 else str(data.speaker).lower()
        with naming(name if len(found) > 1 else ""):
            speakers[name] = _from_files(files, asked, data) if files else _phantom(name, data)
            # Runs of the first release, which keep its split rule, must still find their data.
            if files and not data.get("allow_mixed") and data.split_rule == SPLIT_RULE:
                _refuse_apparent_speakers(files, speakers[name])
    return speakers


def _refuse_apparent_speakers(files: "CorpusFiles", corpus: Corpus) -> None:
    """Folders or names that look like speakers are taken for that, unless one head fills them."""
    from aai_jax.inversion.audit import shows_head
    from aai_jax.inversion.images import mean_frame

    groups = collections.defaultdict(list)
    for each in corpus.recordings:
        groups[files.apparent_speakers.get(whole_name(each.name), "")].append(each)
    groups.pop("", None)
    if len(groups) < 2:
        return
    first, *others = (own[:_HEADS_COMPARED] for own in groups.values())
    if not first[0].channels:
        head = mean_frame([first[0].frames])
        if all(any(shows_head(it, head, strictly=True) for it in own) for own in others):
            return
    raise InputError(
        f"{files.path} seems to hold several speakers ({listed(sorted(groups))}); set data.speaker "
        "to one of them or to all, or set data.allow_mixed=True if they are one person"
    )


def read_whole(path: Path, facts: Facts, data: ConfigDict) -> Corpus:
    """One speaker's recordings of the kind that a run learnt, undivided and with no prepared copy.

    `facts` and `data` are the run's.
    """
    from aai_jax.formats.corpus import Listing

    listing = Listing.of(path, target=_target_of(facts))
    try:
        files = listing.files_of(facts["speaker"])
    except InputError:  # These files may not be sorted by speaker as the run's were.
        files = listing.files_of("")
    return _decoded(files, facts, data)


def read_known(path: Path, known: Mapping[str, Facts], data: ConfigDict) -> dict[str, Corpus]:
    """As `read_whole`, for each of the `known` speakers who can be told in the path."""
    from aai_jax.formats.corpus import Listing
    from aai_jax.formats.speakers import folder_name

    listing = Listing.of(path, target=_target_of(next(iter(known.values()))))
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
            speakers[name] = _decoded(files, known[name], data)
    return speakers


def channels_of(facts: Facts) -> list[Channel]:
    """What a run predicts for a speaker, if that is tracks."""
    return [Channel(*channel) for channel in facts.get("channels", ())]


def _target_of(facts: Facts) -> str:
    return "tracks" if channels_of(facts) else "video"


def _decoded(files: "CorpusFiles", facts: Facts, data: ConfigDict) -> Corpus:
    from aai_jax.formats.corpus import keep_consistent, read_corpus
    from aai_jax.formats.tracks.corpus import read_tracks

    files, rate = _as_set(files, data), data.frame_rate
    if learnt := channels_of(facts):
        # The run's setting comes first, because it may name sensors that files only number.
        choices = choices_in(data.channels) or [Choice(it.name, it.name) for it in learnt]
        recordings, skipped = read_tracks(files, choices, data.unit, rate, facts["frame_rate"])
    else:
        recordings, skipped = keep_consistent(files.path, *read_corpus(files, rate), bool(rate))
    return Corpus(recordings, speaker=files.speaker, simulated=files.simulated, skipped=skipped)


def _as_set(files: "CorpusFiles", data: ConfigDict) -> "CorpusFiles":
    return dataclasses.replace(files, channel=data.channel, tier=data.tier)


def _phantom(name: str, data: ConfigDict) -> Corpus:
    from aai_jax import phantom

    speaker = "" if name == PHANTOM else name
    log.info("Data: the phantom, a simulated speaker%s.", speaker and f" ({speaker})")
    count = max(5, round(data.phantom_seconds / _PHANTOM_RECORDING_SECONDS))
    seconds = max(1.0, data.phantom_seconds / count)

    def simulate(index: int) -> Recording:
        if data.get("target") == "tracks":
            tracks = phantom.tracks(index, seconds, speaker=speaker)
            return chosen_from(tracks, choices_in(data.channels), data.unit)
        _refuse_track_settings(data)
        return phantom.recording(index, seconds, speaker=speaker)

    recordings = spooled(map(simulate, progress(range(count), "simulating")))
    return Corpus(recordings, speaker=name, simulated=True).filled(data.split_rule)


def _from_files(files: "CorpusFiles", asked: str, data: ConfigDict) -> Corpus:
    from tfds_builders import rtmri_folder, usc_timit

    files = _as_set(files, data)
    if files.target == "tracks":
        return _from_tracks(files, data)
    _refuse_track_settings(data)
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


def _from_tracks(files: "CorpusFiles", data: ConfigDict) -> Corpus:
    """Tracks are quick to read, so they have no prepared copy."""
    from aai_jax.formats.tracks.corpus import read_tracks
    from tfds_builders.usc_timit import is_usc_timit

    log.info("Data: tracks%s.", f" of {files.speaker}" if files.speaker else "")
    files, fixed = files.split_by_folder()
    if is_usc_timit(files):  # Measures of its videos are divided as the videos are.
        fixed = {take.name: paper_split(take.name) for take in files.takes}
    recordings, skipped = read_tracks(files, choices_in(data.channels), data.unit, data.frame_rate)
    splits = split_recordings(recordings, fixed, data.split_rule)
    train, valid, test = splits["train"], splits["valid"], splits["test"]
    return Corpus(train, valid, test, files.speaker, files.simulated, skipped)


def _refuse_track_settings(data: ConfigDict) -> None:
    if data.get("channels") or data.get("unit"):
        raise InputError(
            "data.channels and data.unit are for tracks, but the target is video; "
            "set data.target=tracks"
        )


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
