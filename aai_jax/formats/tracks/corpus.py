"""One speaker's files of tracks, as recordings with the same channels on one clock."""

import collections
import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from aai_jax.data.channels import Choice, choose, with_unit
from aai_jax.data.recording import USUAL_LENGTH_GAP, Channel, Recording, with_gaps
from aai_jax.data.speakers import listed
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError
from aai_jax.formats.decoding import CorpusFiles, read_takes
from aai_jax.formats.pairing import Skipped, Take
from aai_jax.formats.tracks.clock import on_clock
from aai_jax.formats.tracks.reading import Rows, read_rows

log = logging.getLogger(__name__)

_SAME_RATE = 1.1  # Ultrasound's rate varies a little from file to file.
# By how much of the longer may sound and tracks differ? mngu0's sounds run on by up to a tenth.
_TYPICAL_GAP, _LARGEST_GAP = 0.15, 0.4
_HARMLESS_GAP_SECONDS = 0.5
_MOST_LOGGED = 72  # Channels.


def read_tracks(
    files: CorpusFiles,
    choices: Sequence[Choice] = (),
    unit: str = "",
    frame_rate: float = 0.0,
    expected_rate: float = 0.0,
) -> tuple[list[Recording], list[Skipped]]:
    """Trimmed recordings, and the takes that cannot be used.

    Args:
        files: Listed with tracks as the target.
        choices: The channels. By default, those with values in at least half of the takes.
        unit: Of the channels whose files state none.
        frame_rate: The recordings' rate, whatever the files say. Lengths are then not checked.
        expected_rate: The recordings' rate, if the files' own is near to it.
    """
    takes, skipped = _read_all(files, frame_rate)
    _require_some(files.path, takes, skipped)
    if not frame_rate:
        takes, misfits = _of_the_right_length(takes)
        skipped += misfits
    rate = frame_rate or _common_rate(files.path, takes, expected_rate)
    channels = _channels(files.path, takes, choices, unit)
    recordings = []
    for take in takes:
        recording = _on_clock(take, channels, rate)
        if np.isnan(recording.frames).all():
            skipped.append(Skipped(recording.name, "its channels have no values during its sound"))
        else:
            recordings.append(recording.trimmed())
    _require_some(files.path, recordings, skipped)
    _log(takes, recordings, channels)
    return recordings, skipped


def _read_all(files: CorpusFiles, frame_rate: float) -> tuple[list[Rows], list[Skipped]]:
    notes = {}

    def read(take: Take) -> tuple[Recording, list[Skipped]]:
        rows, faults = read_rows(take, files, frame_rate)
        notes[take.name] = rows.times, rows.unused
        return rows.recording, faults

    recordings, skipped = read_takes(files, read)
    return [Rows(each, *notes[each.name]) for each in recordings], skipped


def _require_some(path: Path, usable: Sequence[object], skipped: Sequence[Skipped]) -> None:
    if not usable:
        raise InputError(f"no recording in {path} can be used: {': '.join(skipped[-1])}")


