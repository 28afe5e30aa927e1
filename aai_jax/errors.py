"""Failures that the user can act on. The command line prints them without a traceback."""

from collections.abc import Callable, Iterable


class InputError(ValueError):
    """A file, folder or setting cannot be used. The message names the cause and the way on."""


class DivergedError(ArithmeticError):
    """The loss blew up during training."""


def try_each[Item](work: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Lets no bad input cost the others: their faults are raised together at the end."""
    faults = []
    for item in items:
        try:
            work(item)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("; ".join(faults))
