import pytest

from aai_jax.data import phones
from aai_jax.data.recording import Phone
from aai_jax.errors import InputError
from aai_jax.formats.alignments import read_phones, write_trans

TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 1
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "IntervalTier"
        name = "words"
        xmin = 0
        xmax = 1
        intervals: size = 1
        intervals [1]:
            xmin = 0
            xmax = 1
            text = "she"
    item [2]:
        class = "IntervalTier"
        name = "Phones"
        xmin = 0
        xmax = 1
        intervals: size = 2
        intervals [1]:
            xmin = 0
            xmax = 0.25
            text = "ʃ"
        intervals [2]:
            xmin = 0.25
            xmax = 1
            text = "iː"
"""
SHORT_TEXTGRID = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + (
    '0 1 <exists> 2 "IntervalTier" "words" 0 1 1 0 1 "she" '
    '"IntervalTier" "phones" 0 1 2 0 0.25 "ʃ" 0.25 1 "iː" '
).replace(" ", "\n")
SHE = (Phone(0, 0.25, "ʃ", "she"), Phone(0.25, 1, "iː", "she"))


@pytest.mark.parametrize("text", [TEXTGRID, SHORT_TEXTGRID], ids=["long", "short"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_textgrids_as_praat_saves_them(text, newline, encoding):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    assert read_phones("a.TextGrid", (mark + text.replace("\n", newline)).encode(encoding)) == SHE


def test_the_known_faults_of_trans_files():
    data = (
        b"0.0,0.5,sil,,,\r\n"
        b'0.5,0.7,w,well,"Well, he said, no,1\r\n'
        b"0.9,0.8,eh,well,ends before it starts,1\r\n\r\n"
        b"1.0,1.3,l,well,after a gap and overlapping the next,1\r\n"
        b"1.2,99,sil\r\n"
    )
    assert read_phones("a.trans", data) == (
        Phone(0, 0.5, "sil"),
        Phone(0.5, 0.7, "w", "well"),
        Phone(1.0, 1.2, "l", "well"),
        Phone(1.2, 99, "sil"),
    )


def test_written_phones_read_back(tmp_path):
    write_trans(tmp_path / "a.trans", SHE)
    assert read_phones("a.trans", (tmp_path / "a.trans").read_bytes()) == SHE


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.trans", "0,1,sil\n1,two,a\n", "a.trans, line 2"),
        ("a.TextGrid", "hello", "not a whole TextGrid"),
        ("a.TextGrid", TEXTGRID[:-30], "not a whole TextGrid"),
        ("a.TextGrid", TEXTGRID.replace("Phones", "Mary"), "no tier named phones.*data.tier"),
        ("a.phn", "0 800 h#\n800 a\n", "a.phn, line 2"),
        ("a.lab", "0 20 sil\n20 90 a\n", "does not fit the sound"),
    ],
)
def test_unreadable_alignments_are_named(name, text, message):
    with pytest.raises(InputError, match=message):
        read_phones(name, text.encode())


@pytest.mark.parametrize(
    ("manner", "labels"),
    [
        ("vowel", "AA1 iy ER0 ax ɑ̃ ˈiː ã ə aɪ @ E: 2 aU OY"),
        ("stop", "P jh t͡ʃ ɡ"),
        ("fricative", "SH hh ç x V"),
        ("nasal", "NG m ŋ"),
        ("approximant", "Y y R ɹ j"),
        ("silence", "sil SP h#"),
        ("other", "spn <unk>"),
    ],
)
def test_phone_classes(manner, labels):
    assert {phones.phone_class(label) for label in labels.split()} == {manner}


def test_the_other_labels_settle_the_alphabet():
    assert phones.is_vowel("y", among={"y", "a", "ʃ"})
    assert phones.is_vowel("Y", among={"Y", "OY", "aI", "@"})
    assert not phones.is_vowel("y", among={"y", "aa", "sh"})


def test_real_alignments(reference_data):
    path = reference_data / "rtmri/rainbow/rainbow.TextGrid"
    rainbow = read_phones(path.name, path.read_bytes())
    assert [(p.label, p.word) for p in rainbow[:3]] == [("", ""), ("HH", "when"), ("W", "when")]
    labels = {p.label for p in rainbow}
    assert all(phones.is_vowel(label, labels) == label[-1:].isdigit() for label in labels)
