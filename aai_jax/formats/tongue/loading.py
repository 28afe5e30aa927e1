"""From a run's `data` settings to its shapes, in this order: read, split, fit, measure."""

import dataclasses
from pathlib import Path

import pandas as pd
from ml_collections import ConfigDict

from aai_jax.data.tongue import geometry
from aai_jax.data.tongue.geometry import Geometry
from aai_jax.data.tongue.grid import LINES, normal_grid
from aai_jax.data.tongue.shapes import LABELS, ShapeCorpus, Shapes
from aai_jax.data.tongue.splitting import check_split, split_by_token
from aai_jax.errors import InputError
from aai_jax.formats.tongue.measuring import measure
from aai_jax.formats.tongue.reading import Choice, Tabulated, Traced, read_shapes
from aai_jax.formats.tongue.sources import Setup, Source, find_sources


def load_shapes(data: ConfigDict, seed: int) -> ShapeCorpus:
    """Every shape with its split, measured on grids that were fitted without the test shapes.

    `data.split_rule=1` loads as the first release did, so that its runs keep their data.
    """
    rule = data.split_rule
    if rule not in (1, 2):
        raise InputError(f"data.split_rule is 2, or 1 for a run of the first release, not {rule}")
    if data.path == "phantom":
        corpus = _split_measured(phantom_shapes(data.lines), seed, data.test_share, rule)
    else:
        read = _read(data, rule)
        if rule == 1:
            corpus = measure(read, data.lines, fit_on_all=True)
            corpus = _split_measured(corpus, seed, data.test_share, rule)
            corpus = dataclasses.replace(corpus, leak=_leak_of_rule_1(read))
        else:
            labels = split_by_token(read.labels, seed, data.test_share)
            corpus = measure(dataclasses.replace(read, labels=labels), data.lines)
    check_split(corpus.shapes.labels)
    return corpus


def sources_of(data: ConfigDict) -> list[Source]:
    """The files that `data.path` names."""
    if not data.path:
        raise InputError("data.path is empty; give a file or folder of tongue shapes, or phantom")
    setup = Setup(data.wall, data.scale, data.tongue_length, data.tip)
    return find_sources(Path(data.path).expanduser(), setup, data.include)


def phantom_shapes(lines: int = LINES) -> ShapeCorpus:
    """240 simulated shapes of five vowels, as many as the paper has, with no split yet.

    The phantom's wall and scale are known, so its grid is not fitted to the shapes.
    """
    from aai_jax import phantom

    vowels = phantom.vowel_contours()
    to_mm = phantom.MM_PER_PIXEL * geometry.standard_axes(vowels.contours)
    wall = phantom.wall() * to_mm
    laid = Geometry("wall", normal_grid(wall, lines), wall)
    names = [f"phantom {index + 1}" for index in range(len(vowels.tokens))]
    columns = (names, "phantom", vowels.vowels, vowels.tokens, "")
    labels = pd.DataFrame(dict(zip(LABELS, columns, strict=True)))
    shapes = Shapes(laid.measure(vowels.contours * to_mm), labels)
    return ShapeCorpus(shapes, {"phantom": laid}, notes=[], simulated=True)


def _read(data: ConfigDict, rule: int) -> Tabulated | Traced:
    choice = Choice(data.speaker, data.vowels_only, data.lines, data.columns, data.parts)
    read = read_shapes(sources_of(data), choice, rule)
    if isinstance(read, Tabulated) and data.lines not in (LINES, read.mm.shape[1]):
        raise InputError(
            f"{read.sources[0].path} has {read.mm.shape[1]} grid lines; data.lines={data.lines} "
            "is for contours, and cannot change a table."
        )
    return read


def _split_measured(corpus: ShapeCorpus, seed: int, test_share: float, rule: int) -> ShapeCorpus:
    labels = split_by_token(corpus.shapes.labels, seed, test_share, rule)
    return dataclasses.replace(corpus, shapes=Shapes(corpus.shapes.mm, labels), split_rule=rule)


def _leak_of_rule_1(read: Tabulated | Traced) -> str:
    if isinstance(read, Traced):
        return "its grid and scale were fitted with the test shapes"
    return "its data includes predicted shapes" if read.has_predictions else ""
