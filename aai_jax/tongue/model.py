"""A tongue model in millimetres: `encode` shapes to a vowel map, and `decode` them back."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import jax
import numpy as np
from flax import linen as nn
from jaxtyping import ArrayLike, Float, PyTree
from scipy.linalg import orthogonal_procrustes

from aai_jax.data.tongue.geometry import Geometry
from aai_jax.errors import InputError
from aai_jax.tongue.baselines import Pca
from aai_jax.tongue.networks import Stacked, Surface
from aai_jax.training import modules

if TYPE_CHECKING:
    from ml_collections import ConfigDict

    from aai_jax.data.tongue.shapes import Shapes
    from aai_jax.training.runs import RunFolder

WIDEST_MM = 45.0  # The paper's widest section of the vocal tract.
_CHUNK = 256  # Rows per call, so that one compilation serves inputs of every length.

VowelMap = Mapping[str, Float[np.ndarray, "2"]]
type Speaker = str | int | Sequence[str] | np.ndarray | None


@dataclasses.dataclass(frozen=True)
class Statistics:
    """What every model takes from the training shapes before it learns anything."""

    speaker_means: dict[str, Float[np.ndarray, " lines"]]
    vowel_means: dict[str, Float[np.ndarray, " lines"]]  # Less the speakers' means.
    mean: Float[np.ndarray, " lines"]  # The average speaker.
    spread: float  # The RMS of the centred shapes, in mm.
    widest: float  # The divisor of the paper's Eq. 1, in mm.
    pca: Pca

    @classmethod
    def measure(cls, train: Shapes, geometry: dict[str, Geometry]) -> Statistics:
        speaker_means = _means(train.mm, train.speakers)
        centred = train.mm - np.stack([speaker_means[name] for name in train.speakers])
        if centred.std() < 1e-6:
            raise InputError("Each speaker's training shapes are all alike; a model needs several.")
        vowel_means = _means(centred, train.vowels)
        vowel_means.pop("", None)
        mean = np.mean(list(speaker_means.values()), axis=0)
        directions = np.mean([laid.grid.directions for laid in geometry.values()], axis=0)
        widest = max(WIDEST_MM, float(np.max(centred + mean)))
        pca = Pca.fit(centred, directions)
        return cls(speaker_means, vowel_means, mean, float(centred.std()), widest, pca)

    def meeting(self, shapes: Shapes) -> Statistics:
        """Adds unknown speakers, each centred on their own shapes. That needs no labels.

        Shapes that name no speaker are the average speaker's, as in `encode`.
        """
        own = _means(shapes.mm, shapes.speakers)
        means = {
            name: mean if name else self.mean for name, mean in own.items()
        } | self.speaker_means
        return dataclasses.replace(self, speaker_means=means)

    def anatomy(self, speaker: Speaker) -> Float[np.ndarray, "*shapes lines"]:
        """The mean shape of one speaker, of one speaker for each shape, or of the average one."""
        if speaker is None:
            return self.mean
        names, index = np.unique(np.asarray(speaker, dtype=str), return_inverse=True)
        if unknown := [str(name) for name in names if name not in self.speaker_means]:
            known = list(self.speaker_means)
            raise InputError(f"The model has no speaker '{unknown[0]}'; it has {known}.")
        means = np.reshape([self.speaker_means[name] for name in names], (-1, len(self.mean)))
        return means[index]

    def centre(self, shapes: Shapes) -> Float[np.ndarray, "shapes lines"]:
        return shapes.mm - self.meeting(shapes).anatomy(shapes.speakers)

    def mean_vowels(self, shapes: Shapes) -> dict[str, Float[np.ndarray, " lines"]]:
        """As `vowel_means`, of any shapes."""
        means = _means(self.centre(shapes), shapes.vowels)
        return {name: mean for name, mean in means.items() if name}

    def to_checkpoint(self) -> dict[str, PyTree]:
        """The numbers. Their names are `to_facts`, since a checkpoint holds no text."""
        means = [self.mean, *self.speaker_means.values(), *self.vowel_means.values()]
        scales = np.array([self.spread, self.widest])
        return {"means": np.stack(means), "scales": scales, "pca": self.pca.axes}

    def to_facts(self) -> dict[str, Any]:
        return {"speakers": list(self.speaker_means), "vowels": list(self.vowel_means)}

    @classmethod
    def restore(cls, arrays: dict[str, PyTree], facts: dict[str, Any]) -> Statistics:
        mean, *means = arrays["means"]
        speakers = dict(zip(facts["speakers"], means, strict=False))
        vowels = dict(zip(facts["vowels"], means[len(speakers) :], strict=True))
        spread, widest = arrays["scales"].tolist()
        return cls(speakers, vowels, mean, spread, widest, Pca(arrays["pca"]))


class Coder(Protocol):
    """Centred millimetres to codes and back."""

    def encode(self, centred: np.ndarray) -> np.ndarray: ...
    def decode(self, codes: np.ndarray) -> np.ndarray: ...


@dataclasses.dataclass(frozen=True)
class Network:
    """A trained autoencoder as a `Coder`."""

    module: nn.Module
    params: PyTree
    statistics: Statistics
    collections: PyTree = None

    def encode(self, centred: np.ndarray) -> np.ndarray:
        shift, unit = input_scale(self.module, self.statistics)
        return self._run(
            "project" if hasattr(self.module, "project") else "encode", (centred + shift) / unit
        )

    def decode(self, codes: np.ndarray) -> np.ndarray:
        shift, unit = input_scale(self.module, self.statistics)
        return self._run("decode", codes) * unit - shift

    def _run(self, method: str, rows: np.ndarray) -> np.ndarray:
        padded = np.pad(rows, ((0, _CHUNK - len(rows) % _CHUNK), (0, 0))).astype(np.float32)
        chunks = np.split(padded, len(padded) // _CHUNK)
        variables = {"params": self.params, **(self.collections or {})}
        outputs = [_apply(self.module, method, variables, chunk) for chunk in chunks]
        return np.concatenate(outputs, dtype=float)[: len(rows)]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _apply(module: nn.Module, method: str, variables: PyTree, rows: np.ndarray) -> Any:
    with jax.default_matmul_precision("highest"):
        return modules.apply(module, variables, rows, method=method)[0]


def input_scale(module: nn.Module, statistics: Statistics) -> tuple[ArrayLike, float]:
    """A network sees `(centred + shift) / unit`: Eq. 1 for the paper's, unit spread for ours."""
    if isinstance(module, Stacked):
        return statistics.mean, statistics.widest
    return 0.0, statistics.spread


