import shutil

import numpy as np
import pandas as pd
import pytest

from aai_jax import phantom
from aai_jax.data.recording import Phone
from aai_jax.formats.audio import read_audio, write_wav
from aai_jax.formats.shapes import write_shapes
from aai_jax.formats.tongue.reading import Choice, read_shapes
from aai_jax.formats.tongue.sources import Setup, find_sources
from aai_jax.formats.video import read_video
from aai_jax.formats.video_writing import write_video
from aai_jax.formats.walls import read_landmarks, read_wall
from aai_jax.reports.overlay import draw_overlay, gaps_to_draw
from aai_jax.tongue.measures import Landmarks, measure
from aai_jax.tongue.tracing import Tongue, trace

G = [f"g{line}" for line in range(1, 14)]
XY = [f"{axis}{line}" for line in range(1, 14) for axis in "xy"]
MEASURES = ["lip_aperture", "velum_opening", "alveolar", "palatal", "velar", "pharyngeal"]


@pytest.fixture(scope="module")
def speech():
    return phantom.recording(0, 4)


def test_the_table_has_a_row_per_frame_and_the_vowels(cli, tmp_path, phantom_video, speech):
    wall, out = phantom_video.parents[1] / "wall.csv", tmp_path / "x.csv"
    cli("shapes", phantom_video, f"--wall={wall}", "--mm_per_pixel=2.9", f"--out={out}")
    table = pd.read_csv(out)

    assert list(table) == ["frame", "time", *G, *XY, *MEASURES, "vowel", "token", "phone", "word"]
    np.testing.assert_allclose(table["time"], np.arange(93) * 50 / 1159, atol=1e-4)
    distances, points = trace(speech.frames, read_wall(wall), 2.9)
    np.testing.assert_allclose(table[G], distances, atol=1e-3)
    np.testing.assert_allclose(table[XY], points.reshape(93, 26), atol=1e-3)
    measures = measure(speech.frames, distances, read_wall(wall), 2.9, read_landmarks(wall))
    np.testing.assert_allclose(table[MEASURES], pd.DataFrame(measures), atol=1e-3)
    for time, label, word in table[["time", "phone", "word"]].fillna({"word": ""}).to_numpy():
        near = [p for p in speech.phones if p.start - 1e-3 <= time <= p.end + 1e-3]
        assert (label, word) in [(phone.label, phone.word) for phone in near]
    vowels = [phone for phone in speech.phones if phone.label[0] in "aeiou"]
    tokens = table.groupby("token")
    assert list(tokens["vowel"].first()) == [phone.label for phone in vowels]
    assert all(tokens["time"].min() >= [phone.start for phone in vowels])
    assert all(tokens["time"].max() <= [phone.end for phone in vowels])


def test_a_folder_of_tables_feeds_the_tongue_model(cli, tmp_path, phantom_video):
    cli("shapes", *phantom_video.parent.iterdir(), "--wall=phantom", f"--out={tmp_path}")
    table = pd.concat(pd.read_csv(path) for path in sorted(tmp_path.iterdir()))
    table = table.dropna(subset="vowel")
    shapes = read_shapes(find_sources(tmp_path, Setup()), Choice()).shapes
    assert len(list(tmp_path.iterdir())) == 2
    np.testing.assert_allclose(shapes.mm, table[G])
    assert list(shapes.vowels) == list(table["vowel"])


def test_the_tongue_model_ignores_the_measures_phones_and_words(cli, tmp_path, phantom_video):
    new, old = tmp_path / "new" / "x.csv", tmp_path / "old" / "x.csv"
    cli("shapes", phantom_video, "--wall=phantom", f"--out={new}")
    old.parent.mkdir()
    pd.read_csv(new, dtype=str).drop(columns=[*MEASURES, "phone", "word"]).to_csv(old, index=False)
    first, second = (read_shapes(find_sources(path, Setup()), Choice()) for path in (new, old))
    pd.testing.assert_frame_equal(first.labels, second.labels)
    np.testing.assert_array_equal(first.shapes.mm, second.shapes.mm)


def test_a_phone_or_a_word_cannot_become_a_formula(tmp_path):
    tongue = Tongue(np.ones((2, 1)), np.ones((2, 1, 2)), None)
    write_shapes(tmp_path / "x.csv", tongue, 1.0, [Phone(0, 1, "@", "=a, b")])
    table = pd.read_csv(tmp_path / "x.csv", keep_default_na=False)
    assert table[["phone", "word"]].to_numpy().tolist() == [["'@", "'=a, b"], ["", ""]]


def test_a_repeated_vowel_is_two_tokens_with_one_name(tmp_path):
    phones = [Phone(0, 2, "AA1"), Phone(2, 3, "AA0"), Phone(3, 4, "Y"), Phone(5, 9, "IY2")]
    write_shapes(tmp_path / "x.csv", Tongue(np.ones((6, 1)), np.ones((6, 1, 2)), None), 1.0, phones)
    rows = [",".join(row.split(",")[5:7]) for row in (tmp_path / "x.csv").read_text().splitlines()]
    assert rows == ["vowel,token", "AA,1", "AA,1", "AA,2", ",", ",", "IY,3"]


