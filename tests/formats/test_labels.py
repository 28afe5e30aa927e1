"""TextGrids as Praat reads them, the choice of tiers, and TIMIT's, HTK's and ESPS's labels."""

import logging
import shutil
import subprocess

import pytest

from aai_jax.data.recording import Phone, Recording
from aai_jax.errors import InputError
from aai_jax.formats.alignments import read_phones
from aai_jax.formats.corpus import find_corpus, read_corpus
from aai_jax.formats.textgrid import read_tiers
from aai_jax.inversion.speech import speech_mask
from tests.media import ramp, save_take, tone

HEADER = 'File type = "ooTextFile"\nObject class = "TextGrid"\n'
AWKWARD = HEADER + (
    'xmin = -0.25 ! A comment with 7 and "quotes".\nxmax = 1e0\ntiers? <exists>\nsize = 2\n'
    'item [1]:\nclass = "TextTier"\nname = "marks"\n-0.25\n1\n1\ntime = 0.3\nmark = "H"\n'
    'item [2]:\n"IntervalTier"\n"phones"\n-0.25\n1\n4\n-0.25\n5e-05\n"M"\n'
    '5e-05\n0.2\n"say ""xmin = 3"" !"\n0.2\n0.5\n"two\nlines"\n0.5\n1\n"ʃ𝄞"'
)
SAVE_EACH_FORM = """
Read from file: "awkward.TextGrid"
Save as text file: "long"
Save as short text file: "short"
Save as chronological text file: "chronological"
Save as binary file: "binary"
count = Get number of intervals: 2
for i to count
    start = Get start time of interval: 2, i
    label$ = Get label of interval: 2, i
    appendInfo: start, "|", label$, "|"
endfor
"""
MOO = (Phone(0, 0.2, "sil"), Phone(0.2, 0.5, "m"), Phone(0.5, 1, "uw"))


def textgrid(tiers):
    """Each tier's labels, given between bars, share one second equally."""
    text = f"{HEADER}0 1 <exists> {len(tiers)}\n"
    for name, joined in tiers.items():
        labels = joined.split("|")
        text += f'"IntervalTier" "{name}" 0 1 {len(labels)}\n'
        for i, label in enumerate(labels):
            text += f'{i / len(labels)} {(i + 1) / len(labels)} "{label}"\n'
    return text.encode()


def labels(tiers, tier=""):
    return [phone[2:] for phone in read_phones("a.TextGrid", textgrid(tiers), tier)]


@pytest.mark.skipif(not shutil.which("praat_nogui"), reason="Praat is not on PATH")
def test_a_textgrid_is_read_as_praat_reads_it_in_every_form(tmp_path):
    (tmp_path / "awkward.TextGrid").write_text(AWKWARD)
    (tmp_path / "a.praat").write_text(SAVE_EACH_FORM)
    command = ["praat_nogui", "--no-pref-files", "--run", tmp_path / "a.praat"]
    fields = subprocess.check_output(command, text=True).split("|")[:-1]
    expected = [*zip(map(float, fields[::2]), fields[1::2], strict=True)]
    for form in ("awkward.TextGrid", "long", "short", "chronological", "binary"):
        _, phones = read_tiers(form, (tmp_path / form).read_bytes())
        assert [(it.start, it.text) for it in phones.intervals] == expected


def test_signs_exponents_and_the_last_interval_survive():
    phones = read_phones("a.TextGrid", AWKWARD.encode())
    assert (phones[0], phones[-1]) == (Phone(-0.25, 5e-05, "M"), Phone(0.5, 1, "ʃ𝄞"))


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [
        ({"words": "under|oak"}, [("", "under"), ("", "oak")]),
        ({"sentence": "an oak", "Word": "an|oak"}, [("", "an"), ("", "oak")]),
        ({"phones": "m|u", "phono": "m u"}, [("m", ""), ("u", "")]),
        ({"Mary": "m|uː"}, [("m", ""), ("uː", "")]),
        ({"phonation": "a|b|c", "segments": "m|u"}, [("m", ""), ("u", "")]),
        ({"ORT-MAU": "moo", "KAN-MAU": "m u", "MAU": "m|u"}, [("m", "moo"), ("u", "moo")]),
        ({"bob - phones": "", "bob - words": "x", "ann - phones": "a"}, [("a", "")]),
    ],
)
def test_tiers_are_told_by_their_names_or_their_labels(tiers, expected):
    assert labels(tiers) == expected


@pytest.mark.parametrize(
    "tiers",
    [{"Mary": "under|my|oak"}, {"tones": "H|L"}, {"takes": "1|2"}, {"segments": "on the mat"}],
)
def test_a_lone_tier_is_not_taken_for_phones(tiers):
    with pytest.raises(InputError, match=r"no tier named phones.*data\.tier"):
        labels(tiers)


def test_two_speakers_are_a_question_and_each_keeps_their_own_words(caplog):
    tiers = {"ann - words": "oh", "ann - phones": "OW", "bob - words": "me", "bob - phones": "M|IY"}
    with pytest.raises(InputError, match="'ann - phones', 'bob - phones'; say which"):
        labels(tiers)
    with caplog.at_level(logging.INFO, "aai_jax"):
        for answer in ("bob", "Bob - phones", "4"):
            assert labels(tiers, answer) == [("M", "me"), ("IY", "me")]
    assert "left out: 'ann - words', 'ann - phones'" in caplog.text


def test_words_alone_say_where_the_speech_is():
    phones = read_phones("a.TextGrid", textgrid({"words": "|oak"}))
    recording = Recording("a", tone(1), ramp(4), 4.0, phones)
    assert speech_mask(recording, 0.0).tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.PHN", "0 3200 sil\n3200 8000 m\n8000 16000 uw\n"),
        ("a.phn", "0 4000 sil\n4000 10000 m\n10000 20000 uw\n"),
        (
            "a.lab",
            "0 2000000 sil -31.5\n2000000 5000000 sil-m+uw\n5000000 10000000 x^m-uw+x=x\n.\n",
        ),
        (
            "a.lab",
            '#!MLF!#\n"*/a.rec"\n0 2000000 s2 -1 sil\n2000000 3000000 s2 m\n3000000 5000000 s3\n'
            "5000000 10000000 s2 uw\n///\n0 1 a",
        ),
        ("a.lab", "0\t0.2\tsil\r\n0.2\t0.5\tm\r\n0.5\t1\tuw"),
        ("a.lab", "separator ;\nnfields 1\n#\n 0.2 26 sil\n 0.5 26 m\n 1.0 26 uw\n"),
    ],
)
def test_timit_htk_and_esps_labels(name, text):
    assert read_phones(name, text.encode(), seconds=1.0) == MOO


def test_a_corpus_finds_them_and_passes_over_an_aligners_text(tmp_path):
    for name, text in {"a.phn": "0 8000 m\n8000 16000 uw\n", "b.lab": "Moo, she said."}.items():
        save_take((tmp_path / name).with_suffix(".avi"))
        (tmp_path / name).write_text(text)
    (a, b), skipped = read_corpus(find_corpus(tmp_path))
    assert ([it.label for it in a.phones], b.phones, skipped) == (["m", "uw"], (), [])


def test_audacitys_labels_are_in_seconds_and_its_phrases_are_no_phones():
    phones = read_phones("a.lab", b"0.000000\t1.000000\tsh\n1.000000\t2.000000\tthe cats")
    assert phones == (Phone(0, 1, "sh"), Phone(1, 2, "", "the cats"))
