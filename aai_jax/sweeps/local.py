"""Trials on this machine: a worker process for each device.

A worker runs many trials, which reuse its compiled code. If one kills it, it is replaced.
"""

import collections
import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from tqdm import tqdm

Environment = dict[str, str]

_TICK_SECONDS = 1


class _Worker:
    def __init__(self, environment: Environment) -> None:
        context = multiprocessing.get_context("spawn")  # JAX does not survive a fork.
        self.environment = environment
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, environment))
        self._process.start()
        theirs.close()

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.pipe.send((function, arguments))

    def close(self, patience: float = 0) -> str:
        """Kills the process unless it ends within `patience` seconds. Says how it ended."""
        self._process.join(patience)
        self._process.kill()
        self._process.join()
        self.pipe.close()
        code = self._process.exitcode or 0
        return signal.Signals(-code).name if code < 0 else f"exit status {code}"


def _serve(pipe: Connection, environment: Environment) -> None:
    os.environ.update(environment)  # Before the first call imports JAX.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The sweep answers Ctrl-C, and ends its workers.
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a killed process leaks.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with contextlib.suppress(EOFError):
        while True:
            function, arguments = pipe.recv()
            pipe.send(function(*arguments))


def _die_with_parent() -> None:
    """An orphan would hold its device, and lock its trial against the resumed sweep."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def run_each[Item](
    function: Callable[[Item], None],
    items: Sequence[Item],
    environments: Sequence[Environment],
    on_death: Callable[[Item, str], None],
) -> Generator[None, None, None]:
    """Calls `function` on every item, in a worker for each environment. Yields as it waits."""
    waiting = collections.deque(items)
    busy: dict[Any, tuple[_Worker, Item]] = {}

    def give_next(worker: _Worker) -> None:
        busy[worker.pipe] = worker, waiting[0]
        worker.call(function, waiting.popleft())

    try:
        for environment in environments[: len(items)]:
            give_next(_Worker(environment))
        while busy:
            for pipe in wait(list(busy), _TICK_SECONDS):
                worker, item = busy.pop(pipe)
                try:
                    worker.pipe.recv()
                except (EOFError, ConnectionError):
                    on_death(item, worker.close(patience=5))
                    if waiting:
                        give_next(_Worker(worker.environment))
                else:
                    if waiting:
                        give_next(worker)
                    else:
                        worker.close()
            yield
    finally:
        for worker, _ in busy.values():
            worker.close()


def find_devices() -> tuple[str, list[Environment]]:
    """The platform, and for each local device the variables that give a process it alone."""
    with contextlib.closing(_Worker({})) as probe:  # Whoever looks at a device holds on to it.
        probe.call(_look_at_devices)
        try:
            platform, count = probe.pipe.recv()
        except EOFError:
            raise OSError("JAX cannot start on this machine's devices; see above") from None
    return platform, environments_for(platform, count)


def _look_at_devices() -> tuple[str, int]:
    import jax

    devices = jax.local_devices()
    chips = {tuple(device.coords) if device.platform == "tpu" else device.id for device in devices}
    return devices[0].platform, len(chips)


def environments_for(platform: str, count: int) -> list[Environment]:
    if count == 1:
        return [{}]
    if platform == "cpu":
        return [{"JAX_NUM_CPU_DEVICES": "1"}] * count
    variable, others = "CUDA_VISIBLE_DEVICES", {}
    if platform == "tpu":
        variable = "TPU_VISIBLE_CHIPS"
        others = {"TPU_PROCESS_BOUNDS": "1,1,1", "TPU_CHIPS_PER_PROCESS_BOUNDS": "1,1,1"}
    allowed = os.environ[variable].split(",") if os.environ.get(variable) else range(count)
    return [{variable: str(name), **others} for name in allowed[:count]]
