"""What `data.path` names, as a divided set of recordings."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import Recording
from aai_jax.data.shared_texts import keep_test_texts_out
from aai_jax.data.speakers import ALL, asks_for_several, listed, names_in, naming
from aai_jax.data.splits import first_minutes
from aai_jax.errors import InputError
from aai_jax.jobs.inversion import sources
from aai_jax.jobs.inversion.sources import PHANTOM
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

_SMALLEST_SIDE = 11  # SSIM's window.
_READING_SETTINGS = (
    "path",
    "speaker",
    "include",
    "frame_rate",
    "channel",
    "tier",
    "phantom_seconds",
)
_TRACK_SETTINGS = ("target", "channels", "unit")
# Noted only where they were used, so that a config can still apply them to a loaded corpus.
_NARROWING_SETTINGS = ("leave_out", "train_minutes")


def load_corpus(config: ConfigDict, given: Any = None) -> Corpus:
    """Reads `config.data` unless a corpus is `given`, divides it, and logs the division."""
    data, left_out = config.data, _left_out(config.data)
    if given is not None:
        corpus = as_corpus(given).filled(data.split_rule)
        gone = names_in(corpus.settings.get("leave_out", ""))
        left_out = [name for name in left_out if name not in gone]
    else:
        corpus = Corpus.of_speakers(sources.read(_find(data), data))
        used = (*_READING_SETTINGS, *_TRACK_SETTINGS, *filter(data.get, _NARROWING_SETTINGS))
        corpus = dataclasses.replace(corpus, settings={it: data.get(it, "") for it in used})
    corpus = _narrowed(corpus, left_out, data.get("train_minutes", 0.0), data.split_rule)
    for name, own in corpus.speakers.items():
        with naming("" if own is corpus else name):
            if not own.train[0].channels and min(own.train[0].image_shape) < _SMALLEST_SIDE:
                raise InputError(
                    f"the frames must be at least {_SMALLEST_SIDE} pixels a side to be scored"
                )
    return _logged(corpus)


def speakers_in(data: ConfigDict) -> list[str]:
    """The names in `load_corpus(...).speakers`, found without decoding anything."""
    return _remaining(sorted(_find(data)), _left_out(data))


def _left_out(data: ConfigDict) -> list[str]:
    return names_in(data.get("leave_out", ""))


def _find(data: ConfigDict) -> sources.Found:
    """The speakers who are left out are read too, for the sake of their test texts."""
    wanted, left_out, target = names_in(data.speaker), _left_out(data), data.get("target", "")
    if target not in ("", "video", "tracks"):
        raise InputError(f"data.target must be video or tracks, not {target!r}")
    if not left_out and not asks_for_several(data.speaker):
        return sources.find_one(data.path, data.speaker, data.include, target)
    names = [] if wanted in ([], [ALL]) else names_in([*wanted, *left_out])
    return sources.find_each(data.path, names, data.include, target)


def _remaining(names: list[str], left_out: list[str]) -> list[str]:
    if unknown := [name for name in left_out if name not in names]:
        known = listed(names) or "one unnamed speaker"
        raise InputError(f"data.leave_out names {unknown[0]}, but the data holds {known}")
    if not (kept := [name for name in names if name not in left_out]):
        raise InputError(f"data.leave_out leaves no speaker of {listed(names)} to train on")
    return kept


def _narrowed(corpus: Corpus, left_out: list[str], minutes: float, rule: int) -> Corpus:
    """Without the speakers who are left out, others' test texts, and training beyond `minutes`."""
    speakers = corpus.speakers
    kept = _remaining(list(speakers), left_out)
    if len(speakers) == 1 and not minutes:
        return corpus
    if left_out:
        log.info("Leaving out %s.", listed(left_out))
    speakers = keep_test_texts_out(speakers, kept, rule)
    if minutes:
        for name, own in speakers.items():
            with naming(name):
                speakers[name] = dataclasses.replace(own, train=first_minutes(own.train, minutes))
    return dataclasses.replace(Corpus.of_speakers(speakers), settings=corpus.settings)


