import dataclasses
from xml.etree import ElementTree

import numpy as np
import pytest

import aai_jax
from aai_jax import phantom
from aai_jax.data.recording import Phone, Recording
from aai_jax.errors import InputError
from aai_jax.inversion import moments
from aai_jax.inversion.audit.findings import Finding, HeadMove, Problem, Segment
from aai_jax.inversion.cropping import Crop, vocal_tract
from aai_jax.reports import frames
from tests.cli.conftest import NAMES


def texts(svg):
    return [it.text for it in ElementTree.parse(svg).iterfind(".//{*}text")]


def stretched(frame):
    return (frame - frame.min()) / np.ptp(frame)


def test_phones_come_from_the_test_split_with_the_models_own_prediction(trained, tmp_path):
    source = phantom.recording(4, 8)
    token = next(it for it in source.phones if it.label in ("aa", "ae", "ah", "iy", "uw"))
    (moment,) = aai_jax.figure(trained, tmp_path / "x.svg", phones=[token.label])
    assert moment.frame == round((token.start + token.end) / 2 * source.frame_rate)
    assert (moment.recording.endswith(NAMES[4]), moment.split) == (True, "test")
    np.testing.assert_allclose(moment.real, stretched(source.frames[moment.frame]), atol=1e-6)
    predicted = aai_jax.load(trained).predict(source.audio, 20_000)[moment.frame]
    np.testing.assert_allclose(moment.predicted, predicted, atol=0.01)
    shown = texts(tmp_path / "x.svg")
    assert {"real", "predicted", "20 mm"} < set(shown)
    assert f"{moment.frame / source.frame_rate:.2f} s, frame {moment.frame}" in shown
    assert "training data" not in shown


def test_training_data_is_marked_even_if_its_file_is_named(cli, trained, corpus, tmp_path, capsys):
    out = tmp_path / "x.svg"
    cli("figure", f"--workdir={trained}", "--times=1,2", "--recording=c.avi", f"--out={out}")
    assert texts(out).count("training data") == 2
    assert "trained on 2 of these 2 frames" in capsys.readouterr().err
    (moment,) = aai_jax.figure(trained, tmp_path / "x.pdf", corpus / "train/c.avi", times=[2])
    assert (moment.split, moment.frame) == ("train", 46)
    assert b"/Title (Predicted from sound" in (tmp_path / "x.pdf").read_bytes()


