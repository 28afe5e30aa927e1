"""Finding the frames at chosen times or phones, under the numbers that they have in their file."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from aai_jax.data.phones import is_silence, without_stress
from aai_jax.data.recording import Phone, Recording, whole_name
from aai_jax.data.speakers import listed
from aai_jax.errors import InputError
from aai_jax.inversion.audit import Finding, repair
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.model import InversionModel


class Moment(NamedTuple):
    """A real frame, and the frame that was predicted from its sound. Both are on a scale of 0..1.

    Attributes:
        recording: The name of the source recording.
        frame: The frame's number in that recording, from 0.
        time: That number over the frame rate, in seconds.
        phone: The label at that frame, or "". So is `word`.
        split: "train", "valid" or "test"; "other" for other data, and "unknown" for an export's.
        repaired: Whether the recording was realigned, steadied or cut, as it is for scoring.
    """

    recording: str
    frame: int
    time: float
    phone: str
    word: str
    split: str
    repaired: bool
    real: Float[np.ndarray, "height width"]
    predicted: Float[np.ndarray, "height width"]


@dataclasses.dataclass(frozen=True, eq=False)
class Piece:
    """What a split, and then repair, left of a source recording."""

    recording: Recording
    numbers: Int[np.ndarray, " frames"]  # Of its frames, in the source.
    split: str
    repaired: bool

    @property
    def source(self) -> str:
        return whole_name(self.recording.name)

    def moments(self, model: InversionModel, indices: Sequence[int]) -> list[Moment]:
        """The model hears the whole piece, as it does when it is scored."""
        inputs, _ = model.analyse(self.recording.audio)
        predicted, first = dict[int, np.ndarray](), 0
        for block in model.predict_blocks(inputs, max(indices) + 1):
            inside = [index for index in indices if first <= index < first + len(block)]
            predicted |= {index: block[index - first].copy() for index in inside}
            first += len(block)
        return [self._moment(index, predicted[index]) for index in indices]

    def _moment(self, index: int, predicted: np.ndarray) -> Moment:
        rate, number = self.recording.frame_rate, int(self.numbers[index])
        here = (it for it in self.recording.phones if it.start <= index / rate < it.end)
        phone = next(here, Phone(0, 0, ""))
        real = np.asarray(scale_frames(self.recording.frames[index]))
        where = self.source, number, number / rate
        return Moment(*where, phone.label, phone.word, self.split, self.repaired, real, predicted)


class Place(NamedTuple):
    """A frame of a piece."""

    piece: Piece
    frame: int


def pieces_of(recording: Recording, split: str, finding: Finding | None) -> list[Piece]:
    """The recording as it is or, with a `finding`, as it is repaired."""
    numbers = recording.first_frame + np.arange(len(recording.frames))
    if finding is None or (mended := repair([recording], [finding])) == [recording]:
        return [Piece(recording, numbers, split, repaired=False)]
    # Repair drops and repeats frames. To see which, repair a film whose pixels are their numbers.
    film = dataclasses.replace(recording, frames=numbers[:, None, None].view(np.uint8))
    kept = repair([film], [dataclasses.replace(finding, head=())])
    return [
        Piece(piece, each.frames.view(numbers.dtype).ravel(), split, repaired=True)
        for piece, each in zip(mended, kept, strict=True)
    ]


def at_times(pieces: Sequence[Piece], times: Sequence[float]) -> list[Place]:
    """The nearest frame to each time. The pieces are those of one source."""
    return [_at_time(pieces, time) for time in times]


def _at_time(pieces: Sequence[Piece], time: float) -> Place:
    rate = pieces[0].recording.frame_rate
    for piece in pieces:
        if piece.numbers[0] - 0.5 <= time * rate <= piece.numbers[-1] + 0.5:
            return Place(piece, int(np.abs(piece.numbers - time * rate).argmin()))
    spans = sorted((it.numbers[0] / rate, it.numbers[-1] / rate) for it in pieces)
    usable = listed([f"{start:.2f}-{end:.2f} s" for start, end in spans])
    why = "; the splits and repair leave out the rest" if len(spans) > 1 else ""
    raise InputError(f"{pieces[0].source} has no frame at {time:g} s; choose from {usable}{why}")


def at_phones(pieces: Iterator[Piece], phones: Sequence[str]) -> list[Place]:
    """The middle of each phone's first token. A phone that is named again gets its next token.

    `word/phone` asks for the phone within that word. Pieces are taken only until all are found.
    """
    found: dict[int, Place] = {}
    labels: set[str] = set()
    for piece in pieces:
        for token, place in _tokens(piece):
            labels.add(without_stress(token.label))
            asking = [n for n, it in enumerate(phones) if n not in found and _is_token(token, it)]
            if asking:  # A token that one name asks for by its word is not spent on another.
                found[max(asking, key=lambda n: "/" in phones[n])] = place
        if len(found) == len(phones):
            return [found[n] for n in range(len(phones))]
    if not labels:
        raise InputError("the recordings have no phone labels; choose times instead")
    missing = next(it for n, it in enumerate(phones) if n not in found)
    lack = "no further" if missing in (phones[n] for n in found) else "no"
    known = listed(sorted(it for it in labels if not is_silence(it)), most=60)
    raise InputError(f"the recordings have {lack} token of {missing!r}; their phones are {known}")


def _tokens(piece: Piece) -> Iterator[tuple[Phone, Place]]:
    """Each phone with its middle frame, unless it is so short that it falls between frames."""
    rate = piece.recording.frame_rate
    for phone in piece.recording.phones:
        frame = min(round((phone.start + phone.end) / 2 * rate), len(piece.numbers) - 1)
        if phone.start <= frame / rate < phone.end:
            yield phone, Place(piece, frame)


def _is_token(token: Phone, name: str) -> bool:
    """A phone's case counts, since it does in SAMPA. Its stress counts only if it is named."""
    word, _, label = name.rpartition("/")
    is_in_word = not word or word.casefold() == token.word.casefold()
    return is_in_word and label in (token.label, without_stress(token.label))
