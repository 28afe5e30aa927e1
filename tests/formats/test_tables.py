import numpy as np
import pytest

from aai_jax.errors import InputError
from aai_jax.formats.tables import read_table
from aai_jax.formats.walls import read_landmarks, read_wall

CLEAN = "vowel,g1,g2\nø,1.5,20.25\næ,3,-4.125\nø,,6.5\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "classic mac": CLEAN.replace("\n", "\r").encode(),
    "decimal commas": SEMICOLONS.encode(),
    "title": f"Vowels, 2nd session\n\n{SEMICOLONS}".encode(),
    "sep line": f"sep=;\n{SEMICOLONS}".encode(),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n").encode(),
    "empty columns": CLEAN.replace("\n", ",,\n").encode(),
    "header": CLEAN.replace("vowel,g1,g2", " Vowel , G1 (mm),G2 ").encode(),
    "repeated header": CLEAN.replace("æ", "vowel,g1,g2\næ").encode(),
    "quoted commas": 'vowel,g1,g2\nø,"1,5","20,25"\næ,3,"-4,125"\nø,NA,"6,5"\n'.encode(),
    "aligned": "vowel  g1   g2\nø      1.5  20.25\næ      3    -4.125\nø      *    6.5\n".encode(),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}").encode(),
}


def saved(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_table(tmp_path, form):
    table = read_table(saved(tmp_path, SAVED[form])).under_header("g1")
    assert list(table.text("vowel")) == ["ø", "æ", "ø"]
    expected = [[1.5, 20.25], [3, -4.125], [np.nan, 6.5]]
    np.testing.assert_array_equal(table.numbers(["g1", "g2"]), expected)


def test_labels_survive_late_ipa_and_spreadsheet_guards(tmp_path):
    path = saved(tmp_path, "vowel,g1\n" + "a,1\n" * 60_000 + "ɑ̃ː,2\n'@,3\n007,4\n")
    assert list(read_table(path).under_header("g1").text("vowel")[-3:]) == ["ɑ̃ː", "@", "007"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("g1,g2\n1,2\n\n3,4o\n", r"table.csv, line 4: column g2: '4o' is not a number"),
        ("g1,g2\n1,2\ninf,4\n", "line 3: column g1: 'inf' is not a number"),
        ("g1,g2\n1,2\n3,5,4,5\n", "line 3: more cells than the header's 2"),
        ("g1;g2\n1.5;2.5\n1,234;4.5\n", "line 3: column g1: '1,234' has a comma"),
        ("g1,g2,G2\n1,2,3\n", "line 1: two columns are named 'g2'"),
        ("\n\n", "is empty"),
        (b"PK\x03\x04\x14\x00\x06\x00", "save it as CSV"),
    ],
)
def test_faults_are_named_with_their_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, content)).under_header("g1").numbers(["g1", "g2"])


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n10,20.5\n30,15\n40,50\n",
        "10,20.5\n30,15\n40,50\n",
        "10;20,5\n30;15\n40;50\n",
        " ,Y,X\n1,20.5,10\n2,15,30\n3,,\n4,50,40\n",
        "x,y\n40,50\n30,15\n10,20.5\n",
        "part,x,y\nlips,5,22\nwall,10,20.5\n,30,15\n Velum ,39,18\nWALL,40,50\n",
    ],
)
def test_a_wall_runs_from_the_teeth_to_the_pharynx(tmp_path, content):
    assert read_wall(saved(tmp_path, content)).tolist() == [[10, 20.5], [30, 15], [40, 50]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "no columns named x and y"),
        ("x,y\n1,2\n1,2\n3,4\n", "fewer than 3"),
        ("x,y\n1,2\n3,\n5,6\n", "line 3: a point needs both"),
        ("x,y,part\n1,2,lips\n3,4,wall\n5,6,lips\n", "line 4: a second lips point"),
        ("x,y,part\n1,2,wall\n3,4,lip\n", "line 3: the part 'lip' is not wall, lips or velum"),
        ("x,y,part\n1,2,wall\n3,4,wall\n5,6,velum\n", "fewer than 3"),
        ("x,y,kind\n1,2,wall\n3,4,wall\n5,6,lips\n", "name the column 'kind' part"),
    ],
)
def test_a_faulty_wall_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_wall(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("", {}),
        (",,lips\n", {}),
        ("39,18,velum\n", {"velum": [39, 18]}),
        ("39,18,Velum\n5,22.5,lips\n", {"lips": [5, 22.5], "velum": [39, 18]}),
    ],
)
def test_a_wall_may_have_either_landmark(tmp_path, rows, expected):
    path = saved(tmp_path, "x,y,part\n10,20,wall\n30,15,wall\n40,50,wall\n" + rows)
    assert {part: xy.tolist() for part, xy in read_landmarks(path).given().items()} == expected
