"""The host's side of training: resuming, progress, the history and checkpoints."""

import contextlib
import logging
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from aai_jax.errors import DivergedError, InputError
from aai_jax.progress import is_watched, progress
from aai_jax.training import checkpoints, loop
from aai_jax.training.history import Epoch, History
from aai_jax.training.loop import Data, TrainState
from aai_jax.training.sharding import is_key, is_main_process, replicate

log = logging.getLogger(__name__)

_STEPS_PER_CALL = 64  # Enough to hide the cost of a call, few enough for the bar to move.
_BLOWN_UP = 1000  # Times the best loss. A bad epoch that training recovers from stays far below.
_WORK_PER_CHECKPOINT = 30  # Seconds of training for each second spent saving.
_SECONDS_PER_LOG_LINE = 30  # Where no progress bar is shown.
# The share by which a restored loss may differ. Between float32 and bfloat16 it is under 0.001.
_ROUNDING = 0.003

_epoch_order = jax.jit(loop.epoch_order)
_train_steps = jax.jit(loop.train_steps, donate_argnums=0)
_validate = jax.jit(loop.validate, donate_argnums=0)
_stopping_loss = jax.jit(loop.stopping_loss)


def train(
    state: TrainState,
    data: Data,
    workdir: Path,
    max_epochs: int,
    constants: dict[str, PyTree],
    on_start: Callable[[], None] = lambda: None,
) -> TrainState:
    """Trains until patience or `max_epochs` runs out, from the latest checkpoint if there is one.

    The best checkpoint holds `{"params": ..., **constants}` and any "collections": all that the
    model needs to run. `on_start` is called once the checkpoint is accepted, before any writing.
    """
    data = replicate(data, state.recipe.mesh)
    if checkpoints.saved_epoch(workdir / "checkpoints" / checkpoints.LATEST) is None:
        state = _validate(replicate(state, state.recipe.mesh), data)
    else:
        state = _restore(state, data, workdir)
        log.info("Resuming after epoch %d.", state.epoch)
    on_start()

    columns = list(_row(state, data, 0))
    with (
        _journal(workdir, state, columns, constants) as record,
        _progress(data.train.batches, int(state.epoch), max_epochs) as (advance, show),
    ):
        while not state.stopped and state.epoch < max_epochs:
            began = time.perf_counter()
            state = jax.block_until_ready(run_epoch(state, data, advance))
            row = _row(state, data, time.perf_counter() - began)
            show(row)
            record(state, row)
        record(state, None)

    if not state.valid_loss <= _BLOWN_UP * state.best_loss < math.inf:
        raise DivergedError(
            f"the loss diverged to {state.valid_loss:.3g} in epoch {state.epoch}; {workdir} keeps "
            f"the best weights, from epoch {state.best_epoch}. Try a lower train.learning_rate"
        )
    return state


def run_epoch(state: TrainState, data: Data, advance: Callable[[int], object]) -> TrainState:
    """`loop.run_epoch` in several compiled calls, telling `advance` each one's number of steps."""
    order = _epoch_order(state, data)
    for done in range(0, data.train.batches, _STEPS_PER_CALL):
        steps = min(_STEPS_PER_CALL, data.train.batches - done)
        state = jax.block_until_ready(_train_steps(state, data, steps, order))
        advance(steps)
    return _validate(state, data)


def _row(state: TrainState, data: Data, seconds: float) -> Epoch:
    row: dict[str, Any] = {
        "train_loss": state.train_loss,
        "valid_loss": state.valid_loss,
        "seconds": seconds,
    }
    if state.folds is not None:
        row["stopping_loss"] = _stopping_loss(state, data)
    for split, extras in (("train", state.train_extras), ("valid", state.valid_extras)):
        row |= {f"{split}_{name}": value for name, value in extras.items()}
    return {"epoch": int(state.epoch)} | {name: float(value) for name, value in row.items()}


