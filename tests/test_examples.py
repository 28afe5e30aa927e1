import json
import runpy
import sys
from pathlib import Path

from matplotlib.image import imread

import aai_jax
from tests import small

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_worked_example_trains_compares_and_plots(tmp_path, monkeypatch, capsys):
    data, config = small.save(tmp_path / "data", small.corpus()), small.config()
    monkeypatch.setattr(aai_jax.presets, "inverter", lambda: config)
    monkeypatch.setattr(sys, "argv", ["example", str(data)])
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "compare_own_network.py"), run_name="__main__")

    workdir = tmp_path / "runs" / "comparison-data"
    r2 = json.loads((workdir / "own" / "metrics.json").read_text())["test"]["r2"]
    printed = capsys.readouterr().out
    assert r2 > 0.3 and f"{r2:.3f}" in printed
    assert "Mean difference from inverter" in printed
    assert imread(workdir / "comparison.png").std() > 0.1
