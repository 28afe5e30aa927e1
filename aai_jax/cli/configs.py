"""Config files, and the `--config.a.b=V` flags that change them."""

import argparse
import ast
import difflib
import math
import os
import runpy
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

import aai_jax
from aai_jax.errors import InputError
from aai_jax.runs import flat_settings

_PACKAGE = Path(aai_jax.__file__).parent
# A wheel carries the checkout's configs/ inside the package.
BUNDLED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

_PATH_SETTINGS = ("data.path", "data.wall", "shapes.wall", "shapes.tongue_run", "features.encoder")
_POSITIVE_SETTINGS = (
    "features.bands",
    "encoder_axes",
    "train.epsilon",
    "model.width",
    "model.depth",
    "model.members",
    "train.batch_size",
    "train.patience",
    "train.learning_rate",
)


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds `--config`; the `--config.*` flags arrive as the dict `args.overrides`."""
    parser.add_argument(
        "--config",
        required=True,
        metavar="FILE",
        help="a config file or a bundled one's name; change a setting with --config.a.b=VALUE",
    )
    parser.set_defaults(overrides={})


def add_model_code_argument(parser: argparse.ArgumentParser) -> None:
    """For commands that load a run, whose folder never holds code."""
    parser.add_argument(
        "--config",
        metavar="FILE",
        type=run_config_file,
        help="for a run of your own model: the config file that registers it",
    )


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
    return apply_overrides(config, overrides)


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


def apply_overrides(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """Changes `config` in place and locks it. Text is converted to the type of the setting."""
    config.lock()
    settings = flat_settings(config)
    for key, value in overrides.items():
        if key not in settings:
            close = difflib.get_close_matches(key, settings, n=1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(settings)}"
            raise InputError(f"the config has no setting {key}; {hint}")
        _set(config, key, _convert(key, value, like=config[key]))
    for key, value in flat_settings(config).items():
        _check_range(key, value)
        if key in _PATH_SETTINGS and value and value != "phantom":
            path = Path(value).expanduser()
            _set(config, key, os.path.normpath(path.absolute()) if path.exists() else value)
    return config


def _set(config: ConfigDict, key: str, value: Any) -> None:
    section, _, name = key.rpartition(".")
    with config.ignore_type():
        (config[section] if section else config)[name] = value


def _convert(key: str, given: Any, like: Any) -> Any:
    value = given
    if isinstance(given, str) and not isinstance(like, str):
        try:
            value = ast.literal_eval(given.capitalize() if isinstance(like, bool) else given)
        except (ValueError, SyntaxError):
            value = given
    if isinstance(like, tuple | list) and not isinstance(value, str):
        return tuple(value) if isinstance(value, tuple | list) else (value,)
    if type(like) is float and type(value) is int:
        return float(value)
    if like is not None and type(value) is not type(like):
        raise InputError(f"{key} takes a value like {like!r}, not {given!r}")
    return value


def _check_range(key: str, value: Any) -> None:
    if type(value) not in (int, float):
        return
    if key in _POSITIVE_SETTINGS and value <= 0:
        raise InputError(f"{key} must be above 0, not {value}")
    # A user's own model may have any use for a negative number.
    if not key.startswith("model.") and not 0 <= value < math.inf:
        raise InputError(f"{key} must be 0 or more, not {value}")
