import numpy as np
import pandas as pd
import pytest

from aai_jax.data.tongue.geometry import schematic, without_strays
from aai_jax.errors import InputError
from aai_jax.formats.tongue.loading import load_shapes
from aai_jax.formats.tongue.measuring import measure
from aai_jax.formats.tongue.reading import Choice, read_shapes
from aai_jax.formats.tongue.sources import Setup, find_sources
from aai_jax.presets.tongue import tongue

GAPS = np.linspace(5, 16, 12)
COLUMNS = [f"g{line + 1}" for line in range(13)]


def arc(radius, degrees=(140, -10)):
    """In the standard frame: the tip on the left, y up."""
    angles = np.radians(np.linspace(*degrees, 50))
    return radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def write_contours(path, to_file=(1, 1), step=1):
    frames = [
        pd.DataFrame(arc(55 - gap)[::step] * to_file, columns=["x", "y"]).assign(frame=frame)
        for frame, gap in enumerate(GAPS)
    ]
    pd.concat(frames).to_csv(path, index=False)
    return path


def write_wall(path, to_file=(1, 1), step=1):
    points = arc(55, (170, -30))[::step] * to_file
    pd.DataFrame(points, columns=["x", "y"]).to_csv(path, index=False)
    return str(path)


def write_table(path, mm=None, **labels):
    mm = GAPS[:, None] + np.arange(13) if mm is None else mm
    pd.DataFrame(mm, columns=COLUMNS[: mm.shape[1]]).assign(**labels).to_csv(path, index=False)
    return path


def read(path, choice=None, **setup):
    return measure(read_shapes(find_sources(path, Setup(**setup)), choice or Choice()), 13)


def load(path, seed=0, **settings):
    data = tongue().data
    data.update(path=str(path), **settings)
    return load_shapes(data, seed)


@pytest.mark.parametrize("to_file", [(1, 1), (-1, 1), (4, -4), (-4, -4)])
@pytest.mark.parametrize(("step", "wall_step"), [(1, 1), (-1, 1), (1, -1)])
def test_distances_ignore_axes_order_and_scale(tmp_path, to_file, step, wall_step):
    wall = write_wall(tmp_path / "wall.csv", to_file, wall_step)
    path = write_contours(tmp_path / "a.csv", to_file, step)
    corpus = read(path, wall=wall, scale=1 / abs(to_file[0]))
    np.testing.assert_allclose(corpus.shapes.mm, np.tile(GAPS[:, None], 13), atol=0.1)
    x, y = corpus.geometry[""].grid.origins[[0, -1]].T
    assert np.degrees(np.arctan2(y, x)) == pytest.approx([137, -7], abs=4)  # The observed span.


def test_a_fan_measures_inwards_like_a_wall(tmp_path):
    corpus = read(write_contours(tmp_path / "a.csv"))
    assert corpus.geometry[""].convention == "fan"
    assert (np.diff(corpus.shapes.mm, axis=0) > 0).all()
    points = corpus.geometry[""].grid.points(corpus.shapes.mm)
    np.testing.assert_allclose(np.linalg.norm(points, axis=-1).T - 55 + GAPS, 0, atol=0.1)


def test_tongue_length_sets_the_scale(tmp_path):
    wall = write_wall(tmp_path / "wall.csv", (5, 5))
    length = np.radians(150) * np.median(55 - GAPS)
    corpus = read(write_contours(tmp_path / "a.csv", (5, 5)), wall=wall, tongue_length=length)
    np.testing.assert_allclose(corpus.shapes.mm[:, 6], GAPS, atol=0.1)
    with pytest.raises(InputError, match=r"mm long; give data\.scale"):
        read(tmp_path / "a.csv")


def test_level_ends_need_the_tip_named(tmp_path):
    pd.DataFrame(arc(40, (150, 30)), columns=["x", "y"]).to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match=r"data\.tip"):
        read(tmp_path / "a.csv")
    assert "tip is to the right" in read(tmp_path / "a.csv", tip="right").notes[0]


def test_lone_points_and_long_gaps_are_not_bridged():
    contour = arc(40)
    contour[[1, 2, 20, *range(38, 47)]] = np.nan
    kept = np.flatnonzero(~np.isnan(without_strays(contour[None])[0, :, 0]))
    assert kept.tolist() == [*range(3, 20), *range(21, 38)]


def test_a_manifest_labels_scales_and_walls_its_files(tmp_path):
    for name, size in (("a", 1), ("b", 4), ("c", 4)):
        write_contours(tmp_path / f"{name}.csv", (size, -size))
        write_wall(tmp_path / f"wall{size}.csv", (size, -size))
    (tmp_path / "manifest.csv").write_text(
        "File;Speaker;Vowel;Wall;Scale\n"
        "a.csv;Zoë;ɑ;wall1.csv;\nb.csv;2;i;wall4.csv;0,25\nc.csv;2;u;wall4.csv;0,25\n",
        encoding="utf-8",
    )
    shapes = read(tmp_path).shapes
    np.testing.assert_allclose(shapes.mm[:, 6], np.tile(GAPS, 3), atol=0.1)
    tokens = shapes.labels.drop_duplicates("token")
    assert tokens[["speaker", "vowel"]].to_numpy().tolist() == [
        ["Zoë", "ɑ"],
        ["2", "i"],
        ["2", "u"],
    ]
    assert len(read(tmp_path, Choice(speaker="zoë")).shapes) == 12


