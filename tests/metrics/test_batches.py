"""Leading axes, JAX's transformations, sharding, memory and compilation."""

import functools
from unittest import mock

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from aai_jax import metrics
from aai_jax.metrics import batching

# More than a chunk for every metric, and not a multiple of one.
MANY = 422


def test_a_batch_scores_as_its_images_do_alone(score, make_pair, quick_jit):
    a, b = make_pair(2, MANY // 2)
    plain = np.asarray(score(a, b))
    assert plain.shape == a.shape[:2]
    for index in (0, 0), (1, 7), (1, -1):
        assert score(a[index], b[index]) == pytest.approx(plain[index], rel=1e-5)
    np.testing.assert_allclose(quick_jit(jax.vmap(score))(a, b), plain, rtol=1e-5)


def test_one_image_against_a_batch(make_pair):
    score = functools.partial(metrics.ssim, data_range=1.0)
    a, b = make_pair(MANY)
    expected = score(a, np.broadcast_to(b[0], a.shape))
    np.testing.assert_allclose(score(a, b[0]), expected, rtol=1e-5)
    np.testing.assert_allclose(jax.jit(score)(a, b[0]), expected, rtol=1e-5)


def test_an_accelerator_gets_numpy_input_in_large_pieces_of_one_size(make_pair, monkeypatch):
    a, b = make_pair(MANY)
    a = np.tile(a, (4, 1, 1))
    expected = metrics.nmse(a, b[0], 1.0)
    spy = mock.Mock(wraps=batching._score)
    monkeypatch.setattr(batching, "_score", spy)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    np.testing.assert_allclose(metrics.nmse(a, b[0], 1.0), expected, rtol=1e-5)
    (first, still), (second, same_still) = (call.args[0] for call in spy.call_args_list)
    assert first.shape == second.shape and first.size > 10**6
    assert still is same_still and isinstance(still, jax.Array)


def test_an_empty_batch_has_no_scores(score, make_pair):
    a, b = make_pair(1)
    assert jax.eval_shape(score, a[:0], b[:0]).shape == (0,)
    assert metrics.ssim(a[:0], b[:0], 1.0).shape == (0,)


def test_constant_images_inside_jit(make_pair):
    a, b = make_pair(3)
    doubled = jax.jit(lambda factor: factor * metrics.ssim(a, b, 1.0))(2)
    np.testing.assert_allclose(doubled, 2 * metrics.ssim(a, b, 1.0), rtol=1e-6)


def test_data_range_may_be_traced(make_pair, quick_jit):
    a, b = make_pair(3)
    np.testing.assert_allclose(quick_jit(metrics.ssim)(a, b, 2.0), metrics.ssim(a, b, 2), rtol=1e-5)


def test_maps_of_a_long_batch(make_pair):
    a, b = make_pair(2, MANY // 2)
    maps = jax.jit(lambda a, b: metrics.ssim(a, b, 1.0, return_map=True))(a, b)
    assert maps.shape == (2, MANY // 2, 23, 30)
    np.testing.assert_allclose(maps, metrics.ssim(a, b, 1.0, return_map=True), atol=1e-5)
    np.testing.assert_allclose(np.asarray(maps).mean((2, 3)), metrics.ssim(a, b, 1.0), atol=1e-5)


def test_gradient_of_a_long_batch(make_pair, quick_jit):
    a, b = make_pair(MANY)
    slope = quick_jit(jax.grad(lambda a, b: metrics.ssim(a, b, 1.0).sum()))
    whole = np.asarray(slope(a, b))
    for index in 0, MANY // 2 - 1, MANY - 1:
        np.testing.assert_allclose(whole[index], slope(a[index], b[index]), atol=1e-6)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_sharded_images_stay_where_they_are(similarity, make_pair, axis_type, quick_jit):
    mesh = jax.make_mesh((2,), ("batch",), axis_types=(axis_type,))
    sharding = NamedSharding(mesh, PartitionSpec("batch"))
    a, b = make_pair(MANY)
    sharded = jax.device_put((a, b), sharding)
    program = quick_jit(similarity).lower(*sharded).compile()
    if " fft(" not in program.as_text():  # XLA gathers the chunk that it passes to an FFT.
        assert "all-gather" not in program.as_text()
    scores = program(*sharded)
    assert scores.sharding.is_equivalent_to(sharding, 1)
    np.testing.assert_allclose(scores, similarity(a, b), rtol=1e-5)


def test_working_memory_does_not_grow_with_the_batch(similarity, quick_jit):
    images = jax.ShapeDtypeStruct((50_021, 68, 68), np.float32)
    program = quick_jit(similarity).lower(images, images).compile()
    memory = program.memory_analysis()
    assert memory.temp_size_in_bytes < 32 * 2**20 < memory.argument_size_in_bytes / 50


def test_a_new_length_compiles_nothing(score, make_pair, caplog):
    a, b = make_pair(MANY)
    score(a[:2], b[:2])
    on_device = jax.device_put((a[:77], b[:77]))
    with jax.log_compiles():
        assert score(a, b).shape == (MANY,)
        assert score(*on_device).shape == (77,)
    assert not caplog.records
