"""Reading, changing and checking a config, and the settings that older configs lack."""

import ast
import copy
import difflib
import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from aai_jax import presets
from aai_jax.errors import InputError


class Added(NamedTuple):
    before: Any  # Reproduces how runs were trained before the setting existed.
    now: Any  # What the presets that use it give a new run.
    is_implied: bool = True  # Whether a new run gets `now` if its config lacks the setting.


# Every setting that has been added since the first release, for each task.
ADDED_SETTINGS = {
    "inversion": {
        "init_from": Added("", ""),
        "data.split_rule": Added(1, 2),
        "data.leave_out": Added("", ""),
        "data.train_minutes": Added(0.0, 0.0),
        "data.target": Added("", ""),
        "data.channels": Added("", ""),
        "data.unit": Added("", ""),
        "data.channel": Added(0, 0),
        "data.tier": Added("", ""),
        "voices.copies": Added(0, 4, is_implied=False),
        "loss.name": Added("mse", "mse"),
        "shapes.learn": Added(True, True),
        "train.folds": Added(0, 3),
        "train.optimizer": Added("adam", "adam"),
        "train.schedule": Added("constant", "constant"),
        "train.warmup_epochs": Added(0.0, 0.0),
        "train.clip_norm": Added(0.0, 0.0),
    },
    "tongue": {
        "data.columns": Added("", ""),
        "data.parts": Added("", ""),
        "data.split_rule": Added(1, 2),
        "loss.name": Added("mse", "mse"),
        "train.optimizer": Added("adam", "adam"),
    },
}
_PATH_SETTINGS = (
    "init_from",
    "data.path",
    "data.wall",
    "shapes.wall",
    "shapes.tongue_run",
    "features.encoder",
)
_POSITIVE_SETTINGS = (
    "features.bands",
    "encoder_axes",
    "train.epsilon",
    "model.width",
    "model.depth",
    "model.members",
    "model.window",
    "model.channels",
    "train.batch_size",
    "train.patience",
    "train.learning_rate",
)


def flat_settings(config: ConfigDict) -> dict[str, Any]:
    """`{"a.b": value}`, with values as they come back from JSON."""

    def flatten(prefix: str, node: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in node.items():
            if isinstance(value, dict):
                yield from flatten(f"{prefix}{key}.", value)
            else:
                yield prefix + key, value

    try:
        return dict(flatten("", json.loads(json.dumps(config.to_dict()))))
    except TypeError as error:
        raise InputError(f"a config holds only numbers, text and lists of them: {error}") from error


def missing_settings(settings: Mapping[str, Any]) -> dict[str, Added]:
    """The added settings that these flat ones lack."""
    added = ADDED_SETTINGS.get(settings["task"], {})
    return {key: values for key, values in added.items() if key not in settings}


def with_settings(config: ConfigDict, settings: Mapping[str, Any]) -> ConfigDict:
    """A locked copy in which each of the settings has its value, whether or not it was there."""
    changed = copy.deepcopy(config).unlock()
    for key, value in settings.items():
        section, _, name = key.rpartition(".")
        if section and section not in changed:
            changed[section] = ConfigDict()
        with changed.ignore_type():
            (changed[section] if section else changed)[name] = value
    return changed.lock()


def checked(config: ConfigDict, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A locked copy that is fit to run, with `overrides` such as `{"seed": "3"}` applied.

    Text is converted to the type of the setting, and paths become absolute.
    """
    settings = flat_settings(config)
    if "task" in settings:
        lacking = {
            key: added.now if added.is_implied else added.before
            for key, added in missing_settings(settings).items()
        }
        config, settings = with_settings(config, lacking), settings | lacking
    changes = {}
    for key, value in (overrides or {}).items():
        if key not in settings:
            close = difflib.get_close_matches(key, settings, n=1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(settings)}"
            raise InputError(f"the config has no setting {key}; {hint}")
        changes[key] = _convert(key, value, like=config[key])
    for key, value in (settings | changes).items():
        _check_range(key, value)
        if key in _PATH_SETTINGS and value and value != "phantom":
            path = Path(value).expanduser()
            changes[key] = os.path.normpath(path.absolute()) if path.exists() else value
    return with_settings(config, changes)


def refuse_typos(config: ConfigDict) -> None:
    """Assigning to a mistyped key adds a setting that nothing reads. Other new keys are allowed."""
    preset = presets.tongue() if config.task == "tongue" else presets.inverter_ssl()
    known = [key.rpartition(".") for key in flat_settings(preset)]
    for key in flat_settings(config):
        section, dot, name = key.rpartition(".")
        names = [each for place, _, each in known if place == section]
        if section in ("model", "features") or name in names:  # Those two check their own keys.
            continue
        if close := difflib.get_close_matches(name, names, n=1, cutoff=0.75):
            raise InputError(
                f"the config has no setting {key}; did you mean {section}{dot}{close[0]}?"
            )


def _convert(key: str, given: Any, like: Any) -> Any:
    if like is None and key in _POSITIVE_SETTINGS:
        like = 1  # A size that is left to the network.
    if key == "shapes.mm_per_pixel" and "=" in str(given):
        return given  # A size for each speaker.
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
