"""The speech-to-MRI `Task`."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import whole_name
from aai_jax.data.speakers import naming
from aai_jax.data.splits import SPLIT_RULE, repeated_in_training
from aai_jax.data.spool import streamed
from aai_jax.data.texts import names_of_texts
from aai_jax.devices import describe_devices
from aai_jax.errors import InputError
from aai_jax.inversion import fitting, front_ends, networks, stored
from aai_jax.inversion.analyser import Analyser
from aai_jax.inversion.constants import Constants, Utterance
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.networks.products import operand_dtype
from aai_jax.inversion.speech import speech_spectra
from aai_jax.inversion.stored import Fitted, Stored
from aai_jax.jobs import articulation
from aai_jax.jobs.inversion import audits, corpora, feature_cache, preparation, starting
from aai_jax.jobs.inversion.audits import Audit
from aai_jax.jobs.inversion.corpora import load_corpus
from aai_jax.jobs.inversion.preparation import Utterances
from aai_jax.jobs.inversion.results import HeldOut, Results
from aai_jax.jobs.inversion.writing import write_report, write_scores
from aai_jax.jobs.store import Store
from aai_jax.jobs.tasks import OwnParts
from aai_jax.presets.settings import with_settings
from aai_jax.sweeps import published
from aai_jax.sweeps.results import DataFacts
from aai_jax.training import driver, losses, optimizers
from aai_jax.training.loop import TrainState
from aai_jax.training.modules import Choice
from aai_jax.training.runs import RunFolder
from aai_jax.training.sharding import is_main_process, local_copy

__all__ = ["load_corpus", "write_report", "write_scores"]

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
    return _data_facts(corpus, corpus.fingerprint())


class Job(NamedTuple):
    """A run that is ready to train, and the function that scores its last state."""

    training: driver.Training
    finish: Callable[[TrainState], Results]


def train(run: RunFolder, corpus: Corpus, parts: OwnParts, store: Store) -> Results | None:
    job = set_up(run, corpus, parts, store)
    state = driver.train(*job.training)
    return job.finish(state) if is_main_process() else None


def set_up(run: RunFolder, corpus: Corpus, parts: OwnParts, store: Store) -> Job:
    config, is_resumed = run.config, run.has_model
    if len(corpus.speakers) > 1:
        _check_can_be_shared(config, parts)
    begun = None
    if is_resumed:  # It keeps what it was trained with, and so shares nothing.
        starting.require_same_start(run)
        begun, store = Stored.read(run, parts.network), Store()
    elif config.init_from:
        begun, facts = starting.read_start(run, corpus, parts.network)
        run = run.with_facts(facts)
    run, copy_tongue_run = _with_facts(run, corpus, store), articulation.plan_tongue_copy(run)
    found = _audit(run, corpus, is_resumed, store)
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
    run = run.with_facts(_hardware_facts(network, state))
    run = run.with_optimizer(parts.optimizer, state.params)

    def start() -> None:
        if is_main_process():
            run.write()
            copy_tongue_run()
            for own, audit in zip(run.speakers.values(), found.values(), strict=True):
                if not (is_resumed and audits.stored_auditor(own)):
                    audit.save(own)

    def finish(state: TrainState) -> Results:
        variables = local_copy({"params": state.best_params, **state.best_collections})
        trained = Stored(fitted, network, variables)
        held_out = {
            name: HeldOut(own, found[name], utterances[name], _own_cautions(run, own))
            for name, own in corpus.speakers.items()
        }
        model = trained.model(run)
        probed = run.with_speakers_facts(
            {name: {"probe": own.probe()} for name, own in model.speakers.items()}
        )
        probed.write()
        results = Results.of(probed, model, corpus, held_out, store)
        calibrated = probed.with_speakers_facts(_calibration(results, valid))
        calibrated.write()
        if state.epoch:
            log.info("Training kept the weights of epoch %d of %d.", state.best_epoch, state.epoch)
        return dataclasses.replace(results, model=trained.model(calibrated))

    epochs, saved = config.train.max_epochs, fitted.to_checkpoint()
    return Job(driver.Training(state, data, run.path, epochs, saved, start), finish)


def evaluate(run: RunFolder, data: Any, network: Choice | None) -> Results:
    trained = Stored.read(run, network)
    model, is_own = trained.model(run), data is None
    if is_own:
        data = corpora.own_corpus(run)
    else:
        is_own = isinstance(data, Corpus) and data.fingerprint() == run.fingerprint
    corpus = data if is_own else corpora.as_test(data, run)
    # A run's only speaker may go by another name in these files.
    speakers = corpus.speakers if "speakers" in run.facts else dict.fromkeys(run.speakers, corpus)
    held_out = {}
    for name, own in speakers.items():
        theirs, own_model = run.speakers[name], model.speakers[name]
        with _naming(name, run):
            audit = (
                Audit.restore(theirs, own)
                if is_own
                else audits.audit_others(theirs, own_model, own)
            )
        audit.warn(run.config.data.repair, name if len(run.speakers) > 1 else "")
        scored = dataclasses.replace(own, train=())
        sets = {name: preparation.sets_of(scored, audit.findings, run.config.data.repair)}
        analyser = trained.fitted.analyser
        utterances = preparation.prepare(
            run.config, sets, analyser.front_end, analyser.rate, analyser, [own_model.constants]
        ).with_recordings(sets)[name]
        if is_own:
            cautions = _own_cautions(run, own)
        else:
            cautions = _cautions(theirs, own_model, utterances["test"])
        held_out[name] = HeldOut(own, audit, utterances, cautions)
    return Results.of(run, model, corpus, held_out, Store())


def _naming(speaker: str, run: RunFolder) -> contextlib.AbstractContextManager:
    return naming(speaker if "speakers" in run.facts else "")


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


def _audit(run: RunFolder, corpus: Corpus, is_resumed: bool, store: Store) -> dict[str, Audit]:
    data = run.config.data

    def audit_each() -> list[Audit]:
        found = []
        for own_run, (name, own) in zip(
            run.speakers.values(), corpus.speakers.items(), strict=True
        ):
            with _naming(name, run):
                audit = (
                    _resumed_audit(own_run, own) if is_resumed else Audit.of(own, data.allow_mixed)
                )
                if not data.allow_mixed:
                    audit.refuse_strangers()
            found.append(audit)
        return found

    found = dict(
        zip(corpus.speakers, store.share("audit", (run.fingerprint, data), audit_each), strict=True)
    )
    for name, audit in found.items():
        audit.warn(data.repair, name if len(found) > 1 else "")
    return found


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
            name: preparation.sets_of(own, found[name].findings, config.data.repair)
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


def _data_facts(corpus: Corpus, fingerprint: str) -> DataFacts:
    is_usc_timit = len(corpus.speakers) == 1 and published.is_the_papers_data(corpus)
    names, test_set = ",".join(corpus.speakers), corpus.fingerprint(["test"])
    return DataFacts(names, corpus.simulated, is_usc_timit, fingerprint, test_set)


def _with_facts(run: RunFolder, corpus: Corpus, store: Store) -> RunFolder:
    config, shapes = run.config, run.config.shapes
    data = store.remember("facts", run.fingerprint, lambda: _data_facts(corpus, run.fingerprint))
    wall = shapes.wall or (corpora.PHANTOM if config.data.path == corpora.PHANTOM else "")
    walls = (
        articulation.open_walls(wall, shapes.mm_per_pixel, list(corpus.speakers)) if wall else {}
    )
    each = {}
    for name, own in corpus.speakers.items():
        each[name] = {
            "speaker": name,
            "simulated": own.simulated,
            "image_shape": own.train[0].image_shape,
            "frame_rate": own.train[0].frame_rate,
            "trained_on": [recording.name for recording in own.train],
            "probe": None,  # Until training has ended, as the best weights may still change.
        }
        if name in walls:
            with naming(name if len(corpus.speakers) > 1 else ""):
                each[name]["shapes"] = articulation.to_facts(walls[name], own.train)
    shared = {
        "simulated": corpus.simulated,
        "is_usc_timit": data.is_usc_timit,
        "test_set": data.test_set,
        "source": Path(config.data.path).name,
    }
    run = run.with_facts(shared).with_speakers_facts(each)
    if shapes.tongue_run and not any("shapes" in own.facts for own in run.speakers.values()):
        raise InputError("shapes.tongue_run needs shapes.wall and shapes.mm_per_pixel too")
    return run


def _calibration(results: Results, valid: Mapping[str, Sequence[Utterance]]) -> dict[str, dict]:
    """What the warning about an unfamiliar voice needs to know of each speaker's own."""
    facts = {}
    for name, own in results.speakers.items():
        voice, scores = own.model.constants.voice, own.scores
        spectra = [speech_spectra(it.recording.audio, it.level_db) for it in streamed(valid[name])]
        distances = [voice.distance(each) for each in spectra if len(each)]
        facts[name] = {
            "valid_r2": (scores.get("valid_repaired") or scores["valid"])["r2"],
            # The training split itself has about 0.9.
            "voice_distance": max(0.9, float(np.median(distances))) if distances else None,
        }
    return facts


