"""A trial: one run of a sweep, its folder, and the record of how it ended."""

import dataclasses
import hashlib
import json
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ml_collections import ConfigDict

from aai_jax.formats.files import write_json
from aai_jax.presets.settings import flat_settings, missing_settings

Status = Literal["done", "diverged", "failed"]

_LONGEST_NAME = 100


class Outcome(NamedTuple):
    status: Status
    message: str


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """`base` names the config that it began from, and `keys` are the settings that it overrides."""

    config: ConfigDict
    base: str
    keys: tuple[str, ...]
    sweep_folder: Path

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


def as_text(value: Any) -> str:
    return "-".join(map(as_text, value)) if isinstance(value, tuple | list) else str(value)
