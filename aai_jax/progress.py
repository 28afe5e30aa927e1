"""Progress bars, which appear in a terminal or a notebook and stay out of redirected logs."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_DELAY_SECONDS = 1  # Work that ends sooner needs no bar.


def is_watched() -> bool:
    """Whether a person sees standard error as it is written."""
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def say(line: str) -> None:
    """Prints a line of results without breaking a bar."""
    tqdm.write(line)


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """A `tqdm` over `items`, which leaves no line behind."""
    defaults = {"leave": False, "delay": _DELAY_SECONDS, "disable": not is_watched()}
    return tqdm(items, description, **defaults | options)