def as_corpus(given: Any) -> Corpus:
    if isinstance(given, Corpus):
        return given
    if isinstance(given, Recording):
        return Corpus([given])
    if isinstance(given, list | tuple):
        return Corpus(given)
    raise InputError(
        f"a speech-to-MRI run takes a path, a Corpus or recordings, not {type(given).__name__}"
    )


def own_corpus(run: RunFolder) -> Corpus:
    """What the run was trained on, divided as it was then."""
    path = run.config.data.path
    if path != PHANTOM and not (path and Path(path).exists()):
        raise InputError(f"the data of {run.path} is not at hand; give the recordings to score")
    corpus = load_corpus(run.config)
    if corpus.fingerprint() != run.fingerprint:
        raise InputError(f"{path} has changed since training; name it to score all of it")
    return corpus


def as_test(data: Any, run: RunFolder) -> Corpus:
    """For each of the run's speakers in `data`, their test split, or else every recording.

    They must suit the run's model.
    """
    is_path, settings = isinstance(data, Path), run.config.data
    if not (known := run.facts.get("speakers")):
        name = run.facts["speaker"]
        corpus = sources.read_whole(data, run.facts, settings) if is_path else as_corpus(data)
        if len(corpus.speakers) > 1:
            corpus = _known_speakers(corpus.speakers, [name], run)[name]
        return _logged(_test_split(corpus, run.facts))
    names = list(known)
    found = sources.read_known(data, known, settings) if is_path else as_corpus(data).speakers
    tests = {}
    for name, own in _known_speakers(found, names, run).items():
        with naming(name):
            tests[name] = _test_split(own, known[name])
    return _logged(Corpus.of_speakers(tests))


def _known_speakers(
    found: Mapping[str, Corpus], known: list[str], run: RunFolder
) -> dict[str, Corpus]:
    by_name = {name.lower(): own for name, own in found.items()}
    if not (speakers := {name: by_name[name] for name in known if name in by_name}):
        raise InputError(
            f"the data names none of the speakers of {run.path} ({', '.join(known) or 'unnamed'}); "
            "put one speaker's recordings in a folder with their name, or set Recording.speaker"
        )
    if others := [name for name in by_name if name not in known]:
        log.info("Not scored, as the model does not know them: %s.", listed(others))
    return speakers


def _test_split(corpus: Corpus, facts: Mapping[str, Any]) -> Corpus:
    test, channels = corpus.test or corpus.recordings, sources.channels_of(facts)
    if channels and test[0].channels:
        test = [each.with_channels(channels) for each in test]
    found = _kind(test[0].image_shape, test[0].frame_rate)
    if found != (predicted := _kind(facts["image_shape"], facts["frame_rate"])):
        raise InputError(f"{test[0].name} is {found}, but the model predicts {predicted}")
    return dataclasses.replace(corpus, train=(), valid=(), test=test)


def _kind(shape: Sequence[int], frame_rate: float) -> str:
    size = "tracks" if len(shape) == 1 else f"{shape[1]}x{shape[0]}"
    return f"{size} at {frame_rate:.1f} fps"


def _logged(corpus: Corpus) -> Corpus:
    for line in corpus.describe():
        log.info("  %s", line)
    for name, reason in corpus.skipped:
        log.warning("Left out %s: %s", name, reason)
    return corpus


def speaker_found(path: str, wanted: str, include: str, target: str = "") -> str | None:
    """Whom a run that asks for `wanted` would get: "" if unnamed, and None if it would stop.

    For `all`, and for a list whose speakers are all there, it is `wanted` in lower case.
    """
    data = ConfigDict({"path": path, "speaker": wanted, "include": include, "target": target})
    try:
        found = _find(data)
    except InputError:
        return None
    speaker = next(iter(found))
    return wanted.lower() if asks_for_several(wanted) or not (speaker or path) else speaker


def download_unless_present(data: ConfigDict) -> None:
    from tfds_builders import usc_timit

    if data.path:
        raise InputError("--download fetches USC-TIMIT, so it cannot go with a data.path")
    if not any(
        usc_timit.find_in(usc_timit.manual_dir(), it) for it in ["", *names_in(data.speaker)]
    ):
        log.info("Saved USC-TIMIT as %s.", usc_timit.download())
