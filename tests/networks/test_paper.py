"""The paper's networks: sizes, initial weights, windows, and how they compile."""

import dataclasses
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn
from jax.sharding import NamedSharding, PartitionSpec

from aai_jax import presets
from aai_jax.errors import InputError
from aai_jax.inversion import fitting, networks
from aai_jax.inversion.clips import make_examples
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.objective import Objective
from aai_jax.inversion.targets import Pixels
from aai_jax.jobs.configs import load_config
from aai_jax.training import driver, loop
from aai_jax.training.sharding import data_mesh
from benchmarks.problems import problem_of
from tests import small as small_speaker

NAMES = ["fcdnn", "cnn", "lstm"]
KEY = jax.random.PRNGKey(0)


def build(name, shape=(68, 68), **settings):
    return networks.build({"name": name, **settings}, shape, frame_rate=23.18)


def small(name, shape=(13, 18), **settings):
    return build(name, shape, width=16, **settings, **({"window": 3} if name == "lstm" else {}))


def inputs(network, batch, frames=1):
    shape = (batch, sum(networks.context_of(network)) + frames, 25)
    return np.random.default_rng(0).normal(size=shape).astype("f")


def random_variables(network):
    rng, shapes = np.random.default_rng(0), jax.eval_shape(network.init, KEY, inputs(network, 1))
    return jax.tree.map(lambda leaf: rng.normal(0, 0.3, leaf.shape).astype("f"), shapes)


def gradient(network):
    def loss(variables, x):
        return jnp.mean(networks.train(network, variables, x, KEY)[0] ** 2)

    return jax.jit(jax.grad(loss))


@pytest.mark.parametrize(
    ("name", "count"), [("fcdnn", 8_658_624), ("cnn", 1_171_969), ("lstm", 8_635_374)]
)
def test_parameter_counts(name, count):
    network = build(name)
    shapes = jax.eval_shape(network.init, KEY, inputs(network, 1))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == count


@pytest.mark.parametrize("name", NAMES)
def test_initial_weights(name):
    network = build(name, (16, 16), width=64)
    for layer, leaves in jax.jit(network.init)(KEY, inputs(network, 1))["params"].items():
        kernel, bias = np.asarray(leaves["kernel"]), np.asarray(leaves["bias"])
        if "Conv" in layer:
            glorot = np.sqrt(6 / (9 * sum(kernel.shape[2:])))
            assert 0.9 * glorot < np.abs(kernel).max() <= glorot
        else:
            assert kernel.std() == pytest.approx(0.05, rel=0.06)
            assert np.abs(kernel).max() > 0.13  # Not truncated.
        if "LSTM" in layer:
            recurrent = np.asarray(leaves["recurrent_kernel"])
            np.testing.assert_allclose(recurrent @ recurrent.T, np.eye(64), atol=1e-5)
            np.testing.assert_array_equal(bias, np.repeat([0, 1, 0, 0], 64))
        else:
            assert not bias.any()