def test_traced_frames_keep_vowels_and_bring_their_own_lines(tmp_path):
    grid, mm = schematic(13).grid, GAPS[:, None] + np.arange(13)
    pixels = grid.points(mm) * [1, -1] / 2.9
    places = {f"{a}{i + 1}": pixels[:, i, j] for i in range(13) for j, a in enumerate("xy")}
    mm[1] = np.nan
    vowels = [*"aaa", "", "", *"iiii", "", *"aa"]
    corpus = read(write_table(tmp_path / "a.csv", mm, frame=range(12), vowel=vowels, **places))
    assert corpus.shapes.labels.groupby("token", sort=False).size().tolist() == [2, 4, 2]
    assert "3 frames outside vowels" in corpus.notes[0]
    assert "a.csv, line 3" in corpus.notes[1]
    np.testing.assert_allclose(corpus.geometry[""].grid, grid, atol=1e-6)
    assert len(read(tmp_path / "a.csv", Choice(vowels_only=False)).shapes) == 11


def test_times_tell_which_rows_are_one_token(tmp_path):
    times = np.repeat([0, 5, 9], 4) + np.tile(np.arange(4), 3) / 23
    shapes = read(write_table(tmp_path / "a.csv", time=times, vowel="a")).shapes
    assert shapes.labels.groupby("token").size().tolist() == [4, 4, 4]


def test_a_speaker_named_like_a_column_is_no_header(tmp_path):
    path = write_contours(tmp_path / "a.csv")
    pd.read_csv(path).assign(speaker="G1").to_csv(path, index=False)
    assert list(read(path).geometry) == ["G1"]


def test_a_summary_row_is_no_speaker_but_initials_are(tmp_path):
    path = write_table(tmp_path / "a.csv", speaker=["SD"] * 11 + ["Mean"])
    pd.read_csv(path).set_index("speaker").to_csv(path)
    assert read(path).shapes.speakers.tolist() == ["SD"] * 11


def test_tables_have_any_number_of_lines_and_any_stated_unit(tmp_path):
    mm = GAPS[:, None] + np.arange(5)
    np.testing.assert_allclose(
        read(write_table(tmp_path / "a.csv", mm / 10), scale=10).shapes.mm, mm
    )
    with pytest.raises(InputError, match=r"has 5 grid lines; data\.lines=8 is for contours"):
        load(write_table(tmp_path / "a.csv", mm), lines=8)


def test_a_film_may_hold_a_swallow(tmp_path):
    mm = GAPS[:, None] + np.arange(13)
    mm[4] = 0.5
    assert len(read(write_table(tmp_path / "a.csv", mm, frame=range(12))).shapes) == 12


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t / 10, "line 2: .* too small for millimetres"),
        (lambda t: t.div([1] * 11 + [10], axis=0), "line 13: .* in the same unit"),
        (lambda t: t.replace(27.0, 999), "line 12: column g13: 999 cannot be millimetres"),
        (lambda t: t.drop(columns="g4"), "no column g4"),
        (lambda t: t.assign(g4=None), "column g4 holds no values"),
        (lambda t: t.assign(split="tran"), "line 2: the split 'tran'"),
        (lambda t: t.assign(split=["train"] * 11 + [""]), "line 13: no split"),
        (lambda t: t.assign(split=["train", "test"] * 6, token=1), "token '1' is in two splits"),
        (lambda t: t.assign(speaker=["s"] + [""] * 11), "line 3: no speaker"),
        (lambda t: t.assign(split="train"), "12 training and 0 test"),
        (lambda t: t[:0], "holds no shape"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, change, message):
    path = write_table(tmp_path / "a.csv")
    change(pd.read_csv(path)).to_csv(path, index=False)
    with pytest.raises(InputError, match=message):
        load(path)


def test_a_row_that_is_left_out_needs_no_split(tmp_path):
    mm = GAPS[:, None] + np.arange(13)
    mm[0, 3] = np.nan
    path = write_table(tmp_path / "a.csv", mm, split=[""] + ["train"] * 8 + ["test"] * 3)
    np.testing.assert_allclose(load(path).shapes.mm, mm[1:])


def test_splits_keep_tokens_whole_and_speakers_and_vowels_even(tmp_path):
    labels = pd.MultiIndex.from_product([[*"AB"], [*"aiu"], range(4), range(3)]).to_frame(
        index=False
    )
    path = write_table(
        tmp_path / "a.csv",
        np.full((72, 13), 9.0),
        speaker=labels[0],
        vowel=labels[1],
        token=labels[1] + labels[2].astype(str),
    )
    first, second = (load(path, seed).shapes.labels for seed in (0, 1))
    assert (first.groupby(["speaker", "token"])["split"].nunique() == 1).all()
    assert (first.groupby(["speaker", "vowel", "split"]).size() == 6).all()
    assert not first.equals(second)


def test_real_contours_agree_with_the_table_derived_from_them(reference_data):
    folder = reference_data / "tongue/coretta"
    measured = read(folder / "it01-vowel-series.tsv", wall=str(folder / "it01-palate.tsv")).shapes
    table = read(folder / "it01_distances.csv").shapes
    for vowel in "aOu":
        ours, theirs = (s.mm[s.vowels == vowel].mean(axis=0) for s in (measured, table))
        assert ours.min() == pytest.approx(theirs.min(), abs=1.5)


@pytest.mark.parametrize(("name", "count"), [("slurp.con", 40), ("getcontours.mat", 30)])
def test_real_pixels_need_a_scale(reference_data, name, count):
    path = reference_data / "tongue/formats" / name
    with pytest.raises(InputError, match="pixels"):
        read(path)
    assert read(path, scale=0.2).shapes.mm.shape == (count, 13)
