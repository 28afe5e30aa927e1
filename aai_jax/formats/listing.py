"""The files of a corpus, in a folder or a zip. A zip is read in place and never unpacked."""

import dataclasses
import functools
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath, PurePosixPath

from aai_jax.data.limits import MAX_FILE_BYTES
from aai_jax.errors import InputError
from aai_jax.formats.containers import Source
from aai_jax.formats.series import DICOM, may_be_dicom, with_series

# In order of preference, where one recording is there in several forms.
_FILM_SUFFIXES = (".avi", ".mkv", ".mov", ".mp4", ".m4v", ".webm", ".mpg", ".mpeg", ".wmv")
VIDEO_SUFFIXES = (*_FILM_SUFFIXES, DICOM)
AUDIO_SUFFIXES = (".wav", ".flac", ".aiff", ".aif", ".m4a", ".ogg", ".opus", ".mp3")
LABEL_SUFFIXES = (".trans", ".textgrid", ".phn", ".lab")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_SENSOR_SUFFIXES = (".ema", ".est", ".pos", ".txy")
TRACK_SUFFIXES = (*_SENSOR_SUFFIXES, ".csv", ".tsv", ".mat", ".txt")
SHAPE_SUFFIXES = (".csv", ".tsv", ".txt", ".con", ".mat")
SIMULATED_MARKER = "SIMULATED.txt"

VIDEO, TRACKS = "video", "tracks"  # The targets. Each recording has one file of its target.
TARGET_SUFFIXES = {VIDEO: VIDEO_SUFFIXES, TRACKS: TRACK_SUFFIXES}

