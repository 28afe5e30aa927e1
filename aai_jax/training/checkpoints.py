"""Orbax checkpoints in `checkpoints/{best,latest,audit}/EPOCH`.

They hold plain host arrays, so what was saved on any devices loads on any others. Orbax does not
notice altered bytes, so a checksum is saved beside the arrays.
"""

import shutil
import zlib
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
from jaxtyping import PyTree

from aai_jax.errors import InputError

BEST, LATEST, AUDIT = "best", "latest", "audit"
_CHECKSUM = "checksum"


def saved_epoch(folder: Path) -> int | None:
    """The epoch of the newest whole checkpoint. Orbax gives unfinished ones another name."""
    return max((int(path.name) for path in folder.glob("*") if path.name.isdigit()), default=None)


def save(folder: Path, epoch: int, arrays: dict[str, PyTree], replace: bool = False) -> None:
    """Adds a checkpoint of nested dicts of arrays, and only then removes the one before it."""
    if replace:
        shutil.rmtree(folder, ignore_errors=True)
    if saved_epoch(folder) == epoch:
        return
    folder.mkdir(parents=True, exist_ok=True)
    arrays = jax.tree.map(np.asarray, arrays)
    arrays[_CHECKSUM] = np.array(_checksum(arrays), np.uint32)
    options = ocp.CheckpointManagerOptions(
        max_to_keep=1,
        create=False,
        cleanup_tmp_directories=True,
        enable_async_checkpointing=False,
        multiprocessing_options=_this_process_alone(),
    )
    try:
        with ocp.CheckpointManager(
            folder.resolve(), options=options, item_handlers=_handler()
        ) as manager:
            manager.save(epoch, args=ocp.args.PyTreeSave(arrays))
    except ValueError as error:  # TensorStore's way of reporting a full disk.
        raise OSError(f"cannot write a checkpoint in {folder}: {_gist(error)}") from error


def restore(folder: Path) -> dict[str, PyTree]:
    """The newest whole checkpoint, as NumPy arrays."""
    epoch = saved_epoch(folder)
    if epoch is None:
        raise InputError(f"{folder} holds no checkpoint yet; train the run first")
    checkpointer = ocp.Checkpointer(_handler(), multiprocessing_options=_this_process_alone())
    try:
        with checkpointer:
            arrays = checkpointer.restore(folder.resolve() / str(epoch) / "default")
    except Exception as error:  # Orbax raises the bare class for unreadable arrays.
        raise InputError(f"the checkpoint in {folder} is damaged: {_gist(error)}") from error
    stored = arrays.pop(_CHECKSUM, None)  # Format 1 has none.
    if stored is not None and stored != _checksum(arrays):
        raise InputError(f"the checkpoint in {folder} is damaged: its checksum does not match")
    return arrays


def _checksum(arrays: dict[str, PyTree]) -> int:
    crc = 0
    for leaf in jax.tree.leaves(arrays):
        crc = zlib.crc32(np.ravel(leaf).view(np.uint8).data, crc)
    return crc


def _handler() -> ocp.PyTreeCheckpointHandler:
    # Weights hardly compress, and trying takes longer than writing them.
    return ocp.PyTreeCheckpointHandler(
        use_compression=False, multiprocessing_options=_this_process_alone()
    )


def _this_process_alone() -> ocp.options.MultiprocessingOptions:
    index = jax.process_index()
    return ocp.options.MultiprocessingOptions(
        primary_host=index, active_processes={index}, barrier_sync_key_prefix=f"process{index}"
    )


def _gist(error: Exception) -> str:
    return str(error).partition("\n")[0][:300]