def test_late_sound_is_realigned_before_it_is_predicted_from(trained, tmp_path):
    source, model = phantom.recording(4, 8), aai_jax.load(trained)
    late = dataclasses.replace(
        source, name="late", audio=np.roll(source.audio, 6000), simulated=True
    )
    found = aai_jax.figure(trained, tmp_path / "x.svg", late, times=[2, 3, 4, 5])
    assert "simulated" in texts(tmp_path / "x.svg")
    numbers = [each.frame for each in found]
    assert numbers == [46, 70, 93, 116]
    assert {(each.split, each.repaired) for each in found} == {("other", True)}
    np.testing.assert_allclose(found[0].real, stretched(source.frames[46]), atol=1e-6)
    right, wrong = (model.predict(it.audio, 20_000)[numbers] for it in (source, late))
    shown = np.array([each.predicted for each in found])
    assert np.mean((shown - right) ** 2) < 0.1 * np.mean((shown - wrong) ** 2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "either times or phones"),
        ("--times=1 --phones=aa", "either times or phones"),
        ("--times=soon", "give seconds"),
        ("--times=1", "several recordings; choose one of"),
        ("--times=1 --recording=z", "no single recording is named z"),
        ("--times=9 --recording=c", r"no frame at 9 s; choose from 0.00-7.9\d s"),
        ("--times=nan --recording=c", "no frame at nan s"),
        ("--phones=zh", "no token of 'zh'; their phones are aa, ae, "),
        ("--phones=aa --crop=0,0,69,68", "within 0,0,68,68"),
        ("--phones=aa --mm_per_pixel=-1", "above 0"),
        ("--phones=aa --out=x.jpg", "must end in .pdf"),
        ("--phones=aa --out=mine.pdf", "exists already.*--overwrite"),
        ("--phones=aa --out={run}/figures/x.pdf --overwrite", "belongs to the run"),
    ],
)
def test_a_slip_is_one_line_and_writes_nothing(cli, trained, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.pdf").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        cli("figure", f"--workdir={trained}", "--out=x.pdf", *words.format(run=trained).split())
    assert {it.name: it.read_text() for it in tmp_path.iterdir()} == {"mine.pdf": "mine"}


def numbered(count, phones=()):
    """Ten frames a second. Each is as grey as its number."""
    film = np.arange(count, dtype=np.uint8)[:, None, None].repeat(12, 1).repeat(12, 2)
    return Recording("take", np.zeros(2000 * count), film, 10.0, tuple(Phone(*it) for it in phones))


def test_frames_keep_their_numbers_through_a_split_and_a_repair():
    piece = numbered(250).cut(50, 250, "take [5.0-25.0 s]")
    faults = Problem("black", 8, 10, ""), Problem("drift", 0, 20, ""), Problem("head", 0, 4, "")
    finding = Finding(
        piece.name, 20, faults, (Segment(0, 20, -0.3, 0.05),), (HeadMove(0, 4, 1, 0, 0),)
    )
    pieces = moments.pieces_of(piece, "test", finding)
    assert [each.source for each in pieces] == ["take", "take"]
    for each in pieces:
        np.testing.assert_array_equal(each.numbers, each.recording.frames[:, 6, 6])
    ((chosen, frame),) = moments.at_times(pieces, [22.0])
    assert chosen.recording.frames[frame, 6, 6] == 220
    with pytest.raises(InputError, match=r"no frame at 14 s; choose from 5\.\d0-12\.\d0 s, 15.00-"):
        moments.at_times(pieces, [14.0])


def test_a_phone_is_chosen_by_word_stress_and_turn():
    labels = [(0, 1, "EY1", "Shape"), (1, 2, "EY2", "rain"), (2, 3, "EY1", "they"), (3, 4, "o")]
    pieces = moments.pieces_of(numbered(50, labels), "test", None)

    def frames_at(*phones):
        return [place.frame for place in moments.at_phones(iter(pieces), phones)]

    assert frames_at("EY", "shape/EY", "EY") == [15, 5, 25]
    assert frames_at("o", "EY2") == [35, 15]
    with pytest.raises(InputError, match="no token of 'O'"):
        frames_at("O")
    with pytest.raises(InputError, match="no further token of 'o'"):
        frames_at("o", "o")


def test_the_crop_holds_the_vocal_tract_and_little_else():
    left, top, right, bottom = vocal_tract([phantom.recording(4, 8).frames])
    x, y = np.vstack([phantom.wall(), phantom.landmarks().lips]).T
    assert left < x.min() < x.max() < right
    assert top < y.min() < y.max() < bottom
    assert (right - left) * (bottom - top) < 0.45 * 68**2
    assert vocal_tract([np.zeros((5, 20, 30), np.uint8)]) == (0, 0, 30, 20)


@pytest.mark.parametrize(
    ("mm_per_pixel", "text", "pixels"), [(2.5, "20 mm", 8), (0.0, "10 pixels", 10)]
)
def test_the_scale_bar_is_as_long_as_it_says(mm_per_pixel, text, pixels):
    image = np.zeros((68, 68))
    moment = moments.Moment("take", 7, 0.3, "", "", "test", False, image, image)
    about = frames.About("run", "", False)
    axes = frames.frame_pairs([moment], Crop(10, 5, 50, 60), mm_per_pixel, about).axes[0]
    (bar,) = axes.lines
    ends = (bar.get_transform() - axes.transData).transform(bar.get_xydata())
    assert np.ptp(ends[:, 0]) == pytest.approx(pixels)
    assert [it.get_text() for it in axes.texts] == [text]
    assert axes.images[0].get_array().shape == (55, 40)
