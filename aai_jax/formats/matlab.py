"""MATLAB's `.mat` files."""

import zlib
from pathlib import Path
from typing import IO, Any

import scipy.io

from aai_jax.errors import InputError

# SciPy's own error, and those that damage causes further inside its reader.
_FAULTS = (scipy.io.matlab.MatReadError, ValueError, TypeError, OSError, IndexError, zlib.error)


def read_structs(source: Path | IO[bytes]) -> list[dict[str, Any]]:
    """Every struct among the file's variables, and every entry of a struct array."""
    name = source if isinstance(source, Path) else source.name
    try:
        variables = scipy.io.loadmat(source, simplify_cells=True)
    except (*_FAULTS, NotImplementedError) as error:
        raise InputError(
            f"Cannot read {name}; if it is whole, save it from MATLAB with -v7. ({error})"
        ) from error
    return [struct for variable in variables.values() for struct in structs_in(variable)]


def structs_in(value: Any) -> list[dict[str, Any]]:
    """SciPy gives an array of one struct as that struct, and an empty one as an array."""
    return [it for it in (value if isinstance(value, list) else [value]) if isinstance(it, dict)]
