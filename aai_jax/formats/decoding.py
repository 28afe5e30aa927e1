"""One speaker's files, decoded onto one clock."""

import collections
import dataclasses
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from aai_jax.data.recording import USUAL_LENGTH_GAP, Phone, Recording, crop_phones
from aai_jax.data.splits import folder_split
from aai_jax.data.spool import spooled, streamed
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError
from aai_jax.formats.audio import read_audio
from aai_jax.formats.choices import summarised, tell
from aai_jax.formats.frames import frames_of
from aai_jax.formats.listing import VIDEO
from aai_jax.formats.pairing import Skipped, Take
from aai_jax.formats.pixels import as_bytes
from aai_jax.progress import progress

_THREADS = 2


@dataclasses.dataclass(frozen=True)
class CorpusFiles:
    """The chosen files, not yet decoded. `speaker` is empty where nothing names one."""

    path: Path
    takes: list[Take]
    skipped: list[Skipped]
    speaker: str
    simulated: bool
    target: str = VIDEO
    apparent_speakers: Mapping[str, str] = dataclasses.field(default_factory=dict)  # By take.
    channel: int = 0  # Of each sound, from 1. With 0, the one that is speech is taken.
    tier: str = ""  # Of each TextGrid, with the phones.

    def checksums(self) -> list[object]:
        """Changes when any chosen file does, and not when the corpus is moved."""
        files = [[file.checksum() for file in take.files] for take in self.takes]
        return [*files, self.skipped, *filter(None, (self.channel, self.tier))]

    def split_by_folder(self) -> tuple["CorpusFiles", dict[str, str | None]]:
        """The takes that the folders allow, and the split that its folder gives each, if any."""
        fixed = {take.name: folder_split(take.video.path) for take in self.takes}
        if "train" not in fixed.values():
            return self, fixed
        reason = "it is in none of the train, valid and test folders"
        strays = [Skipped(name, reason) for name, split in fixed.items() if not split]
        takes = [take for take in self.takes if fixed[take.name]]
        return dataclasses.replace(self, takes=takes, skipped=self.skipped + strays), fixed


def read_corpus(
    corpus: CorpusFiles, frame_rate: float = 0.0
) -> tuple[list[Recording], list[Skipped]]:
    """Decodes every take, untrimmed, into a spool, and names those that cannot be used.

    A `frame_rate` replaces what the videos' headers say.
    """
    return read_takes(corpus, lambda take: _read_take(take, corpus, frame_rate))


def read_takes(
    corpus: CorpusFiles, read: Callable[[Take], tuple[Recording, list[Skipped]]]
) -> tuple[list[Recording], list[Skipped]]:
    """Spools what `read` makes of each take. A take at which it fails is skipped."""

    def attempt(take: Take) -> tuple[Recording | None, list[Skipped]]:
        if take.spares:
            used = ", ".join(file.suffix for file in take.files)
            tell(take.name, f"read from {used}, not {', '.join(it.suffix for it in take.spares)}")
        try:
            return read(take)
        except InputError as error:
            return None, [Skipped(take.name, str(error))]

    skipped = list(corpus.skipped)

    def decoded() -> Iterator[Recording]:
        attempts = _in_threads(attempt, corpus.takes)
        for recording, faults in progress(attempts, "reading", total=len(corpus.takes)):
            skipped.extend(faults)
            if recording:
                yield recording

    with summarised():
        return spooled(decoded()), skipped


def _in_threads[Result](work: Callable[[Take], Result], takes: Iterable[Take]) -> Iterator[Result]:
    """In order. Unlike a pool's `map`, it never runs far ahead, so results cannot pile up."""
    pending: collections.deque[Future[Result]] = collections.deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for take in takes:
            pending.append(pool.submit(work, take))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _read_take(
    take: Take, corpus: CorpusFiles, frame_rate: float
) -> tuple[Recording, list[Skipped]]:
    video = frames_of(take.video)
    if not (frame_rate := frame_rate or video.frame_rate):
        raise InputError(f"{take.video.path} states no frame rate; give it as data.frame_rate")
    if take.video.parts and not take.audio:
        raise InputError(f"{take.video.path} has no sound; put a sound of that name beside it")
    audio = read_audio((take.audio or take.video).source(), corpus.channel)
    phones, faults = read_labels(take, corpus.tier, len(audio) / SAMPLE_RATE)
    audio = audio[round(video.start * SAMPLE_RATE) :]
    if not len(audio):
        raise InputError(f"the sound of {take.video.path} ends before its first frame")
    phones = crop_phones(phones, video.start, float("inf"))
    frames, size = as_bytes(video.frames), video.mm_per_pixel
    return Recording(take.name, audio, frames, frame_rate, phones, mm_per_pixel=size), faults


def read_labels(take: Take, tier: str, seconds: float) -> tuple[tuple[Phone, ...], list[Skipped]]:
    """The phones of the take's label file, or else what is wrong with it."""
    if not take.labels:
        return (), []
    from aai_jax.formats.alignments import read_phones

    try:
        return read_phones(str(take.labels.path), take.labels.read(), tier, seconds), []
    except InputError as error:
        return (), [Skipped(take.name, f"its labels only: {error}")]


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
    blank = [each for each in streamed(recordings) if not any(map(np.ptp, each.frames))]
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
        pixel = f" ({recording.mm_per_pixel:.3g} mm a pixel)" if recording.mm_per_pixel else ""
        kinds[f"{width}x{height}{pixel}", recording.frame_rate].append(recording.name)
    if len(kinds) > 1:
        found = "; ".join(
            f"{len(names)} of {size} at {rate:.6g} fps, such as {names[0]}"
            for (size, rate), names in kinds.items()
        )
        raise InputError(
            f"{path} mixes image sizes or frame rates ({found}); choose some with data.include"
        )