@pytest.mark.parametrize("name", NAMES)
def test_a_clip_gives_the_frames_of_its_separate_windows(name):
    network = small(name, matmul_dtype="float32")
    variables, x, apply = random_variables(network), inputs(network, 2, 4), jax.jit(network.apply)
    together = np.asarray(apply(variables, x))
    assert together.shape == (2, 4, 13, 18)
    for frame in range(4):
        alone = np.asarray(apply(variables, x[1:, frame : x.shape[1] - 3 + frame]))
        np.testing.assert_allclose(together[1, frame], alone[0, 0], atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_devices_exchange_only_the_gradients(name):
    network = small(name, matmul_dtype="bfloat16")
    variables, x = random_variables(network), inputs(network, 4 * jax.device_count())
    shared = jax.device_put(x, NamedSharding(data_mesh(), PartitionSpec("batch")))
    compiled = gradient(network).lower(variables, shared).compile()
    assert set(re.findall(r"all-\w+|collective-\w+", compiled.as_text())) == {"all-reduce"}
    found, expected = compiled(variables, shared), gradient(network)(variables, x)
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert np.linalg.norm(np.subtract(a, b)) <= 1e-3 * np.linalg.norm(b)


@pytest.mark.parametrize("name", NAMES)
def test_float32_rounds_nothing(name):
    network = small(name, matmul_dtype="float32")
    program = gradient(network).lower(random_variables(network), inputs(network, 2))
    assert "bf16" not in program.as_text()


def test_a_network_without_matmul_dtype_takes_the_default_and_refuses_a_choice(monkeypatch):
    class Own(nn.Module):
        pass

    monkeypatch.setitem(networks._NETWORKS.entries, "own", Own)
    assert isinstance(build(**presets.paper("own").model), Own)
    with pytest.raises(InputError, match="no setting 'matmul_dtype'"):
        build("own", matmul_dtype="bfloat16")


def test_an_epoch_in_several_calls_is_the_epoch_in_one():
    network = small("fcdnn", depth=1, matmul_dtype="float32")
    video = np.random.default_rng(0).integers(256, size=(150, 13, 18), dtype=np.uint8)
    examples = make_examples(
        [[small_speaker.utterance(inputs(network, 1, 150)[0], video)]],
        Pixels(video[0] / 255),
        length=1,
        batch_size=2,
    )
    data, calls = loop.Data(examples, examples), []
    recipe = loop.Recipe(Objective(network), patience=5)
    state = loop.TrainState.create(recipe, random_variables(network)["params"], KEY, 1e-2)
    expected = float(jax.jit(loop.run_epoch)(state, data).valid_loss)
    found = float(driver.run_epoch(state, data, calls.append).valid_loss)
    assert len(calls) > 1
    assert found == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", [*NAMES, "inverter", "ridge"])
def test_every_network_has_forward_mode_and_second_derivatives(name):
    sizes = {
        "lstm": {"width": 4, "depth": 1, "window": 2},
        "inverter": {"width": 4, "depth": 1, "members": 2, "context_seconds": 0.05},
        "ridge": {"context_seconds": 0.05},
    }
    dtype = {} if name == "ridge" else {"matmul_dtype": "float32"}
    network = build(name, (4, 4), **sizes.get(name, {"width": 4}), **dtype)
    variables, x = random_variables(network), inputs(network, 1)

    def energy(x):
        return jnp.sum(network.apply(variables, x) ** 2)

    @jax.jit
    def derivatives(x):
        return jax.jacfwd(energy)(x), jax.hessian(energy)(x), jax.jacrev(jax.grad(energy))(x)

    forward, hessian, reverse_twice = derivatives(x)
    by_hand = jax.jit(
        jax.grad(lambda x: jnp.sum(networks.train(network, variables, x, KEY)[0] ** 2))
    )
    if name != "inverter":  # In training, it gives each member's output and not their mean.
        np.testing.assert_allclose(forward, by_hand(x), rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(hessian, reverse_twice, rtol=1e-3, atol=1e-5)
    assert np.abs(hessian).max() > 0


@pytest.mark.parametrize("name", NAMES)
def test_each_network_learns_from_sound(name):
    config = presets.paper(name)
    config.model.width = 64
    config.train.update(batch_size=32, learning_rate=3e-3)
    recordings = [small_speaker.recording(index) for index in range(5)]
    recordings = [dataclasses.replace(it, frames=it.frames[:, 8:24, 4:20]) for it in recordings]
    problem, constants = problem_of(config, recordings[:-1], recordings[-1:])
    state, data = fitting.set_up(config, problem)
    still = np.mean((scale_frames(recordings[-1].frames) - constants.target.mean) ** 2)
    assert jax.jit(loop.fit)(state, data, 30).best_loss < 0.75 * still


def test_lstm_m1_is_the_papers_recipe():
    config = load_config("lstm_m1", {})
    assert (config.data.speaker, config.data.repair, config.components) == ("m1", False, 0)
    assert (config.features.name, config.voices.copies) == ("mgc_lsp", 0)
    assert config.loss.to_dict() == {"name": "mse", "ssim": 0, "cw_ssim": 0}
    assert config.train.to_dict() == {
        **{"optimizer": "adam", "learning_rate": 1e-3, "epsilon": 1e-7, "schedule": "constant"},
        **{"batch_size": 128, "max_epochs": 100, "patience": 5},
        **dict.fromkeys(("clip_seconds", "weight_decay", "averaging"), 0),
        **dict.fromkeys(("folds", "warmup_epochs", "clip_norm"), 0),
    }
    network = build(**config.model)
    assert (type(network).__name__, network.width, network.depth) == ("LSTM", 575, 3)
    assert network.context == (9, 0)


def test_a_config_sets_the_sizes():
    network = build(**load_config("lstm_m1", {"model.width": "64", "model.window": "5"}).model)
    assert (network.width, network.context) == (64, (4, 0))
    with pytest.raises(InputError, match=r"model.width takes a value like 1"):
        load_config("lstm_m1", {"model.width": "wide"})
