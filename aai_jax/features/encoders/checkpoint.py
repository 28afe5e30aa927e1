"""Finding a Hugging Face checkpoint, and reading from it only the tensors that are needed."""

import contextlib
import dataclasses
import functools
import json
import pickle
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors

from aai_jax.errors import InputError
from aai_jax.features.encoders.network import Architecture
from aai_jax.features.encoders.torch_file import Tensors, torch_tensors

_WHOLE_FILES = ("model.safetensors", "pytorch_model.bin")
_WEIGHT_FILES = (*_WHOLE_FILES, *(f"{name}.index.json" for name in _WHOLE_FILES))
_FAMILIES = ("wav2vec2", "hubert", "wavlm")
# Settings of which only the usual value is implemented.
_USUAL = {
    "hidden_act": "gelu",
    "feat_extract_activation": "gelu",
    "conv_pos_batch_norm": False,
    "adapter_attn_dim": None,
}
_NEW_NAMES = {
    "weight_g": "parametrizations.weight.original0",
    "weight_v": "parametrizations.weight.original1",
}


def pinned(source: str) -> str:
    """`name@commit` for a model on the Hub, which means the same weights on every machine.

    A name may end in a revision of its own. A folder stays as it is.
    """
    if Path(source).expanduser().is_dir():
        return source
    # The cache keeps each file in a folder that is named after its commit.
    return f"{source.partition('@')[0]}@{_find(source, ('config.json',)).parent.name}"


def read_architecture(source: str) -> Architecture:
    path = _find(source, ("config.json",))
    try:
        config = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a model's configuration: {error}") from error
    if (family := config.get("model_type")) not in _FAMILIES:
        raise InputError(f"{source} is a {family} model; choose a wav2vec 2.0, HuBERT or WavLM one")
    for key, usual in _USUAL.items():
        if config.get(key, usual) != usual:
            raise InputError(f"{source} has {key}={config[key]}; choose a model with {usual}")
    keys = {field.name for field in dataclasses.fields(Architecture)} & config.keys()
    settings: dict[str, Any] = {
        key: tuple(config[key]) if isinstance(config[key], list) else config[key] for key in keys
    }
    return Architecture(**settings)


def read_parameters(source: str, family: str, wanted: Any) -> Any:
    """Fills `wanted`, a tree of shapes whose paths spell the checkpoint's names."""
    path = _find(source, _WEIGHT_FILES)
    with contextlib.ExitStack() as files:
        stored: Tensors = {}
        for shard in _shards(source, path):
            stored |= files.enter_context(_open_tensors(shard))
        # A model that was saved with a head, for recognition say, keeps the encoder under a prefix.
        tensors: Tensors = {key.removeprefix(f"{family}."): read for key, read in stored.items()}

        def fill(keys: Any, leaf: jax.ShapeDtypeStruct) -> jax.Array:
            name = jax.tree_util.keystr(keys, simple=True, separator=".")
            tensor = _tensor(tensors, name)
            if tensor is None or tensor.shape != leaf.shape:
                raise InputError(f"{path} does not fit its config.json: no {name} of {leaf.shape}")
            return jax.device_put(tensor.astype(leaf.dtype, order="C"))

        return jax.tree.map_with_path(fill, wanted)


def _shards(source: str, path: Path) -> list[Path]:
    """A large model is saved in several files, which an index lists."""
    if path.suffix != ".json":
        return [path]
    try:
        names = {Path(name).name for name in json.loads(path.read_bytes())["weight_map"].values()}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path} is not an index of weights: {error!r}") from error
    return [_find(source, (name,)) for name in sorted(names)]


def _tensor(tensors: Tensors, name: str) -> np.ndarray | None:
    """A tensor as the layers want it: weight norm applied, a kernel's taps before its inputs."""
    if name in tensors:
        tensor = tensors[name]()
    else:
        stem = name.removesuffix("weight")
        gain, direction = (
            tensors.get(stem + old) or tensors.get(stem + new) for old, new in _NEW_NAMES.items()
        )
        if gain is None or direction is None:
            return None
        tensor = direction().astype(np.float32)
        tensor *= gain() / np.sqrt(np.sum(tensor**2, axis=(0, 1), dtype=np.float64))
    return tensor.swapaxes(1, 2) if tensor.ndim == 3 else tensor


@contextlib.contextmanager
def _open_tensors(path: Path) -> Iterator[Tensors]:
    try:
        if path.suffix == ".bin":
            with zipfile.ZipFile(path) as archive:
                yield torch_tensors(archive)
        else:
            with safetensors.safe_open(path, "numpy") as file:
                yield {key: functools.partial(file.get_tensor, key) for key in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, zipfile.BadZipFile, pickle.UnpicklingError) as error:
        raise InputError(
            f"{path} cannot be read ({error}); fetch it again, or save the model as safetensors"
        ) from error


def _find(source: str, names: tuple[str, ...]) -> Path:
    """The first of these files that the model has: in a folder, in the cache, or on the Hub."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        found = next((folder / name for name in names if (folder / name).is_file()), None)
    else:
        found = _from_hub(source, names)
    if found is None:
        raise InputError(
            f"{source} has no {' or '.join(names[:2])}; is it a whole Hugging Face model?"
        )
    return found


def _from_hub(source: str, names: tuple[str, ...]) -> Path | None:
    import huggingface_hub as hub  # Slow to import, and a folder does without it.

    repository, _, given = source.partition("@")
    revision = given or None
    try:
        for name in names:
            cached = hub.try_to_load_from_cache(repository, name, revision=revision)
            if isinstance(cached, str):
                return Path(cached)
        for name in names:
            with contextlib.suppress(hub.errors.RemoteEntryNotFoundError):
                return Path(hub.hf_hub_download(repository, name, revision=revision))
    except (OSError, hub.errors.HFValidationError) as error:
        raise InputError(
            f"{source} is not a folder, and could not be fetched from Hugging Face"
            f" ({type(error).__name__}); check the name and the network, or give a folder"
        ) from error
    return None
