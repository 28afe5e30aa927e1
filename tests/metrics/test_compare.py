import csv
import json

import numpy as np
import PIL.Image
import pytest
from skimage.metrics import structural_similarity

from aai_jax import metrics
from aai_jax.formats.video_writing import write_video


@pytest.fixture
def frames(make_pair):
    a, b = ((x * 255).astype(np.uint8) for x in make_pair(5))
    b[2] = a[2]
    return a, b


@pytest.fixture(autouse=True)
def files(frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, video in zip("ab", frames, strict=True):
        write_video(tmp_path / f"{name}.avi", video, 25)
        PIL.Image.fromarray(video[0]).save(f"{name}.png")


@pytest.fixture
def compare(cli, tmp_path):
    def run(*words):
        cli("compare", *words, "--out=scores.json", "--overwrite")
        return json.loads((tmp_path / "scores.json").read_text())

    return run


def test_two_videos(compare, frames, capsys):
    a, b = (video / 255 for video in frames)
    result = compare("a.avi", "b.avi")
    options = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False}
    ssim = [structural_similarity(x, y, **options) for x, y in zip(a, b, strict=True)]
    error = np.mean((a - b) ** 2)
    assert (result["frames"], result["cw_ssim_levels"]) == (5, 3)
    assert result["per_frame"]["ssim"] == pytest.approx(ssim, abs=1e-5)
    assert result["per_frame"]["psnr"][2] is None
    assert result["overall"] == pytest.approx(
        {
            "nmse": error,
            "rmse": error**0.5,
            "psnr": -10 * np.log10(error),
            "ssim": np.mean(ssim),
            "cw_ssim": np.mean(metrics.cw_ssim(a, b, 3)).item(),
            "cw_ssim_ricker": np.mean(metrics.cw_ssim_ricker(a, b, 1)).item(),
            "pcc": np.mean(metrics.pcc(a, b)).item(),
            "r2": 1 - error / a.var(axis=0).mean(),
        },
        rel=1e-5,
    )
    assert f"{np.mean(ssim):.4g}" in capsys.readouterr().out


def test_images_arrays_and_videos_mix(compare, frames):
    np.save("b.npy", frames[1] / 255)
    expected = compare("a.avi", "b.avi")["per_frame"]["ssim"]
    assert compare("a.avi", "b.npy")["per_frame"]["ssim"] == pytest.approx(expected, abs=1e-6)
    assert compare("a.png", "b.png")["overall"]["ssim"] == pytest.approx(expected[0], abs=1e-6)
    against_still = compare("a.png", "a.avi")["per_frame"]["ssim"]
    assert against_still[0] == 1 > max(against_still[1:])


def test_a_table_of_frames(cli, frames, tmp_path):
    cli("compare", "a.avi", "b.avi", "--out=scores.csv")
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    expected = np.mean((frames[0] / 255 - frames[1] / 255) ** 2, axis=(1, 2))
    assert [float(row["nmse"]) for row in rows] == pytest.approx(expected, rel=1e-5)


def test_unequal_lengths_need_trim_and_equal_rates(compare, frames, tmp_path):
    write_video(tmp_path / "short.avi", frames[0][:3], 25)
    write_video(tmp_path / "slow.avi", frames[0][::2], 12.5)
    with pytest.raises(SystemExit, match="pass --trim"):
        compare("a.avi", "short.avi")
    assert compare("a.avi", "short.avi", "--trim")["per_frame"]["ssim"] == [1, 1, 1]
    with pytest.raises(SystemExit, match="frames a second"):
        compare("a.avi", "slow.avi", "--trim")


@pytest.mark.parametrize(
    "array, message",
    [
        (np.zeros((5, 40, 33)), "is 33x40 but a.avi is 40x33"),
        (np.full((5, 33, 40), 200.0), "floats in 0..1"),
        (np.full((5, 33, 40), np.nan), "floats in 0..1"),
        (np.zeros(7), "frames, height, width"),
        (np.array([{}]), "not a whole NumPy array"),
    ],
)
def test_bad_arrays(compare, array, message):
    np.save("x.npy", array)
    with pytest.raises(SystemExit, match=message):
        compare("x.npy", "a.avi")


def test_never_writes_over_an_input(cli, tmp_path):
    before = (tmp_path / "b.png").read_bytes()
    with pytest.raises(SystemExit, match="must end in"):
        cli("compare", "a.png", "b.png", "--out=b.png")
    assert (tmp_path / "b.png").read_bytes() == before
