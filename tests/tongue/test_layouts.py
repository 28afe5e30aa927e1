"""The same contours, in the layouts that trackers and labs save them in."""

import logging

import numpy as np
import pandas as pd
import pytest

import aai_jax
from aai_jax.errors import InputError
from aai_jax.formats.contours import Hints, read_contours

ANGLES = np.linspace(0.9, -1.3, 21)  # From straight up.
RADII = 50 + np.random.default_rng(0).normal(0, 3, (12, 1)) * np.cos(3 * ANGLES)
POINTS = RADII[..., None] * np.stack([np.sin(ANGLES), np.cos(ANGLES)], axis=-1)
SHAPE, POINT = np.indices(RADII.shape).reshape(2, -1)
LONG = pd.DataFrame({"x": POINTS[..., 0].ravel(), "y": POINTS[..., 1].ravel()})


@pytest.fixture
def saved(tmp_path):
    def save(table, name="a.csv", **options):
        table.to_csv(tmp_path / name, **{"index": False} | options)
        return tmp_path / name

    return save


def aaa(headings, *blocks):
    rows = (["Doe, J", "1/2/2020", index / 10, *row] for index, row in enumerate(np.hstack(blocks)))
    first = "Client Surname, given names\tDate and time of recording\tTime of sample in recording"
    return "\n".join(["\t".join([first, *headings]), *("\t".join(map(str, it)) for it in rows)])


@pytest.mark.parametrize(
    "table",
    [
        LONG.assign(uniqueframe=SHAPE),
        LONG.assign(sure=POINT // 5, image=[f"{n}.png" for n in SHAPE]),
        LONG.assign(frame=SHAPE, point=POINT).melt(["frame", "point"], var_name="coord"),
        (7 * LONG).assign(FRAME=SHAPE, TIME=0, NOTE="", POINT=POINT, mmX=LONG.x, mmY=LONG.y),
        LONG.assign(day=SHAPE // 2, moment=SHAPE % 2).iloc[np.argsort(POINT, kind="stable")],
        pd.concat([LONG.assign(id=SHAPE, spline="Tongue"), LONG.assign(id=0, spline="Palate")]),
        LONG.add_suffix("_px").assign(id=SHAPE),
    ],
    ids=["mtracker", "own column", "by coordinate", "getcontours", "by point", "palate", "units"],
)
def test_long_tables(saved, table):
    np.testing.assert_allclose(read_contours(saved(table)).points, POINTS)


@pytest.mark.parametrize("header", [False, [f"{axis}{n}" for n in range(12) for axis in "XY"]])
def test_edgetraks_layout_needs_no_suffix(saved, header):
    found = read_contours(saved(pd.DataFrame(np.hstack(POINTS + 99)), header=header))
    np.testing.assert_allclose(found.points, POINTS + 99)
    assert found.in_pixels


def test_aaas_blocks_polar_or_not(tmp_path):
    def block(kind, spline="Tongue"):
        return f'{kind} values of spline "{spline}"'

    angles, counts = np.tile(ANGLES, (12, 1)), np.full((12, 1), 21)
    layouts = [
        aaa(
            ['Number of points of spline "Tongue"', block("R mm"), block("Angle")],
            counts,
            RADII,
            angles,
        ),
        aaa(
            [block("R mm", "Roof"), block("Angle"), block("R mm")],
            0 * RADII,
            np.degrees(angles),
            RADII,
        ),
        aaa([block("X,Y"), block("Confidence")], POINTS.reshape(12, -1), 0 * RADII + 90),
    ]
    for text in layouts:
        (tmp_path / "a.csv").write_text(text)
        np.testing.assert_allclose(read_contours(tmp_path / "a.csv").points, POINTS)
    assert len(aai_jax.load_corpus(tmp_path / "a.csv").shapes.mm) == 12


def test_trackers_pixels_are_never_taken_for_millimetres(saved):
    getcontours = LONG.assign(FRAME=SHAPE, TIME=0, NOTE="", POINT=POINT)
    for table in (LONG.assign(uniqueframe=SHAPE), getcontours):
        with pytest.raises(InputError, match="its points are pixels"):
            aai_jax.load_corpus(saved(table))
    both = saved(getcontours.assign(mmX=LONG.x / 2, mmY=LONG.y / 2))
    np.testing.assert_allclose(read_contours(both, hints=Hints(has_scale=True)).points, POINTS)


def test_contours_that_nothing_tells_apart_are_a_question(saved):
    with pytest.raises(InputError, match=r"data\.columns=contour=NAME"):
        read_contours(saved(LONG))


def test_columns_that_are_left_are_logged_and_a_setting_names_them(saved, caplog):
    table = LONG.assign(frame=1, rep=SHAPE % 6, segment="f", target=np.where(SHAPE < 6, "a", "i"))
    path = saved(table.assign(point=POINT).rename(columns={"x": "Across"}))
    with caplog.at_level(logging.INFO, "aai_jax"):
        labels = aai_jax.load_corpus(path, columns="x=across").shapes.labels
    assert "vowel is segment; left out: target" in caplog.text
    assert (set(labels["vowel"]), labels["token"].nunique()) == ({"f"}, 12)
    labels = aai_jax.load_corpus(path, columns="x=across,vowel=target").shapes.labels
    assert set(labels["vowel"]) == {"a", "i"}


def test_deeplabcuts_parts_must_be_a_tongue(saved):
    names = pd.MultiIndex.from_product([["me"], [f"p{n}" for n in range(21)], ["x", "y"]])
    table = pd.DataFrame(POINTS.reshape(12, -1), columns=names)
    path = saved(table.rename_axis(columns=["scorer", "bodyparts", "coords"]), index=True)
    with pytest.raises(InputError, match=r"named as a tongue.*data\.parts"):
        read_contours(path)
    np.testing.assert_allclose(read_contours(path, hints=Hints(parts="p?,p1?,p20")).points, POINTS)
    with pytest.raises(InputError, match="comes back on itself"):
        aai_jax.load_corpus(path, parts="p?,p1?,p20,p0", scale=1)


def test_gaps_cost_their_contours_and_never_the_other_speakers(saved, tmp_path):
    table = LONG.assign(token=SHAPE, point=POINT)
    torn = table.assign(x=table.x.mask((SHAPE < 3) & (abs(POINT - 10) < 3)))
    scraps = table.assign(x=table.x.mask(abs(POINT - 2 * SHAPE) > 4))
    saved(torn.assign(speaker="ann"), "ann.csv")
    saved(scraps.assign(speaker="bob"), "bob.csv")
    corpus = aai_jax.load_corpus(tmp_path, tongue_length=100, tip="left")
    assert corpus.shapes.labels["speaker"].tolist() == ["ann"] * 9
    assert "3 contours are broken by a long gap" in corpus.notes[0]
    assert any(note.startswith("bob.csv is left out") for note in corpus.notes)


@pytest.mark.parametrize(
    ("name", "scale", "count"),
    [
        ("uniqueframe", 0.3, 36),
        ("fan_with_gaps.tsv", 0, 18),
        ("aaa_polar.csv", 0, 12),
        ("pairs_of_columns.csv", 0.3, 12),
        ("coord_rows.csv", 0, 12),
        ("segment_column.csv", 0, 12),
    ],
)
def test_the_awkward_contours(reference_data, name, scale, count):
    corpus = aai_jax.load_corpus(reference_data / "awkward/contours" / name, scale=scale)
    assert len(corpus.shapes.mm) == count