def _hardware_facts(network: object, state: TrainState) -> dict[str, Any]:
    used = state.recipe.mesh.size if state.recipe.mesh else 1
    if used < jax.device_count():
        log.info(
            "The batch keeps %d of the %d devices busy; a larger one would use more.",
            used,
            jax.device_count(),
        )
    dtype = getattr(network, "matmul_dtype", None)
    return {
        "devices": describe_devices(used),
        "matmul_dtype": operand_dtype(dtype) if dtype == "auto" else dtype and str(dtype),
    }


def _resumed_audit(run: RunFolder, corpus: Corpus) -> Audit:
    """Refuses to train on where the first release let test data reach training."""
    config, held_out = run.config, [*corpus.valid, *corpus.test]
    is_old_split = config.data.split_rule != SPLIT_RULE and corpus.settings
    if is_old_split and (repeated := repeated_in_training(corpus.train, held_out)):
        # A split by folders is the user's own choice, and is the same under either rule.
        today = load_corpus(with_settings(config, {"data.split_rule": SPLIT_RULE}))
        if today.fingerprint() != run.fingerprint:
            name, trained = repeated[0]
            raise run.cannot_resume(f"it holds out {name} but trains on its repetition {trained}")
    audit = Audit.restore(run, corpus)
    saw_every_split = config.data.repair and audits.stored_auditor(run) is None
    if saw_every_split and not audit.owes_nothing_to_the_test_split(corpus):
        raise run.cannot_resume("its recordings were repaired by an audit that saw the test data")
    return audit