def test_a_predicted_array_with_a_black_frame(cli, tmp_path, phantom_video, speech):
    frames = speech.frames / np.float32(255)
    frames[3] = 0
    np.save(tmp_path / "x.npy", frames)
    words = ("shapes", tmp_path / "x.npy", "--wall=phantom", f"--out={tmp_path / 'x.csv'}")
    with pytest.raises(SystemExit, match="--frame_rate"):
        cli(*words)
    cli(*words, "--frame_rate=10", f"--overlay={tmp_path / 'x.gif'}")
    assert (tmp_path / "x.csv").read_text().splitlines()[4] == "3,0.3" + "," * 45
    expected = trace(frames, phantom.wall(), 2.9).distances
    np.testing.assert_allclose(pd.read_csv(tmp_path / "x.csv")[G], expected, atol=1e-3)

    cli(
        *words,
        "--frame_rate=23.18",
        "--overwrite",
        f"--labels={min(phantom_video.parents[1].glob('trans/*'))}",
    )
    assert pd.read_csv(tmp_path / "x.csv")["token"].max() > 3


def test_a_header_that_the_sound_contradicts_is_questioned(cli, tmp_path, speech):
    write_video(tmp_path / "x.avi", speech.frames, 60)
    write_wav(tmp_path / "x.wav", speech.audio)
    words = ("shapes", tmp_path / "x.avi", "--wall=phantom", f"--out={tmp_path / 'x.csv'}")
    with pytest.raises(SystemExit, match=r"23\.25 fps would fit.*--frame_rate"):
        cli(*words)
    cli(*words, "--frame_rate=23.18")
    assert pd.read_csv(tmp_path / "x.csv")["time"].max() == pytest.approx(4, abs=0.05)


def test_the_overlay_has_every_frame_and_the_sound(cli, tmp_path, phantom_video, speech):
    overlay = tmp_path / "x.mp4"
    cli("shapes", phantom_video, "--wall=phantom", f"--out={tmp_path}", f"--overlay={overlay}")
    assert read_video(overlay).frames.shape == (93, 408, 408)
    assert read_audio(overlay).std() == pytest.approx(speech.audio.std(), rel=0.1)


def test_the_overlay_marks_the_very_pixel():
    frame = np.zeros((1, 68, 68))
    frame[0, 60, 10] = 1
    (bare,) = draw_overlay(frame, phantom.wall(), np.full((1, 13, 2), np.nan), side=340)
    (marked,) = draw_overlay(frame, phantom.wall(), np.full((1, 13, 2), (10.0, 60.0)), side=340)
    spot, dot = (bare == 255).all(axis=-1), (marked == (0xF0, 0xB0, 0)).all(axis=-1)
    np.testing.assert_allclose(np.argwhere(dot).mean(axis=0), np.argwhere(spot).mean(axis=0))


def test_the_overlay_draws_the_lips_gap_at_its_true_size():
    lips = np.array([17.0, 29.0])
    measures = {"lip_aperture": np.array([29.0, np.nan])}
    gaps = gaps_to_draw(measures, phantom.wall(), 2.9, Landmarks(lips))
    frames, points = np.zeros((2, 68, 68)), np.full((2, 13, 2), np.nan)
    drawn, black = (
        (image == (0xFF, 0x6E, 0xB4)).all(axis=-1)
        for image in draw_overlay(frames, phantom.wall(), points, side=340, gaps=gaps)
    )
    drawn[:30] = False  # the printed value
    bar = (np.argwhere(drawn)[:, ::-1] - 2) / 5
    np.testing.assert_allclose(bar.mean(axis=0), lips, atol=0.3)
    assert np.hypot(*np.ptp(bar, axis=0)) == pytest.approx(10, abs=1.2)
    assert not black.any()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("x.avi --wall=wall.csv --out=x.csv", "give --mm_per_pixel"),
        ("x.avi --wall=wall.csv --mm_per_pixel=nan --out=x.csv", "positive number"),
        ("x.avi --wall=wall.csv --mm_per_pixel=0.29 --out=x.csv", "x.avi: .* 13 mm long"),
        ("x.avi --wall=wall.csv --mm_per_pixel=2.9 --out=wall.csv", "would be overwritten"),
        ("x.avi --wall=phantom --out=x.csv --overlay=x.avi", "would be overwritten"),
        ("x.avi --wall=phantom --out=x.csv --overlay=x.png", "--overlay must end"),
        ("x.avi --wall=phantom --out=x.avi", "give --out"),
        ("x.avi --wall=phantom", "give --out"),
        ("x.avi x.npy --wall=phantom --out=all", "one name"),
        ("x.avi x.npy --wall=phantom --out=x.csv", "a folder for several"),
        ("x.npy --wall=phantom --out=x.csv", "not a whole NumPy array"),
        ("y.avi --wall=phantom --out=x.csv", "does not exist"),
        (". --wall=phantom --out=x.csv", "is a folder"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(
    cli, tmp_path, monkeypatch, phantom_video, words, message
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(phantom_video, "x.avi")
    shutil.copy(phantom_video.parents[1] / "wall.csv", "wall.csv")
    (tmp_path / "x.npy").write_text("not an array")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(SystemExit, match=message):
        cli("shapes", *words.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_textgrid_beside_a_real_video_labels_it(cli, tmp_path, reference_data):
    wall = tmp_path / "wall.csv"
    wall.write_text("x,y\n31,37\n35,33\n39,30\n45,29.5\n51,30.5\n56,33\n60,39\n63,46\n64,53\n")
    video = reference_data / "rtmri/rainbow/rainbow.mp4"
    cli("shapes", video, f"--wall={wall}", "--mm_per_pixel=2.4", f"--out={tmp_path}")
    vowels = pd.read_csv(tmp_path / "rainbow.csv").groupby("vowel")[G].mean()
    assert vowels.loc["IY", "g4"] < vowels.loc["AA", "g4"] - 5
    assert vowels.loc["IY", "g10"] > vowels.loc["AA", "g10"] + 5
