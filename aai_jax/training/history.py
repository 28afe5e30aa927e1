"""The losses of each epoch, in `history.csv` and as TensorBoard events."""

import csv
import itertools
from collections.abc import Sequence
from pathlib import Path

from aai_jax.formats.files import write_csv

# "epoch", "train_loss", "valid_loss" and "seconds", and then any further numbers of the run's.
Epoch = dict[str, float]


def read_history(workdir: Path, epochs: int | None = None) -> list[Epoch]:
    """The first `epochs` rows, or all; none where the run has no history."""
    path = workdir / "history.csv"
    if not path.exists():
        return []
    # Whatever follows the last line break was cut short by a crash.
    rows = csv.DictReader(path.read_text(encoding="utf-8").split("\n")[:-1])
    return [
        {name: float(value or "nan") for name, value in row.items()} | {"epoch": int(row["epoch"])}
        for row in itertools.islice(rows, epochs)
    ]


class History:
    """Carries a run's history on from `epoch`, dropping the rows that no checkpoint backs."""

    def __init__(self, workdir: Path, epoch: int, columns: Sequence[str]) -> None:
        from tensorboardX import SummaryWriter

        self._path = workdir / "history.csv"
        write_csv(
            self._path, columns, (map(row.get, columns) for row in read_history(workdir, epoch))
        )
        self._events = SummaryWriter(str(workdir / "tensorboard"), purge_step=epoch + 1)

    def append(self, row: Epoch) -> None:
        with self._path.open("a") as file:
            print(*(f"{value:.8g}" for value in row.values()), sep=",", file=file)
        for column, value in row.items():
            split, _, name = column.partition("_")
            if name:
                self._events.add_scalar(f"{name}/{split}", value, int(row["epoch"]))

    def close(self) -> None:
        self._events.close()
