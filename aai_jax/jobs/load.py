"""Opening a corpus or a trained model."""

from os import PathLike
from pathlib import Path
from typing import Any

from aai_jax import presets
from aai_jax.errors import InputError
from aai_jax.jobs.process import library_call
from aai_jax.jobs.tasks import task_of
from aai_jax.presets.settings import checked
from aai_jax.training.modules import Choice
from aai_jax.training.runs import RunFolder

_PRESETS = {"inversion": presets.inverter, "tongue": presets.tongue}


@library_call()
def load(run_dir: str | PathLike[str], *, network: Choice | None = None) -> Any:
    """A run folder's `InversionModel`, `ManySpeakerModel` or `TongueModel`, with its best weights.

    No code runs from the folder, so a `network` that was passed to `train` is passed here again.
    """
    run = RunFolder.open(run_dir)
    return task_of(run.config).load_model(run, network)


@library_call()
def load_corpus(
    path: str | PathLike[str], *, task: str = "", seed: int = 0, **settings: Any
) -> Any:
    """Reads and divides recordings into a `Corpus`, or tongue shapes into a `ShapeCorpus`.

    Args:
        path: Whatever `data.path` can be.
        task: "inversion" or "tongue". By default, the kind of the files decides.
        seed: Deals tongue shapes to the splits.
        **settings: Other keys of `config.data`, such as `speaker="all"` or `target="tracks"`.
    """
    from aai_jax.formats.listing import holds_shapes  # Loading a model needs no video library.

    if not task:
        has_target = any(map(settings.get, ("target", "channels", "unit")))
        task = "inversion" if has_target or not holds_shapes(Path(path).expanduser()) else "tongue"
    if task not in _PRESETS:
        raise InputError(f"task must be {' or '.join(_PRESETS)}, not {task!r}")
    given = {"path": path} | settings
    changes = {f"data.{key}": _as_setting(value) for key, value in given.items()}
    config = checked(_PRESETS[task](), changes | {"seed": seed})
    return task_of(config).load_corpus(config)


def _as_setting(value: Any) -> Any:
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        return ",".join(value)
    return str(value) if isinstance(value, PathLike) else value
