import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

from aai_jax import phantom
from aai_jax.formats.video_writing import write_video
from aai_jax.formats.walls import read_landmarks, read_wall
from aai_jax.tongue.tracing import trace


def on_screen(page, pixel, size=(68, 68)):
    """Where a pixel's centre is shown, from the picture's box alone."""
    box = page.locator("#frame image.mean").bounding_box()
    corner, extent = np.array([[box["x"], box["y"]], [box["width"], box["height"]]])
    return (corner + (np.array(pixel) + 0.5) / size * extent).tolist()


def save(page, path):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").click()
    download.value.save_as(path)
    return read_wall(path)


def test_from_clicks_to_shapes_by_the_command_on_the_page(
    cli, page, tmp_path, monkeypatch, phantom_video
):
    monkeypatch.chdir(tmp_path)
    name = "<b>it's $HOME & {{ me }}.avi"
    shutil.copy(phantom_video, name)
    cli("shapes", name, "--mm_per_pixel=2.9", "--out=x.csv")
    page.goto((tmp_path / "x_wall.html").as_uri())
    assert page.locator("#name").inner_text() == name
    assert page.get_by_role("button", name="Save").is_disabled()

    for pixel in phantom.wall()[::3]:
        page.mouse.click(*on_screen(page, pixel))
    for part, pixel in phantom.landmarks().given().items():
        assert page.locator(f"figure circle.{part}").is_visible()
        page.locator(f"[value={part}]").check()
        page.mouse.click(*on_screen(page, pixel))
    np.testing.assert_allclose(save(page, tmp_path / "wall.csv"), phantom.wall()[::3], atol=0.15)
    np.testing.assert_allclose(read_landmarks("wall.csv"), phantom.landmarks(), atol=0.15)

    words = shlex.split(page.locator("#command").inner_text())
    cli(*words[words.index("shapes") :])
    expected = trace(phantom.recording(0, 4).frames, phantom.wall(), 2.9).distances
    assert np.median(np.abs(pd.read_csv("x.csv").filter(regex=r"g\d") - expected)) < 0.5
    assert {"lip_aperture", "velum_opening"} < set(pd.read_csv("x.csv"))


@pytest.mark.parametrize("window", [(1280, 720), (390, 800)])
def test_points_can_be_inserted_dragged_and_undone(cli, page, tmp_path, window):
    size = (90, 60)
    write_video(tmp_path / "x.avi", np.full((2, *size[::-1]), 90, np.uint8), 25)
    cli("shapes", tmp_path / "x.avi", f"--out={tmp_path / 'page.html'}")
    page.set_viewport_size({"width": window[0], "height": window[1]})
    page.goto((tmp_path / "page.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= window[0]

    for pixel in [(10, 20), (40, 10), (70, 20), (80, 50), (25, 13), (5, 55)]:
        page.mouse.click(*on_screen(page, pixel, size))
    page.keyboard.press("Control+z")
    page.mouse.move(*on_screen(page, (70, 20), size))
    page.mouse.down()
    page.mouse.move(*on_screen(page, (72, 25), size))
    page.mouse.up()
    page.mouse.move(*on_screen(page, (30, 30), size))
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="Undo").click()

    expected = [(10, 20), (25, 13), (40, 10), (72, 25), (80, 50)]
    np.testing.assert_allclose(save(page, tmp_path / "wall.csv"), expected, atol=0.3)
    assert read_landmarks(tmp_path / "wall.csv") == (None, None)


def test_a_landmark_is_one_point_that_leaves_the_wall_alone(cli, page, tmp_path, phantom_video):
    cli("shapes", phantom_video, f"--out={tmp_path / 'page.html'}")
    page.goto((tmp_path / "page.html").as_uri())
    wall = [(20, 28), (30, 22), (45, 26), (49, 42)]
    for pixel in wall:
        page.mouse.click(*on_screen(page, pixel))
    page.get_by_label("Lips (optional)").check()
    page.mouse.click(*on_screen(page, (15, 29)))
    page.keyboard.press("Control+z")
    page.get_by_label("Velum (optional)").check()
    for pixel in [(55, 15), wall[2]]:
        page.mouse.click(*on_screen(page, pixel))
    page.mouse.down()
    page.mouse.move(*on_screen(page, (48, 25)))
    page.mouse.up()

    assert page.get_by_role("status").inner_text() == "4 points, no lips, velum"
    np.testing.assert_allclose(save(page, tmp_path / "wall.csv"), wall, atol=0.15)
    lips, velum = read_landmarks(tmp_path / "wall.csv")
    assert lips is None
    np.testing.assert_allclose(velum, (48, 25), atol=0.15)


def test_the_widest_airway_can_be_shown(cli, page, tmp_path, phantom_video):
    cli("shapes", phantom_video, f"--out={tmp_path / 'page.html'}")
    page.goto((tmp_path / "page.html").as_uri())
    assert "(simulated)" in page.locator("#name").inner_text()
    assert not page.locator("#frame image.open").is_visible()
    page.get_by_label("widest").check()
    assert page.locator("#frame image.open").is_visible()
