"""One speaker's recordings, found in a folder or zip and decoded onto one clock."""

import collections
import dataclasses
import fnmatch
import functools
import re
import statistics
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from aai_jax.data.limits import MAX_CORPUS_BYTES
from aai_jax.data.recording import USUAL_LENGTH_GAP, Phone, Recording, crop_phones
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError
from aai_jax.formats.audio import read_audio
from aai_jax.formats.listing import SIMULATED_MARKER, File, list_files
from aai_jax.formats.pairing import Skipped, Take, home_of, pair_files, stem_of
from aai_jax.formats.video import OVERLAY, PREDICTED, WRITABLE_SUFFIXES, read_comment, read_video
from aai_jax.progress import progress

_SPEAKER_IN_NAME = re.compile(r"usctimit_mri_([fm]\d+)_|(sub-?\d+)_", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class CorpusFiles:
    """The chosen files, not yet decoded. `speaker` is empty where nothing names one."""

    path: Path
    takes: list[Take]
    skipped: list[Skipped]
    speaker: str
    simulated: bool

    def checksums(self) -> list[object]:
        """Changes when any chosen file does, and not when the corpus is moved."""
        return [[file.checksum() for file in take.files] for take in self.takes] + [self.skipped]


def find_corpus(path: Path, speaker: str = "", include: str = "") -> CorpusFiles:
    """Chooses recordings by `speaker`, where there are several, and by the glob `include`.

    Predictions and overlays are skipped before the files are paired, so they displace nothing.
    """
    files, made_here = list_files(path), list[Skipped]()
    while True:  # Only the chosen videos are opened, and skipping one may uncover a namesake.
        takes, orphans = pair_files(files)
        if not takes:
            cause = f" that was recorded: {made_here[0].reason}" if made_here else ""
            raise InputError(f"{path} holds no video{cause}")
        takes, found = _choose_takes(path, takes, speaker.lower(), include)
        chosen = {take.video.path.with_suffix("") for take in takes}
        namesakes = [
            file
            for file in files
            if file.path.with_suffix("") in chosen and file.path.suffix.lower() in WRITABLE_SUFFIXES
        ]
        videos = dict.fromkeys([*(take.video for take in takes), *namesakes])
        kinds = {video: kind for video in videos if (kind := _made_here(video))}
        if not kinds:
            break
        files = [file for file in files if file not in kinds]
        made_here += [Skipped(str(file.path), f"{file.path} is {it}") for file, it in kinds.items()]
    speaker = found
    homes = {home_of(take.video) for take in takes}
    skipped = [
        Skipped(stem_of(file), f"{file.path} has no video")
        for file in orphans
        if path.suffix.lower() != takes[0].video.suffix  # One video was named; ignore the rest.
        and home_of(file) in homes
        and _speaker_of(file) in ("", speaker)
        and _matches(file, include or "*")
    ]
    return CorpusFiles(path, takes, skipped + made_here, speaker, is_simulated(takes[0], files))


def is_simulated(take: Take, files: Iterable[File]) -> bool:
    return any(
        file.path.name == SIMULATED_MARKER and file.path.parent in take.video.path.parents
        for file in files
    )


def _choose_takes(
    path: Path, takes: list[Take], speaker: str, include: str
) -> tuple[list[Take], str]:
    if include:
        takes = [take for take in takes if _matches(take.video, include)]
        if not takes:
            raise InputError(f"no video in {path} matches {include!r}")
    takes, speaker = _choose_speaker(path, takes, speaker)
    _check_total_size(path, sum(file.size for take in takes for file in take.files))
    return takes, speaker


def _made_here(video: File) -> str:
    """What the video is if this program made it, and otherwise nothing."""
    comment = _comment_of(video, video.location.stat().st_mtime_ns)
    kinds = {PREDICTED: "a prediction, not a recording", OVERLAY: "an overlay, not a recording"}
    return next((kind for mark, kind in kinds.items() if comment.startswith(mark)), "")


@functools.lru_cache(maxsize=2**14)
def _comment_of(video: File, _modified: int) -> str:
    try:
        return read_comment(video.source() if video.member else video.location)
    except InputError:
        return ""  # Decoding will name the fault.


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


def read_corpus(
    corpus: CorpusFiles, frame_rate: float = 0.0
) -> tuple[list[Recording], list[Skipped]]:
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
        for recording, faults in progress(attempts, "reading", total=len(corpus.takes)):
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
    if abs(recording.length_gap) <= USUAL_LENGTH_GAP:
        return None
    return _describe_lengths(recording)


def _describe_lengths(recording: Recording) -> str:
    sound_seconds = len(recording.audio) / SAMPLE_RATE
    return (
        f"its sound lasts {sound_seconds:.2f} s, but its {len(recording.frames)} frames last "
        f"{recording.seconds:.2f} s at the header's {recording.frame_rate:.5g} fps "
        f"({len(recording.frames) / sound_seconds:.5g} fps would fit)"
    )


def keep_consistent(
    path: Path,
    recordings: list[Recording],
    skipped: list[Skipped],
    rate_was_given: bool,
    test: Collection[str] = (),
) -> tuple[list[Recording], list[Skipped]]:
    """Trimmed recordings of one image size and frame rate. Refuses to blend or guess.

    The recordings that are named in `test` have no say in what the usual rate is.
    """

    def usual_rate() -> float:
        voters = [each for each in recordings if each.name not in test] or recordings
        return statistics.mode(each.frame_rate for each in voters)

    advice = "if the files are whole, give the true rate as data.frame_rate"
    blank = [each for each in recordings if not np.ptp(each.frames, axis=(1, 2)).any()]
    skipped = skipped + [Skipped(each.name, "every frame is blank") for each in blank]
    recordings = [each for each in recordings if each not in blank]
    if recordings and not rate_was_given:
        usual = usual_rate()
        faults = {recording: _rate_fault(recording, usual) for recording in recordings}
        skipped = skipped + [
            Skipped(recording.name, f"{why}; {advice}") for recording, why in faults.items() if why
        ]
        recordings = [recording for recording in recordings if not faults[recording]]
    if not recordings:
        raise InputError(f"no recording in {path} can be used: {': '.join(skipped[-1])}")

    rate = usual_rate()
    recordings = [  # Containers round a rate differently; allow half a frame in all.
        dataclasses.replace(recording, frame_rate=rate)
        if abs(recording.frame_rate - rate) * recording.seconds < 0.5
        else recording
        for recording in recordings
    ]
    _require_one_kind(path, recordings)
    # Short recordings hide a wrong rate within the usual gap, but then they all err the same way.
    typical = sorted(recordings, key=lambda each: each.length_gap)[len(recordings) // 2]
    if not rate_was_given and abs(typical.length_gap) > max(0.3, 0.06 * typical.seconds):
        raise InputError(f"{typical.name}: {_describe_lengths(typical)}; {advice}")
    return [recording.trimmed() for recording in recordings], skipped


def _rate_fault(recording: Recording, usual_rate: float) -> str | None:
    at_usual_rate = dataclasses.replace(recording, frame_rate=usual_rate)
    header_is_wrong = abs(at_usual_rate.length_gap) < abs(recording.length_gap) - 0.1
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
