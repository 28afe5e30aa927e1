"""`phantom`: write the simulated speaker in USC-TIMIT's layout."""

import argparse
import logging
import re
import tempfile
import zipfile
from pathlib import Path

from tqdm import tqdm

from aai_jax import phantom
from aai_jax.errors import InputError
from aai_jax.formats.alignments import write_trans
from aai_jax.formats.audio import write_wav
from aai_jax.formats.files import write_csv, write_text
from aai_jax.formats.listing import SIMULATED_MARKER
from aai_jax.formats.video import write_video

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, help="a folder, or a new .zip")
    parser.add_argument("--recordings", type=int, default=92, help="how many (default: 92)")
    parser.add_argument("--seconds", type=float, default=26, help="of each (default: 26)")
    parser.add_argument("--speaker", default="m1", help="the name in the files (default: m1)")
    parser.add_argument("--seed", type=int, default=0, help="another seed says other sentences")


def main(args: argparse.Namespace) -> None:
    speaker = args.speaker.lower()
    if not re.fullmatch(r"[fm][0-9]+", speaker):
        raise InputError(f"--speaker is a name such as m1 or f2, not {args.speaker!r}")
    if args.recordings < 1:
        raise InputError(f"--recordings is at least 1, not {args.recordings}")
    place = Path("USC-TIMIT", "MRI", "Data", speaker.upper())
    zipped = args.out.suffix.lower() == ".zip"
    target = args.out if zipped else args.out / place
    if target.exists():  # It may hold the real speaker, under the very same names.
        raise InputError(f"{target} exists already; remove it, or choose another --out")

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".phantom", dir=target.parent) as scratch:
        result = Path(scratch) / place
        _write_speaker(result, speaker, args.recordings, args.seconds, args.seed)
        (_zip(Path(scratch)) if zipped else result).rename(target)
    log.info("Wrote %d simulated recordings to %s", args.recordings, target)


def _write_speaker(folder: Path, speaker: str, count: int, seconds: float, seed: int) -> None:
    for index in tqdm(range(count), "simulating", unit="recording", leave=False, delay=1):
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
