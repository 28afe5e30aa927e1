"""`sweep`: many runs, one table."""

import argparse
from pathlib import Path

import jax

from aai_jax.cli import arguments
from aai_jax.errors import InputError
from aai_jax.jobs import sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config(parser)
    parser.add_argument("--workdir", type=Path, help="the sweep's folder (default: under runs/)")
    arguments.add_skip_report(parser)
    parser.add_argument(
        "--slurm", action="store_true", help="run the trials on Slurm, as --config.slurm.* say"
    )
    stop = parser.add_mutually_exclusive_group()
    stop.add_argument("--dry_run", action="store_true", help="list the trials, and write nothing")
    stop.add_argument(
        "--prepare_only", action="store_true", help="fetch and prepare all that the trials need"
    )


def main(args: argparse.Namespace) -> None:
    jax.config.update("jax_platforms", "cpu")  # The accelerators are for the trials.
    has_slurm_flags = any(key.startswith("slurm.") for key in args.overrides)
    if has_slurm_flags and not (args.slurm or args.dry_run or args.prepare_only):
        raise InputError("--config.slurm.* has no effect on this machine; add --slurm")
    workdir = args.workdir or arguments.default_workdir(args)
    download = args.download and not args.dry_run
    plan = sweep.plan_sweep(args.config, args.overrides, workdir, download)
    if args.dry_run:
        for name, status in sweep.dry_run(plan).items():
            print(f"{status:10}{name}")
    elif args.prepare_only:
        sweep.prepare_only(plan)
    else:
        sweep.run_sweep(plan, on_slurm=args.slurm, trial_reports=not args.skip_report)
