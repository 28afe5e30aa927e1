"""The speech-to-MRI `Task`."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import whole_name
from aai_jax.data.splits import SPLIT_RULE, repeated_in_training
from aai_jax.data.texts import names_of_texts
from aai_jax.devices import describe_devices
from aai_jax.errors import InputError
from aai_jax.inversion import fitting, front_ends, networks
from aai_jax.inversion.audit import Auditor, Finding, shows_head
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.model import InversionModel, describe_speaker
from aai_jax.inversion.networks.products import operand_dtype
from aai_jax.inversion.scoring import SETS
from aai_jax.jobs import articulation
from aai_jax.jobs.inversion import corpora, preparation
from aai_jax.jobs.inversion.corpora import load_corpus
from aai_jax.jobs.inversion.preparation import Audit
from aai_jax.jobs.inversion.results import Results, write_report, write_scores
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

load_model = InversionModel.load


def check_config(config: ConfigDict, parts: OwnParts) -> None:
    if parts.network is None:
        networks.find(config.model.name)
    if parts.loss is None:
        losses.find(config.loss.name)
    if parts.optimizer is None:
        optimizers.find(config.train.optimizer)
    optimizers.Schedule(config.train.schedule)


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
    config, frame_rate = run.config, corpus.train[0].frame_rate
    earlier = InversionModel.load(run, parts.network) if run.has_model else None
    facts, copy_tongue_run = _facts(run, corpus), articulation.plan_tongue_copy(run)
    if earlier:  # It keeps what it was trained with, and so shares nothing.
        store, front_end, audit = Store(), earlier.front_end, _resumed_audit(run, corpus)
    else:
        features = config.features.to_dict()
        front_end = store.remember("front end", features, lambda: front_ends.build(features))
        audit = store.share(
            "audit",
            (run.fingerprint, config.data),
            lambda: Audit.of(corpus, config.data.allow_mixed),
        )
    if not config.data.allow_mixed:
        _refuse_strangers(audit.findings)
    audit.warn(config.data.repair)
    stored = earlier.constants if earlier else None
    constants, utterances = store.share(
        "utterances",
        preparation.inputs_of(run),
        lambda: preparation.prepare(config, corpus, audit, front_end, stored),
    )

    shape = constants.target.output_shape
    network = networks.build(config.model.to_dict(), shape, frame_rate, parts.network)
    validation = utterances.get("valid_repaired") or utterances["valid"]
    state, data = fitting.set_up(
        config, network, constants, utterances["train"], validation, parts.loss, parts.optimizer
    )
    run = run.with_facts(facts | _hardware_facts(network, state))
    run = run.with_optimizer(parts.optimizer, state.params)
    held_out = {name: members for name, members in utterances.items() if name in SETS}

    def start() -> None:
        if is_main_process():
            run.write()
            copy_tongue_run()
            if not (earlier and preparation.stored_auditor(run)):
                audit.save(run)

    def finish(state: TrainState) -> Results:
        variables = local_copy({"params": state.best_params, **state.best_collections})
        speaker = describe_speaker(run.facts)
        model = InversionModel(front_end, network, variables, constants, frame_rate, speaker)
        run.with_facts({"probe": model.probe()}).write()
        results = Results.of(run, model, corpus, audit, held_out, _leak_cautions(corpus), store)
        if state.epoch:
            log.info("Training kept the weights of epoch %d of %d.", state.best_epoch, state.epoch)
        return results

    epochs, saved = config.train.max_epochs, constants.to_checkpoint()
    return Job(driver.Training(state, data, run.path, epochs, saved, start), finish)


def evaluate(run: RunFolder, data: Any, network: Choice | None) -> Results:
    model = InversionModel.load(run, network)
    if data is None:
        data = corpora.own_corpus(run)
        is_own = True
    else:
        is_own = isinstance(data, Corpus) and data.fingerprint() == run.fingerprint
    if is_own:
        corpus, audit = data, Audit.restore(run, data)
    else:
        corpus = corpora.as_test(data, run)
        audit = _audit_others(run, model, corpus)
    audit.warn(run.config.data.repair)
    held_out = dataclasses.replace(corpus, train=())
    _, utterances = preparation.prepare(
        run.config, held_out, audit, model.front_end, model.constants
    )
    cautions = _leak_cautions(corpus) if is_own else _cautions(run, model, utterances["test"])
    return Results.of(run, model, corpus, audit, utterances, cautions, Store())


def _data_facts(corpus: Corpus, fingerprint: str) -> DataFacts:
    is_usc_timit, test_set = published.is_the_papers_data(corpus), corpus.fingerprint(["test"])
    return DataFacts(corpus.speaker, corpus.simulated, is_usc_timit, fingerprint, test_set)


def _facts(run: RunFolder, corpus: Corpus) -> dict[str, Any]:
    config, first, data = run.config, corpus.train[0], _data_facts(corpus, run.fingerprint)
    facts = {
        "speaker": corpus.speaker,
        "simulated": corpus.simulated,
        "is_usc_timit": data.is_usc_timit,
        "test_set": data.test_set,
        "image_shape": first.image_shape,
        "frame_rate": first.frame_rate,
        "source": Path(config.data.path).name,
        "trained_on": [each.name for each in corpus.train],
        "probe": None,  # Until training has ended, as the best weights may still change.
    }
    is_phantom = config.data.path == corpora.PHANTOM
    if wall := config.shapes.wall or (corpora.PHANTOM if is_phantom else ""):
        tracer = articulation.open_wall(wall, config.shapes.mm_per_pixel)
        facts["shapes"] = articulation.to_facts(tracer, corpus.train)
    if config.shapes.tongue_run and "shapes" not in run.facts | facts:
        raise InputError("shapes.tongue_run needs shapes.wall and shapes.mm_per_pixel too")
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


def _refuse_strangers(findings: Sequence[Finding]) -> None:
    if strangers := [each for each in findings if each.speaker != 0]:
        raise InputError(
            f"{strangers[0].name}: {strangers[0].problems[0].message}. Choose one speaker with "
            "data.speaker or data.include, or set data.allow_mixed=True"
        )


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
    saw_every_split = config.data.repair and preparation.stored_auditor(run) is None
    if saw_every_split and not audit.owes_nothing_to_the_test_split(corpus):
        raise run.cannot_resume("its recordings were repaired by an audit that saw the test data")
    return audit


def _audit_others(run: RunFolder, model: InversionModel, corpus: Corpus) -> Audit:
    """Audits recordings that the run has not seen, and refuses those of another person."""
    is_mixed = run.config.data.allow_mixed
    if auditor := preparation.stored_auditor(run):
        audit = Audit(auditor, [auditor.check(each, is_mixed) for each in corpus.test])
        strangers = [each.name for each in audit.findings if each.speaker is None]
        is_known = any(auditor.check(it, strictly=True).speaker is not None for it in corpus.test)
    else:
        auditor, findings = Auditor.fit(corpus.test)
        speaker = None if is_mixed else 0
        audit = Audit(auditor, [dataclasses.replace(each, speaker=speaker) for each in findings])
        # A mixed run's mean frame may be of nobody.
        is_ours = functools.partial(shows_head, mean_frame=np.asarray(model.constants.target.mean))
        strangers = [each.name for each in corpus.test if not is_mixed and not is_ours(each)]
        is_known = is_mixed or any(is_ours(each, strictly=True) for each in corpus.test)
    is_named_otherwise = corpus.speaker and run.facts["speaker"] not in ("", corpus.speaker)
    if strangers or not is_known or (is_named_otherwise and not run.facts["simulated"]):
        raise InputError(
            f"{(strangers or [corpus.test[0].name])[0]} shows another speaker or another view than "
            f"{run.path} learnt, so scores against its frames would mean nothing; to see what the "
            "model makes of this voice, use predict"
        )
    return audit


def _leak_cautions(corpus: Corpus) -> list[str]:
    return [
        f"{held_out} seems to repeat the text of {trained}, which trained; if so, the scores "
        "flatter."
        for held_out, trained in repeated_in_training(corpus.train, corpus.test)[:1]
    ]


def _cautions(run: RunFolder, model: InversionModel, scored: Sequence[Utterance]) -> list[str]:
    """What a reader of scores on other data should know."""
    first = scored[0]
    warnings = model.warnings(first.recording.audio, first.features, first.level_db)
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
