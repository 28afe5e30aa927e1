"""The run folder: what was asked for, on which data, and who may write there."""

import contextlib
import dataclasses
import importlib.metadata
import json
import platform
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from jaxtyping import PyTree
from ml_collections import ConfigDict

import aai_jax
from aai_jax.errors import InputError
from aai_jax.formats.files import RUN_RESULTS, write_json, write_text
from aai_jax.training import checkpoints
from aai_jax.training.sharding import is_main_process, same_on_all_hosts

FORMAT_VERSION = 1

# These leave the sequence of trained weights as it is, so a run may carry on under new values.
_FREE_SETTINGS = ("data.path", "data.wall", "compare.", "train.max_epochs", "shapes.")


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """A run's `config.json`. `facts` are what the task learnt of its data, such as image size."""

    path: Path
    config: ConfigDict
    fingerprint: str
    facts: dict[str, Any]

    @classmethod
    def open(cls, path: str | PathLike[str]) -> "RunFolder":
        path = Path(path)
        file = path / "config.json"
        if not file.is_file():
            raise InputError(f"{path} is not a run folder: it has no config.json")
        try:
            stored = json.loads(file.read_bytes())
            newer = stored["format_version"] > FORMAT_VERSION
            if not newer:
                config = ConfigDict(stored["config"]).lock()
                return cls(path, config, stored["data_fingerprint"], stored["facts"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} is damaged, or is not a run's: {error!r}") from error
        raise InputError(f"{path} was written by a newer aai-jax; upgrade to open it")

    @classmethod
    def begin(
        cls, path: Path, config: ConfigDict, fingerprint: str, facts: dict[str, Any]
    ) -> "RunFolder":
        """Starts a run, or takes up the one that is there if its config and data are the same."""
        earlier = check_resumable(path, config)
        if earlier:
            earlier.require_data(fingerprint)
        epoch = checkpoints.saved_epoch(path / "checkpoints" / checkpoints.LATEST)
        if not same_on_all_hosts([flat_settings(config) | {"data.path": ""}, fingerprint, epoch]):
            raise InputError("the hosts differ; give them the same config, data and shared workdir")
        run = cls(path, config, fingerprint, facts)
        if is_main_process():
            run.write()
        return run

    def require_data(self, fingerprint: str) -> None:
        if fingerprint != self.fingerprint:
            raise InputError(
                f"the data differs from what {self.path} was trained on; choose another --workdir"
            )

    def write(self) -> None:
        packages = ("jax", "flax", "optax", "orbax-checkpoint", "numpy")
        versions = {"aai-jax": aai_jax.__version__, "python": platform.python_version()}
        write_json(
            self.path / "config.json",
            {
                "format_version": FORMAT_VERSION,
                "config": self.config.to_dict(),
                "data_fingerprint": self.fingerprint,
                "facts": self.facts,
                "versions": versions
                | {name: importlib.metadata.version(name) for name in packages},
            },
        )

    def evaluation_folder(self, data: Path) -> Path:
        """Named after `data`, and numbered if other data of that name was scored before."""
        source, number = str(data.resolve()), 1
        while True:
            name = data.resolve().stem + f"-{number}" * (number > 1)
            note = self.path / "evaluations" / name / "source.txt"
            if not note.exists():
                write_text(note, source)
            if note.read_text(encoding="utf-8") == source:
                return note.parent
            number += 1

    def best(self) -> dict[str, PyTree]:
        """The best weights under "params", beside the model's constants."""
        return checkpoints.restore(self.path / "checkpoints" / checkpoints.BEST)


@contextlib.contextmanager
def claim(path: Path) -> Iterator[None]:
    """Keeps other processes from writing to a run folder. The lock dies with its process."""
    import filelock

    if not is_main_process():
        yield
        return
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is using {path}; choose another --workdir") from None
    try:
        yield
    finally:
        lock.release()


def check_resumable(path: Path, config: ConfigDict) -> RunFolder | None:
    """The run already in `path`, if any. Stops if `config` would overwrite something else."""
    if path.is_file():
        raise InputError(f"{path} is a file; --workdir must be a folder")
    if not (path / "config.json").exists():
        if taken := [name for name in RUN_RESULTS if (path / name).exists()]:
            raise InputError(f"{path} holds {taken[0]} but no run; choose another --workdir")
        return None
    earlier = RunFolder.open(path)
    if not any((path / name).exists() for name in RUN_RESULTS):
        return None  # It stopped before it had anything to lose.
    old, new = flat_settings(earlier.config), flat_settings(config)
    changes = [
        f"{key}={old.get(key)!r}, not {new.get(key)!r}"
        for key in sorted(old | new)
        if old.get(key) != new.get(key) and not key.startswith(_FREE_SETTINGS)
    ]
    if changes:
        raise InputError(
            f"{path} holds a run with {'; '.join(changes[:3])}; choose another --workdir"
        )
    trained = checkpoints.saved_epoch(path / "checkpoints" / checkpoints.LATEST)
    if (
        trained is None
        and checkpoints.saved_epoch(path / "checkpoints" / checkpoints.BEST) is not None
    ):
        raise InputError(
            f"{path} is an exported model and cannot be trained; choose another --workdir"
        )
    if config.train.max_epochs < min(trained or 0, earlier.config.train.max_epochs):
        raise InputError(
            f"{path} has trained for {trained} epochs, more than train.max_epochs="
            f"{config.train.max_epochs}; choose another --workdir"
        )
    return earlier


def flat_settings(config: ConfigDict) -> dict[str, Any]:
    """`{"a.b": value}`, with values as they come back from JSON."""

    def flatten(prefix: str, node: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in node.items():
            if isinstance(value, dict):
                yield from flatten(f"{prefix}{key}.", value)
            else:
                yield prefix + key, value

    return dict(flatten("", json.loads(json.dumps(config.to_dict()))))
