"""Finding and running config files."""

import runpy
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

import aai_jax
from aai_jax.errors import InputError
from aai_jax.presets.settings import checked

_PACKAGE = Path(aai_jax.__file__).parent
# A wheel carries the checkout's configs/ inside the package.
BUNDLED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def find_config(name: str | Path) -> Path:
    """The file of that name, or else the bundled config."""
    bundled = BUNDLED / f"{str(name).removeprefix('configs/').removesuffix('.py')}.py"
    for path in (Path(name), bundled, BUNDLED / "sweeps" / bundled.name):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in BUNDLED.rglob("*.py")))
    raise InputError(f"there is no config file {name}; the bundled ones are {names}")


def run_config_file(name: str | Path) -> dict[str, Any]:
    """Runs the file, which may import its neighbours, and returns its globals."""
    path = find_config(name).absolute()
    sys.path.append(str(path.parent))
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        raise _fault_in(path, error) from error
    finally:
        sys.path.remove(str(path.parent))


def load_config(name: str | Path, overrides: Mapping[str, Any]) -> ConfigDict:
    """The locked config, with `overrides` such as `{"train.max_epochs": "3"}` applied."""
    config = call_get_config(name)
    if not isinstance(config, ConfigDict) or "task" not in config:
        raise InputError(f"{name} is not the config of one run; is it one for the sweep command?")
    return checked(config, overrides)


def call_get_config(name: str | Path) -> Any:
    defined = run_config_file(name)
    if "get_config" not in defined:
        raise InputError(f"{name} must define get_config()")
    try:
        return defined["get_config"]()
    except Exception as error:
        raise _fault_in(find_config(name).absolute(), error) from error


def _fault_in(path: Path, error: Exception) -> InputError:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
    gist = str(error).strip().partition("\n")[0]
    return InputError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {gist}")
