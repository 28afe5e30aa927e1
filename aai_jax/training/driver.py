"""The host's side of training: starting or resuming, and running epochs with their progress."""

import collections
import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from aai_jax.devices import on_cpu
from aai_jax.errors import DivergedError, InputError
from aai_jax.progress import is_watched, progress
from aai_jax.training import checkpoints, loop
from aai_jax.training.history import Epoch
from aai_jax.training.journal import Journal, restore_state
from aai_jax.training.loop import Data, TrainState
from aai_jax.training.sharding import is_main_process, replicate

log = logging.getLogger(__name__)

_STEPS_PER_CALL = 64  # Enough to hide the cost of a call, few enough for the bar to move.
_BLOWN_UP = 1000  # Times the best loss. A bad epoch that training recovers from stays far below.
_SECONDS_PER_LOG_LINE = 30  # Where no progress bar is shown.
# The share by which a restored loss may differ. Between float32 and bfloat16 it is under 0.001.
_ROUNDING = 0.003

_epoch_order = jax.jit(loop.epoch_order)
_train_steps = jax.jit(loop.train_steps, donate_argnums=0)
_train_fixed_steps = jax.jit(loop.train_steps, static_argnums=2, donate_argnums=0)
_validate = jax.jit(loop.validate, donate_argnums=0)


class Training(NamedTuple):
    """The arguments of `train`."""

    state: TrainState
    data: Data
    workdir: Path
    max_epochs: int
    constants: dict[str, PyTree]
    on_start: Callable[[], None] = lambda: None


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
    state = begin(Training(state, data, workdir, max_epochs, constants, on_start), data)
    with (
        Journal(workdir, row(state, data), constants) as journal,
        _progress(data.train.batches, int(state.epoch), max_epochs) as (advance, show),
    ):
        while not state.stopped and state.epoch < max_epochs:
            began = time.perf_counter()
            state = jax.block_until_ready(run_epoch(state, data, advance))
            epoch = row(state, data, time.perf_counter() - began)
            show(epoch)
            journal.log(epoch)
            if journal.is_due:
                journal.save(state)
        journal.finish(state)
    refuse_diverged(state, workdir)
    return state


def begin(training: Training, data: Data) -> TrainState:
    """The state to start from, validated on `data`, which is on the devices already."""
    state, workdir = training.state, training.workdir
    if checkpoints.saved_epoch(workdir / "checkpoints" / checkpoints.LATEST) is None:
        state = _validate(replicate(state, state.recipe.mesh), data)
    else:
        state = _restore(state, data, workdir)
        log.info("Resuming after epoch %d.", state.epoch)
    training.on_start()
    return state


def refuse_diverged(state: TrainState, workdir: Path) -> None:
    if not state.valid_loss <= _BLOWN_UP * state.best_loss < math.inf:
        raise DivergedError(
            f"the loss diverged to {state.valid_loss:.3g} in epoch {state.epoch}; {workdir} keeps "
            f"the best weights, from epoch {state.best_epoch}. Try a lower train.learning_rate"
        )


def run_epoch(state: TrainState, data: Data, advance: Callable[[int], object]) -> TrainState:
    """`loop.run_epoch` in several compiled calls, telling `advance` each one's number of steps."""
    batches = data.train.batches
    if not on_cpu():
        # If the count were not fixed, a GPU would ask the host after each step whether to go on.
        state = _train_fixed_steps(state, data, batches)
        advance(batches)
        return _validate(state, data)
    order = _epoch_order(state, data)
    for done in range(0, batches, _STEPS_PER_CALL):
        steps = min(_STEPS_PER_CALL, batches - done)
        state = jax.block_until_ready(_train_steps(state, data, steps, order))
        advance(steps)
    return _validate(state, data)


@jax.jit
def losses(state: TrainState, data: Data) -> dict[str, Array]:
    """The history's columns. The dict is an ordered one, since JAX would sort any other."""
    columns = collections.OrderedDict(
        epoch=state.epoch,
        train_loss=state.train_loss,
        valid_loss=state.valid_loss,
        seconds=jnp.zeros(()),
    )
    if state.folds is not None:
        columns["stopping_loss"] = loop.stopping_loss(state, data)
    for split, extras in (("train", state.train_extras), ("valid", state.valid_extras)):
        columns.update({f"{split}_{name}": value for name, value in extras.items()})
    return columns


def row(state: TrainState, data: Data, seconds: float = 0.0) -> Epoch:
    return as_row(losses(state, data), seconds)


def as_row(columns: Mapping[str, Any], seconds: float) -> Epoch:
    values = {name: float(value) for name, value in columns.items()}
    return values | {"epoch": int(columns["epoch"]), "seconds": seconds}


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


def _restore(fresh: TrainState, data: Data, workdir: Path) -> TrainState:
    """The latest checkpoint, provided that today's code gives its weights the same loss."""
    state = restore_state(workdir, like=jax.eval_shape(_validate, fresh, data))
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