# Folders that sort one set of recordings by kind of file, such as avi/ and wav/.
_KIND_FOLDER = re.compile(
    r"(avi|mp4|dicom|dcm|video|movie|wav|flac|audio|sound|trans|transcript|textgrid|phn|lab|label|alignment)s?"
    r"(_withaudio)?",
    re.IGNORECASE,
)
# These count only for tracks. Among videos, `ema` and `mat` are more likely to be people.
_TRACK_FOLDER = re.compile(r"(ema|est|pos|txy|csv|tsv|mat|txt|track|table|shape)s?", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class File:
    """A file on disk, or the `member` of a zip. `path` is its place within the corpus."""

    path: PurePosixPath
    location: Path
    size: int
    member: str | None = None
    parts: tuple["File", ...] = dataclasses.field(default=(), compare=False)  # Of a DICOM series.

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def checksum(self) -> tuple[str, int, int]:
        """The same for a file and for its zipped copy; a zip knows it without being read."""
        if self.parts:
            crc = zlib.crc32(repr(sorted(part.checksum()[1:] for part in self.parts)).encode())
        elif self.member:
            crc = _open_zip(self.location).getinfo(self.member).CRC
        else:
            with self.location.open("rb") as file:
                blocks = iter(functools.partial(file.read, 2**20), b"")
                crc = functools.reduce(lambda crc, block: zlib.crc32(block, crc), blocks, 0)
        return str(self.path), self.size, crc

    def read(self, most: int = MAX_FILE_BYTES) -> bytes:
        if self.size > MAX_FILE_BYTES <= most:
            raise InputError(f"{self.path} is over the limit of {MAX_FILE_BYTES >> 30} GiB a file")
        if not self.member:
            with self.location.open("rb") as file:
                return file.read(min(self.size, most))
        try:
            with _open_zip(self.location).open(self.member) as file:
                return file.read(min(self.size, most))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{self.path} cannot be unpacked: {error}") from error

    def source(self) -> Source:
        """What `read_audio` and `read_video` take. Their messages name it by `path`."""
        content = io.BytesIO(self.read())
        content.name = str(self.path)
        return content


def list_files(path: Path, target: str = VIDEO) -> list[File]:
    """The target's files in a zip or folder, or one of them, with their possible partners."""
    suffixes = TARGET_SUFFIXES[target]
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_file() and path.suffix.lower() == ".zip":
        files, root = _list_zip(path, suffixes), path.with_suffix("")
    elif path.is_dir() or _is_target(path, suffixes):
        files, root = _list_folder(Path(os.path.normpath(path.absolute())), target)
    else:
        kind = "a video" if target == VIDEO else "a file of tracks"
        raise InputError(f"{path} is not {kind}, a folder of recordings or a zip of one")
    sounds = {file.path.stem.lower() for file in files if file.suffix in AUDIO_SUFFIXES}
    return with_series(files, sounds, root.name) if target == VIDEO else files


def _list_folder(path: Path, target: str) -> tuple[list[File], Path]:
    """The files, and the folder that their places are counted from."""
    suffixes = TARGET_SUFFIXES[target]
    found = set(_walk(path, set())) if path.is_dir() else {path}
    # A series is one video, so its sound may lie beside its folder.
    is_series = any(it.parent == path and _is_target(it, (DICOM,)) for it in found) and not any(
        it.suffix.lower() in AUDIO_SUFFIXES + _FILM_SUFFIXES for it in found
    )
    folder = path if path.is_dir() and not (is_series and target == VIDEO) else path.parent
    root = folder.parent if is_kind_folder(folder.name, target) else folder
    nearby = [root, *(near for near in root.iterdir() if is_kind_folder(near.name, target))]
    found.update(
        file
        for near in nearby
        for file in near.glob("*")
        if not _is_target(file, suffixes) or file.name == SIMULATED_MARKER
    )
    files = [
        File(place, file, file.stat().st_size)
        for file in sorted(found)
        if _is_wanted(place := PurePosixPath(file.relative_to(root).as_posix()), suffixes)
        and file.is_file()
        and not _is_a_runs(file)
    ]
    return files, root


def _is_target(path: PurePath, suffixes: tuple[str, ...]) -> bool:
    return path.suffix.lower() in suffixes or (DICOM in suffixes and may_be_dicom(path))


def holds_shapes(path: Path) -> bool:
    """Whether a file or folder has tables or contours, and no recording."""
    files = list(_walk(path, set())) if path.is_dir() else [path]
    suffixes = {file.suffix.lower() for file in files}
    recorded = {*VIDEO_SUFFIXES, *AUDIO_SUFFIXES, *_SENSOR_SUFFIXES}
    if not suffixes & set(SHAPE_SUFFIXES) or suffixes & recorded:
        return False
    from aai_jax.formats.tracks.mview import is_mview  # Such a file has its sound inside.

    return not any(is_mview(it) for it in files if it.suffix.lower() == ".mat" and it.is_file())


def is_kind_folder(name: str, target: str = VIDEO) -> bool:
    is_for_tracks = target == TRACKS and _TRACK_FOLDER.fullmatch(name)
    return bool(is_for_tracks or _KIND_FOLDER.fullmatch(name))


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follows links, since corpora are often put together from them, but visits no folder twice."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            yield path
        elif not path.name.startswith(".") and path.resolve() not in seen:
            yield from _walk(path, seen)


def _list_zip(path: Path, suffixes: tuple[str, ...]) -> list[File]:
    members = sorted(_open_zip(path).infolist(), key=lambda member: member.filename)
    places = [PurePosixPath(it.filename.replace("\\", "/").lstrip("/")) for it in members]
    return [
        File(place, path, member.file_size, member.filename)
        for member, place in zip(members, places, strict=True)
        if _is_wanted(place, suffixes) and not member.is_dir()
    ]


def _is_a_runs(file: Path) -> bool:
    """A run folder may lie inside the corpus that it was trained on."""
    return file.name == "prediction.mp4" and (file.parent / "metrics.json").exists()


def _is_wanted(path: PurePosixPath, suffixes: tuple[str, ...]) -> bool:
    litter = any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
    is_partner = path.suffix.lower() in _FILM_SUFFIXES + AUDIO_SUFFIXES + LABEL_SUFFIXES
    known = is_partner or _is_target(path, suffixes)
    return not litter and (known or path.name == SIMULATED_MARKER)


def _open_zip(path: Path) -> zipfile.ZipFile:
    return _read_directory(path.absolute(), path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=1)
def _read_directory(path: Path, _modified: int) -> zipfile.ZipFile:
    """Cached, because USC-TIMIT's directory takes longer to read than a recording does."""
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not a whole zip file; was its download cut short?") from error
