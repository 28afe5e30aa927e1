"""`init_from`: the trained model that a new run starts from."""

from pathlib import Path

import jax
from ml_collections import ConfigDict

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import whole_name
from aai_jax.data.speakers import listed
from aai_jax.errors import InputError
from aai_jax.inversion.stored import Stored
from aai_jax.jobs.inversion.feature_cache import digest
from aai_jax.presets.settings import flat_settings
from aai_jax.training.modules import Choice
from aai_jax.training.runs import RunFolder

_SHAPING = ("features.", "model.", "components", "encoder_axes")
_FREE = ("model.noise", "model.matmul_dtype")


def open_start(config: ConfigDict) -> RunFolder:
    """The run that `init_from` names, provided that its weights suit this config."""
    if not (Path(config.init_from) / "config.json").is_file():
        raise InputError(f"init_from must be a run or an export, and {config.init_from} is neither")
    start = RunFolder.open(config.init_from)
    if start.config.task != "inversion":
        raise InputError(f"init_from must be a speech-to-MRI run, but {start.path} is a tongue run")
    theirs, ours = flat_settings(start.config), flat_settings(config)
    if (start.path / "encoder").is_dir():
        theirs["features.encoder"] = str(start.path / "encoder")
    shaping = [key for key in theirs | ours if key.startswith(_SHAPING) and key not in _FREE]
    names = [key for key in ("model.name", "features.name") if theirs[key] != ours[key]]
    if changed := names or [key for key in shaping if theirs.get(key) != ours.get(key)]:
        wanted = ", ".join(f"{key}={theirs.get(key)}" for key in changed)
        raise InputError(
            f"init_from needs the network and the features of {start.path}, which has {wanted}; "
            "use the config that trained it"
        )
    return start


def read_start(run: RunFolder, corpus: Corpus, network: Choice | None) -> tuple[Stored, dict]:
    """The model to start from, and the facts that the new run keeps of it."""
    start = open_start(run.config)
    cautions = {name: _cautions(start, own) for name, own in corpus.speakers.items()}
    return Stored.read(start, network), {"start": _identity(start), "start_cautions": cautions}


def require_same_start(run: RunFolder) -> None:
    """A run that has begun needs its start no more, so that may have been moved or deleted."""
    path = Path(run.config.init_from)
    if run.config.init_from and not path.exists():
        is_same = "start" in run.facts
    else:
        given = _identity(RunFolder.open(path)) if run.config.init_from else None
        is_same = given == run.facts.get("start")
    if not is_same:
        raise InputError(f"{run.path} began from another init_from; choose another --workdir")


def _identity(start: RunFolder) -> str:
    return digest(jax.tree.leaves(start.best()["params"]))


def _cautions(start: RunFolder, corpus: Corpus) -> list[str]:
    """Pieces of one recording share its name, so only a piece with the same times counts."""
    trained = {name for own in start.speakers.values() for name in own.facts.get("trained_on", ())}
    seen = [each.name for each in corpus.test if {each.name, whole_name(each.name)} & trained]
    if not seen:
        return []
    return [
        f"The model of init_from trained on {listed(seen, most=3)}; if that has the text of the "
        "test recording of the same name, the scores flatter."
    ]
