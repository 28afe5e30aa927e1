"""The command line. A command's module is imported only when it is called, so help is instant."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from aai_jax import __version__
from aai_jax.errors import DivergedError, InputError
from aai_jax.jobs.process import set_up_process

COMMANDS = {
    "train": "prepare, train, score and report; run again, it resumes (the default command)",
    "evaluate": "score a run again, or on other recordings",
    "predict": "turn speech into MRI video, arrays, tongue shapes or a viewer page",
    "figure": "draw real and predicted frames at chosen times or phones, as a PDF",
    "export": "copy a run's model, with no recording, report or path, to give away",
    "features": "compute the first paper's MGC-LSP features and F0",
    "compare": "score two videos or images against each other with every metric",
    "check": "audit a corpus: sync, head motion, dead frames, missing partners",
    "shapes": "trace the tongue in MRI frames along 13 grid lines",
    "sweep": "train many runs and compare them in one table",
    "table": "compare finished runs in one table, as text and LaTeX",
    "phantom": "write the simulated speaker's recordings in USC-TIMIT's layout",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> None:
    """Runs one command. A fault in its input is one line on standard error, and exit status 1."""
    try:
        _dispatch(list(sys.argv[1:] if argv is None else argv))
    except (InputError, DivergedError, OSError) as error:
        sys.exit(f"error: {error}")
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)):  # JAX's.
            raise
        sys.exit("error: out of memory; use shorter or smaller recordings, or a smaller batch")
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        sys.exit(130)


def _dispatch(argv: list[str]) -> None:
    program = Path(sys.argv[0]).name
    if not argv or argv[0] in ("-h", "--help"):
        return print(_overview(program))
    if argv[0] == "--version":
        return print(f"aai-jax {__version__}")
    name = "train" if argv[0].startswith("-") else argv.pop(0)
    if name not in COMMANDS:
        raise InputError(f"there is no command {name!r}; choose from {', '.join(COMMANDS)}")

    set_up_process()
    command = importlib.import_module(f"aai_jax.cli.{name}")
    parser = _Parser(prog=f"{program} {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    if parser.get_default("overrides") is not None:
        argv, overrides = _take_overrides(argv)
        parser.set_defaults(overrides=overrides)
    return command.main(parser.parse_args(argv))


def _take_overrides(argv: list[str]) -> tuple[list[str], dict[str, str]]:
    """Separates `--config.a.b=V` and `--config.a.b V`, whose names argparse cannot know."""
    others, overrides = [], {}
    words = iter(argv)
    for word in words:
        if not word.startswith("--config."):
            others.append(word)
            continue
        key, equals, value = word.removeprefix("--config.").partition("=")
        if not equals and (value := next(words, "--")).startswith("--"):
            raise InputError(f"{word} needs a value: {word}=VALUE")
        overrides[key] = value
    return others, overrides


def _overview(program: str) -> str:
    commands = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    return f"""\
aai-jax: speech in, the moving vocal tract out.

usage: {program} --config=FILE [--config.a.b=VALUE ...] [--workdir=DIR] [--download]
       {program} COMMAND ...

commands:
{commands}

Start with `{program} --config=demo`. `{program} COMMAND --help` lists a command's options."""
