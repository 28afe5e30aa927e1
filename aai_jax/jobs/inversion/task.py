"""The inversion `Task`: from speech to MRI, or to tracks."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from aai_jax.data.corpus import Corpus
from aai_jax.data.speakers import naming
from aai_jax.errors import InputError
from aai_jax.inversion import fitting, front_ends, networks, stored
from aai_jax.inversion.analyser import Analyser
from aai_jax.inversion.constants import Constants
from aai_jax.inversion.stored import Fitted, Stored
from aai_jax.jobs import articulation
from aai_jax.jobs.inversion import audits, facts, feature_cache, measures, preparation, starting
from aai_jax.jobs.inversion.audits import Audit
from aai_jax.jobs.inversion.corpora import load_corpus
from aai_jax.jobs.inversion.evaluation import evaluate, own_cautions
from aai_jax.jobs.inversion.image_results import HeldOut
from aai_jax.jobs.inversion.preparation import Utterances
from aai_jax.jobs.inversion.results import Results
from aai_jax.jobs.inversion.writing import write_report, write_scores
from aai_jax.jobs.store import Store
from aai_jax.jobs.tasks import OwnParts
from aai_jax.sweeps.results import DataFacts
from aai_jax.training import driver, losses, optimizers
from aai_jax.training.loop import TrainState
from aai_jax.training.runs import RunFolder
from aai_jax.training.sharding import is_main_process, local_copy

__all__ = ["evaluate", "load_corpus", "write_report", "write_scores"]

log = logging.getLogger(__name__)

load_model = stored.load


def check_config(config: ConfigDict, parts: OwnParts) -> None:
    network = parts.network or networks.find(config.model.name)
    if parts.loss is None:
        losses.find(config.loss.name)
    if parts.optimizer is None:
        optimizers.find(config.train.optimizer)
    optimizers.Schedule(config.train.schedule)
    if config.init_from and hasattr(network, "solve"):
        raise InputError(f"{config.model.name} is solved in one step, so it takes no init_from")


def identify(config: ConfigDict, corpus: Corpus) -> DataFacts:
    front_ends.build(config.features.to_dict())  # Downloads any encoder.
    return facts.of_data(corpus, corpus.fingerprint())


class Job(NamedTuple):
    """A run that is ready to train, and the function that scores its last state."""

    training: driver.Training
    finish: Callable[[TrainState], Results | None]


def train(run: RunFolder, corpus: Corpus, parts: OwnParts, store: Store) -> Results | None:
    job = set_up(run, corpus, parts, store)
    return job.finish(driver.train(*job.training))


def set_up(run: RunFolder, corpus: Corpus, parts: OwnParts, store: Store) -> Job:
    config, is_resumed = run.config, run.has_model
    if len(corpus.speakers) > 1:
        _check_can_be_shared(config, parts)
    if corpus.train[0].channels:
        _check_tracks(config, corpus, parts)
    begun = None
    if is_resumed:  # It keeps what it was trained with, and so shares nothing.
        starting.require_same_start(run)
        begun, store = Stored.read(run, parts.network), Store()
    elif config.init_from:
        begun, of_start = starting.read_start(run, corpus, parts.network)
        run = run.with_facts(of_start)
        log.info("Starting from the weights of %s, as epoch 0.", config.init_from)
    run = facts.with_speakers(run, corpus, store)
    copy_tongue_run = articulation.plan_tongue_copy(run)
    found = audits.of_each_speaker(run, corpus, is_resumed, store)
    fitted, utterances = _prepare(run, corpus, found, begun and begun.fitted, is_resumed, store)

    analyser, target = fitted.analyser, fitted.speakers[0].target
    network = networks.build(
        config.model.to_dict(), target.output_shape, analyser.rate, parts.network
    )
    valid = {name: own.get("valid_repaired") or own["valid"] for name, own in utterances.items()}
    problem = fitting.Problem(
        network,
        analyser,
        target,
        train=[own["train"] for own in utterances.values()],
        valid=list(valid.values()),
        start=begun.variables if begun and config.init_from else None,
    )
    state, data = fitting.set_up(config, problem, parts.loss, parts.optimizer)
    run = run.with_facts({"step_rate": analyser.rate, "fills_pauses": analyser.fills_pauses})
    run = run.with_facts({"pinned_features": analyser.front_end.pinned()})
    run = run.with_facts(facts.of_hardware(network, state))
    run = run.with_optimizer(parts.optimizer, state.params)

    def start() -> None:
        if is_main_process():
            run.write()
            copy_tongue_run()
            for name, own in run.speakers.items():
                if name in found and not (is_resumed and audits.stored_auditor(own)):
                    found[name].save(own)

    def finish(state: TrainState) -> Results | None:
        if state.epoch:
            log.info("Training kept the weights of epoch %d of %d.", state.best_epoch, state.epoch)
        variables = local_copy({"params": state.best_params, **state.best_collections})
        trained, runs, known = Stored(fitted, network, variables), run.speakers, {}
        for name, own in trained.model(run).speakers.items():
            learnt_from = utterances[name]["train"], valid[name]
            known[name] = facts.of_trained(own, *learnt_from)
            known[name]["measures"] = measures.learn(runs[name], own, *learnt_from, parts.optimizer)
        if not is_main_process():
            return None
        finished = run.with_speakers_facts(known)
        finished.write()
        held_out = {
            name: HeldOut(own, found.get(name), utterances[name], own_cautions(run, own))
            for name, own in corpus.speakers.items()
        }
        model = stored.with_measures(trained.model(finished), finished)
        results = Results.of(finished, model, corpus, held_out, store)
        scored = finished.with_speakers_facts(
            {name: facts.of_scores(own.scores) for name, own in results.speakers.items()}
        )
        scored.write()
        return dataclasses.replace(
            results, model=stored.with_measures(trained.model(scored), scored)
        )

    epochs, saved = config.train.max_epochs, fitted.to_checkpoint()
    return Job(driver.Training(state, data, run.path, epochs, saved, start), finish)


def _check_can_be_shared(config: ConfigDict, parts: OwnParts) -> None:
    loss = config.loss
    if hasattr(parts.network or networks.find(config.model.name), "solve"):
        raise InputError(
            f"{config.model.name} has nothing for speakers to share; train it on one at a time"
        )
    if not config.components:
        raise InputError(
            "several speakers need an image basis each, not pixels; add --config.components=96"
        )
    if loss.name != "mse" or loss.ssim or loss.cw_ssim:
        raise InputError(
            "several speakers can only be learnt by the squared error, as their frames never meet "
            "in one batch; leave loss.* at its defaults"
        )


def _check_tracks(config: ConfigDict, corpus: Corpus, parts: OwnParts) -> None:
    if parts.network is None and config.model.name == "cnn":
        raise InputError("the cnn draws images, and cannot learn tracks; use the inverter")
    if config.loss.ssim or config.loss.cw_ssim or config.shapes.wall or config.shapes.tongue_run:
        raise InputError("loss.ssim, loss.cw_ssim and shapes.* are for video, but this is tracks")
    for name, own in corpus.speakers.items():
        channels = own.train[0].channels
        known = np.any([np.isfinite(each.frames).any(axis=0) for each in own.train], axis=0)
        with naming(name if len(corpus.speakers) > 1 else ""):
            if not known.all():
                raise InputError(
                    f"the channel {channels[known.argmin()].name} has no value in the training "
                    "split; choose the others with data.channels"
                )
            if not any(np.isfinite(each.frames).any() for each in own.valid):
                raise InputError("the validation split holds only gaps")
            if len(channels) > config.components and (config.init_from or own is not corpus):
                raise InputError(f"{len(channels)} channels need components of at least as many")


def _prepare(
    run: RunFolder,
    corpus: Corpus,
    found: Mapping[str, Audit],
    begun: Fitted | None,
    is_resumed: bool,
    store: Store,
) -> tuple[Fitted, dict[str, Utterances]]:
    """A resumed run refits nothing, and one that starts from another keeps that one's inputs."""
    config, rate = run.config, preparation.step_rate(corpus)
    analyser: Analyser | None = None
    constants: Sequence[Constants] = begun.speakers if begun and is_resumed else ()
    if begun:
        front_end = begun.analyser.front_end
        if config.components or begun.analyser.rate == rate:  # Pixels are not interpolated.
            analyser, rate = begun.analyser, begun.analyser.rate
    else:
        features = config.features.to_dict()
        front_end = store.remember("front end", features, lambda: front_ends.build(features))

    def repair_each() -> dict[str, preparation.Sets]:
        return {
            name: preparation.sets_of(own, found.get(name), config.data.repair)
            for name, own in corpus.speakers.items()
        }

    sets = store.remember("sets", (run.fingerprint, config.data), repair_each)
    settings = [
        config.get(it) for it in ("data", "features", "voices", "components", "encoder_axes")
    ]
    prepared = store.share(
        "utterances",
        (run.fingerprint, settings, analyser and feature_cache.digest(analyser[1:])),
        lambda: preparation.prepare(config, sets, front_end, rate, analyser, constants),
    )
    return prepared.fitted(front_end), prepared.with_recordings(sets)
