"""What a reader chose, where a file left it a choice: a channel, a tier, some columns."""

import collections
import contextlib
import logging
from collections.abc import Iterator

log = logging.getLogger(__name__)


def tell(name: str, choice: str) -> None:
    """Logs what was used and what was left. `choice` must not name the file."""
    log.info("%s: %s", name, choice, extra={"file": name, "choice": choice})


@contextlib.contextmanager
def summarised() -> Iterator[list[str]]:
    """Logs each choice once, however many files it was made for.

    Afterwards the list holds those lines, whether or not the log is shown.
    """
    files: dict[str, dict[str, None]] = collections.defaultdict(dict)
    lines: list[str] = []

    def hold_back(record: logging.LogRecord) -> bool:
        files[vars(record)["choice"]][vars(record)["file"]] = None
        return False

    level = log.level
    log.setLevel(logging.INFO)
    log.addFilter(hold_back)
    try:
        yield lines
    finally:
        log.removeFilter(hold_back)
        log.setLevel(level)
    for choice, names in files.items():
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        lines.append(f"{min(names)}{more}: {choice}")
        log.info("%s", lines[-1])
