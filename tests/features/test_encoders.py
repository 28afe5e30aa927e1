import json
import pickle
import zipfile

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy
import soxr
import torch
import transformers

import aai_jax
from aai_jax import features, phantom
from aai_jax.errors import InputError
from aai_jax.features import encoders
from aai_jax.features.encoders.encoder import OVERLAP, PIECE, _encode
from tests import small

RATE, HOP = 16000, 320
TINY = {
    "conv_dim": (8,) * 7,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "num_conv_pos_embeddings": 32,
    "num_conv_pos_embedding_groups": 4,
}
LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
# A piece's first frame is centred on the sound's first sample.
ONE_PIECE = np.random.default_rng(0).normal(0, 0.1, (PIECE - 1) * HOP - 1).astype(np.float32)


def save_tiny(folder, kind="Wav2Vec2Model", **settings):
    torch.manual_seed(0)
    kind = getattr(transformers, kind)
    model = kind(kind.config_class(**TINY | settings)).eval()
    with torch.no_grad():  # Fresh norms and biases are ones and zeros, which would hide a mix-up.
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model


def hidden_states(model, audio, layers):
    piece = np.pad(audio, (200, 201))
    piece = torch.tensor((piece - piece.mean()) / piece.std())[None]
    with torch.no_grad():
        states = model.base_model(piece, output_hidden_states=True).hidden_states
    return np.concatenate([states[layer][0] for layer in layers], axis=1)[: PIECE - 1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    save_tiny(folder)
    return folder


@pytest.fixture(scope="module")
def encoder(folder):
    return encoders.load(folder, 1, dtype="float32")


@pytest.fixture
def without_weights(folder, tmp_path):
    (tmp_path / "config.json").write_bytes((folder / "config.json").read_bytes())
    return tmp_path


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("Wav2Vec2ForCTC", {}),
        ("Wav2Vec2Model", LARGE),
        ("HubertModel", {"feat_proj_layer_norm": False, "num_conv_pos_embeddings": 15}),
        ("WavLMModel", {}),
        ("WavLMForCTC", LARGE | {"conv_bias": False}),
    ],
)
def test_matches_transformers(tmp_path, kind, settings):
    model = save_tiny(tmp_path, kind, **settings)
    ours = encoders.load(tmp_path, (0, 1, 2), dtype="float32")(ONE_PIECE, RATE)
    np.testing.assert_allclose(ours, hidden_states(model, ONE_PIECE, (0, 1, 2)), atol=2e-4)


def test_pretrained_weights_in_bfloat16_match_transformers():
    name = "facebook/wav2vec2-base-960h"
    if not isinstance(huggingface_hub.try_to_load_from_cache(name, "model.safetensors"), str):
        pytest.skip(f"{name} has not been downloaded")
    model = transformers.Wav2Vec2Model.from_pretrained(
        name, num_hidden_layers=3, local_files_only=True
    )
    audio = np.resize(soxr.resample(phantom.recording(0, 6).audio, 20000, RATE), len(ONE_PIECE))
    theirs = hidden_states(model, audio, [2])
    assert np.std(encoders.load(name, 2)(audio, RATE) - theirs) < 0.03 * np.std(theirs)


def test_reads_pytorch_files_with_the_old_names(folder, encoder, without_weights):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    renamed = {
        key.replace("parametrizations.weight.original0", "weight_g").replace(
            "parametrizations.weight.original1", "weight_v"
        ): torch.tensor(np.asfortranarray(value))
        for key, value in tensors.items()
        if "encoder.layers.1." not in key  # Layer 1 does not need the second layer's weights.
    }
    assert "encoder.pos_conv_embed.conv.weight_g" in renamed
    torch.save(renamed, without_weights / "pytorch_model.bin")
    ours = encoders.load(without_weights, 1, dtype="float32")(ONE_PIECE, RATE)
    np.testing.assert_allclose(ours, encoder(ONE_PIECE, RATE), atol=1e-5)
    with pytest.raises(InputError, match=r"does not fit its config.json: no encoder.layers.1"):
        encoders.load(without_weights, 2)


def test_a_pickle_may_hold_only_tensors(without_weights):
    with zipfile.ZipFile(without_weights / "pytorch_model.bin", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"weight": print}))
    with pytest.raises(InputError, match=r"builtins\.print, which is not a tensor"):
        encoders.load(without_weights, 1)


