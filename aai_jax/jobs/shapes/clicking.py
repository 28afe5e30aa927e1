"""The page for clicking a wall, with the command that follows it."""

import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

from aai_jax.errors import InputError
from aai_jax.formats.outputs import check_outputs
from aai_jax.formats.video import Video
from aai_jax.jobs.shapes.inputs import (
    Options,
    Partners,
    check_options,
    open_video,
    partners_of,
    plan_tables,
    question_frame_rate,
)
from aai_jax.jobs.shell import command_line
from aai_jax.reports import wall_page

_KNOWN_PIXELS: dict[tuple[int, ...], tuple[str, float]] = {
    (68, 68): ("USC-TIMIT", 2.9),
    (84, 84): ("the USC 75-speaker corpus", 2.4),
}


def write_wall_page(
    videos: list[Path], out: Path | None, options: Options
) -> tuple[Path, wall_page.NextStep]:
    check_options(videos, options)
    first, near = videos[0], partners_of(videos[0])
    table = out or Path(f"{first.stem}.csv" if len(videos) == 1 else "shapes")
    if table.suffix.lower() == ".html":
        page, table = table, table.with_suffix(".csv" if len(videos) == 1 else "")
    else:
        page = table.parent / f"{table.stem or first.stem}_wall.html"
    check_outputs([page], videos, options.overwrite)
    # Never an existing file, which may be another speaker's wall.
    own = (f"{first.stem}_wall{f'_{n}' if n > 1 else ''}.csv" for n in itertools.count(1))
    names = map(Path, itertools.chain(["wall.csv"], own))
    wall_file = next(name for name in names if not name.exists()).absolute()
    video = open_video(first, options.frame_rate)[0]
    options = options._replace(wall_pixels="" if video.aspect == 1 else "square")
    commands = [command_line(*words) for words in _next_words(videos, table, wall_file, options)]

    known = {} if video.mm_per_pixel else _KNOWN_PIXELS
    corpus, assumed = known.get(video.frames.shape[1:], ("", None))
    numbers = {"mm_per_pixel": options.mm_per_pixel or video.mm_per_pixel or assumed}
    if options.frame_rate or not _has_true_frame_rate(first, video, near):
        numbers["frame_rate"] = options.frame_rate
    is_assumed = assumed and not options.mm_per_pixel
    note = f"{assumed} mm per pixel is assumed, as {corpus} has frames of this size."
    step = wall_page.NextStep(wall_file, commands, numbers, note if is_assumed else "")
    name = f"{first.name} (simulated)" if near.simulated else first.name
    wall_page.write_wall_page(page, video.frames, name, step)
    return page, step


def _next_words(
    videos: list[Path], table: Path, wall_file: Path, options: Options
) -> list[list[str]]:
    """A command that traces the first video with an overlay, and one for all if there are more.

    A wall is seldom right at once, so they have --overwrite. It must then replace only their own
    outputs, which is why a name that is taken gets a number.
    """

    def free(path: Path, files: Callable[[Path], Iterable[Path]]) -> Path:
        numbered = (path.with_stem(f"{path.stem}_{n}") for n in itertools.count(2))
        return next(
            each
            for each in itertools.chain([path], numbered)
            if each != wall_file and (options.overwrite or not any(map(Path.exists, files(each))))
        )

    table = free(table.absolute(), lambda path: plan_tables(videos, path).values())
    overlay = options.overlay or plan_tables(videos, table)[videos[0]].with_name(
        f"{videos[0].stem}_overlay.mp4"
    )
    flags = [f"--wall={wall_file}", f"--out={table}", "--overwrite"]
    flags += [f"--labels={options.labels.absolute()}"] if options.labels else []
    choices = {"channel": options.channel, "tier": options.tier, "wall_pixels": options.wall_pixels}
    flags += [f"--{name}={value}" for name, value in choices.items() if value]
    paths = [str(video.absolute()) for video in videos]
    first = ["shapes", paths[0], *flags, f"--overlay={free(overlay.absolute(), lambda it: [it])}"]
    return [first] if len(videos) == 1 else [first, ["shapes", *paths, *flags]]


def _has_true_frame_rate(path: Path, video: Video, near: Partners) -> bool:
    if not video.frame_rate:
        return False
    try:
        question_frame_rate(path, video, near)
    except InputError:
        return False
    return True
