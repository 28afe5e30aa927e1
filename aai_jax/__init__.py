"""Speech in, the moving vocal tract out.

Nothing heavy is imported here, so that `aai_jax.metrics` needs only JAX and NumPy.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from os import PathLike

    from aai_jax.inversion.model import InversionModel
    from aai_jax.tongue.model import TongueModel

__version__ = "0.1.0"


def load(run_dir: str | PathLike[str]) -> InversionModel | TongueModel:
    """The trained model of a run folder, with its best weights. Runs no code from the folder."""
    from aai_jax.runs import RunFolder

    run = RunFolder.open(run_dir)
    if run.config.task == "tongue":
        from aai_jax.tongue.model import TongueModel

        return TongueModel.load(run)

    from aai_jax.inversion.model import InversionModel

    return InversionModel.load(run)
