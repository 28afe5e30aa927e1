"""Which recordings repeat one text. Repetitions must not fall on both sides of a split."""

import collections
import difflib
import itertools
import re
from collections.abc import Sequence

from aai_jax.data.phones import is_spoken, without_stress
from aai_jax.data.recording import Recording, whole_name

# Such as _r2, -rep2, take 2, ses-02, (2) and "copy". The 75-speaker corpus also numbers each scan:
# the 12 of sub001_2drt_12_vcv1_r2.
_REPETITION_MARK = re.compile(
    r"(?<![a-z])(?:r|reps?|repeat|repetition|take|try|trial|attempt|run|ses|session|v)[ _.-]?\d+"
    r"|\(\d+\)|(?<![a-z])copy(?![a-z])(?: \d+)?|(?<=_2drt)_\d+(?=_[a-z])"
)
_LETTER_AFTER_NUMBER = re.compile(r"(?<=\d) [a-z]$")  # 006a, 006b
_DIGIT_AFTER_NUMBER = re.compile(r"(?<=\d) \d$")  # s6_1, s6_2
_NUMBERED_TAKE = re.compile(r"(?:take|trial|run) \d+")
# Namesakes whose transcripts share this much are one text, read with a slip.
_SAME_TEXT = 0.5
FEWEST_TEXTS = 5  # With fewer, holding two out would leave too little to learn from.


def group_texts(recordings: Sequence[Recording]) -> dict[str, str]:
    """For each recording's name, the name of its text.

    Equal transcripts are one text. So are names that differ only in a mark of repetition, unless
    their transcripts say otherwise.
    """
    names = names_of_texts([each.name for each in recordings])
    transcripts = [transcript_of(each) for each in recordings]
    leaders = list(range(len(recordings)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            index = leaders[index]
        return index

    def join(a: int, b: int) -> None:
        first, second = sorted((leader(a), leader(b)))
        leaders[second] = first

    first_reading: dict[tuple[str, ...], int] = {}
    namesakes = collections.defaultdict(list)
    for index, (name, transcript) in enumerate(zip(names, transcripts, strict=True)):
        namesakes[name].append(index)
        if transcript:
            join(first_reading.setdefault(transcript, index), index)
    for indices in namesakes.values():
        for a, b in itertools.combinations(indices, 2):
            if leader(a) != leader(b) and may_be_one_text(transcripts[a], transcripts[b]):
                join(a, b)
    return {each.name: recordings[leader(index)].name for index, each in enumerate(recordings)}


def group_by_r_number(recordings: Sequence[Recording]) -> dict[str, str]:
    """The texts of split rule 1, in which only `_r1`, `_r2` and so on mark a repetition."""
    mark = r"_r\d+(?=_|$)|(?<=_2drt)_\d+(?=_[a-z])"
    return {each.name: re.sub(mark, "", each.name.lower()) for each in recordings}


def transcript_of(recording: Recording) -> tuple[str, ...]:
    """The words, or else the phones. It is empty where nothing is labelled."""
    spoken = [phone for phone in recording.phones if is_spoken(phone.label, phone.word)]
    words = [re.sub(r"\W", "", phone.word.lower()) for phone in spoken]
    if not any(words) and len(spoken) < 2:  # One phone is too little to tell a text by.
        return ()
    units = words if any(words) else [without_stress(phone.label) for phone in spoken]
    return tuple(unit for unit, _ in itertools.groupby(filter(None, units)))


def may_be_one_text(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    """Whether the transcripts of two namesakes allow it."""
    if not (a and b):
        return True
    return difflib.SequenceMatcher(None, a, b, autojunk=False).ratio() >= _SAME_TEXT


def names_of_texts(names: Sequence[str]) -> list[str]:
    """Each name without its marks of repetition."""
    texts = [_without_marks(whole_name(name).lower()) for name in names]
    # A last digit may count repetitions or texts. Joining too much only makes the split coarser.
    shorter = [_DIGIT_AFTER_NUMBER.sub("", text) for text in texts]
    return shorter if len(set(shorter)) >= FEWEST_TEXTS else texts


def is_repetition_mark(name: str) -> bool:
    """Whether a name, such as `session3` or `rep_2`, only counts repetitions."""
    return not _in_words(_REPETITION_MARK.sub(" ", name.lower()))


def _without_marks(name: str) -> str:
    """The file's name tells the text, as in `session3/s9`, or else its folder, as in `s9/rep3`."""
    for part in reversed(name.split("/")):
        if text := _in_words(_REPETITION_MARK.sub(" ", part)):
            return _LETTER_AFTER_NUMBER.sub("", text)
    # With nothing else in the names, take1 and take2 only count the recordings.
    return name if _NUMBERED_TAKE.fullmatch(_in_words(name)) else ""


def _in_words(name: str) -> str:
    """`s 6 a` for `s6a`, `s_6-a` and `s.6.a`."""
    return " ".join(re.findall(r"\d+|[^\W\d_]+", name))
