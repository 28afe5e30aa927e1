import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [it for it in PAGES if blocks(it, "python")], ids=lambda it: it.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "example"})


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_and_named_configs_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", each.replace(" ", "-")) for each in headings]
    for config in re.findall(r"--config=((?:configs|examples)/[a-z_/\d]+\.py)", text):
        assert (ROOT / config).exists()


def test_training_and_the_networks_import_without_the_data_libraries():
    absent = "import sys; sys.modules.update(av=None, pysptk=None, tensorflow_datasets=None)"
    script = f"{absent}; import aai_jax.training.driver, aai_jax.inversion.fitting"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