def test_a_sharded_checkpoint_is_read(tmp_path, encoder):
    save_tiny(tmp_path / "whole").save_pretrained(tmp_path, max_shard_size="8KB")
    first, _, *_ = sorted(tmp_path.glob("*.safetensors"))
    sharded = encoders.load(tmp_path, 1, dtype="float32")
    np.testing.assert_array_equal(sharded(ONE_PIECE, RATE), encoder(ONE_PIECE, RATE))
    first.unlink()
    with pytest.raises(InputError, match=f"has no {first.name}"):
        encoders.load(tmp_path, 1)


def test_a_repository_with_only_a_pytorch_file_is_fetched_once(monkeypatch, tmp_path):
    torch.save(save_tiny(tmp_path).state_dict(), tmp_path / "pytorch_model.bin")
    cache, requests = {}, []

    class Missing(huggingface_hub.errors.RemoteEntryNotFoundError):
        def __init__(self):
            pass

    def download(repository, name, revision):
        requests.append(name)
        if name == "model.safetensors":
            raise Missing
        return cache.setdefault(name, str(tmp_path / name))

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(
        huggingface_hub, "try_to_load_from_cache", lambda _, it, **__: cache.get(it)
    )
    assert encoders.load("lab/model", 1).dim == encoders.load("lab/model", 1).dim == 16
    assert requests == ["config.json", "model.safetensors", "pytorch_model.bin"]


@pytest.mark.slow
def test_an_export_keeps_the_revision_that_it_was_trained_with(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--lab--model"

    def publish(commit, **settings):
        save_tiny(repository / "snapshots" / commit, **settings)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / "main").write_text(commit)

    publish("a" * 40)
    config, audio = small.ridge(), small.recording(0).audio[:20_000]
    config.features.update(name="encoder", encoder="lab/model", layers=(1,))
    config.encoder_axes = 4
    run = aai_jax.train(config, tmp_path / "run", data=small.corpus(), report=False)
    aai_jax.export(run, tmp_path / "export")
    publish("b" * 40, hidden_size=8)
    assert encoders.load("lab/model", 1).dim == 8
    found = aai_jax.load(tmp_path / "export").predict(audio, 20_000)
    np.testing.assert_allclose(found, run.model.predict(audio, 20_000), atol=1e-5)


def test_says_what_is_wrong_with_a_model(folder, without_weights, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    for source in ("lab/never-downloaded", without_weights / "no" / "folder"):
        with pytest.raises(InputError, match="not a folder, and could not be fetched"):
            encoders.load(source, 1)
    with pytest.raises(InputError, match="layers 0 to 2"):
        encoders.load(folder, [1, 3])
    with pytest.raises(InputError, match=r"no model\.safetensors"):
        encoders.load(without_weights, 1)
    (without_weights / "model.safetensors").write_text("version https://git-lfs")
    with pytest.raises(InputError, match="cannot be read"):
        encoders.load(without_weights, 1)
    for config in ({"model_type": "whisper"}, {"model_type": "hubert", "hidden_act": "whisper"}):
        (without_weights / "config.json").write_text(json.dumps(config))
        with pytest.raises(InputError, match="whisper"):
            encoders.load(without_weights, 1)


@pytest.mark.parametrize("frame_rate", [features.PAPER_FRAME_RATE, 50, 83.3])
def test_any_length_gives_the_clocks_frames_without_compiling(encoder, frame_rate):
    encoder(ONE_PIECE, RATE)
    compiled = _encode._cache_size()
    for samples in (0, 1, 399, 120_000, 120_400, 300_001):
        values = encoder(np.resize(ONE_PIECE, samples), 20000, frame_rate)
        assert values.shape == (features.frame_count(samples, 20000, frame_rate), encoder.dim)
        assert np.isfinite(values).all()
    assert np.isfinite(encoder(np.zeros(RATE), RATE)).all()
    assert _encode._cache_size() == compiled


def test_values_depend_on_neither_level_nor_later_sound(encoder):
    audio = np.random.default_rng(1).normal(0, 0.1, 30 * RATE)
    settled = 2 * (PIECE - OVERLAP)
    short = encoder(audio[: 17 * RATE] / 20, RATE)[:settled]
    np.testing.assert_allclose(short, encoder(audio, RATE)[:settled], atol=1e-4)


def test_a_click_lands_on_its_frame(tmp_path):
    save_tiny(tmp_path, **LARGE, num_conv_pos_embeddings=1)
    encoder, audio = encoders.load(tmp_path, 0), np.zeros(20 * RATE)
    audio[17 * RATE - 50 : 17 * RATE + 50] = np.tile([1, -1], 50)
    for frame_rate in (23, 50, 100):
        values = encoder(audio, RATE, frame_rate)
        assert np.abs(values - values[0]).sum(axis=1).argmax() == 17 * frame_rate