def _of_the_right_length(takes: list[Rows]) -> tuple[list[Rows], list[Skipped]]:
    """One take may stop early. If most are too long or too short, their rate is wrong."""
    typical = sorted(takes, key=lambda take: np.subtract(*_lengths(take)))[len(takes) // 2]
    sound, tracks = _lengths(typical)
    allowed = np.clip(_TYPICAL_GAP * max(sound, tracks), _HARMLESS_GAP_SECONDS, USUAL_LENGTH_GAP)
    if abs(sound - tracks) > allowed:
        raise InputError(f"{typical.recording.name}: {_describe_lengths(typical)}")
    kept, skipped = [], []
    for take in takes:
        sound, tracks = _lengths(take)
        if abs(sound - tracks) > max(USUAL_LENGTH_GAP, _LARGEST_GAP * max(sound, tracks)):
            skipped.append(Skipped(take.recording.name, _describe_lengths(take)))
        else:
            kept.append(take)
    return kept, skipped


def _lengths(take: Rows) -> tuple[float, float]:
    """Of the sound and of the tracks, in seconds."""
    return len(take.recording.audio) / SAMPLE_RATE, take.times[-1] + 1 / take.recording.frame_rate


def _describe_lengths(take: Rows) -> str:
    sound, tracks = _lengths(take)
    return (
        f"its sound lasts {sound:.2f} s, but its tracks last {tracks:.2f} s at "
        f"{take.recording.frame_rate:.5g} Hz; correct their times or, if the files are right, "
        "give the true rate as data.frame_rate"
    )


def _common_rate(path: Path, takes: list[Rows], expected: float) -> float:
    """That of the longest take, whose time stamps give it most exactly."""
    by_rate = sorted((take.recording for take in takes), key=lambda each: each.frame_rate)
    slowest, fastest = by_rate[0], by_rate[-1]
    if fastest.frame_rate > _SAME_RATE * slowest.frame_rate:
        raise InputError(
            f"{path} mixes rates ({slowest.name} has {slowest.frame_rate:.5g} Hz, {fastest.name} "
            f"{fastest.frame_rate:.5g} Hz); choose some with data.include"
        )
    rate = max(by_rate, key=lambda each: len(each.frames)).frame_rate
    return expected if rate / _SAME_RATE <= expected <= rate * _SAME_RATE else rate


def _channels(
    path: Path, takes: list[Rows], choices: Sequence[Choice], unit: str
) -> dict[str, Channel]:
    """The channels to use, by their keys in the files."""
    found: dict[str, list[tuple[str, Channel]]] = collections.defaultdict(list)
    for each in (take.recording for take in takes):
        for channel, is_empty in zip(each.channels, np.isnan(each.frames).all(axis=0), strict=True):
            found[channel.key] += [] if is_empty else [(each.name, channel)]
    available = [uses[0][1] for uses in found.values() if uses]
    usual = {it.key: it.name for it in available if 2 * len(found[it.key]) >= len(takes)}
    if not (names := choose(available, choices) if choices else usual):
        raise InputError(f"no channel has values in at least half of the tracks in {path}")
    channels = {}
    for key, name in names.items():
        (first, channel), *others = [(where, with_unit(it, unit)) for where, it in found[key]]
        for other, its in others:
            if its.unit.lower() != channel.unit.lower():
                raise InputError(
                    f"{first} has {channel.name} in {channel.unit or 'no stated unit'}, but "
                    f"{other} has it in {its.unit or 'no stated unit'}; state one unit in both"
                )
        channels[key] = Channel(name, channel.unit)
    return channels


def _on_clock(take: Rows, channels: Mapping[str, Channel], rate: float) -> Recording:
    """A channel that the take lacks is one long gap."""
    recording = take.recording
    own = dict(zip((it.key for it in recording.channels), recording.frames.T, strict=True))
    gap = np.full(len(take.times), np.nan)
    values = np.stack([own.get(key, gap) for key in channels], axis=1).astype(float)
    frames = with_gaps(on_clock(take.times, values, rate, _lengths(take)[0]))
    return dataclasses.replace(
        recording, frames=frames, frame_rate=rate, channels=tuple(channels.values())
    )


def _log(takes: list[Rows], recordings: list[Recording], channels: Mapping[str, Channel]) -> None:
    by_unit = collections.defaultdict(list)
    for channel in channels.values():
        by_unit[channel.unit or "no stated unit"].append(channel.name)
    for unit, names in by_unit.items():
        log.info("  Channels in %s: %s", unit, listed(names, most=_MOST_LOGGED))
    unused = [it.name for take in takes for it in take.recording.channels if it.key not in channels]
    if unused := list(dict.fromkeys([*unused, *(it for take in takes for it in take.unused)])):
        log.info("  Not used: %s", listed(unused, most=_MOST_LOGGED))
    gaps = sum(np.isnan(it.frames).sum() for it in recordings)
    share = gaps / sum(it.frames.size for it in recordings)
    log.info("  %.6g Hz, with %.1f%% of the values missing", recordings[0].frame_rate, 100 * share)
    for each in recordings:
        if empty := [each.channels[i].name for i in np.flatnonzero(np.isnan(each.frames).all(0))]:
            log.warning("%s has no values for %s.", each.name, listed(empty))
