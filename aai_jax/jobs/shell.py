"""Commands that the program offers for copying."""

import shlex
import sys
from pathlib import Path


def command_line(*words: str) -> str:
    """This program with `words`, quoted for a shell. It needs no activated environment."""
    program = Path(sys.argv[0]).absolute()
    launchers = {"run.py": [sys.executable, str(program)], "aai-jax": [str(program)]}
    return shlex.join([*launchers.get(program.name, ["aai-jax"]), *words])
