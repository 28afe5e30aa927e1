"""An audit in words, for the terminal and for pages: what it found, and what to do next."""

import collections
from collections.abc import Collection, Sequence
from typing import NamedTuple

from aai_jax.data.recording import whole_name
from aai_jax.data.speakers import listed
from aai_jax.inversion.audit import TIMING, Finding


class Advice(NamedTuple):
    title: str
    summary: str  # Follows a count of recordings.
    meaning: str
    remedy: str


class NextStep(NamedTuple):
    advice: list[Advice]
    invitation: str  # The sentence before the command.
    command: str  # It trains on the data, and is empty if the data has no path.


_ADVICE = {
    "offset": Advice(
        "Out of sync",
        "out of sync",
        "The sound is early or late throughout, so a model would pair it with the wrong frames.",
        "Training repairs it: it moves the sound and its labels into place.",
    ),
    "step": Advice(
        "A step in sync",
        "with a step in sync",
        "Sound and video jump apart at one moment, as when frames are lost there.",
        "Training repairs it: it cuts the recording at that moment, and aligns each part.",
    ),
    "drift": Advice(
        "Drift",
        "drifting",
        "Sound and video slide steadily apart, usually because the file states a wrong frame rate.",
        "Training repairs it: it retimes the frames.",
    ),
    "misfit": Advice(
        "Sound that does not fit",
        "with sound that does not fit",
        "The sound matches the video at no offset, so it may belong to another recording.",
        "Training cannot repair it, and leaves the recording out. Check the files' names.",
    ),
    "head": Advice(
        "Head out of place",
        "with the head out of place",
        "The head is shifted or turned from its usual place, which would blur the predictions.",
        "Training repairs it: it moves the head back.",
    ),
    "black": Advice(
        "Black frames",
        "with black frames",
        "Some frames have no picture.",
        "Training repairs it: it cuts those frames out, with their sound.",
    ),
    "frozen": Advice(
        "Frozen frames",
        "with frozen frames",
        "One frame is repeated while the speech goes on.",
        "Training repairs it: it cuts those frames out, with their sound.",
    ),
    "silent": Advice(
        "Missing sound",
        "with missing sound",
        "The speaker moves, but nothing was recorded.",
        "Training cannot restore the sound, and leaves that stretch out.",
    ),
    "clipped": Advice(
        "Clipped sound",
        "clipped",
        "The sound was recorded too loud, so its peaks are cut off.",
        "Training cannot repair it, and uses the sound as it is.",
    ),
    "other_speaker": Advice(
        "Another speaker",
        "of what seems another speaker",
        "The anatomy or the image size differs from that of the other recordings.",
        "Training cannot repair it, and stops. Choose one speaker with --speaker or --include; or "
        "give each their own folder, and use --speaker=all.",
    ),
    "file": Advice(
        "A file that cannot be used",
        "with a file that cannot be used",
        "The file has no partner, cannot be read, or does not agree with the others.",
        "Training cannot repair it. Mend what the table names, or train without that recording.",
    ),
}
_MISSED = (
    "Training usually deals with this, but would miss it in {names}: a run learns sync from its "
    "training split alone, and here that has too little speech. Add more recordings of this "
    "speaker, or move the video and the sound of {names} out of the folder."
)
_UNCHECKED = Advice(
    "Sync not checked",
    "",
    "There is too little speech, or it matches the video too weakly, to tell if it is in sync.",
    "Training leaves the timing as it is. Check a speaker's recordings together: one alone needs "
    "about 15 s of speech.",
)


def summarise(findings: Sequence[Finding]) -> str:
    """The audit in a sentence."""
    if not findings:  # Tongue shapes, which have no recordings.
        return "Nothing would be left out."
    wholes = len({whole_name(finding.name) for finding in findings})
    total = "1 recording" if wholes == 1 else f"{wholes} recordings"
    if wholes < len(findings):
        total += f" in {len(findings)} parts"
    counts = collections.Counter[str](
        kind for finding in findings for kind in {problem.kind for problem in finding.problems}
    )
    faults = ", ".join(
        f"{counts[kind]} {it.summary}" for kind, it in _ADVICE.items() if counts[kind]
    )
    if not (unchecked := sum(map(_is_unchecked, findings))):
        return f"{total}: {faults or 'no fault found'}."
    sync = "sync could not be checked" + (f" in {unchecked}" if len(findings) > 1 else "")
    return f"{total}: {faults}; {sync}." if faults else f"{total}: {sync}; no other fault found."


def advise(findings: Sequence[Finding], missed: Collection[str] = ()) -> list[Advice]:
    """On each kind of fault that was found. In `missed`, training would find no fault of sync."""
    advice = []
    for kind, each in _ADVICE.items():
        names = [it.name for it in findings if any(fault.kind == kind for fault in it.problems)]
        if kind in TIMING and (left := [name for name in names if name in missed]):
            advice.append(each._replace(remedy=_MISSED.format(names=listed(left))))
        elif names:
            advice.append(each)
    return [*advice, _UNCHECKED] if any(map(_is_unchecked, findings)) else advice


def _is_unchecked(finding: Finding) -> bool:
    """Whether it was read, but its sync is unknown. Sound that fits nowhere was checked."""
    is_misfit = any(problem.kind == "misfit" for problem in finding.problems)
    return finding.seconds > 0 and finding.offset_s is None and not is_misfit
