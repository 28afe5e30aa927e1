"""Scoring a finished run, on its own data or on other data, with cautions for the reader."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import whole_name
from aai_jax.data.speakers import listed, naming
from aai_jax.data.splits import repeated_in_training
from aai_jax.data.texts import names_of_texts
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.stored import Stored, with_measures
from aai_jax.jobs.inversion import audits, corpora, preparation
from aai_jax.jobs.inversion.audits import Audit
from aai_jax.jobs.inversion.image_results import HeldOut
from aai_jax.jobs.inversion.results import Results
from aai_jax.jobs.store import Store
from aai_jax.training.modules import Choice
from aai_jax.training.runs import RunFolder


def evaluate(run: RunFolder, data: Any, network: Choice | None) -> Results:
    trained = Stored.read(run, network)
    model, is_own = with_measures(trained.model(run), run), data is None
    data_name = data.resolve().name if isinstance(data, Path) else ""
    if is_own:
        data = corpora.own_corpus(run)
    else:
        is_own = isinstance(data, Corpus) and data.fingerprint() == run.fingerprint
    # An export may have kept only some of the speakers that it was trained on.
    is_own = is_own and len(data.speakers) == len(run.speakers)
    corpus = data if is_own else corpora.as_test(data, run)
    # A run's only speaker may go by another name in these files.
    speakers = corpus.speakers if run.has_several_speakers else dict.fromkeys(run.speakers, corpus)
    held_out = {}
    for name, own in speakers.items():
        theirs, own_model = run.speakers[name], model.speakers[name]
        audit = None
        if not own_model.channels:
            with naming(name if run.has_several_speakers else ""):
                audit = (
                    Audit.restore(theirs, own)
                    if is_own
                    else audits.audit_others(theirs, own_model, own)
                )
            audit.warn(run.config.data.repair, name if len(run.speakers) > 1 else "")
        scored = dataclasses.replace(own, train=())
        sets = {name: preparation.sets_of(scored, audit, run.config.data.repair)}
        analyser = trained.fitted.analyser
        utterances = preparation.prepare(
            run.config, sets, analyser.front_end, analyser.rate, analyser, [own_model.constants]
        ).with_recordings(sets)[name]
        if is_own:
            cautions = own_cautions(run, own)
        else:
            cautions = _cautions(theirs, own_model, utterances["test"])
        held_out[name] = HeldOut(own, audit, utterances, cautions)
    results = Results.of(run, model, corpus, held_out, Store())
    return results if is_own else dataclasses.replace(results, data_name=data_name)


def own_cautions(run: RunFolder, corpus: Corpus) -> list[str]:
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
        shown = listed(list(dict.fromkeys(map(whole_name, seen))), most=3)
        cautions.append(
            f"Training also had {shown}; if the texts are the same, the scores of {len(seen)} of "
            f"these {len(names)} recordings flatter."
        )
    return cautions
