"""What a phone label means, in ARPAbet (either case, with stress digits), IPA or SAMPA."""

import re
import unicodedata
from collections.abc import Collection

CLASSES = ("vowel", "stop", "fricative", "nasal", "approximant", "other", "silence")

_SILENCES = {"", "sil", "sp", "pau", "h#", "epi", "#", "_", "silence", "pause", "<sil>", "<p:>"}
_NOISES = {"spn", "noise", "unk", "<unk>", "<usb>", "<nib>", "br", "ns", "lg", "cg"}
_ARPABET = {
    label: manner
    for manner, labels in {
        "vowel": "aa ae ah ao aw ax ax-h axr ay eh er ey ih ix iy ow oy uh uw ux",
        "stop": "b d g p t k q dx ch jh bcl dcl gcl pcl tcl kcl",
        "fricative": "f v th dh s z sh zh hh hv",
        "nasal": "m n ng em en eng nx",
        "approximant": "l el r w y",
    }.items()
    for label in labels.split()
}
# IPA and SAMPA agree wherever they share a symbol. A label's first symbol decides its class.
_SYMBOLS = {
    symbol: manner
    for manner, symbols in {
        "vowel": "aeiouyæɐɑɒɔəɘɚɛɜɝɞɤɨɪɯɵøœɶʉʊʌʏɿʅᵻAEIOUYVQM@{}&1236789",
        "stop": "pbtdkgɡcqɟɢʈɖʔʦʣʧʤʨʥɓɗɠ?",
        "fricative": "fvszxhçðθʃʒʂʐɕʑʝɣχʁħʕɦɸβɬɮSZTDCGXBR",
        "nasal": "mnŋɲɳɴɱNJF",
        "approximant": "lrjwɹɻɾɽʀɫɭʎʟʋɥɰʍLH45",
    }.items()
    for symbol in symbols
}
# Where stops and nasals close: their ARPAbet labels, and their IPA and SAMPA symbols.
_CLOSURES = {
    "lips": ("p b m pcl bcl em", "pbmɓ"),
    "tongue_tip": ("t d n tcl dcl en", "tdnɗ"),
    "tongue_body": ("k g ng kcl gcl eng", "kgɡŋNɠ"),
}


def is_silence(label: str) -> bool:
    return label.strip().lower() in _SILENCES


def is_spoken(label: str, word: str) -> bool:
    """A stretch may be labelled with its word alone."""
    return not is_silence(label or word)


def are_phones(labels: Collection[str]) -> bool:
    """Whether labels are mostly single sounds, with a vowel among them, and not words or marks."""
    spoken = [without_stress(label) for label in labels if not is_silence(label)]
    single = [label for label in spoken if label.lower() in _ARPABET or _is_one_sound(label)]
    has_vowel = any(is_vowel(label) and not label.isdigit() for label in single)
    return has_vowel and len(single) >= 0.8 * len(spoken)


def _is_one_sound(label: str) -> bool:
    manners = [_SYMBOLS[it] for it in unicodedata.normalize("NFD", label) if it in _SYMBOLS]
    return len(manners) == 1 or manners in (["vowel", "vowel"], ["stop", "fricative"])


def is_vowel(label: str, among: Collection[str] = ()) -> bool:
    """Whether the label is a vowel or a diphthong. See `phone_class` for `among`."""
    return phone_class(label, among) == "vowel"


def without_stress(label: str) -> str:
    """Drops ARPAbet's digits and IPA's marks of stress, so that one vowel has one name."""
    return re.sub(r"(?<=^[A-Za-z]{2})[012]$", "", label.strip().lstrip("ˈˌ'\"%"))


def phone_class(label: str, among: Collection[str] = ()) -> str:
    """The manner of articulation: one of `CLASSES`. Affricates count as stops.

    A few labels depend on the alphabet: `Y` is a glide in ARPAbet and a vowel in SAMPA. Pass the
    set of a transcript's labels as `among` to settle it; alone, such a label is ARPAbet.
    """
    if is_silence(label):
        return "silence"
    bare = without_stress(label)
    if bare.lower() in _NOISES:
        return "other"
    if bare.lower() in _ARPABET and (len(bare) > 1 or _is_arpabet(among)):
        return _ARPABET[bare.lower()]
    first = bare[:1]
    return _SYMBOLS.get(first) or _SYMBOLS.get(unicodedata.normalize("NFD", first)[:1], "other")


def closure_place(label: str, among: Collection[str] = ()) -> str:
    """What closes in a stop or a nasal: "lips", "tongue_tip" or "tongue_body". Otherwise ""."""
    bare = without_stress(label)
    if phone_class(label, among) not in ("stop", "nasal"):
        return ""
    is_arpabet = bare.lower() in _ARPABET and (len(bare) > 1 or _is_arpabet(among))
    for place, (labels, symbols) in _CLOSURES.items():
        if bare.lower() in labels.split() if is_arpabet else bare[0] in symbols:
            return place
    return ""


def _is_arpabet(labels: Collection[str]) -> bool:
    """ARPAbet spells every vowel with two letters; the other alphabets spell most with one."""
    bare = {without_stress(label) for label in labels}
    arpabet = sum(_ARPABET.get(label.lower()) == "vowel" for label in bare)
    others = sum(
        label.lower() not in _ARPABET and _SYMBOLS.get(label[:1]) == "vowel" for label in bare
    )
    return arpabet >= others
