"""Speech in, the moving vocal tract out.

    corpus = aai_jax.load_corpus("my_corpus")
    run = aai_jax.train(aai_jax.presets.inverter(), "runs/a", data=corpus)
    frames = run.model.predict(audio, sample_rate)

Each name is imported on first use, so that `aai_jax.metrics` needs only JAX and NumPy.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aai_jax import errors, presets
    from aai_jax.data.corpus import Corpus
    from aai_jax.data.recording import Recording
    from aai_jax.data.tongue.shapes import ShapeCorpus
    from aai_jax.jobs.check import check
    from aai_jax.jobs.evaluate import evaluate
    from aai_jax.jobs.export import export
    from aai_jax.jobs.figure import figure
    from aai_jax.jobs.load import load, load_corpus
    from aai_jax.jobs.table import table
    from aai_jax.jobs.train import Run, train

__version__ = "0.2.0"
__all__ = [
    "Corpus",
    "Recording",
    "Run",
    "ShapeCorpus",
    "check",
    "errors",
    "evaluate",
    "export",
    "figure",
    "load",
    "load_corpus",
    "presets",
    "table",
    "train",
]

_HOMES = {
    "Corpus": "data.corpus",
    "Recording": "data.recording",
    "Run": "jobs.train",
    "ShapeCorpus": "data.tongue.shapes",
    "check": "jobs.check",
    "evaluate": "jobs.evaluate",
    "export": "jobs.export",
    "figure": "jobs.figure",
    "load": "jobs.load",
    "load_corpus": "jobs.load",
    "table": "jobs.table",
    "train": "jobs.train",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        from aai_jax.jobs.process import library_call

        with library_call():  # Orbax logs as it is imported.
            return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
