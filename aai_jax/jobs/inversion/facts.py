"""What a run records in `config.json` of its data, its speakers and its hardware."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from aai_jax.data.corpus import Corpus
from aai_jax.data.speakers import naming
from aai_jax.data.spool import streamed
from aai_jax.devices import describe_devices
from aai_jax.errors import InputError
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.networks.products import operand_dtype
from aai_jax.inversion.speech import speech_spectra
from aai_jax.jobs import articulation
from aai_jax.jobs.inversion import corpora
from aai_jax.jobs.inversion.calibration import calibrate
from aai_jax.jobs.store import Store
from aai_jax.sweeps import published
from aai_jax.sweeps.results import DataFacts
from aai_jax.tongue.wall_checks import check_fit
from aai_jax.training.loop import TrainState
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)


def of_data(corpus: Corpus, fingerprint: str) -> DataFacts:
    is_usc_timit = len(corpus.speakers) == 1 and published.is_the_papers_data(corpus)
    names, test_set = ",".join(corpus.speakers), corpus.fingerprint(["test"])
    return DataFacts(names, corpus.simulated, is_usc_timit, fingerprint, test_set)


def with_speakers(run: RunFolder, corpus: Corpus, store: Store) -> RunFolder:
    config, shapes = run.config, run.config.shapes
    data = store.remember("facts", run.fingerprint, lambda: of_data(corpus, run.fingerprint))
    has_own_wall = config.data.path == corpora.PHANTOM and not corpus.train[0].channels
    wall = shapes.wall or (corpora.PHANTOM if has_own_wall else "")
    sizes = shapes.mm_per_pixel or _stated_sizes(corpus)
    walls = articulation.open_walls(wall, sizes, list(corpus.speakers)) if wall else {}
    each = {}
    for name, own in corpus.speakers.items():
        each[name] = {
            "speaker": name,
            "simulated": own.simulated,
            "image_shape": own.train[0].image_shape,
            "frame_rate": own.train[0].frame_rate,
            "trained_on": [recording.name for recording in own.train],
            "probe": None,  # Until training has ended, as the best weights may still change.
            "measures": None,
        }
        if own.train[0].channels:
            each[name] |= {"channels": own.train[0].channels, "intervals": None}
        if name in walls:
            with naming(name if len(corpus.speakers) > 1 else ""):
                each[name]["shapes"] = articulation.to_facts(walls[name], own.train)
                check_fit(walls[name].wall, own.train[0].frames, walls[name].mm_per_pixel)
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


def _stated_sizes(corpus: Corpus) -> float | str:
    """What the files say of their pixels, in the form of `shapes.mm_per_pixel`."""
    sizes = {name: own.train[0].mm_per_pixel for name, own in corpus.speakers.items()}
    if len(set(sizes.values())) == 1:
        return max(sizes.values())
    return ",".join(f"{name}={size}" for name, size in sizes.items())


def of_trained(
    model: InversionModel, train: Sequence[Utterance], valid: Sequence[Utterance]
) -> dict[str, Any]:
    """What can be measured of one speaker's model only once its training has ended."""
    spectra = [speech_spectra(it.recording.audio, it.level_db) for it in streamed(valid)]
    distances = [model.constants.voice.distance(each) for each in spectra if len(each)]
    facts = {
        "probe": model.probe(),
        # For the warning about an unfamiliar voice. The training split itself has about 0.9.
        "voice_distance": max(0.9, float(np.median(distances))) if distances else None,
    }
    return facts | ({"intervals": calibrate(model, train, valid)} if model.channels else {})


def of_scores(scores: Mapping[str, Any]) -> dict[str, Any]:
    return {"valid_r2": (scores.get("valid_repaired") or scores["valid"])["r2"]}


def of_hardware(network: object, state: TrainState) -> dict[str, Any]:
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
