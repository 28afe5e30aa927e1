"""Films the demo report's viewer for the README: `make demo`, then run this. Needs Chromium."""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

FRAMES = range(8, 72, 2)  # They stay within the first view of the time line.
SEEK = "(slider, frame) => { slider.value = Number(slider.min) + frame; slider.oninput(); }"

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 660, "height": 900})
    page.goto(Path("runs/demo/report.html").absolute().as_uri())
    page.wait_for_function("document.querySelector('output').textContent")
    page.add_style_tag(content=".controls, .place, .timeline input { display: none !important }")
    images = []
    for frame in FRAMES:
        page.locator(".timeline input").evaluate(SEEK, frame)
        images.append(Image.open(io.BytesIO(page.locator(".stage").screenshot())).convert("RGB"))

palette = images[0].quantize(48, Image.Quantize.MAXCOVERAGE, kmeans=3)
first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
first.save("docs/demo.gif", save_all=True, append_images=rest, duration=110, loop=0, optimize=True)
