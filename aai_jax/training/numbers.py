"""Settings that are only numbers, such as a weight decay, which trials under `vmap` may differ in.

A frozen dataclass lists in `traceable` those of its fields that may hold a traced number, or a
part that has such fields. Zero is never traced, since it leaves the work out altogether.
"""

import dataclasses
from typing import Any

import jax
from jaxtyping import Array, Float

Number = int | float | Float[Array, ""]
Numbers = dict[str, Any]  # By field: a number, or the numbers of a part.


def numbers_of(part: object) -> Numbers:
    values = {name: getattr(part, name) for name in getattr(part, "traceable", ())}
    return {
        name: value if isinstance(value, int | float) else numbers_of(value)
        for name, value in values.items()
        if value
    }


def with_numbers[Part](part: Part, numbers: Numbers) -> Part:
    changes = {
        name: with_numbers(getattr(part, name), value) if isinstance(value, dict) else value
        for name, value in numbers.items()
    }
    return dataclasses.replace(part, **changes) if changes else part  # type: ignore[type-var]


def is_on(number: Number) -> bool:
    return isinstance(number, jax.Array) or number != 0
