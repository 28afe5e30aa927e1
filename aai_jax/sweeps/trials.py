"""A trial: one run of a sweep, its folder, and the record of how it ended."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ml_collections import ConfigDict

from aai_jax.formats.files import write_json
from aai_jax.presets.settings import flat_settings, missing_settings, with_settings

Status = Literal["done", "diverged", "failed", "skipped"]

_LONGEST_NAME = 100


class Outcome(NamedTuple):
    status: Status
    message: str


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """`base` names the config that it began from, and `keys` are the settings that it overrides.

    `start` names the trial that it starts from, if any. Its `init_from` is then that name and not
    a path, so that nothing which identifies the trial changes when the sweep's folder is moved.
    """

    config: ConfigDict
    base: str
    keys: tuple[str, ...]
    sweep_folder: Path
    start: str = ""

    @property
    def name(self) -> str:
        """Made of its settings, so that it keeps its folder when other trials are added."""
        settings = [f"{key}={as_text(self.config[key])}" for key in self.keys]
        name = ",".join(filter(None, [self.base, *settings])) or "base"
        safe = re.sub(r"[^\w.,=+-]+|^\.", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
        return name if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    @property
    def folder(self) -> Path:
        """An ordinary run folder, with `log.txt` and `outcome.json` added."""
        return self.sweep_folder / "trials" / self.name

    @property
    def log_file(self) -> Path:
        return self.folder / "log.txt"

    @property
    def run_config(self) -> ConfigDict:
        """The config to train with, in which `init_from` is a path."""
        if not self.start:
            return self.config
        path = self.folder.absolute().with_name(self.start)
        return with_settings(self.config, {"init_from": str(path)})

    def outcome(self) -> Outcome | None:
        """None until it has ended under its present settings."""
        try:
            stored = json.loads(self._outcome_file.read_bytes())
        except FileNotFoundError:
            return None
        then, now = stored["settings"], flat_settings(self.config)
        then |= {key: added.before for key, added in missing_settings(then).items()}
        is_current = all(then.get(key) == now.get(key) for key in then | now)
        return Outcome(stored["status"], stored["message"]) if is_current else None

    def record(self, status: Status, message: str = "") -> None:
        settings = flat_settings(self.config)
        write_json(self._outcome_file, {"status": status, "message": message, "settings": settings})

    def is_settled(self) -> bool:
        """Whether running it again would change nothing. A failure may have been bad luck."""
        status, _ = self.outcome() or (None, "")
        return status == "diverged" or (
            status == "done" and (self.folder / "metrics.json").exists()
        )

    def reopen(self) -> None:
        self._outcome_file.unlink(missing_ok=True)

    @property
    def _outcome_file(self) -> Path:
        return self.folder / "outcome.json"


def stages(trials: Sequence[Trial]) -> list[list[Trial]]:
    """Each trial is in the stage after that of its start, which must be listed before it."""
    depths: dict[str, int] = {}
    for trial in trials:
        depths[trial.name] = depths.get(trial.start, -1) + 1
    return [[it for it in trials if depths[it.name] == n] for n in sorted(set(depths.values()))]


def as_text(value: Any) -> str:
    return "-".join(map(as_text, value)) if isinstance(value, tuple | list) else str(value)
