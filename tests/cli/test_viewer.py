import base64
import io

import numpy as np
import pytest
from PIL import Image

from aai_jax.reports import viewer
from tests.media import tone


def picture(page, selector):
    url = page.locator(selector).last.evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


def open_viewer(page, path):
    page.goto(path.as_uri())
    page.wait_for_function("document.querySelector('output').textContent")


def test_each_frame_number_shows_that_frame(page, tmp_path):
    levels = np.arange(10, 250, 2, dtype=np.uint8)
    frames = np.broadcast_to(levels[:, None, None], (120, 180, 200))  # More than one sheet.
    data = viewer.viewer_data([viewer.Panel("predicted", frames, None)], tone(4.8), 25)
    viewer.write_viewer(tmp_path / "x.html", "x", [], data)
    open_viewer(page, tmp_path / "x.html")
    for key, presses, frame in (("Shift+ArrowRight", 11, 110), ("ArrowLeft", 1, 109)):
        for _ in range(presses):
            page.keyboard.press(key)
        assert picture(page, ".mri")[200, 260, 0] == pytest.approx(levels[frame], abs=1)
        assert page.locator("audio").evaluate("it => it.currentTime") == pytest.approx(frame / 25)
    box = page.locator(".timeline").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 4, box["y"] + 20)
    assert "frame 30 " in page.inner_text("output")
    page.keyboard.press("Space")
    page.wait_for_function("document.querySelector('.timeline input').value > 33")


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
    page.wait_for_function("document.querySelector('video').duration > 7")


def test_a_predicted_page_fits_a_phone(page, cli, trained, speech, tmp_path):
    cli("predict", f"--workdir={trained}", speech, f"--out={tmp_path / 'x.html'}")
    page.set_viewport_size({"width": 360, "height": 740})
    for path in (tmp_path / "x.html", trained / "report.html"):
        open_viewer(page, path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator(".map").is_visible()


def test_a_map_needs_no_vowel_labels(page, tmp_path):
    tongue = viewer.Tongue(np.ones((5, 13)), np.ones((5, 13, 2)), np.arange(10.0).reshape(5, 2))
    panels = [viewer.Panel("predicted", np.zeros((5, 16, 16), np.uint8), tongue)]
    data = viewer.viewer_data(panels, tone(0.2), 25, wall=np.ones((4, 2)), vowels={})
    viewer.write_viewer(tmp_path / "x.html", "x", [], data)
    open_viewer(page, tmp_path / "x.html")
    assert picture(page, ".map").any()
