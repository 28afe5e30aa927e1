import numpy as np
import pytest
import scipy.io

from aai_jax.errors import InputError
from aai_jax.formats.contours import read_contours, read_palate

POINTS = np.arange(1.0, 17).reshape(2, 4, 2) + 0.5


def saved(path, rows, delimiter=","):
    path.write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    return path


def aaa_fan(path, points, leading):
    padded = np.full((len(points), 42, 2), np.nan)
    padded[:, 10 : 10 + points.shape[1]] = points
    cells = np.where(np.isnan(padded), "*", padded.astype(str)).reshape(len(points), -1)
    return saved(path, [[*leading, *row] for row in cells], "\t")


def test_long_form_with_shuffled_points(tmp_path):
    rows = [["ɑ", f, p, *POINTS[f, p]] for p in (2, 0, 3, 1) for f in (0, 1)]
    read = read_contours(saved(tmp_path / "a.csv", [["Vowel", "Frame", "Point", "X", "Y"], *rows]))
    np.testing.assert_array_equal(read.points, POINTS)
    assert read.labels[["vowel", "frame"]].to_numpy().tolist() == [["ɑ", 0], ["ɑ", 1]]


def test_long_form_starts_a_contour_when_a_point_comes_again(tmp_path):
    rows = [[p, *POINTS[f, p]] for f in (0, 1) for p in range(4)]
    read = read_contours(saved(tmp_path / "a.csv", [["point", "x", "y"], *rows]))
    np.testing.assert_array_equal(read.points, POINTS)


def test_edgetrak_marks_a_lost_frame_with_zeros(tmp_path):
    rows = np.hstack([*POINTS, np.zeros((4, 2))])
    read = read_contours(saved(tmp_path / "a.CON", rows, "  "))
    np.testing.assert_array_equal(read.points, [*POINTS, np.full((4, 2), np.nan)])
    assert read.in_pixels


def test_getcontours_skips_untraced_frames(tmp_path):
    frames = [(POINTS[0], 7, "a"), (np.empty((0, 0)), 8, ""), (POINTS[1], 9, "")]
    fields = [("XY", object), ("FRAME", object), ("NOTE", object)]
    scipy.io.savemat(tmp_path / "a.mat", {"movie": np.array(frames, dtype=fields)})
    read = read_contours(tmp_path / "a.mat")
    np.testing.assert_array_equal(read.points, POINTS)
    assert read.labels[["vowel", "frame"]].to_numpy().tolist() == [["a", 7], ["", 9]]


def test_deeplabcut_keeps_confident_tongue_points(tmp_path):
    parts = ["vallecula", "tongueBody", "tongueTip", "hyoid"]
    likelihoods = np.ones((2, 4, 1))
    likelihoods[1, 1] = 0.1
    values = np.concatenate([POINTS, likelihoods], axis=-1).reshape(2, -1)
    header = [["scorer", *["net"] * 12], ["bodyparts", *np.repeat(parts, 3)]]
    rows = [*header, ["coords", *["x", "y", "likelihood"] * 4], *(["a.png", *v] for v in values)]
    read = read_contours(saved(tmp_path / "a.csv", rows))
    np.testing.assert_array_equal(read.points, np.where(likelihoods < 1, np.nan, POINTS)[:, :3])
    assert read.tip == -1


def test_aaa_with_a_header_and_other_splines(tmp_path):
    names = [
        f"{a}{i} DLC_{part}"
        for part, n in (("Tongue", 3), ("Hyoid", 1))
        for i in range(n)
        for a in "XY"
    ]
    header = ["Client family name", "Date Time of recording", "Annotation Title", *names]
    rows = [["s1", "1/2/2020 10:00", "a", *contour.ravel()] for contour in POINTS]
    read = read_contours(saved(tmp_path / "a.txt", [header, *rows], "\t"))
    np.testing.assert_array_equal(read.points, POINTS[:, :3])
    assert read.labels.loc[0, ["speaker", "token", "vowel"]].tolist() == rows[0][:3]


def test_aaa_fan_without_a_header(tmp_path):
    leading = ["s1", 1.5, "29/11/2016 15:10:47", "Dico pugu", "u", 74.9]
    path = aaa_fan(tmp_path / "a.tsv", POINTS, leading)
    read = read_contours(path)
    np.testing.assert_array_equal(read.points[:, 10:14], POINTS)
    assert np.isnan(read.points[:, 14:]).all()
    assert read.labels.loc[0, ["speaker", "token", "vowel"]].tolist() == leading[:5:2]
    np.testing.assert_array_equal(read_palate(path), POINTS[0])


def test_unknown_layouts_are_refused(tmp_path):
    (tmp_path / "a.mat").write_text("not MATLAB" * 20)
    faults = {
        tmp_path / "a.mat": "save it from MATLAB",
        saved(tmp_path / "a.con", [[1, 2, 3], [4, 5, 6]], " "): "odd number of columns",
        saved(tmp_path / "a.csv", [[1, 2, 3], [4, 5, 6]]): "no header",
        aaa_fan(tmp_path / "a.tsv", POINTS, ["s1", "u", "one", "two", 1]): "must start: speaker",
    }
    for path, message in faults.items():
        with pytest.raises(InputError, match=message):
            read_contours(path)


@pytest.mark.parametrize(
    ("name", "shape", "index", "point"),
    [
        ("coretta/it01-vowel-series.tsv", (1013, 42, 2), (0, 9), [24.8034, 8.4955]),
        ("formats/aaa_dlc.tsv", (521, 11, 2), (0, 10), [101.7845, 65.4124]),
        ("formats/slurp.con", (41, 39, 2), (1, 0), [367.87, 325.81]),
        ("formats/deeplabcut.csv", (29, 11, 2), (0, 1), [111.7887, 149.8274]),
    ],
)
def test_real_exports(reference_data, name, shape, index, point):
    points = read_contours(reference_data / "tongue" / name).points
    assert points.shape == shape
    np.testing.assert_allclose(points[index], point, atol=1e-4)
