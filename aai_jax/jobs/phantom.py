"""Writing simulated speakers in USC-TIMIT's layout."""

import logging
import re
import tempfile
import zipfile
from pathlib import Path

from aai_jax import phantom
from aai_jax.data.speakers import ALL, asks_for_several, names_in
from aai_jax.errors import InputError
from aai_jax.formats.alignments import write_trans
from aai_jax.formats.audio import write_wav
from aai_jax.formats.files import write_text
from aai_jax.formats.listing import SIMULATED_MARKER
from aai_jax.formats.outputs import check_folder, check_outputs
from aai_jax.formats.tracks.table import write_tracks
from aai_jax.formats.video_writing import write_video
from aai_jax.formats.walls import write_wall
from aai_jax.phantom import sensors
from aai_jax.progress import progress

log = logging.getLogger(__name__)

_TEN_SPEAKERS = ("m1", "f1", "f2", "m2", "f3", "m3", "f4", "m4", "f5", "m5")  # By phantom.
_DATA = Path("USC-TIMIT", "MRI", "Data")


def write_phantom(
    out: Path,
    speaker: str,
    recordings: int,
    seconds: float,
    seed: int,
    overwrite: bool,
    anatomy: str = "",
) -> None:
    """`out` is a zip, or a folder that other speakers may share.

    One `speaker` has the head and voice of the phantom that `anatomy` names. With `all` or a list,
    each of USC-TIMIT's names has a phantom of its own.
    """
    cast = _cast(speaker, anatomy)
    if recordings < 1:
        raise InputError(f"--recordings is at least 1, not {recordings}")
    zipped = out.suffix.lower() == ".zip"
    targets = [out] if zipped else [out / _DATA / name.upper() for name in cast]
    for target in targets:
        if zipped:
            check_outputs([target], [], overwrite)
        else:  # It may hold the real speaker, under the very same names.
            check_folder(target, [], overwrite, is_replaceable=_holds_only_a_phantom(target))
    targets[0].parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".phantom", dir=targets[0].parent) as folder:
        scratch = Path(folder)
        for name, who in cast.items():
            _write_speaker(scratch / _DATA / name.upper(), name, who, recordings, seconds, seed)
        for target in targets:
            result = _zip(scratch) if zipped else scratch / _DATA / target.name
            if target.exists() and not zipped:
                target.rename(scratch / f"replaced {target.name}")
            result.replace(target)
            count = recordings * len(cast) if zipped else recordings
            log.info("Wrote %d simulated recordings to %s", count, target)


def _cast(speaker: str, anatomy: str) -> dict[str, str]:
    """For each name in the files, the phantom who goes by it."""
    if not asks_for_several(speaker):
        if not re.fullmatch(r"[fm][0-9]+", speaker.lower()):
            raise InputError(f"--speaker is a name such as m1 or f2, not {speaker!r}")
        return {speaker.lower(): phantom.person(anatomy).name}
    if anatomy:
        raise InputError("--anatomy is for one --speaker; several each have their own")
    names = _TEN_SPEAKERS if names_in(speaker) == [ALL] else names_in(speaker)
    if not names or not set(names) <= set(_TEN_SPEAKERS):
        raise InputError(f"a list in --speaker takes f1 to f5 and m1 to m5, not {speaker!r}")
    return {name: phantom.person(_TEN_SPEAKERS.index(name)).name for name in names}


def _holds_only_a_phantom(folder: Path) -> bool:
    files = [file.name for file in folder.rglob("*") if file.is_file()]
    ours = rf"usctimit_mri_\w+\.(avi|wav|trans|csv)|wall\.csv|{SIMULATED_MARKER}"
    return SIMULATED_MARKER in files and all(re.fullmatch(ours, name) for name in files)


def _write_speaker(
    folder: Path, speaker: str, who: str, count: int, seconds: float, seed: int
) -> None:
    for index in progress(range(count), "simulating", unit="recording"):
        recording = phantom.recording(index, seconds, seed, who)
        name = f"usctimit_mri_{speaker}_{5 * index + 1:03d}_{5 * index + 5:03d}"
        video = folder / "avi" / f"{name}.avi"
        write_video(video, recording.frames, recording.frame_rate, comment="simulated")
        table, tracks = (
            folder / "tracks" / f"{name}.csv",
            sensors.positions(index, seconds, seed, who),
        )
        write_tracks(table, tracks, sensors.SENSOR_RATE, sensors.CHANNELS)
        write_wav(folder / "wav" / f"{name}.wav", recording.audio)
        write_trans(folder / "trans" / f"{name}.trans", recording.phones)
    write_wall(folder / "wall.csv", phantom.wall(who), phantom.landmarks(who))
    write_text(
        folder / SIMULATED_MARKER,
        f"Simulated: aai-jax's phantom {who!r} with seed {seed}, not a person and not USC-TIMIT.\n"
        f"wall.csv traces its outer wall. A pixel is {phantom.MM_PER_PIXEL} mm wide.\n",
    )


def _zip(folder: Path) -> Path:
    """Stored, not deflated: noise hardly shrinks."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    path = folder / "speaker.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, file.relative_to(folder))
    return path
