"""How often consonants reach their closure. Mean errors hardly see these few frames."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aai_jax.data.phones import closure_place, phone_class
from aai_jax.data.recording import Phone
from aai_jax.data.tongue.motion import Measures

CONTACT_MM = 1.5  # About half a pixel, below which a gap cannot be told from contact.
OPEN_VELUM_MM = 0.5  # A real nasal's port is narrow, and a raised velum reads about 0.


class ConsonantClass(NamedTuple):
    title: str
    measures: tuple[str, ...]  # The least of these counts.
    opens: bool = False


CLASSES = {
    "lips": ConsonantClass("lips close in /p b m/", ("lip_aperture",)),
    "tongue_tip": ConsonantClass("tongue tip closes in /t d n/", ("alveolar",)),
    "tongue_body": ConsonantClass("tongue body closes in /k g ŋ/", ("palatal", "velar")),
    "velum": ConsonantClass("velum opens in nasals", ("velum_opening",), opens=True),
}


def tokens(phones: Sequence[Phone], frame_rate: float, frames: int) -> dict[str, list[slice]]:
    """Each class's consonants, from the frame nearest to their start to that nearest their end."""
    found: dict[str, list[slice]] = {name: [] for name in CLASSES}
    alphabet = {phone.label for phone in phones}
    for before, phone in zip([None, *phones], phones, strict=False):
        is_release = before and before.label.lower() == f"{phone.label.lower()}cl"  # As in TIMIT.
        first, last = round(phone.start * frame_rate), round(phone.end * frame_rate)
        if is_release or first >= frames:
            continue
        if place := closure_place(phone.label, alphabet):
            found[place].append(slice(first, last + 1))
        if phone_class(phone.label, alphabet) == "nasal":
            found["velum"].append(slice(first, last + 1))
    return found


def count_closures(
    recordings: Sequence[tuple[Sequence[Phone], Mapping[str, Measures]]], frame_rate: float
) -> dict[str, dict[str, float]]:
    """For each class, its "tokens", and how many of them reach their closure in each version.

    Each recording has its phones, and versions of its measures such as "real" and "predicted".
    A version that closes all the time would reach every closure, so `X_elsewhere` gives the share
    of the frames outside the class's tokens in which version X does the same.
    """
    counts: dict[str, dict[str, float]] = {}
    for name, kind in CLASSES.items():
        reached: dict[str, list[bool]] = {}
        elsewhere: dict[str, list[bool]] = {}
        for phones, versions in recordings:
            if not phones or not set(kind.measures) <= set(versions["real"]):
                continue
            gaps = {key: np.min([it[m] for m in kind.measures], 0) for key, it in versions.items()}
            known = np.isfinite(gaps["real"])
            spans = [it for it in tokens(phones, frame_rate, len(known))[name] if known[it].any()]
            outside = known.copy()
            for span in spans:
                outside[span] = False
            for key, gap in gaps.items():
                holds = gap > OPEN_VELUM_MM if kind.opens else gap < CONTACT_MM
                reached.setdefault(key, []).extend(bool(holds[span].any()) for span in spans)
                elsewhere.setdefault(key, []).extend(holds[outside])
        if reached.get("real"):
            counts[name] = {"tokens": len(reached["real"])}
            for key, flags in reached.items():
                counts[name][key] = int(sum(flags))
                counts[name][f"{key}_elsewhere"] = sum(elsewhere[key]) / max(1, len(elsewhere[key]))
    return counts
