"""Timing and tables for the benchmarks."""

import time
from collections.abc import Callable, Iterable, Sequence

import jax


def once(work: Callable[[], object]) -> float:
    """Seconds for one call, including the wait for any JAX arrays that it returns."""
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


def best_time(work: Callable[[], object], budget: float = 1.0) -> float:
    """Seconds for the quickest call within about `budget` seconds, after one call to warm up.

    The quickest is the one least disturbed by whatever else the machine is doing.
    """
    once(work)
    times = [once(work)]
    deadline = time.perf_counter() + budget - times[0]
    while time.perf_counter() + times[-1] < deadline:
        times.append(once(work))
    return min(times)


def hardware() -> str:
    """One line that says what the figures were measured on."""
    devices = jax.devices()
    return f"JAX {jax.__version__} on {len(devices)} x {devices[0].device_kind}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints an aligned Markdown table. Floats keep three digits, and None becomes a dash."""
    lines = [list(header), *([_text(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        print(f"| {' | '.join(cells)} |")


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{float(f'{cell:.3g}'):,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return "-" if cell is None else str(cell)
