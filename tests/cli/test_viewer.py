import base64
import csv
import io
import json
import re

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

import aai_jax
from aai_jax.data.recording import Phone
from aai_jax.reports import spectrogram, viewer
from tests.media import tone

PHONES = (
    Phone(0.0, 0.4, "DH", "the"),
    Phone(0.4, 0.8, "AH0", "the"),
    Phone(2.0, 2.2, "SH", "shape"),
    Phone(2.2, 2.6, "EY1", "shape"),
    Phone(2.6, 2.8, "P", "shape"),
    Phone(3.0, 3.5, "<b>", "<i>"),
    Phone(3.5, 3.55, "EY1", "they"),  # Too short for its name.
)
LEVELS = np.arange(10, 250, 2, dtype=np.uint8)  # Of each of the 120 frames.
RAMP = np.linspace(-0.5, 0.5, 96_000, dtype=np.float32)


def picture(page, selector):
    url = page.locator(selector).last.evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


def open_viewer(page, path):
    page.goto(path.as_uri())
    page.wait_for_function("document.querySelector('output').textContent")


def values(page):
    return next(csv.DictReader(page.text_content(".values").splitlines(), delimiter="\t"))


def script_of(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text())[1])


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """4.8 s at 25 fps, from frame 1000. A tongue's distances are a tenth of its frame's index."""
    frames = np.broadcast_to(LEVELS[:, None, None], (120, 180, 200))  # More than one sheet.
    mm = np.arange(120) / 10

    def panel(title, shift):
        distances, codes = np.tile(mm[:, None] + shift, 13), np.stack([mm, -mm], axis=1)
        tongue = viewer.Tongue(distances, np.ones((120, 13, 2)), codes, {"velar": 2 * mm + shift})
        return viewer.Panel(title, frames, tongue)

    panels = [panel("real", 1), panel("predicted", 0)]
    scene = viewer.Scene(RAMP, 25, 1000, PHONES, panels, wall=np.ones((4, 2)), vowels={})
    path = tmp_path_factory.mktemp("viewer") / "x.html"
    viewer.write_viewer(path, viewer.viewer_data(scene._replace(mm_per_pixel=0.5)), "x", {}, "", [])
    return path


def test_each_frame_number_shows_that_frame_whatever_was_clicked(page, made_up):
    open_viewer(page, made_up)
    page.locator(".timeline input").fill("1100")
    for control, key, frame in (
        (".speed", "Shift+ArrowRight", 110),
        (".timeline input", "ArrowLeft", 109),
    ):
        page.focus(control)
        page.keyboard.press(key)
        assert picture(page, ".mri")[200, 260, 0] == pytest.approx(LEVELS[frame], abs=1)
        assert page.locator("audio").evaluate("it => it.currentTime") == pytest.approx(frame / 25)
    assert page.input_value(".speed") == "1"
    assert page.inner_text("output") == "frame 1109 · 44.360 s"
    assert picture(page, ".map").any()  # It needs no vowels.

    page.click("button.all")
    box = page.locator(".spectrogram").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 4, box["y"] + 20)
    assert "frame 1030 " in page.inner_text("output")
    page.click(".contours")
    page.keyboard.press("Space")
    page.wait_for_function("document.querySelector('.timeline input').value > 1031")
    assert not page.is_checked(".contours")


def test_a_words_vowel_is_found_measured_and_looped(page, made_up):
    open_viewer(page, made_up)
    assert page.locator("[data-tier=word] span").all_inner_texts() == ["the", "shape", "<i>", ""]
    page.select_option(".find", label="shape, 42.0 s")
    page.locator("[data-tier=phone]").get_by_text("EY1").click()
    assert page.inner_text("output") == "frame 1060 · 42.400 s · shape · /EY1/"
    assert page.inner_text(".selected") == "loop 42.200 to 42.600 s (400 ms)"
    shown = values(page)
    assert [shown[it] for it in ("frame", "word", "phone")] == ["1060", "shape", "EY1"]
    numbers = [float(shown[it]) for it in ("g13", "g13_real", "velar", "code_2")]
    assert numbers == [6, 7, 12, -6]
    assert page.locator(".curve p span").first.inner_text() == "real 13.0 · predicted 12.0"

    assert page.locator(".readout td").first.inner_text() == "13.0 · 12.0"

    read = "async (it) => [...new Uint8Array(await (await fetch(it.src)).arrayBuffer())]"
    rate, looped = wavfile.read(io.BytesIO(bytes(page.locator("audio").evaluate(read))))
    assert rate == 20_000 and page.locator("audio").evaluate("it => it.loop")
    np.testing.assert_allclose(looped / 32768, RAMP[44_000:52_000], atol=2e-5)

    page.keyboard.press("s")
    vowel, tick = (page.get_by_text(it, exact=True).bounding_box() for it in ("EY1", "42.3 s"))
    assert vowel["width"] > 0.8 * page.locator(".timeline").bounding_box()["width"]
    assert tick["x"] == pytest.approx(vowel["x"] + vowel["width"] / 4, abs=1)

    page.mouse.move(tick["x"], tick["y"] + 5)
    page.mouse.down()
    page.mouse.move(vowel["x"] + vowel["width"] * 0.75, tick["y"])
    page.mouse.up()
    ends = re.findall(r"42\.\d+", page.inner_text(".selected"))
    assert list(map(float, ends)) == pytest.approx([42.3, 42.5], abs=0.002)
    page.keyboard.press("Escape")
    assert not page.locator("audio").evaluate("it => it.loop")

    bar, frame = (page.locator(it).first.bounding_box() for it in (".scale", ".mri"))
    assert page.locator(".scale").first.inner_text() == "20 mm"
    assert bar["width"] / frame["width"] == pytest.approx(20 / (200 * 0.5), abs=0.005)


