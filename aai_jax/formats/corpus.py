"""A corpus: one speaker's recordings, found in a folder or zip and decoded onto one clock."""

import collections
import dataclasses
import fnmatch
import re
import statistics
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from aai_jax.errors import InputError
from aai_jax.formats.audio import read_audio
from aai_jax.formats.listing import SIMULATED_MARKER, File, list_files
from aai_jax.formats.pairing import Skipped, Take, home_of, pair_files, stem_of
from aai_jax.formats.video import read_video
from aai_jax.limits import MAX_CORPUS_BYTES
from aai_jax.recording import SAMPLE_RATE, Phone, Recording, crop_phones

_SPEAKER_IN_NAME = re.compile(r"usctimit_mri_([fm]\d+)_|(sub-?\d+)_", re.IGNORECASE)
_USUAL_LENGTH_GAP = 1.6  # Seconds. USC-TIMIT's sound and video differ by up to 1.5.


@dataclasses.dataclass(frozen=True)
class Corpus:
    """The chosen files, not yet decoded. `speaker` is empty where nothing names one."""

    path: Path
    takes: list[Take]
    skipped: list[Skipped]
    speaker: str
    simulated: bool

    def checksums(self) -> list[object]:
        """Changes when any chosen file does, and not when the corpus is moved."""
        return [[file.checksum() for file in take.files] for take in self.takes] + [self.skipped]


def find_corpus(path: Path, speaker: str = "", include: str = "") -> Corpus:
    """Chooses recordings by `speaker`, where there are several, and by the glob `include`."""
    files = list_files(path)
    takes, orphans = pair_files(files)
    if not takes:
        raise InputError(f"{path} holds no video")
    if include:
        takes = [take for take in takes if _matches(take.video, include)]
        if not takes:
            raise InputError(f"no video in {path} matches {include!r}")
    takes, speaker = _choose_speaker(path, takes, speaker.lower())
    _check_total_size(path, sum(file.size for take in takes for file in take.files))

    homes = {home_of(take.video) for take in takes}
    skipped = [
        Skipped(stem_of(file), f"{file.path} has no video")
        for file in orphans
        if path.suffix.lower() != takes[0].video.suffix  # One video was named; ignore the rest.
        and home_of(file) in homes
        and _speaker_of(file) in ("", speaker)
        and _matches(file, include or "*")
    ]
    simulated = any(
        file.path.name == SIMULATED_MARKER and file.path.parent in takes[0].video.path.parents
        for file in files
    )
    return Corpus(path, takes, skipped, speaker, simulated)


def _matches(file: File, pattern: str) -> bool:
    names = (str(file.path), file.path.name, file.path.stem, stem_of(file))
    return any(fnmatch.fnmatchcase(name.lower(), pattern.lower()) for name in names)


def _speaker_of(file: File) -> str:
    match = _SPEAKER_IN_NAME.match(file.path.name)
    return (match[1] or match[2]).lower() if match else ""


def _choose_speaker(path: Path, takes: list[Take], wanted: str) -> tuple[list[Take], str]:
    def is_wanted(video: File) -> bool:
        if named := _speaker_of(video):
            return named == wanted
        folders = (part.lower() for part in video.path.parent.parts)
        return wanted in (*folders, stem_of(video).lower().partition("_")[0])

    if wanted and (chosen := [take for take in takes if is_wanted(take.video)]):
        return chosen, wanted
    speakers = sorted({_speaker_of(take.video) for take in takes})
    if len(speakers) > 1:
        raise InputError(
            f"{path} holds several speakers ({', '.join(name or 'unnamed' for name in speakers)})"
            f"{f' but not {wanted}' if wanted else ''}; choose one with data.speaker"
        )
    # The paper's configs name a USC-TIMIT speaker, yet run on anyone's recordings.
    if wanted and not re.fullmatch(r"[fm]\d", wanted):
        raise InputError(f"{path} holds no file or folder of the speaker {wanted}")
    return takes, speakers[0]


def _check_total_size(path: Path, size: int) -> None:
    if size > MAX_CORPUS_BYTES:
        raise InputError(
            f"the recordings in {path} come to over {MAX_CORPUS_BYTES >> 30} GiB, the limit; "
            "choose some with data.include"
        )


def read_corpus(corpus: Corpus, frame_rate: float = 0.0) -> tuple[list[Recording], list[Skipped]]:
    """Decodes every take, untrimmed, and names those that cannot be used.

    A `frame_rate` replaces what the videos' headers say.
    """

    def attempt(take: Take) -> tuple[Recording | None, list[Skipped]]:
        try:
            return _read_take(take, frame_rate)
        except InputError as error:
            return None, [Skipped(take.name, str(error))]

    recordings, skipped, size = [], list(corpus.skipped), 0
    pool = ThreadPoolExecutor(2)
    try:
        attempts = pool.map(attempt, corpus.takes)
        for recording, faults in tqdm(attempts, "reading", len(corpus.takes), leave=False, delay=1):
            skipped += faults
            if recording:
                recordings.append(recording)
                _check_total_size(corpus.path, size := size + recording.frames.nbytes)
    finally:
        pool.shutdown(cancel_futures=True)
    return recordings, skipped


