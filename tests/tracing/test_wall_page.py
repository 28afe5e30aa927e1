import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aai_jax import phantom
from aai_jax.formats.video_writing import write_video
from aai_jax.formats.walls import read_landmarks, read_wall, write_wall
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


def run_copied(cli, command):
    words = shlex.split(command)
    cli(*words[words.index("shapes") :])


def load(page, path, text):
    path.write_text(text)
    before = page.inner_text("#status")
    page.locator("#load").set_input_files(path)
    page.wait_for_function(
        "before => document.querySelector('#status').textContent != before", arg=before
    )
    return page.inner_text("#status")


def test_from_clicks_to_shapes_by_the_command_on_the_page(
    cli, page, tmp_path, monkeypatch, phantom_video
):
    monkeypatch.chdir(tmp_path)
    name = "<b>it's $HOME & {{ me }}.avi"
    shutil.copy(phantom_video, name)
    cli("shapes", name, "--out=x.csv")
    page.goto((tmp_path / "x_wall.html").as_uri())
    assert page.locator(".subject b").inner_text() == name
    assert page.get_by_role("button", name="Save").is_disabled()

    for pixel in phantom.wall()[::3]:
        page.mouse.click(*on_screen(page, pixel))
    for part, pixel in phantom.landmarks().given().items():
        assert page.locator(f"figure circle.{part}").is_visible()
        page.locator(f"[value={part}]").check()
        page.mouse.click(*on_screen(page, pixel))
    np.testing.assert_allclose(save(page, tmp_path / "wall.csv"), phantom.wall()[::3], atol=0.15)
    np.testing.assert_allclose(read_landmarks("wall.csv"), phantom.landmarks(), atol=0.15)

    assert "2.9 mm per pixel is assumed" in page.inner_text("main")
    monkeypatch.chdir(tmp_path.parent)
    run_copied(cli, page.inner_text("#command"))
    monkeypatch.chdir(tmp_path)
    assert [it.name for it in tmp_path.glob("*.mp4")] == [f"{name[:-4]}_overlay.mp4"]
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
    assert "(simulated)" in page.locator(".subject").inner_text()
    assert not page.locator("#frame image.open").is_visible()
    page.get_by_label("widest").check()
    assert page.locator("#frame image.open").is_visible()


def test_a_wall_is_loaded_edited_and_kept_through_a_reload(cli, page, tmp_path, phantom_video):
    cli("shapes", phantom_video, f"--out={tmp_path / 'page.html'}")
    page.goto((tmp_path / "page.html").as_uri())
    old = tmp_path / "old.csv"
    assert "point 2 lies outside" in load(page, old, "20 28\n30 90\n")
    assert "crosses" in load(page, old, "x;y\n20;28\n40;20\n48;30\n35;35\n30;15,5\n")
    assert page.get_by_role("button", name="Save").is_disabled()
    text = "part,x,y\nwall,20,28\n,30,22\nwall,45,26\nwall,49,42\nlips,15,29\n"
    assert load(page, old, text) == "4 points, lips, no velum"

    # Just outside a corner, which is between no two points; then before the first point.
    for pixel in [(29.5, 20.5), (17, 32), (49, 50)]:
        page.mouse.click(*on_screen(page, pixel))
    page.mouse.click(*on_screen(page, (49, 42)))
    page.keyboard.press("Delete")
    page.mouse.click(*on_screen(page, (30, 22)), button="right")
    page.get_by_label("Millimetres per pixel").press("Control+a")
    page.keyboard.type("3.1")
    page.reload()
    expected = [(17, 32), (20, 28), (29.5, 20.5), (45, 26), (49, 50)]
    np.testing.assert_allclose(save(page, tmp_path / "wall.csv"), expected, atol=0.15)
    np.testing.assert_allclose(read_landmarks(tmp_path / "wall.csv").lips, (15, 29))
    assert page.inner_text("#command").endswith(" --mm_per_pixel=3.1")


def test_the_page_asks_for_what_the_command_lacks(cli, page, tmp_path, capsys):
    np.save(tmp_path / "x.npy", np.full((2, 60, 90), 90, np.uint8))
    cli("shapes", tmp_path / "x.npy", f"--out={tmp_path / 'page.html'}")
    assert "--wall=" not in capsys.readouterr().err
    page.goto((tmp_path / "page.html").as_uri())
    for label, value in (("Millimetres per pixel", "2"), ("Frames per second", "25")):
        assert page.inner_text("#command").startswith(f"Fill in “{label}”")
        page.get_by_label(label).fill(value)
    assert page.inner_text("#command").endswith(" --mm_per_pixel=2 --frame_rate=25")


def test_the_commands_run_again_and_replace_only_their_own_files(
    cli, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        np.save(name, phantom.recording(0, 4).frames[:12])
    Path("shapes").mkdir()
    Path("shapes/b.csv").write_text("corrected by hand")
    cli("shapes", "a.npy", "b.npy", "--frame_rate=23.18")
    first, every = capsys.readouterr().err.splitlines()[-2:]
    write_wall(Path("wall.csv"), phantom.wall(), phantom.landmarks())
    for command in (first, every):
        run_copied(cli, command)
    written = sorted(each.name for each in Path("shapes_2").iterdir())
    assert written == ["a.csv", "a_overlay.mp4", "b.csv"]
    assert Path("shapes/b.csv").read_text() == "corrected by hand"