def test_the_report_shows_the_whole_chain_and_names_stay_text(page, trained):
    open_viewer(page, trained / "report.html")
    assert page.locator(".mri").count() == 2
    before = picture(page, ".map")
    page.locator(".timeline input").fill("40")
    assert (picture(page, ".map") != before).any()
    with_contour = picture(page, ".mri")
    page.uncheck(".contours")
    assert np.ptp(with_contour[..., :3], axis=2).any()
    assert not np.ptp(picture(page, ".mri")[..., :3], axis=2).any()
    text = page.inner_text("main")
    assert "<b>broken" in text and "<img src=x" in text
    # Firefox plays H.264 only where the system has FFmpeg's libraries.
    if page.locator("video").evaluate("it => it.canPlayType('video/mp4; codecs=avc1.64001f')"):
        page.wait_for_function("document.querySelector('video').duration > 7")

    r2 = json.loads((trained / "metrics.json").read_text())["test"]["r2"]
    assert page.inner_text(".subject") == "Data jane doe · Run inverter"
    assert f"with {r2:.0%} less squared error" in page.inner_text(".result")
    assert page.locator("th").nth(1).inner_text().split() == ["r²", "higher", "is", "better"]
    assert page.locator(".scroll").evaluate_all(
        "all => all.every(it => it.scrollWidth <= it.clientWidth)"
    )
    links = page.locator("figcaption a").evaluate_all(
        "all => all.map(it => it.getAttribute('href'))"
    )
    assert {trained / it for it in links} == set(trained.glob("figures/*.pdf"))


@pytest.fixture(scope="module")
def predicted(cli, trained, speech, tmp_path_factory):
    path = tmp_path_factory.mktemp("predicted") / "x.html"
    cli("predict", f"--workdir={trained}", speech, f"--out={path}")
    return path


def test_a_phone_shows_the_mri_and_the_controls_together(page, trained, predicted):
    page.set_viewport_size({"width": 360, "height": 640})
    for path in (predicted, trained / "report.html"):
        open_viewer(page, path)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.locator(".map").is_visible()
        mri, timeline = (page.locator(it).first.bounding_box() for it in (".mri", ".timeline"))
        assert mri["width"] > 140 and timeline["y"] + timeline["height"] - mri["y"] < 540


def test_a_predicted_page_has_the_labels_the_tables_values_and_the_test_error(predicted, trained):
    script, scores = script_of(predicted), json.loads((trained / "metrics.json").read_text())
    rows = list(csv.DictReader(predicted.with_suffix(".csv").read_text().splitlines()))
    assert {text for *_, text in script["tiers"]["phone"]} >= {it["phone"] for it in rows} - {""}
    assert len({it["phone"] for it in rows}) > 5
    for curve in script["curves"]:
        for line, ending in (("predicted", ""), ("low", "_low")):
            if not (ending and curve["name"].startswith("code")):
                expected = [float(row[curve["name"] + ending]) for row in rows]
                np.testing.assert_allclose(curve["lines"][line], expected, atol=0.051)
    assert script["curves"][0]["rmse"] == scores["measures"]["per_channel"]["lip_aperture"]["rmse"]
    assert f"test RMSE of {scores['measures']['rmse']:.1f} mm" in predicted.read_text()


def test_vowels_lie_where_the_tongue_run_labels_them(predicted, tongue_run):
    shown = {name: code for name, *code in script_of(predicted)["vowels"]}
    for name, code in aai_jax.load(tongue_run).labels().items():
        assert shown.pop(name) == pytest.approx(code, abs=0.006)
    assert not shown


def test_labels_of_words_alone_keep_repeated_words_apart():
    words = Phone(0, 0.1, "", "very"), Phone(0.1, 0.2, "", "very")
    panels = [viewer.Panel("predicted", np.zeros((5, 16, 16), np.uint8), None)]
    data = viewer.viewer_data(viewer.Scene(tone(0.2), 25, phones=words, panels=panels))
    assert data["script"]["tiers"] == {"word": [(0, 0.1, "very"), (0.1, 0.2, "very")]}
    assert data["scale_bar"] == ("2 pixels", 2 / 16)


def test_the_spectrogram_puts_a_tone_at_its_time_and_frequency():
    times = np.arange(100_000) / 20_000
    sound = np.sin(2 * np.pi * 1250 * times) * (times > 4.5)
    image = np.hstack(list(spectrogram.pictures(sound.astype(np.float32))))
    assert image[:, -50].argmin() / len(image) == pytest.approx(1 - 1250 / 5000, abs=0.01)
    assert (image.min(axis=0) < 128).argmax() / image.shape[1] == pytest.approx(0.9, abs=0.002)
