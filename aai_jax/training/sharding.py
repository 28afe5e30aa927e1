"""Data parallelism: every device holds the weights and the data, and takes part of each batch."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Int, PyTree

from aai_jax.devices import on_cpu


def data_mesh(batch_size: int | None = None) -> Mesh | None:
    """The devices that share a batch, or None where there is only one."""
    count = jax.device_count()
    if batch_size and jax.process_count() == 1:  # Of several hosts, each must take part.
        count = useful_devices(batch_size, count)
    return Mesh(np.array(jax.devices()[:count]), ("batch",)) if count > 1 else None


def useful_devices(batch_size: int, devices: int) -> int:
    """The fewest devices that leave the busiest one with as few examples as all of them would."""
    each = -(-batch_size // devices)
    return -(-batch_size // each)


def replicate(tree: PyTree, mesh: Mesh | None) -> PyTree:
    """Puts a copy of every array on each device. Every host must pass the same values."""
    if mesh is None:
        return jax.device_put(tree)
    everywhere = NamedSharding(mesh, PartitionSpec())

    def copy(leaf: Any) -> Array:
        if is_key(leaf):
            return jax.random.wrap_key_data(copy(jax.random.key_data(leaf)))
        return jax.make_array_from_process_local_data(everywhere, np.asarray(leaf))

    return jax.tree.map(copy, tree)


def is_key(leaf: Any) -> bool:
    """Whether this is a typed random key, which some optimisers keep and NumPy cannot hold."""
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def members_in_turn() -> bool:
    """Whether an ensemble's members, or folds, run one after another and not under `vmap`.

    One small network cannot fill an accelerator, but on a CPU several at once spill from the cache.
    """
    return on_cpu()


def map_members(function: Callable[..., PyTree], *stacks: PyTree) -> PyTree:
    """Maps over the leading axis of the arguments, in whichever way suits the device."""
    if members_in_turn():
        return jax.lax.map(lambda members: function(*members), stacks)
    return jax.vmap(function)(*stacks)


def local_copy(tree: PyTree) -> PyTree:
    """Replicated arrays as they are on one of this host's devices."""
    return jax.tree.map(lambda leaf: leaf.addressable_data(0), tree)


def shard_batch(indices: Int[Array, " batch"], mesh: Mesh | None) -> Int[Array, " batch"]:
    """Spreads a batch's indices over the devices; the work on those examples follows them."""
    if mesh is None:
        return indices
    return jax.lax.with_sharding_constraint(indices, NamedSharding(mesh, PartitionSpec("batch")))


def same_on_all_hosts(value: object) -> bool:
    """Whether every host passed an equal JSON value. All of them must call it."""
    if jax.process_count() == 1:
        return True
    from jax.experimental import multihost_utils

    digest = hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()
    digests = multihost_utils.process_allgather(np.frombuffer(digest, np.uint8))
    return bool((digests == digests[0]).all())


def is_main_process() -> bool:
    """Whether this host is the one that writes files."""
    return jax.process_index() == 0
