"""One file of speech, predicted and written as video, an array, a table or a page."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aai_jax.data.recording import USUAL_LENGTH_GAP, Phone
from aai_jax.data.waveforms import SAMPLE_RATE, Audio
from aai_jax.errors import InputError
from aai_jax.formats import enlarging
from aai_jax.formats.audio import read_audio
from aai_jax.formats.files import write_npy_blocks
from aai_jax.formats.labels_beside import labels_beside
from aai_jax.formats.shapes import write_predicted_tracks, write_shapes
from aai_jax.formats.video import PREDICTED, prediction_comment, to_uint8
from aai_jax.formats.video_writing import write_video
from aai_jax.inversion.model import Frames, InversionModel
from aai_jax.progress import progress

if TYPE_CHECKING:
    from aai_jax.jobs.articulation import Articulation

log = logging.getLogger(__name__)

# The pixels a side that a video is enlarged to. A GIF hardly compresses, and an AVI not at all.
_SIDES = {".mp4": 400, ".gif": 250}


class Options(NamedTuple):
    channel: int = 0
    labels: Path | None = None  # By default, the file with the sound's name.
    tier: str = ""
    true_size: bool = False


class About(NamedTuple):
    """What a page says of the run. `test_scores` are those of its tracks or learnt measures."""

    subject: Mapping[str, str]
    result: str
    test_scores: Mapping[str, Any] | None
    mm_per_pixel: float


@dataclasses.dataclass(frozen=True)
class Predictor:
    model: InversionModel
    tracer: Articulation | None
    options: Options
    about: About | None  # Only pages need it.

    def write(self, source: Path, out: Path) -> None:
        """Any tracks or measures are written too, as a `.csv` beside `out`."""
        model, tracer, suffix = self.model, self.tracer, out.suffix.lower()
        audio = read_audio(source, self.options.channel)
        if self.about:
            from aai_jax.reports import viewer

            if len(audio) > viewer.MAX_SECONDS * SAMPLE_RATE:
                raise InputError(
                    f"{source} is over a page's limit of {viewer.MAX_SECONDS} s; cut it"
                )
        phones = self._phones(source, audio) if tracer or self.about else ()
        (inputs, warnings), count = model.analyse(audio), model.frame_count(audio)
        notes = [f"{PREDICTED} from sound: the vocal tract of {model.speaker}.", *warnings]

        def blocks(work: str) -> Iterator[Frames]:
            with progress(None, work, total=count, unit="frame") as bar:
                for block in model.predict_blocks(inputs, count):
                    yield block
                    bar.update(len(block))

        of_tracks, tongue = model if model.channels else model.measures, None
        estimate = of_tracks.estimate(inputs, audio, count) if of_tracks else None
        if tracer and estimate:
            tongue = tracer.from_columns(estimate.columns)
        elif tracer:
            tongue = tracer.follow(blocks("tracing"))

        frames = (frame for block in blocks("predicting") for frame in to_uint8(block))
        if suffix == ".npy":
            comment = prediction_comment(notes[0], model.frame_rate)
            write_npy_blocks(out, (count, *model.image_shape), blocks("predicting"), comment)
        elif self.about:
            scene = viewer.Scene(audio, model.frame_rate, phones=phones, estimate=estimate)
            if not model.channels:
                panel = viewer.Panel("predicted", np.stack(list(frames)), tongue)
                scene = scene._replace(panels=[panel], mm_per_pixel=self.about.mm_per_pixel)
            if tracer:
                scene = scene._replace(
                    wall=tracer.wall, mm_per_pixel=tracer.mm_per_pixel, vowels=tracer.vowel_map()
                )
            data = viewer.viewer_data(scene, self.about.test_scores)
            viewer.write_viewer(
                out, data, source.name, self.about.subject, self.about.result, notes
            )
        elif suffix != ".csv":
            self._write_video(out, frames, audio, " ".join(notes))

        table = out if suffix == ".csv" else out.with_suffix(".csv")
        if tongue:
            bounds = estimate.bounds if estimate else None
            write_shapes(table, tongue, model.frame_rate, phones, predicted=True, bounds=bounds)
        elif estimate:
            write_predicted_tracks(table, estimate.columns | estimate.bounds, model.frame_rate)
        written = f"{out} and {table}" if (tongue or estimate) and table != out else out
        log.info("%s: %d frames. %s", written, count, notes[0])
        for warning in warnings:
            log.warning("Warning, %s: %s", source.name, warning)

    def _phones(self, source: Path, audio: Audio) -> tuple[Phone, ...]:
        """A file that nobody asked for does not stop the prediction when it cannot be read."""
        labels, tier = self.options.labels or labels_beside(source), self.options.tier
        if not labels:
            return ()
        from aai_jax.formats.alignments import read_phones  # It loads pandas, which is slow.

        try:
            seconds = len(audio) / SAMPLE_RATE
            phones = read_phones(str(labels), labels.read_bytes(), tier, seconds)
            if phones and phones[-1].start > seconds + USUAL_LENGTH_GAP:
                raise InputError(
                    f"{labels} goes on to {phones[-1].start:.1f} s, but {source} lasts "
                    f"{seconds:.1f} s; give the labels of this very sound"
                )
            return phones
        except (InputError, OSError) as error:
            if self.options.labels or tier:
                raise
            log.warning("Warning, the labels are left out: %s", error)
            return ()

    def _write_video(
        self, out: Path, frames: Iterable[np.ndarray], audio: Audio, comment: str
    ) -> None:
        shape, side = self.model.image_shape, _SIDES.get(out.suffix.lower())
        factor = enlarging.factor_for(shape, side) if side and not self.options.true_size else 1
        enlarged = (enlarging.enlarge(frame, factor) for frame in frames)
        comment = enlarging.with_note(comment, shape, factor)
        write_video(out, enlarged, self.model.frame_rate, audio, comment)
