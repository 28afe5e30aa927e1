"""Writing the simulated speaker in USC-TIMIT's layout."""

import logging
import re
import tempfile
import zipfile
from pathlib import Path

from aai_jax import phantom
from aai_jax.errors import InputError
from aai_jax.formats.alignments import write_trans
from aai_jax.formats.audio import write_wav
from aai_jax.formats.files import write_csv, write_text
from aai_jax.formats.listing import SIMULATED_MARKER
from aai_jax.formats.outputs import check_folder, check_outputs
from aai_jax.formats.video import write_video
from aai_jax.progress import progress

log = logging.getLogger(__name__)


def write_phantom(
    out: Path, speaker: str, recordings: int, seconds: float, seed: int, overwrite: bool
) -> None:
    """`out` is a zip, or a folder that other speakers may share."""
    if not re.fullmatch(r"[fm][0-9]+", speaker.lower()):
        raise InputError(f"--speaker is a name such as m1 or f2, not {speaker!r}")
    if recordings < 1:
        raise InputError(f"--recordings is at least 1, not {recordings}")
    place = Path("USC-TIMIT", "MRI", "Data", speaker.upper())
    zipped = out.suffix.lower() == ".zip"
    target = out if zipped else out / place
    if zipped:
        check_outputs([target], [], overwrite)
    else:  # It may hold the real speaker, under the very same names.
        check_folder(target, [], overwrite, is_replaceable=_holds_only_a_phantom(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".phantom", dir=target.parent) as scratch:
        result = Path(scratch) / place
        _write_speaker(result, speaker.lower(), recordings, seconds, seed)
        if zipped:
            result = _zip(Path(scratch))
        elif target.exists():
            target.rename(Path(scratch) / "replaced")
        result.replace(target)
    log.info("Wrote %d simulated recordings to %s", recordings, target)


def _holds_only_a_phantom(folder: Path) -> bool:
    files = [file.name for file in folder.rglob("*") if file.is_file()]
    ours = rf"usctimit_mri_\w+\.(avi|wav|trans)|wall\.csv|{SIMULATED_MARKER}"
    return SIMULATED_MARKER in files and all(re.fullmatch(ours, name) for name in files)


def _write_speaker(folder: Path, speaker: str, count: int, seconds: float, seed: int) -> None:
    for index in progress(range(count), "simulating", unit="recording"):
        recording = phantom.recording(index, seconds, seed)
        name = f"usctimit_mri_{speaker}_{5 * index + 1:03d}_{5 * index + 5:03d}"
        video = folder / "avi" / f"{name}.avi"
        write_video(video, recording.frames, recording.frame_rate, comment="simulated")
        write_wav(folder / "wav" / f"{name}.wav", recording.audio)
        write_trans(folder / "trans" / f"{name}.trans", recording.phones)
    write_csv(folder / "wall.csv", ("x", "y"), phantom.wall().round(3))
    write_text(
        folder / SIMULATED_MARKER,
        f"Simulated: aai-jax's phantom with seed {seed}, not a person and not USC-TIMIT.\n"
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
