"""`run.py --config=FILE`: prepare, train, score and report."""

import argparse
import contextlib
import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

import jax

from aai_jax.cli import arguments
from aai_jax.errors import DivergedError, InputError
from aai_jax.jobs import configs
from aai_jax.jobs.train import train

_SCORING_SECONDS = 24 * 3600  # How long the other hosts will wait while the first one scores.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config(parser)
    parser.add_argument("--workdir", type=Path, help="the run folder (default: under runs/)")
    arguments.add_skip_report(parser)
    hosts = parser.add_argument_group("several hosts (give each the same command)")
    hosts.add_argument(
        "--distributed", action="store_true", help="let JAX find the others (Slurm, MPI, TPU)"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="or name process 0's address")
    hosts.add_argument("--num_processes", type=int, help="with --coordinator")
    hosts.add_argument("--process_id", type=int, help="with --coordinator")


def main(args: argparse.Namespace) -> None:
    _join_hosts(args)  # First, as a config file may start JAX.
    with _leaving_at_once_on_failure():
        config = configs.load_config(args.config, args.overrides)
        if jax.process_count() > 1 and args.download:
            raise InputError("every host would download USC-TIMIT; do that on one host first")
        if args.download:
            from aai_jax.jobs.inversion.corpora import download_unless_present

            download_unless_present(config.data)
        train(config, args.workdir or arguments.default_workdir(args), report=not args.skip_report)


def _join_hosts(args: argparse.Namespace) -> None:
    given = (args.coordinator, args.num_processes, args.process_id)
    if None not in given:
        if not re.fullmatch(r".+:[0-9]+", args.coordinator):
            raise InputError(f"--coordinator is HOST:PORT, not {args.coordinator!r}")
        if not 0 <= args.process_id < args.num_processes:
            raise InputError("--process_id counts from 0, and must be below --num_processes")
    elif any(value is not None for value in given):
        raise InputError("--coordinator, --num_processes and --process_id go together")
    elif not args.distributed:
        return
    # JAX would take SIGTERM as a notice that we never read, and the run could not be stopped.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            *given,
            coordinator_bind_address=_bind_address(args.coordinator),
            cluster_detection_method="deactivate" if args.coordinator else None,
            shutdown_timeout_seconds=_SCORING_SECONDS,
        )
    except ValueError as error:
        raise InputError(f"JAX finds no cluster ({error}); give --coordinator") from error


def _bind_address(coordinator: str | None) -> str | None:
    """None leaves it to JAX: `JAX_COORDINATOR_BIND_ADDRESS`, or else every interface.

    Debian and Ubuntu map a host's own name to 127.0.1.1, where no other host could reach it. So
    only an address, or localhost, is taken to say where to listen.
    """
    if not coordinator or "JAX_COORDINATOR_BIND_ADDRESS" in os.environ:
        return None
    is_address = re.fullmatch(r"(localhost|[0-9.]+|\[.+\]):[0-9]+", coordinator)
    return coordinator if is_address else None


@contextlib.contextmanager
def _leaving_at_once_on_failure() -> Iterator[None]:
    """On its way out, a host waits for all others, which would be waiting for its next step."""
    try:
        yield
    except BaseException as error:
        if not jax.distributed.is_initialized():
            raise
        if isinstance(error, InputError | DivergedError | OSError):
            print(f"error: {error}", file=sys.stderr, flush=True)
        else:
            traceback.print_exc()
        os._exit(1)
