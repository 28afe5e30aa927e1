"""Choosing and naming channels, as `data.channels` and `data.unit` ask."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

from aai_jax.data.recording import Channel, Recording
from aai_jax.data.speakers import listed
from aai_jax.errors import InputError

_AXIS = r"[_.-]?p?[xyz]"  # TT_x, TTx, and mngu0's T1_px.


class Choice(NamedTuple):
    """The channel or sensor that the files call `source`, under the name that it will have."""

    name: str
    source: str


def choices_in(setting: str) -> list[Choice]:
    """Reads a list such as `UL_y,TT,jaw=4`."""
    choices = []
    for item in filter(str.strip, setting.split(",")):
        parts = [part.strip() for part in item.split("=")]
        if len(parts) > 2 or not all(parts):
            raise InputError(f"data.channels takes names such as TT or tt=7, not {item.strip()!r}")
        choices.append(Choice(parts[0], parts[-1]))
    return choices


def choose(available: Sequence[Channel], choices: Sequence[Choice]) -> dict[str, str]:
    """The name of each chosen channel by its key among the `available`, in the order asked for."""
    names: dict[str, str] = {}
    for choice in choices:
        if choice.name != choice.source and (axes := _matching(available, choice.source)):
            names |= {it.key: choice.name + axis for it, axis in axes}
        elif axes := _matching(available, choice.name):
            names |= {it.key: it.name for it, _ in axes}
        else:
            there = listed([it.name for it in available], most=72)
            raise InputError(f"no channel {choice.source} has values; the tracks hold {there}")
    if len({Channel(name).key for name in names.values()}) < len(names):
        raise InputError("data.channels gives two channels the same name")
    return names


def with_unit(channel: Channel, unit: str) -> Channel:
    """`unit` fills in where the channel has none, and must not contradict one that it has."""
    if unit and channel.unit and unit.lower() != channel.unit.lower():
        raise InputError(f"data.unit is {unit}, but the data has {channel.name} in {channel.unit}")
    return Channel(channel.name, channel.unit or unit)


def chosen_from(recording: Recording, choices: Sequence[Choice], unit: str) -> Recording:
    """The recording with only the chosen channels, or with all if there are no choices."""
    own = {it.key: it for it in recording.channels}
    names = choose(recording.channels, choices) or {key: it.name for key, it in own.items()}
    channels = [with_unit(Channel(name, own[key].unit), unit) for key, name in names.items()]
    narrowed = recording.with_channels([own[key] for key in names])
    return dataclasses.replace(narrowed, channels=tuple(channels))


def _matching(available: Sequence[Channel], name: str) -> list[tuple[Channel, str]]:
    """The channel of that name, or else that sensor's channels, each with its ending."""
    key = Channel(name).key
    if exact := [(it, "") for it in available if it.key == key]:
        return exact
    axes = [it for it in available if re.fullmatch(re.escape(key) + _AXIS, it.key)]
    return [(it, it.key.removeprefix(key)) for it in axes]
