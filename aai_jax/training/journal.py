"""What training leaves in a run folder: the history, and checkpoints saved in the background."""

import contextlib
import re
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PyTree

from aai_jax.errors import InputError
from aai_jax.training import checkpoints
from aai_jax.training.history import Epoch, History
from aai_jax.training.loop import TrainState
from aai_jax.training.sharding import is_key, is_main_process

_WORK_PER_CHECKPOINT = 30  # Seconds of training for each second spent saving.


class Journal(contextlib.AbstractContextManager):
    """`start` is the row of the state that training starts from. Only the first host writes.

    The journals of `trials` that train together share the time that is set aside for saving.
    """

    def __init__(
        self, workdir: Path, start: Epoch, constants: dict[str, PyTree], trials: int = 1
    ) -> None:
        self._folder, self._constants, self._trials = workdir / "checkpoints", constants, trials
        self._history = None
        if is_main_process():
            self._history = History(workdir, int(start["epoch"]), list(start))
        self._saver = ThreadPoolExecutor(1)
        self._next_due: Future[float] = self._saver.submit(float)
        self._saved_epoch: int | None = None

    def __exit__(self, *_: object) -> None:
        self._saver.shutdown()
        if self._history:
            self._history.close()

    def log(self, row: Epoch) -> None:
        if self._history:
            self._history.append(row)

    @property
    def is_due(self) -> bool:
        return self._next_due.done() and time.perf_counter() >= self._next_due.result()

    def save(self, state: TrainState) -> None:
        if self._history and self._saved_epoch != state.epoch:
            self._next_due.result()
            self._saved_epoch = int(state.epoch)
            # A copy, since the next step reuses the state's buffers.
            self._next_due = self._saver.submit(self._write, jax.tree.map(_host_copy, state))

    def finish(self, state: TrainState) -> None:
        """Saves the state, and waits until it is on the disk."""
        self.save(state)
        self._next_due.result()

    def _write(self, state: TrainState) -> float:
        """Returns when the next checkpoint is due."""
        began = time.perf_counter()
        best, latest = self._folder / checkpoints.BEST, self._folder / checkpoints.LATEST
        model = {"params": state.best_params, **self._constants}
        if state.best_collections:
            model["collections"] = state.best_collections
        saves = [(latest, state.epoch, _flatten(state)), (best, state.best_epoch, model)]
        if checkpoints.saved_epoch(best) is None:
            saves.reverse()  # No run can resume without the constants, so they are saved first.
        for folder, epoch, arrays in saves:
            checkpoints.save(folder, int(epoch), arrays)
        return began + _WORK_PER_CHECKPOINT * self._trials * (time.perf_counter() - began)


def restore_state(workdir: Path, like: TrainState) -> TrainState:
    """The latest checkpoint, which must have the shapes of `like`."""
    saved = checkpoints.restore(workdir / "checkpoints" / checkpoints.LATEST)
    if "opt_state.count" in saved or "opt_state.0.count" in saved:  # Format 1 had Adam alone.
        saved = {
            re.sub(r"^opt_state\.(0\.)?", "opt_state.1.0.", key): it for key, it in saved.items()
        }
    wanted = _flatten(like)
    for name in wanted.keys() & saved.keys():
        if is_key(wanted[name]):
            saved[name] = jax.random.wrap_key_data(saved[name])
    if jax.tree.map(np.shape, wanted) != jax.tree.map(np.shape, saved):
        raise InputError(
            f"the weights in {workdir} do not fit this network, loss and optimiser; "
            "choose another --workdir"
        )
    return jax.tree.unflatten(jax.tree.structure(like), [saved[name] for name in wanted])


def _host_copy(leaf: jax.Array) -> np.ndarray:
    return np.array(jax.random.key_data(leaf) if is_key(leaf) else leaf)


def _flatten(state: TrainState) -> dict[str, PyTree]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(state)
    }
