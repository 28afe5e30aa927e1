"""What can be shown of a GPU or a TPU without having one."""

import types

import jax
import numpy as np
import pytest

from aai_jax import features, presets
from aai_jax.cli.train import _bind_address
from aai_jax.devices import has_bfloat16
from aai_jax.features import mgc
from aai_jax.inversion import fitting, scoring
from aai_jax.presets.settings import with_settings
from aai_jax.training import driver, loop, together
from aai_jax.training.sharding import useful_devices
from benchmarks.problems import model_of, problem_of
from tests import small

PLATFORMS = ("cuda", "tpu")


@pytest.fixture
def as_accelerator(monkeypatch):
    """From the call on, the code takes the paths that it takes on a GPU."""
    return lambda: monkeypatch.setattr("aai_jax.devices.jax", _GPU_JAX)


_GPU_JAX = types.SimpleNamespace(default_backend=lambda: "gpu", devices=jax.devices)


def set_up(config):
    problem, _ = problem_of(config, [small.recording(0)], [small.recording(0)])
    return fitting.set_up(config, problem)


def lowered(function, *arguments):
    leaves, structure = jax.tree.flatten(arguments)
    flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*structure.unflatten(leaves))))
    shapes = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves]
    return jax.export.export(flat, platforms=PLATFORMS)(*shapes)


@pytest.mark.parametrize("name", ["fcdnn", "cnn", "lstm", "inverter"])
def test_the_training_step_lowers(name, as_accelerator):
    if name == "inverter":
        config = with_settings(
            small.config(folds=2, copies=1), {"loss.ssim": 0.1, "loss.cw_ssim": 0.1}
        )
    else:
        config = with_settings(presets.paper(name), {"model.width": 8})
    config.model.matmul_dtype = "bfloat16"
    state, data = set_up(config)
    as_accelerator()
    exported = lowered(lambda state, data: loop.train_steps(state, data, 2), state, data)
    assert exported.platforms == PLATFORMS
    assert "optimization_barrier" not in exported.mlir_module()  # That is the CPU's gradient.


def test_a_stack_of_trials_lowers(as_accelerator):
    state, data = set_up(small.config(copies=1))
    as_accelerator()
    assert lowered(together.run_epoch, together.stack([state] * 2), data).platforms == PLATFORMS


def test_the_features_lower():
    assert lowered(mgc._analyse, np.zeros((1024, 513), np.float32)).platforms == PLATFORMS


@pytest.mark.slow
def test_larger_blocks_and_whole_epochs_change_no_result(as_accelerator):
    config = with_settings(small.config(), {"model.matmul_dtype": "float32"})
    recording = small.recording(0)
    problem, constants = problem_of(config, [recording], [recording])
    utterance = problem.valid[0][0]

    def results():
        state = driver.run_epoch(*fitting.set_up(config, problem), int)
        model = model_of(problem, constants, jax.device_get(state.params))
        stills = scoring.score_stills(constants.target, utterance, constants.still_frames)
        scores = scoring.score_utterance(model, utterance, stills)
        return features.mgc_lsp(recording.audio, 20_000), scores.model, scores.mean_frame

    on_cpu = results()
    as_accelerator()
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4), results(), on_cpu
    )


@pytest.mark.parametrize(
    ("platform", "capability", "expected"),
    [("gpu", "7.5", False), ("gpu", "8.0", True), ("gpu", "10.0", True), ("tpu", None, True)],
)
def test_auto_means_bfloat16_where_the_hardware_has_it(platform, capability, expected):
    device = types.SimpleNamespace(platform=platform, compute_capability=capability)
    assert has_bfloat16(device) == expected


@pytest.mark.parametrize(
    ("batch", "devices", "used"), [(6, 8, 6), (6, 4, 3), (6, 2, 2), (128, 8, 8), (1, 8, 1)]
)
def test_a_batch_takes_only_the_devices_that_speed_it_up(batch, devices, used):
    assert useful_devices(batch, devices) == used


def test_the_coordinator_does_not_listen_on_a_host_name(monkeypatch):
    monkeypatch.delenv("JAX_COORDINATOR_BIND_ADDRESS", raising=False)
    assert _bind_address("node1:1234") is None
    for address in ("localhost:1", "127.0.0.1:1", "[::1]:1"):
        assert _bind_address(address) == address
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", "127.0.0.1:2")
    assert _bind_address("localhost:1") is None
