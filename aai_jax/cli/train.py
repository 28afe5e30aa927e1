"""`run.py --config=FILE`: prepare, train, score and report."""

import argparse
import importlib
from pathlib import Path
from types import ModuleType

import jax
from ml_collections import ConfigDict

from aai_jax.cli import configs
from aai_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    configs.add_config_arguments(parser)
    parser.add_argument("--workdir", type=Path, help="the run folder (default: under runs/)")
    add_download_argument(parser)
    hosts = parser.add_argument_group("several hosts (give each the same command)")
    hosts.add_argument(
        "--distributed", action="store_true", help="let JAX find the others (Slurm, MPI, TPU)"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="or name process 0's address")
    hosts.add_argument("--num_processes", type=int, help="with --coordinator")
    hosts.add_argument("--process_id", type=int, help="with --coordinator")


def add_download_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--download", action="store_true", help="fetch USC-TIMIT (8.5 GB) unless it is at hand"
    )


def main(args: argparse.Namespace) -> None:
    _join_hosts(args)
    config = configs.load_config(args.config, args.overrides)
    if args.download:
        from aai_jax.cli.sources import download_unless_present

        download_unless_present(config.data)
    job_for(config).train(config, args.workdir or _default_workdir(args))


def job_for(config: ConfigDict) -> ModuleType:
    """The module with `prepare(config)`, `train(config, workdir)` and `evaluate(workdir, path)`."""
    if config.task not in ("inversion", "tongue"):
        raise InputError(f"task must be inversion or tongue, not {config.task!r}")
    return importlib.import_module(f"aai_jax.cli.{config.task}_job")


def _default_workdir(args: argparse.Namespace) -> Path:
    names = (Path(args.config).stem, Path(args.overrides.get("data.path", "")).stem)
    return Path("runs", "-".join(filter(None, names)))


def _join_hosts(args: argparse.Namespace) -> None:
    given = (args.coordinator, args.num_processes, args.process_id)
    if None not in given:
        jax.distributed.initialize(
            *given,
            coordinator_bind_address=args.coordinator,
            cluster_detection_method="deactivate",
        )
    elif any(value is not None for value in given):
        raise InputError("--coordinator, --num_processes and --process_id go together")
    elif args.distributed:
        jax.distributed.initialize()
