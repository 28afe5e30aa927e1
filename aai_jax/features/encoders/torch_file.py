"""PyTorch's checkpoint format, read without PyTorch.

Some encoders, WavLM among them, are published only in it. It is a zip of raw buffers and a pickle
that says which tensor lies where. The pickle may name tensors and nothing else, so it runs no code.
"""

import collections
import pickle
import zipfile
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

Tensors = dict[str, Callable[[], np.ndarray]]

_DTYPES: dict[str, Any] = {
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": jnp.bfloat16,
    "LongStorage": np.int64,
}


def torch_tensors(archive: zipfile.ZipFile) -> Tensors:
    """For each tensor's name, a function that reads it."""
    folder = archive.namelist()[0].partition("/")[0]

    def tensor(
        storage: tuple, offset: int, shape: tuple, strides: tuple, *_: Any
    ) -> Callable[[], np.ndarray]:
        def read() -> np.ndarray:
            dtype, data = np.dtype(_DTYPES[storage[1]]), archive.read(f"{folder}/data/{storage[2]}")
            # Unlike `as_strided`, the constructor checks that the view stays within its buffer.
            steps = [stride * dtype.itemsize for stride in strides]
            return np.ndarray(shape, dtype, data, offset * dtype.itemsize, steps)

        return read

    allowed = {
        ("collections", "OrderedDict"): collections.OrderedDict,
        ("torch._utils", "_rebuild_tensor_v2"): tensor,
        **{("torch", name): name for name in _DTYPES},
    }

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (module, name) not in allowed:
                raise pickle.UnpicklingError(f"it holds {module}.{name}, which is not a tensor")
            return allowed[module, name]

        def persistent_load(self, storage: tuple) -> tuple:
            return storage

    with archive.open(f"{folder}/data.pkl") as file:
        return Unpickler(file).load()
