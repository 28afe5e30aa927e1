"""Which of a TextGrid's tiers holds the phones, and which the words of the same speaker."""

import re

from aai_jax.data.phones import are_phones
from aai_jax.errors import InputError
from aai_jax.formats.choices import tell
from aai_jax.formats.textgrid import Interval, Tier

# Within a tier's name. What is left of the name says whose tier it is, as in `ann - phones`.
_PHONES = r"(?<!micro)phon(?!ation)[a-z]*|seg(ment[a-z]*|s)?\b|\bphn\b|^mau$"
_VOWELS = r"vowels?"
_WORDS = r"words?|\bwrd\b|^ort[a-z]*(-mau)?"
_ADVICE = "say which has the phones with --tier or data.tier"


def phones_and_words(
    name: str, tiers: list[Tier], wanted: str = ""
) -> tuple[list[Interval], list[Interval]]:
    """Either may be empty. `wanted` is a tier's name or number, or the speaker in its name."""
    labelled = [it for it in tiers if not it.has_points and any(i.text for i in it.intervals)]
    main = _asked_for(name, tiers, wanted) if wanted else _only(name, _candidates(name, labelled))
    if main is None:
        return [], []
    phones = None if _is(_WORDS, main) else main
    of_words = [tier for tier in (main, *labelled) if _is(_WORDS, tier)]
    words = next((it for who in (_owner(main), "") for it in of_words if _owner(it) == who), None)
    left = [tier for tier in tiers if tier is not phones and tier is not words]
    if left or not (phones and _is(_PHONES, phones)):
        roles = {"phones": phones, "words": words}
        used = (f"{role} from {it.name!r}" if it else f"no {role}" for role, it in roles.items())
        tell(name, ", ".join(used) + (f"; left out: {_names(left)}" if left else ""))
    return phones.intervals if phones else [], words.intervals if words else []


def _candidates(name: str, tiers: list[Tier]) -> list[Tier]:
    for kind in (_PHONES, _VOWELS):
        named = [
            it for it in tiers if _is(kind, it) and not _is(_WORDS, it) and not _has_phrases(it)
        ]
        if named:
            return named
    words = [tier for tier in tiers if _is(_WORDS, tier)]
    alike = [it for it in tiers if it not in words and are_phones([i.text for i in it.intervals])]
    if len(tiers) == len(alike) <= 1 or (words and not alike):
        return alike or words
    raise InputError(f"{name} has no tier named phones, only {_names(tiers)}; {_ADVICE}")


def _asked_for(name: str, tiers: list[Tier], wanted: str) -> Tier | None:
    key = wanted.strip().lower()
    named = [tier for tier in tiers if tier.name.lower() == key]
    numbered = [tier for number, tier in enumerate(tiers, start=1) if str(number) == key]
    owned = [tier for tier in tiers if _owner(tier) == _in_words(key)]
    if found := [it for it in named or numbered or _candidates(name, owned) if not it.has_points]:
        return _only(name, found)
    others = _names([tier for tier in tiers if not tier.has_points])
    raise InputError(f"{name} has no tier of intervals named {wanted!r}, only {others}")


def _only(name: str, tiers: list[Tier]) -> Tier | None:
    if any(tier.intervals != tiers[0].intervals for tier in tiers):
        raise InputError(f"{name} has the tiers {_names(tiers)}; {_ADVICE}")
    return next(iter(tiers), None)


def _is(kind: str, tier: Tier) -> bool:
    return bool(re.search(kind, tier.name.lower().replace("_", " ")))


def _has_phrases(tier: Tier) -> bool:
    """As a tier called `segments` may, or EasyAlign's `phono`."""
    texts = [it.text for it in tier.intervals if it.text]
    return 2 * sum(" " in text for text in texts) > len(texts)


def _owner(tier: Tier) -> str:
    name = tier.name.lower().replace("_", " ")
    return _in_words(re.sub(f"{_PHONES}|{_VOWELS}|{_WORDS}", " ", name))


def _in_words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text))


def _names(tiers: list[Tier]) -> str:
    return ", ".join(repr(tier.name) for tier in tiers)
