"""A figure of real and predicted frames at chosen times or phones, for a paper or a talk."""

import dataclasses
import logging
import math
import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import whole_name
from aai_jax.data.speakers import listed
from aai_jax.data.spool import streamed
from aai_jax.errors import InputError
from aai_jax.formats.outputs import check_outputs, is_export
from aai_jax.inversion import moments, stored
from aai_jax.inversion.cropping import Crop, vocal_tract
from aai_jax.inversion.model import InversionModel, choose_speaker
from aai_jax.inversion.moments import Moment, Piece, Place
from aai_jax.jobs import articulation
from aai_jax.jobs.inversion import audits, corpora
from aai_jax.jobs.process import library_call
from aai_jax.training.modules import Choice
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

SUFFIXES = (".pdf", ".png", ".svg")
_MOST_MOMENTS = 48  # They fill a page.


@library_call()
def figure(
    run: str | PathLike[str],
    out: str | PathLike[str],
    data: Any = None,
    *,
    times: Sequence[float] | np.ndarray = (),
    phones: Sequence[str] = (),
    recording: str = "",
    speaker: str = "",
    crop: Sequence[int] = (),
    mm_per_pixel: float = 0.0,
    network: Choice | None = None,
    overwrite: bool = False,
) -> list[Moment]:
    """Draws real frames above predicted ones, and returns them, uncropped, with their labels.

    Args:
        run: The folder of a run or of an export that predicts MRI.
        out: A `.pdf`, `.png` or `.svg`.
        data: By default, the run's own. Or a path, a corpus or recordings of the run's speaker.
        times: Seconds in the source recording's video.
        phones: Instead of times, labels such as "IY" or "shape/EY". Each shows the middle of its
            first token, which is taken from the test split if that has one.
        recording: The name of the recording to draw from. Times need it if there are several.
        speaker: Whose frames, if the run has several speakers.
        crop: Left, top, right and bottom, in pixels. By default, a box around the vocal tract.
        mm_per_pixel: For the scale bar. By default the run's; without any, the bar is in pixels.
        network: The one that was passed to `train`, if any.
        overwrite: Whether `out` may be replaced.
    """
    from aai_jax.reports import frames

    out, data = Path(out), Path(data) if isinstance(data, str | PathLike) else data
    times, phones = _checked_choice(times, phones)
    _check_output(out, [data] if isinstance(data, Path) else [], overwrite)
    folder = RunFolder.open(run)
    own = _speakers_run(folder, speaker)
    box = _checked_crop(crop, *own.facts["image_shape"]) if np.size(crop) else None
    pixel_size = _pixel_size(own, mm_per_pixel)
    name = own.facts["speaker"]
    model = stored.load(folder, network).speakers[name]

    corpus, is_own = _corpus(folder, name, data)
    source = _source(corpus, recording, is_needed=bool(times))
    pieces = _pieces(own, model, corpus, is_own, source)
    if not times:
        places = moments.at_phones(pieces, phones)
    elif usable := list(pieces):
        places = moments.at_times(usable, times)
    else:
        raise InputError(f"repair leaves nothing of {source}; choose another recording")
    found = _predicted(model, places)
    if not is_own:
        found = [each._replace(split=_split_by_name(own, each)) for each in found]

    if box is None:
        tracer = articulation.stored_wall(own)
        # A short recording may move only part of the vocal tract, so the longest one counts too.
        groups = [it.piece.recording for it in places], corpus.recordings
        videos = [max((it.frames for it in group), key=len) for group in groups]
        box = vocal_tract(videos, tracer.wall if tracer else None)
    simulated = corpus.simulated or own.facts["simulated"]
    shown_speaker = name if folder.has_several_speakers else ""
    about = frames.About(folder.path.resolve().name, shown_speaker, simulated)
    frames.write_figure(out, found, box, pixel_size, about)
    _announce(out, found, box, pixel_size)
    return found


def _checked_choice(times: Any, phones: Sequence[str]) -> tuple[list[float], list[str]]:
    try:
        seconds = np.ravel(np.asarray(times, float)).tolist()
    except (TypeError, ValueError):
        raise InputError(f"times must be seconds, such as [27.3, 28.1], not {times!r}") from None
    labels = [phones] if isinstance(phones, str) else [str(each) for each in phones]
    if bool(seconds) == bool(labels):
        raise InputError("choose either times or phones, as in --times=1.5,2 or --phones=IY,AA")
    if len(seconds or labels) > _MOST_MOMENTS:
        raise InputError(f"a figure holds at most {_MOST_MOMENTS} moments; make several")
    return seconds, labels


def _check_output(out: Path, inputs: list[Path], overwrite: bool) -> None:
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"--out must end in {', '.join(SUFFIXES)}, not {out.name}")
    check_outputs([out], inputs, overwrite)
    if export := next(filter(is_export, out.resolve().parents), None):
        raise InputError(f"{export} is an export, which must hold no recording; write outside it")


