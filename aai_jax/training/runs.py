"""The run folder: what was asked for, on which data, and who may write there."""

import contextlib
import dataclasses
import importlib.metadata
import json
import platform
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import optax
from jaxtyping import PyTree
from ml_collections import ConfigDict

import aai_jax
from aai_jax.errors import InputError
from aai_jax.formats.files import write_json
from aai_jax.formats.outputs import RUN_RESULTS, SPEAKERS, check_parents, is_export
from aai_jax.presets import settings
from aai_jax.presets.settings import flat_settings
from aai_jax.training import checkpoints, optimizers
from aai_jax.training.sharding import is_main_process, same_on_all_hosts

FORMAT_VERSION = 4

# These leave the sequence of trained weights as it is, so a run may carry on under new values.
_FREE_SETTINGS = ("data.path", "data.wall", "init_from", "compare.", "train.max_epochs", "shapes.")


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """A run's `config.json`. `facts` are what the task learnt of its data, such as image size.

    `inherited` names the settings that were added after the run began. They keep the values that
    reproduce how it was trained.
    """

    path: Path
    config: ConfigDict
    fingerprint: str
    facts: dict[str, Any]
    inherited: tuple[str, ...] = ()
    subfolder: Path = Path()  # Where a speaker's own files lie, in a run of several.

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
                config = ConfigDict(stored["config"])
                missing = settings.missing_settings(flat_settings(config))
                values = {key: added.before for key, added in missing.items()}
                inherited = (*stored.get("inherited", ()), *missing)
                config = settings.with_settings(config, values)
                return cls(path, config, stored["data_fingerprint"], stored["facts"], inherited)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} is damaged, or is not a run's: {error!r}") from error
        raise InputError(f"{path} was written by a newer aai-jax; upgrade to open it")

    def continued(self, config: ConfigDict) -> ConfigDict:
        """`config`, with this run's own value wherever it leaves a later setting at its default."""
        added = settings.ADDED_SETTINGS.get(config.task, {})
        keys = [key for key in self.inherited if key in added and config[key] == added[key].now]
        return settings.with_settings(config, {key: self.config[key] for key in keys})

    @classmethod
    def begin(cls, path: Path, config: ConfigDict, fingerprint: str) -> "RunFolder":
        """A new run, or the earlier one if its config and data are the same. Writes nothing."""
        earlier = check_resumable(path, config)
        if earlier:
            earlier.require_data(fingerprint)
        epoch = checkpoints.saved_epoch(path / "checkpoints" / checkpoints.LATEST)
        if not same_on_all_hosts([flat_settings(config) | {"data.path": ""}, fingerprint, epoch]):
            raise InputError("the hosts differ; give them the same config, data and shared workdir")
        if earlier:
            return dataclasses.replace(earlier, config=config)
        return cls(path, config, fingerprint, {})

    def with_facts(self, facts: dict[str, Any]) -> "RunFolder":
        return dataclasses.replace(self, facts=self.facts | facts)

    @property
    def has_several_speakers(self) -> bool:
        """Also true of an export that kept only one of them, since it is laid out alike."""
        return self.config.task == "inversion" and "speakers" in self.facts

    @property
    def speakers(self) -> dict[str, "RunFolder"]:
        """The run as each of its speakers sees it, with their own facts among the shared ones."""
        if not self.has_several_speakers:
            return {self.facts.get("speaker", ""): self}
        shared = {key: value for key, value in self.facts.items() if key != "speakers"}
        return {
            name: dataclasses.replace(self, facts=shared | own, subfolder=Path(SPEAKERS, name))
            for name, own in self.facts["speakers"].items()
        }

    def with_speakers_facts(self, facts: Mapping[str, dict[str, Any]]) -> "RunFolder":
        """Adds facts for each speaker. Those of a run's only speaker are the run's own."""
        if len(facts) == 1:
            return self.with_facts(*facts.values())
        known = self.facts.get("speakers", {})
        merged = {name: known.get(name, {}) | own for name, own in facts.items()}
        return self.with_facts({"speakers": merged})

    def with_optimizer(
        self, optimizer: optax.GradientTransformation | None, params: PyTree
    ) -> "RunFolder":
        """Notes a passed optimiser, so that the run resumes with no other."""
        if optimizer is None:
            return self
        steps = optimizers.first_steps(optimizer, params)
        if not np.allclose(steps, self.facts.get("first_steps", steps), rtol=1e-3, atol=0):
            raise InputError(
                f"{self.path} was trained with another optimiser; choose another --workdir"
            )
        return self.with_facts({"first_steps": steps})

    def cannot_resume(self, cause: str) -> InputError:
        return InputError(
            f"{self.path} cannot be trained further, because {cause}. It still predicts and can be "
            "evaluated; to train afresh, choose another --workdir"
        )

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
                "inherited": self.inherited,
                "data_fingerprint": self.fingerprint,
                "facts": self.facts,
                "versions": versions
                | {name: importlib.metadata.version(name) for name in packages},
            },
        )

    @property
    def has_model(self) -> bool:
        return checkpoints.saved_epoch(self.path / "checkpoints" / checkpoints.BEST) is not None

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
    check_parents(path)
    if not (path / "config.json").exists():
        if taken := [name for name in (*RUN_RESULTS, "audit.json") if (path / name).exists()]:
            raise InputError(f"{path} holds {taken[0]} but no run; choose another --workdir")
        return None
    earlier = RunFolder.open(path)
    if not (
        earlier.has_model
        or (path / "checkpoints" / checkpoints.LATEST).exists()
        or (path / "metrics.json").exists()
    ):
        return None  # It stopped before it had anything to lose.
    if is_export(path):
        raise InputError(
            f"{path} is an exported model and cannot be trained; choose another --workdir"
        )
    old, new = flat_settings(earlier.config), flat_settings(earlier.continued(config))
    free = set(_FREE_SETTINGS)
    if new.get("train.schedule", "constant") != "constant" or new["model.name"] == "tsdr_ae":
        free.remove("train.max_epochs")  # It shapes the schedule, or bounds the earlier stages.
    changes = [
        f"{key}={old.get(key)!r}, not {new.get(key)!r}"
        for key in sorted(old | new)
        if old.get(key) != new.get(key) and not key.startswith(tuple(free))
    ]
    if changes:
        raise InputError(
            f"{path} holds a run with {'; '.join(changes[:3])}; choose another --workdir"
        )
    trained = checkpoints.saved_epoch(path / "checkpoints" / checkpoints.LATEST)
    if config.train.max_epochs < min(trained or 0, earlier.config.train.max_epochs):
        raise InputError(
            f"{path} has trained for {trained} epochs, more than train.max_epochs="
            f"{config.train.max_epochs}; choose another --workdir"
        )
    return earlier
