"""Which trials can train together, as one stack on one device."""

import json
from collections.abc import Sequence

from aai_jax.presets.settings import flat_settings
from aai_jax.sweeps.statistics import group_by
from aai_jax.sweeps.trials import Trial

Group = tuple[Trial, ...]

_FREE = ("seed", "train.learning_rate")
_FREE_UNLESS_ZERO = ("train.weight_decay", "loss.ssim", "loss.cw_ssim")
# A stack runs until its last trial stops, and a worker that is killed loses its whole stack.
_MOST_TRIALS = 32


def group_trials(trials: Sequence[Trial], devices: int) -> list[Group]:
    """Trials that differ only in numbers, in groups small enough to give every device some."""
    size = min(-(-len(trials) // devices), _MOST_TRIALS)
    groups = []
    for alike in group_by(trials, _compiled_settings).values():
        count = -(-len(alike) // size)
        groups += [tuple(alike[first::count]) for first in range(count)]
    return groups


def _compiled_settings(trial: Trial) -> str:
    """The settings that shape the compiled code or the data."""
    config = trial.config
    if config.task != "inversion" or not config.train.max_epochs:
        return trial.name  # A tongue run's seed also chooses its data.
    settings = {key: it for key, it in flat_settings(config).items() if key not in _FREE}
    noise = ["model.noise"] if config.model.name == "inverter" else []
    switches = {key: bool(settings.get(key)) for key in (*_FREE_UNLESS_ZERO, *noise)}
    return json.dumps(settings | switches, sort_keys=True)
