"""Arguments that several commands share."""

import argparse
from pathlib import Path


def add_config(parser: argparse.ArgumentParser) -> None:
    """Adds `--config`; the `--config.*` flags arrive as the dict `args.overrides`."""
    parser.add_argument(
        "--config",
        required=True,
        metavar="FILE",
        help="a config file or a bundled one's name; change a setting with --config.a.b=VALUE",
    )
    parser.set_defaults(overrides={})
    parser.add_argument(
        "--download", action="store_true", help="fetch USC-TIMIT (8.5 GB) unless it is at hand"
    )


def add_model_code(parser: argparse.ArgumentParser) -> None:
    """For commands that load a run, whose folder never holds code."""
    from aai_jax.jobs.configs import run_config_file

    parser.add_argument(
        "--config",
        metavar="FILE",
        type=run_config_file,
        help="for a run of your own model: the config file that registers it",
    )


def add_channel(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--channel",
        type=int,
        default=0,
        help="which channel of the sound is the speech, from 1 (default: told from the sound)",
    )


def add_tier(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tier", default="", help="which tier of a TextGrid has the phones (default: by its name)"
    )


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace existing outputs, but never an input"
    )


def add_skip_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--skip_report", action="store_true", help="write the scores, but no page, figure or video"
    )


def default_workdir(args: argparse.Namespace) -> Path:
    names = (Path(args.config).stem, Path(args.overrides.get("data.path", "")).stem)
    return Path("runs", "-".join(filter(None, names)))