def _own_cautions(run: RunFolder, corpus: Corpus) -> list[str]:
    """What a reader of one speaker's scores on the run's own data should know."""
    repeats = [
        f"{held_out} seems to repeat the text of {trained}, which trained; if so, the scores "
        "flatter."
        for held_out, trained in repeated_in_training(corpus.train, corpus.test)[:1]
    ]
    return repeats + run.facts.get("start_cautions", {}).get(corpus.speaker, [])


def _cautions(run: RunFolder, model: InversionModel, scored: Sequence[Utterance]) -> list[str]:
    """What a reader of scores on other data should know."""
    first = scored[0]
    _, warnings = model.analyse(first.recording.audio)
    cautions = [f"{first.recording.name}: {warning}" for warning in warnings]
    if "trained_on" not in run.facts:
        return [
            *cautions,
            "An export does not know its training data; scores on that data flatter.",
        ]
    trained, names = run.facts["trained_on"], [each.recording.name for each in scored]
    texts = names_of_texts([*trained, *names])
    learnt = dict(zip(texts, trained, strict=False))
    if seen := [learnt[text] for text in texts[len(trained) :] if text in learnt]:
        listed = ", ".join(dict.fromkeys(map(whole_name, seen[:3])))
        cautions.append(
            f"Training also had {listed}; if that is the same text, the scores flatter."
        )
    return cautions