@contextlib.contextmanager
def _progress(
    steps: int, epoch: int, max_epochs: int
) -> Iterator[tuple[Callable[[int], object], Callable[[Epoch], None]]]:
    """Yields `advance(steps)` and `show(row)`. An unwatched log gets a line now and then."""
    watched, logged = is_watched() and is_main_process(), time.monotonic()
    options = {"unit": "step", "mininterval": 0.5, "miniters": 1, "disable": not watched}

    def show(row: Epoch) -> None:
        nonlocal logged
        losses = f"train {row['train_loss']:.4g}, valid {row['valid_loss']:.4g}"
        bar.set_description(f"epoch {row['epoch'] + 1}/{max_epochs}", refresh=False)
        bar.set_postfix_str(losses, refresh=False)
        bar.update(-bar.n)
        if not watched and time.monotonic() - logged > _SECONDS_PER_LOG_LINE:
            log.info("Epoch %d of at most %d: %s.", row["epoch"], max_epochs, losses)
            logged = time.monotonic()

    with progress(None, f"epoch {epoch + 1}/{max_epochs}", total=steps, **options) as bar:
        yield bar.update, show


@contextlib.contextmanager
def _journal(
    workdir: Path, start: TrainState, columns: Sequence[str], constants: dict[str, PyTree]
) -> Iterator[Callable[[TrainState, Epoch | None], None]]:
    """Yields `record(state, row)`, which logs an epoch and saves in the background when it is due.

    Without a row it saves for certain.
    """
    if not is_main_process():
        yield lambda _state, _row: None
        return
    best, latest = (workdir / "checkpoints" / it for it in (checkpoints.BEST, checkpoints.LATEST))
    next_due: Future[float]

    def save(state: TrainState) -> float:
        began = time.perf_counter()
        model = {"params": state.best_params, **constants}
        if state.best_collections:
            model["collections"] = state.best_collections
        saves = [(latest, state.epoch, _flatten(state)), (best, state.best_epoch, model)]
        if checkpoints.saved_epoch(best) is None:
            saves.reverse()  # No run can resume without the constants, so they are saved first.
        for folder, epoch, arrays in saves:
            checkpoints.save(folder, int(epoch), arrays)
        return began + _WORK_PER_CHECKPOINT * (time.perf_counter() - began)

    def record(state: TrainState, row: Epoch | None) -> None:
        nonlocal next_due
        if row:
            history.append(row)
        if not row or (next_due.done() and time.perf_counter() >= next_due.result()):
            next_due.result()
            # A copy, since the next step reuses the state's buffers.
            next_due = saver.submit(save, jax.tree.map(_host_copy, state))

    history = History(workdir, int(start.epoch), columns)
    with contextlib.closing(history), ThreadPoolExecutor(1) as saver:
        next_due = saver.submit(float)
        yield record
        next_due.result()


def _host_copy(leaf: jax.Array) -> np.ndarray:
    return np.array(jax.random.key_data(leaf) if is_key(leaf) else leaf)


def _flatten(state: TrainState) -> dict[str, PyTree]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def _restore(fresh: TrainState, data: Data, workdir: Path) -> TrainState:
    """The latest checkpoint, provided that today's code gives its weights the same loss."""
    saved = checkpoints.restore(workdir / "checkpoints" / checkpoints.LATEST)
    if "opt_state.count" in saved or "opt_state.0.count" in saved:  # Format 1 had Adam alone.
        saved = {
            re.sub(r"^opt_state\.(0\.)?", "opt_state.1.0.", key): it for key, it in saved.items()
        }
    like = jax.eval_shape(_validate, fresh, data)
    wanted = _flatten(like)
    for name in wanted.keys() & saved.keys():
        if is_key(wanted[name]):
            saved[name] = jax.random.wrap_key_data(saved[name])
    if jax.tree.map(np.shape, wanted) != jax.tree.map(np.shape, saved):
        raise InputError(
            f"the weights in {workdir} do not fit this network, loss and optimiser; "
            "choose another --workdir"
        )
    state = jax.tree.unflatten(jax.tree.structure(like), [saved[name] for name in wanted])
    # Validating again spends no patience, but rounding could move the best epoch: use a copy.
    loss = float(_validate(replicate(state, fresh.recipe.mesh), data).valid_loss)
    if math.isfinite(state.valid_loss) and not math.isclose(
        loss, state.valid_loss, rel_tol=_ROUNDING
    ):
        raise InputError(
            f"the weights in {workdir} had a validation loss of {state.valid_loss:.5g} and now "
            f"give {loss:.5g}, so the code of the network or the loss has changed; "
            "choose another --workdir"
        )
    return replicate(state, fresh.recipe.mesh)