def _read_take(take: Take, frame_rate: float) -> tuple[Recording, list[Skipped]]:
    video = read_video(take.video.source())
    audio = read_audio((take.audio or take.video).source())[round(video.start * SAMPLE_RATE) :]
    if not len(audio):
        raise InputError(f"the sound of {take.video.path} ends before its first frame")
    phones: tuple[Phone, ...] = ()
    faults = []
    if take.labels:
        from aai_jax.formats.alignments import read_phones

        try:
            phones = read_phones(str(take.labels.path), take.labels.read())
        except InputError as error:
            faults.append(Skipped(take.name, f"its labels only: {error}"))
    phones = crop_phones(phones, video.start, float("inf"))
    return Recording(take.name, audio, video.frames, frame_rate or video.frame_rate, phones), faults


def length_mismatch(recording: Recording) -> str | None:
    """Why an untrimmed recording's sound and video cannot be of the same stretch, if so."""
    if abs(_length_gap(recording)) <= _USUAL_LENGTH_GAP:
        return None
    return _describe_lengths(recording)


def _length_gap(recording: Recording) -> float:
    return len(recording.audio) / SAMPLE_RATE - recording.seconds


def _describe_lengths(recording: Recording) -> str:
    heard = len(recording.audio) / SAMPLE_RATE
    return (
        f"its sound lasts {heard:.2f} s, but its {len(recording.frames)} frames last "
        f"{recording.seconds:.2f} s at the header's {recording.frame_rate:.5g} fps "
        f"({len(recording.frames) / heard:.5g} fps would fit)"
    )


def keep_consistent(
    path: Path, recordings: list[Recording], skipped: list[Skipped], rate_was_given: bool
) -> tuple[list[Recording], list[Skipped]]:
    """Trimmed recordings of one image size and frame rate. Refuses to blend or guess."""
    advice = "if the files are whole, give the true rate as data.frame_rate"
    blank = [each for each in recordings if not np.ptp(each.frames, axis=(1, 2)).any()]
    skipped = skipped + [Skipped(each.name, "every frame is blank") for each in blank]
    recordings = [each for each in recordings if each not in blank]
    if recordings and not rate_was_given:
        usual = statistics.mode(recording.frame_rate for recording in recordings)
        faults = {recording: _rate_fault(recording, usual) for recording in recordings}
        skipped = skipped + [
            Skipped(recording.name, f"{why}; {advice}") for recording, why in faults.items() if why
        ]
        recordings = [recording for recording in recordings if not faults[recording]]
    if not recordings:
        raise InputError(f"no recording in {path} can be used: {': '.join(skipped[-1])}")

    rate = statistics.mode(recording.frame_rate for recording in recordings)
    recordings = [  # Containers round a rate differently; allow half a frame in all.
        dataclasses.replace(recording, frame_rate=rate)
        if abs(recording.frame_rate - rate) * recording.seconds < 0.5
        else recording
        for recording in recordings
    ]
    _require_one_kind(path, recordings)
    # Short recordings hide a wrong rate within the usual gap, but then they all err the same way.
    typical = sorted(recordings, key=_length_gap)[len(recordings) // 2]
    if not rate_was_given and abs(_length_gap(typical)) > max(0.3, 0.06 * typical.seconds):
        raise InputError(f"{typical.name}: {_describe_lengths(typical)}; {advice}")
    return [recording.trimmed() for recording in recordings], skipped


def _rate_fault(recording: Recording, usual_rate: float) -> str | None:
    at_usual_rate = dataclasses.replace(recording, frame_rate=usual_rate)
    header_is_wrong = abs(_length_gap(at_usual_rate)) < abs(_length_gap(recording)) - 0.1
    return _describe_lengths(recording) if header_is_wrong else length_mismatch(recording)


def _require_one_kind(path: Path, recordings: Iterable[Recording]) -> None:
    kinds = collections.defaultdict(list)
    for recording in recordings:
        _, height, width = recording.frames.shape
        kinds[width, height, recording.frame_rate].append(recording.name)
    if len(kinds) > 1:
        found = "; ".join(
            f"{len(names)} of {width}x{height} at {rate:.6g} fps, such as {names[0]}"
            for (width, height, rate), names in kinds.items()
        )
        raise InputError(
            f"{path} mixes image sizes or frame rates ({found}); choose some with data.include"
        )
