"""The losses of each epoch, in `history.csv` and as TensorBoard events."""

import csv
import itertools
from pathlib import Path
from typing import NamedTuple

from aai_jax.formats.files import write_csv


class Epoch(NamedTuple):
    epoch: int
    train_loss: float
    valid_loss: float
    seconds: float


def read_history(workdir: Path, epochs: int | None = None) -> list[Epoch]:
    """The first `epochs` rows, or all; none where the run has no history."""
    path = workdir / "history.csv"
    if not path.exists():
        return []
    # Whatever follows the last line break was cut short by a crash.
    rows = csv.reader(path.read_text().split("\n")[1:-1])
    return [
        Epoch(int(epoch), *(float(value or "nan") for value in values))
        for epoch, *values in itertools.islice(rows, epochs)
    ]


class History:
    """Carries a run's history on from `epoch`, dropping the rows that no checkpoint backs."""

    def __init__(self, workdir: Path, epoch: int) -> None:
        from tensorboardX import SummaryWriter

        self._path = workdir / "history.csv"
        write_csv(self._path, Epoch._fields, read_history(workdir, epoch))
        self._events = SummaryWriter(str(workdir / "tensorboard"), purge_step=epoch + 1)

    def append(self, row: Epoch) -> None:
        with self._path.open("a") as file:
            print(*(f"{value:.8g}" for value in row), sep=",", file=file)
        self._events.add_scalar("loss/train", row.train_loss, row.epoch)
        self._events.add_scalar("loss/valid", row.valid_loss, row.epoch)

    def close(self) -> None:
        self._events.close()
