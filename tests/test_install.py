import subprocess
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def versions(lines):
    requirements = (Requirement(line.split("#")[0]) for line in lines if line[:1].isalpha())
    return {each.name: {it.version for it in each.specifier} for each in requirements}


def test_the_lowest_versions_allowed_are_those_that_are_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lowest = versions(project["dependencies"] + project["optional-dependencies"]["dicom"])
    tested = versions("".join(map(Path.read_text, ROOT.glob("requirements*.txt"))).splitlines())
    assert lowest == {name: tested[name] for name in lowest}


def test_another_python_is_refused_before_anything_is_made(tmp_path):
    (tmp_path / ".python-version").write_text("3.99")
    (tmp_path / "requirements.txt").touch()
    command = ["make", "-f", ROOT / "Makefile", "demo", "PYTHON=python3"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode and "Python 3.99 is needed" in result.stdout
    assert not (tmp_path / ".venv").exists()