def build_network(config: ConfigDict, lines: int, own: modules.Choice | None = None) -> nn.Module:
    """The network that a run delivers: one of ours, or the user's own."""
    if own is not None:
        if not (hasattr(own, "encode") and hasattr(own, "decode")):
            raise InputError("a network for tongue shapes needs the methods encode and decode")
        return modules.construct(own, config.model.to_dict(), lines=lines)
    if config.model.name == "tsdr_ae":
        return Stacked((lines, *config.paper.structure, 2))
    if config.model.name == "surface":
        return Surface(lines, config.model.hidden)
    raise InputError(
        f"model.name is surface or tsdr_ae, not {config.model.name!r}; "
        "a network of your own is passed from Python, as network="
    )


class TongueModel:
    """Tongue shapes as two numbers, laid out like a vowel chart.

    The first number grows from front to back and the second from low to high, so a plain scatter
    plot has front on the left and high at the top. Both are about millimetres of tongue movement.
    """

    def __init__(
        self,
        coder: Coder,
        statistics: Statistics,
        geometry: dict[str, Geometry],
        mean_vowels: Mapping[str, ArrayLike | list[float]] | None = None,
    ) -> None:
        self.coder, self.statistics, self.geometry = coder, statistics, geometry
        self._mean_vowels = mean_vowels or statistics.vowel_means
        # A network's own axes are arbitrary. Turn, flip and scale them to agree with PCA's, which
        # are anatomical, on a ring of shapes around the mean.
        angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        ring = statistics.spread * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        codes = coder.encode(statistics.pca.decode(ring))
        self._origin = codes.mean(axis=0)
        turn, agreement = orthogonal_procrustes(codes - self._origin, ring)
        self._to_chart = turn * np.sum(ring**2) / max(agreement, 1e-12)

    @classmethod
    def load(cls, run: RunFolder, network: modules.Choice | None = None) -> TongueModel:
        best = run.best()
        statistics = Statistics.restore(best, run.facts)
        module = build_network(run.config, len(statistics.mean), network)
        coder = Network(module, best["params"], statistics, best.get("collections"))
        geometry = {name: Geometry.from_json(laid) for name, laid in run.facts["geometry"].items()}
        return cls(coder, statistics, geometry, run.facts.get("mean_vowels"))  # Older runs lack it.

    def __repr__(self) -> str:
        return f"TongueModel({self.lines} lines, speakers {self.speakers})"

    @property
    def lines(self) -> int:
        return len(self.statistics.mean)

    @property
    def speakers(self) -> list[str]:
        return list(self.statistics.speaker_means)

    @property
    def vowels(self) -> dict[str, Float[np.ndarray, "2"]]:
        """Where each vowel's mean training shape lies on the map."""
        return self._placed(self.statistics.vowel_means)

    def labels(self, shapes: Shapes | None = None) -> dict[str, Float[np.ndarray, "2"]]:
        """Where a drawing of the map writes each vowel: at its mean among these shapes.

        By default they are all the run's shapes, since a vowel may have had only one or two
        training tokens. So nothing is scored against these places.
        """
        return self._placed(
            self._mean_vowels if shapes is None else self.statistics.mean_vowels(shapes)
        )

    def _placed(self, centred: Mapping[str, Any]) -> dict[str, Float[np.ndarray, "2"]]:
        means = self.statistics.mean + np.reshape(list(centred.values()), (-1, self.lines))
        return dict(zip(centred, self.encode(means), strict=True))

    def encode(self, mm: ArrayLike, speaker: Speaker = None) -> Float[np.ndarray, "*shapes 2"]:
        """Distances `[..., lines]` to codes `[..., 2]`. A shape with a NaN gives NaNs.

        `speaker` is a name from the training data, or one for each shape. Without it, the shapes
        are taken as the average speaker's.
        """
        distances = _checked(mm, self.lines, "distances")
        centred = distances - self._anatomy(speaker, distances)
        codes = self.coder.encode(centred.reshape(-1, self.lines))
        return ((codes - self._origin) @ self._to_chart).reshape(*centred.shape[:-1], 2)

    def decode(
        self, codes: ArrayLike, speaker: Speaker = None
    ) -> Float[np.ndarray, "*shapes lines"]:
        """Codes `[..., 2]` to distances `[..., lines]`: never negative, so never past the wall."""
        deviations = self.deviations(codes)
        return np.maximum(deviations + self._anatomy(speaker, deviations), 0)

    def _anatomy(self, speaker: Speaker, shapes: np.ndarray) -> Float[np.ndarray, "*shapes lines"]:
        anatomy = self.statistics.anatomy(speaker)
        try:
            np.broadcast_shapes(anatomy.shape, shapes.shape)
        except ValueError:
            raise InputError(
                f"Give one speaker, or one for each of the {list(shapes.shape[:-1])} shapes, "
                f"not {list(anatomy.shape[:-1])}."
            ) from None
        return anatomy

    def deviations(self, codes: ArrayLike) -> Float[np.ndarray, "*shapes lines"]:
        """What `decode` adds to a speaker's mean shape."""
        chart = _checked(codes, 2, "codes")
        own = chart.reshape(-1, 2) @ np.linalg.inv(self._to_chart) + self._origin
        return self.coder.decode(own).reshape(*chart.shape[:-1], self.lines)

    def meeting(self, shapes: Shapes) -> TongueModel:
        """The same model, able to name the speakers of these shapes as well."""
        return TongueModel(self.coder, self.statistics.meeting(shapes), self.geometry)

    def pca(self) -> TongueModel:
        """Two principal components of the same training shapes, centred in the same way."""
        return TongueModel(self.statistics.pca, self.statistics, self.geometry)


def _means(rows: np.ndarray, names: np.ndarray) -> dict[str, np.ndarray]:
    return {str(name): rows[names == name].mean(axis=0) for name in np.unique(names)}


def _checked(values: ArrayLike, width: int, what: str) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if array.shape[-1:] != (width,):
        raise InputError(f"Expected {what} of shape [..., {width}], not {list(array.shape)}.")
    return array
