"""Failures that the user can act on. The command line prints them without a traceback."""


class InputError(ValueError):
    """A file, folder or setting cannot be used. The message names the cause and the way on."""


class DivergedError(ArithmeticError):
    """The loss blew up during training."""
