"""A speech-to-MRI run from end to end: data, audit, training, scores and the report."""

import dataclasses
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
from tqdm import tqdm

from aai_jax import runs
from aai_jax.cli import articulation, sources
from aai_jax.cli.export import export_run
from aai_jax.cli.inversion_results import Evaluation
from aai_jax.errors import InputError
from aai_jax.inversion import fitting, front_ends, networks
from aai_jax.inversion.audit import Finding, audit, repair
from aai_jax.inversion.dataset import Dataset
from aai_jax.inversion.fitting import Heard
from aai_jax.inversion.front_ends import FrontEnd
from aai_jax.inversion.model import InversionModel, whose
from aai_jax.recording import Recording, whole_name
from aai_jax.runs import RunFolder
from aai_jax.training import driver
from aai_jax.training.sharding import is_main_process, local_copy

log = logging.getLogger(__name__)

_SMALLEST_SIDE = 11  # SSIM's window.


def prepare(config: ConfigDict) -> tuple[Dataset, FrontEnd]:
    """Does whatever may need the network, and fills the caches."""
    networks.find(config.model.name)  # A wrong name should not wait for the data.
    dataset = sources.load_dataset(config.data)
    if min(dataset.splits["train"][0].frames.shape[1:]) < _SMALLEST_SIDE:
        raise InputError(f"the frames must be at least {_SMALLEST_SIDE} pixels a side to be scored")
    return dataset, front_ends.build(config.features.to_dict())


def train(config: ConfigDict, workdir: Path) -> None:
    earlier = runs.check_resumable(workdir, config)
    dataset, front_end = prepare(config)
    facts = _facts(config, dataset, earlier)
    findings = _audit(dataset, config.data.repair)
    strangers = [each for each in findings if "other_speaker" in {p.kind for p in each.problems}]
    if strangers and not config.data.allow_mixed:
        raise InputError(
            f"{strangers[0].name}: {strangers[0].problems[0].message}. Choose one speaker with "
            "data.speaker or data.include, or set data.allow_mixed=True"
        )
    with runs.claim(workdir):
        run = RunFolder.begin(workdir, config, dataset.fingerprint(), facts)
        if config.shapes.tongue_run and is_main_process():
            tongue_run = RunFolder.open(config.shapes.tongue_run)
            export_run(tongue_run, workdir / articulation.TONGUE_FOLDER, replace=True)
        heard = _hear_splits(front_end, dataset, findings if config.data.repair else None)
        model = _fit(run, front_end, heard)
        if is_main_process():
            Evaluation(run, model, dataset, findings, heard).write(workdir)


def _fit(run: RunFolder, front_end: FrontEnd, heard: dict[str, list[Heard]]) -> InversionModel:
    config = run.config
    train, valid = (heard.get(f"{name}_repaired") or heard[name] for name in ("train", "valid"))
    constants = fitting.measure_constants(config, train)
    state, data = fitting.set_up(config, constants, train, valid)
    state = driver.train(state, data, run.path, config.train.max_epochs, constants.to_checkpoint())
    frame_rate = run.facts["frame_rate"]
    network = networks.build(config.model.to_dict(), constants.output_shape, frame_rate)
    params = local_copy(state.best_params)
    return InversionModel(front_end, network, params, constants, frame_rate, whose(run.facts))


def evaluate(workdir: Path, path: Path | None) -> None:
    """Scores the run's own test set in place, or all of `path` into `evaluations/`."""
    run = RunFolder.open(workdir)
    model, data = InversionModel.load(run), run.config.data
    cautions = []
    if path is None:
        if data.path != sources.PHANTOM and not (data.path and Path(data.path).exists()):
            raise InputError(f"the data of {workdir} is not at hand; give the recordings' path")
        dataset, out = sources.load_dataset(data), workdir
        if dataset.fingerprint() != run.fingerprint:
            raise InputError(f"{data.path} has changed since training; name it to score all of it")
        dataset_to_score = dataclasses.replace(dataset, splits=dataset.splits | {"train": []})
    else:
        dataset = dataset_to_score = sources.load_as_test(path, data, run.facts)
        out = run.evaluation_folder(path)
        cautions = _cautions(run, model, dataset.splits["test"])
        for caution in cautions:
            log.warning("Warning: %s", caution)
    findings = _audit(dataset, data.repair)
    heard = _hear_splits(model.front_end, dataset_to_score, findings if data.repair else None)
    with runs.claim(workdir):
        Evaluation(run, model, dataset, findings, heard, cautions).write(out)


def _cautions(run: RunFolder, model: InversionModel, scored: Sequence[Recording]) -> list[str]:
    """What a reader of scores on other data should know."""
    cautions = [f"{scored[0].name}: {doubt}" for doubt in model.doubts(scored[0].audio)]
    if "trained_on" not in run.facts:
        return [
            *cautions,
            "An export does not know its training data; scores on that data flatter. This "
            "evaluation holds recordings, so delete evaluations/ before passing the export on.",
        ]
    learnt = {it for name in run.facts["trained_on"] for it in (name, whole_name(name))}
    if seen := ", ".join([each.name for each in scored if each.name in learnt][:3]):
        cautions.append(f"Training also had {seen}; if that is the same data, the scores flatter.")
    return cautions


def _facts(config: ConfigDict, dataset: Dataset, earlier: RunFolder | None) -> dict[str, Any]:
    train = dataset.splits["train"]
    facts = {
        "speaker": dataset.speaker,
        "simulated": dataset.simulated,
        "image_shape": train[0].frames.shape[1:],
        "frame_rate": train[0].frame_rate,
        "source": Path(config.data.path).name,
        "trained_on": [each.name for each in train],
    }
    if wall := config.shapes.wall or sources.PHANTOM * (config.data.path == sources.PHANTOM):
        joined = articulation.open_wall(wall, config.shapes.mm_per_pixel)
        facts["shapes"] = articulation.to_facts(joined, train)
    elif earlier and "shapes" in earlier.facts:
        facts["shapes"] = earlier.facts["shapes"]
    if config.shapes.tongue_run:
        if "shapes" not in facts:
            raise InputError("shapes.tongue_run needs shapes.wall and shapes.mm_per_pixel too")
        articulation.open_tongue_run(config.shapes.tongue_run)
    return facts


def _audit(dataset: Dataset, will_repair: bool) -> list[Finding]:
    findings = audit(list(itertools.chain(*dataset.splits.values())))
    if faulty := [each for each in findings if each.problems]:
        log.warning(
            "Check: %d of %d recordings have faults, such as %s: %s. %s",
            *(len(faulty), len(findings), faulty[0].name, faulty[0].problems[0].message),
            "Repairing a copy."
            if will_repair
            else "See the report, and --config.data.repair=True.",
        )
    return findings


def _hear_splits(
    front_end: FrontEnd, dataset: Dataset, findings: Sequence[Finding] | None
) -> dict[str, list[Heard]]:
    """Each split's features. Given `findings`, also "test_repaired" and so on, if that differs."""
    sets = dict(dataset.splits)
    for name, raw in dataset.splits.items():
        if findings and (mended := repair(raw, findings)) not in (raw, []):
            sets[f"{name}_repaired"] = mended
    if "train_repaired" in sets:
        sets["train"] = []  # Nothing scores the raw training frames.
    distinct = tqdm(
        dict.fromkeys(itertools.chain(*sets.values())), "features", leave=False, delay=1
    )
    heard = {each: fitting.hear(front_end, each) for each in distinct}
    return {name: [heard[each] for each in members] for name, members in sets.items()}