def _speakers_run(run: RunFolder, speaker: str) -> RunFolder:
    if run.config.task != "inversion":
        raise InputError(f"{run.path} is a tongue run; its figures are in its figures/ folder")
    own = run.speakers[choose_speaker(list(run.speakers), speaker)]
    if "channels" in own.facts:
        raise InputError(f"{run.path} predicts tracks, not frames; predict writes them as a table")
    return own


def _checked_crop(crop: Sequence[int], height: int, width: int) -> Crop:
    if np.shape(crop) == (4,) and np.asarray(crop).dtype.kind in "iu":
        box = Crop(*map(int, crop))
        if 0 <= box.left < box.right <= width and 0 <= box.top < box.bottom <= height:
            return box
    raise InputError(
        f"the crop must be left,top,right,bottom in whole pixels, within 0,0,{width},{height}"
    )


def _pixel_size(run: RunFolder, given: float) -> float:
    """In millimetres, or 0 if it is unknown."""
    if not 0 <= given < math.inf:
        raise InputError(f"mm_per_pixel must be above 0, not {given}")
    setting = run.config.shapes.mm_per_pixel
    own = run.facts.get("shapes", {}).get("mm_per_pixel")
    return float(given or own or (0 if isinstance(setting, str) else setting))


def _corpus(run: RunFolder, speaker: str, data: Any) -> tuple[Corpus, bool]:
    """One speaker's recordings, and whether they are the run's own, in its splits."""
    is_own = data is None or (isinstance(data, Corpus) and data.fingerprint() == run.fingerprint)
    if is_own:
        corpus = corpora.own_corpus(run) if data is None else data
    elif isinstance(data, Corpus):
        corpus = corpora.as_test(
            dataclasses.replace(data, train=data.recordings, valid=(), test=()), run
        )
    else:
        corpus = corpora.as_test(data, run)
    if not run.has_several_speakers:
        return corpus, is_own
    if speaker not in corpus.speakers:
        raise InputError(f"the data has no recording of {speaker}")
    return corpus.speakers[speaker], is_own


def _source(corpus: Corpus, wanted: str, is_needed: bool) -> str:
    """The recording's full name, or "" for any. `wanted` may lack its folder, or have a suffix."""
    names = list(dict.fromkeys(whole_name(each.name) for each in corpus.recordings))
    if not wanted and len(names) == 1:
        return names[0]
    if not wanted and not is_needed:
        return ""
    path = PurePosixPath(wanted)
    similar = [name for name in names if PurePosixPath(name).name in (path.name, path.stem)]
    if wanted in names or len(similar) == 1:
        return wanted if wanted in names else similar[0]
    fault = f"no single recording is named {wanted}" if wanted else "there are several recordings"
    raise InputError(f"{fault}; choose one of {listed(similar or names)} with --recording")


def _pieces(
    run: RunFolder, model: InversionModel, corpus: Corpus, is_own: bool, source: str
) -> Iterator[Piece]:
    """Test data first. Each recording is repaired as `evaluate` does it, once it is reached."""
    audit = audits.Audit.restore(run, corpus) if is_own else audits.audit_others(run, model, corpus)
    audit.warn(run.config.data.repair)
    findings = {each.name: each for each in audit.findings if run.config.data.repair}
    for split, recordings in reversed(corpus.splits.items()):
        for each in streamed(recordings):
            if source in ("", whole_name(each.name)):
                yield from moments.pieces_of(each, split, findings.get(each.name))


def _predicted(model: InversionModel, places: Sequence[Place]) -> list[Moment]:
    found: dict[Place, Moment] = {}
    for piece in dict.fromkeys(it.piece for it in places):
        own = [it for it in places if it.piece is piece]
        found |= zip(own, piece.moments(model, [it.frame for it in own]), strict=True)
    return [found[it] for it in places]


def _split_by_name(run: RunFolder, moment: Moment) -> str:
    """Data that the user names may be the very files that the run was trained on."""
    if "trained_on" not in run.facts:
        return "unknown"
    for name in run.facts["trained_on"]:
        if PurePosixPath(whole_name(name)).name == PurePosixPath(moment.recording).name:
            spans = re.findall(r"([\d.]+)-([\d.]+)", name.removeprefix(whole_name(name)))
            start, end = map(float, spans[0]) if spans else (0, math.inf)
            if start <= round(moment.time, 1) <= end:  # A piece's name has one decimal.
                return "train"
    return "other"


def _announce(out: Path, found: Sequence[Moment], box: Crop, mm_per_pixel: float) -> None:
    log.info("Wrote %s, with --crop=%s.", out, ",".join(map(str, box)))
    for each in found:
        label = f" {each.phone}" if each.phone else ""
        where = each.recording, each.time, each.frame, label, each.split
        log.info("  %s, %.2f s, frame %d%s (%s)", *where)
    if trained := sum(each.split == "train" for each in found):
        log.warning(
            "Warning: the model was trained on %d of these %d frames, so they flatter it.",
            trained,
            len(found),
        )
    if not mm_per_pixel:
        log.info("The scale bar is in pixels. For millimetres, give --mm_per_pixel.")
