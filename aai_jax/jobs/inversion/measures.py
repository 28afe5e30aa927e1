"""A second model in a run with a wall, which predicts the measures themselves.

A predicted image is a mean over what might have happened, so tracing it loses closures. This model
learns from what is traced in the real frames. It usually starts from a copy of the image model, and
leaves that as it is.
"""

import dataclasses
import logging
import shutil
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from aai_jax import presets
from aai_jax.data.recording import Channel
from aai_jax.data.spool import streamed
from aai_jax.inversion import fitting, networks, stored
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.networks.inverter import Inverter
from aai_jax.inversion.networks.ridge import Ridge
from aai_jax.inversion.targets import Tracks
from aai_jax.inversion.variation import tuning_needs_copies
from aai_jax.jobs import articulation
from aai_jax.jobs.articulation import Articulation
from aai_jax.jobs.inversion.calibration import calibrate
from aai_jax.jobs.inversion.feature_cache import digest
from aai_jax.presets.settings import with_settings
from aai_jax.progress import progress
from aai_jax.training import driver
from aai_jax.training.runs import RunFolder
from aai_jax.training.sharding import is_main_process, local_copy

log = logging.getLogger(__name__)

# The tongue has 17 channels, which move together and would drown these two.
_WEIGHTS = {"lip_aperture": 6, "velum_opening": 6}


def learn(
    run: RunFolder,
    model: InversionModel,
    train: Sequence[Utterance],
    valid: Sequence[Utterance],
    optimizer: optax.GradientTransformation | None,
) -> dict[str, Any] | None:
    """Trains or resumes one speaker's model of measures, and returns the facts that describe it."""
    tracer = articulation.stored_wall(run)
    is_one_head = all(each.head == 0 for each in (*train, *valid))
    if not (tracer and run.config.shapes.learn and is_one_head):
        return None
    log.info("Learning the measures%s.", model.name and f" of {model.name}")
    train, valid = (_traced(tracer, each) for each in (train, valid))
    analyser = model.trunk.analyser
    target = Tracks.of([each.recording.frames for each in train], 0, are_distances=True)
    weights = [_WEIGHTS.get(each.name, 1) for each in train[0].recording.channels]
    target = target.replace(weights=np.array(weights, np.float32))
    train, valid = (
        [each.with_frames_encoded(target, analyser.rate) for each in it] for it in (train, valid)
    )
    config, settings = _plan(run.config, model, valid)
    if settings:
        network = networks.build(settings, target.output_shape, analyser.rate)
        problem = fitting.Problem(network, analyser, target, [train], [valid])
    else:
        if not tuning_needs_copies(analyser, sum(each.recording.seconds for each in train)):
            train = [each._replace(other_voices=None) for each in train]
        problem = fitting.Problem(
            model.network, analyser, target, [train], [valid], model.variables, config.components
        )
    state, data = fitting.set_up(
        config, problem, optimizer=optimizer if config.train.optimizer == "own" else None
    )

    # Another wall or another image model gives another folder, and so a fresh start.
    tracks = [each.recording.frames for each in (*train, *valid)]
    key = digest(tracks, jax.device_get(jax.tree.leaves(problem.start)))[:12]
    folder, arrays = stored.measures_folder(run, key), target.to_checkpoint()
    folder.mkdir(parents=True, exist_ok=True)
    state = driver.train(state, data, folder, config.train.max_epochs, arrays)
    if is_main_process():
        for outdated in set(folder.parent.iterdir()) - {folder}:
            shutil.rmtree(outdated)

    facts = {"key": key, "channels": train[0].recording.channels, "model": settings}
    best = local_copy({"params": state.best_params, "collections": state.best_collections})
    learnt = stored.measures_model(model, facts, arrays | best)
    return facts | {"intervals": calibrate(learnt, train, valid)}


def _traced(tracer: Articulation, utterances: Sequence[Utterance]) -> list[Utterance]:
    """The utterances, with their distances and measures in place of their frames."""

    def of(utterance: Utterance) -> Utterance:
        tongue = tracer.follow([utterance.recording.frames])
        tracks, channels = tongue.tracks, tuple(Channel(name, "mm") for name in tongue.columns)
        recording = dataclasses.replace(utterance.recording, frames=tracks, channels=channels)
        return utterance._replace(recording=recording)

    return list(map(of, streamed(progress(utterances, "tracing"))))


def _plan(
    config: ConfigDict, model: InversionModel, valid: Sequence[Utterance]
) -> tuple[ConfigDict, dict[str, Any] | None]:
    """How to train, and the settings of a new network if the image model's cannot be tuned."""
    if not model.constants.target.can_be_shared:  # It draws pixels.
        kept = {key: config[key] for key in ("seed", "train.max_epochs", "train.folds")}
        config = with_settings(presets.inverter(), kept | {"model.members": 1, "voices.copies": 0})
        return config, config.model.to_dict()
    config = with_settings(config, {"loss.name": "mse", "loss.ssim": 0.0, "loss.cw_ssim": 0.0})
    # Folds cannot stop a copy of the image model, which has already seen what they hold out.
    needs_folds = config.train.folds and not fitting.is_enough_to_stop_on(valid)
    if isinstance(model.network, Ridge) or (isinstance(model.network, Inverter) and needs_folds):
        return config, config.model.to_dict()
    return with_settings(config, {"train.folds": 0}), None
