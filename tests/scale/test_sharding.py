"""Batches shared between the test suite's two CPU devices."""

import dataclasses

import jax
import numpy as np
import pytest
from ml_collections import ConfigDict

from aai_jax import phantom, presets
from aai_jax.inversion import fitting
from aai_jax.training import loop
from aai_jax.training.sharding import replicate
from benchmarks.problems import problem_of

train_steps = jax.jit(loop.train_steps)
# Layers and steps are unrolled, so each costs time to compile.
SMALLER = {"lstm": {"depth": 2, "window": 3}, "inverter": {"depth": 2}}


def problem(model, batch_size):
    config = presets.inverter() if model == "inverter" else presets.paper(model)
    config.model.width, config.model.matmul_dtype = 32, "float32"
    if model in SMALLER:
        config.model.update(SMALLER[model])
    config.components, config.train.clip_seconds = min(config.components, 4), 0.0
    config.train.batch_size, config.train.folds = batch_size, 0
    recording = phantom.recording(0, 3)
    recording = dataclasses.replace(recording, frames=recording.frames[:, ::4, ::4])
    config.features = ConfigDict({"name": "log_mel", "bands": 4})
    return fitting.set_up(config, problem_of(config, [recording], [recording])[0])


def compiled_step(state, data, mesh):
    state = state.replace(recipe=dataclasses.replace(state.recipe, mesh=mesh))
    arguments = *replicate((state, data), mesh), 2
    compiled = train_steps.lower(*arguments).compile()
    return compiled(*arguments), compiled.cost_analysis()["flops"]


@pytest.mark.parametrize(
    ("model", "batch_size"), [("fcdnn", 33), ("cnn", 32), ("lstm", 32), ("inverter", 32)]
)
def test_two_devices_halve_the_work_and_take_the_same_steps(model, batch_size):
    state, data = problem(model, batch_size)
    assert state.recipe.mesh.size == 2
    shared, shared_work = compiled_step(state, data, state.recipe.mesh)
    alone, all_work = compiled_step(state, data, None)
    np.testing.assert_allclose(shared.train_loss, alone.train_loss, rtol=1e-5)
    for ours, theirs in zip(
        *(jax.tree.leaves(it.opt_state) for it in (shared, alone)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())
    assert shared_work < 0.7 * all_work
