"""Logging and JAX's settings: a command owns its process, and a library call does not."""

import contextlib
import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path


def set_up_process() -> None:
    """For commands: logging, JAX's cache and the collector. Call it before JAX is imported."""
    log = logging.getLogger("aai_jax")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Error .* persistent compilation cache")
    # Imports and tracing make many objects. To search them for cycles so often costs a second.
    gc.set_threshold(100_000)
    sys.unraisablehook = _report_unraisable
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "aai-jax"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


@contextlib.contextmanager
def library_call() -> Iterator[None]:
    """Keeps our dependencies quiet during a call, and leaves the caller's logging as it was.

    TFDS warns of what is routine, and Orbax logs a traceback for each error that it then raises.
    Both log through Abseil, which installs a root handler for good unless it finds one.
    """
    root, abseil = logging.getLogger(), logging.getLogger("absl")
    level, stand_in = abseil.level, None if root.handlers else logging.lastResort
    abseil.setLevel(logging.CRITICAL)
    if stand_in:
        root.addHandler(stand_in)
    try:
        yield
    finally:
        abseil.setLevel(level)
        if stand_in:
            root.removeHandler(stand_in)


def _report_unraisable(event: "sys.UnraisableHookArgs") -> None:
    """When one array of a checkpoint cannot be written, each of the others complains of this."""
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)
