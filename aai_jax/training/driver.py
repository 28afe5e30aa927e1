"""The host's side of training: resuming, progress, the history and checkpoints."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PyTree
from tqdm import tqdm

from aai_jax.errors import DivergedError, InputError
from aai_jax.training import checkpoints, loop
from aai_jax.training.history import Epoch, History
from aai_jax.training.loop import Data, TrainState
from aai_jax.training.sharding import is_main_process, replicate

log = logging.getLogger(__name__)

_STEPS_PER_CALL = 64  # Enough to hide the cost of a call, few enough for the bar to move.
_BLOWN_UP = 1000  # Times the best loss.
_WORK_PER_CHECKPOINT = 30  # Seconds of training for each second spent saving.

_epoch_order = jax.jit(loop.epoch_order)
_train_steps = jax.jit(loop.train_steps, donate_argnums=0)
_validate = jax.jit(loop.validate, donate_argnums=0)


def train(
    state: TrainState, data: Data, workdir: Path, max_epochs: int, constants: dict[str, PyTree]
) -> TrainState:
    """Trains until patience or `max_epochs` runs out, from the latest checkpoint if there is one.

    The best checkpoint holds `{"params": ..., **constants}`: all that the model needs to run.
    """
    mesh = state.recipe.mesh
    data = replicate(data, mesh)
    latest = workdir / "checkpoints" / checkpoints.LATEST
    if checkpoints.saved_epoch(latest) is None:
        state = _validate(replicate(state, mesh), data)
    else:
        state = replicate(_unflatten(state, checkpoints.restore(latest)), mesh)
        log.info("Resuming after epoch %d.", state.epoch)

    with _journal(workdir, int(state.epoch), constants) as record, _progress(data) as bar:
        while not state.stopped and state.epoch < max_epochs:
            began = time.perf_counter()
            bar.set_description(f"epoch {int(state.epoch) + 1}/{max_epochs}", refresh=False)
            state = run_epoch(state, data, bar.update)
            row = Epoch(
                int(state.epoch),
                float(state.train_loss),
                float(state.valid_loss),
                seconds=time.perf_counter() - began,
            )
            bar.set_postfix_str(f"train {row.train_loss:.4g}, valid {row.valid_loss:.4g}", False)
            bar.update(-bar.n)
            record(state, row)
        record(state, None)

    if not state.valid_loss <= _BLOWN_UP * state.best_loss < math.inf:
        raise DivergedError(
            f"the loss diverged to {state.valid_loss:.3g} in epoch {state.epoch}; {workdir} keeps "
            f"the best weights, from epoch {state.best_epoch}. Try a lower train.learning_rate"
        )
    if state.epoch:
        best = state.best_loss, state.best_epoch, state.epoch
        log.info("Trained. The best validation loss, %.5g, came in epoch %d of %d.", *best)
    return state


def run_epoch(state: TrainState, data: Data, advance: Callable[[int], object]) -> TrainState:
    """`loop.run_epoch` in several compiled calls, telling `advance` each one's number of steps."""
    order = _epoch_order(state, data)
    for done in range(0, data.train.batches, _STEPS_PER_CALL):
        steps = min(_STEPS_PER_CALL, data.train.batches - done)
        state = jax.block_until_ready(_train_steps(state, data, steps, order))
        advance(steps)
    return _validate(state, data)


def _progress(data: Data) -> tqdm:
    return tqdm(
        total=data.train.batches,
        unit="step",
        leave=False,
        mininterval=0.5,
        miniters=1,
        disable=not is_main_process(),
    )


@contextlib.contextmanager
def _journal(
    workdir: Path, epoch: int, constants: dict[str, PyTree]
) -> Iterator[Callable[[TrainState, Epoch | None], None]]:
    """Yields `record(state, row)`, which logs an epoch and saves in the background when it is due.

    Without a row it saves for certain.
    """
    if not is_main_process():
        yield lambda _state, _row: None
        return

    next_due: Future[float]

    def save(state: TrainState) -> float:
        began = time.perf_counter()
        folder = workdir / "checkpoints"
        checkpoints.save(folder / checkpoints.LATEST, int(state.epoch), _flatten(state))
        best = {"params": state.best_params, **constants}
        checkpoints.save(folder / checkpoints.BEST, int(state.best_epoch), best)
        return began + _WORK_PER_CHECKPOINT * (time.perf_counter() - began)

    def record(state: TrainState, row: Epoch | None) -> None:
        nonlocal next_due
        if row:
            history.append(row)
        if not row or (next_due.done() and time.perf_counter() >= next_due.result()):
            next_due.result()
            # A copy, since the next step reuses the state's buffers.
            next_due = saver.submit(save, jax.tree.map(np.array, state))

    with contextlib.closing(History(workdir, epoch)) as history, ThreadPoolExecutor(1) as saver:
        next_due = saver.submit(float)
        yield record
        next_due.result()


def _flatten(state: TrainState) -> dict[str, np.ndarray]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def _unflatten(like: TrainState, arrays: dict[str, np.ndarray]) -> TrainState:
    wanted = _flatten(like)
    if jax.tree.map(np.shape, wanted) != jax.tree.map(np.shape, arrays):
        raise InputError("the saved weights do not fit this model's code; choose another --workdir")
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in wanted])
