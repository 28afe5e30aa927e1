"""Each quick layer against a plain one: values and gradients, alone and under vmap."""

import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn

from aai_jax.errors import InputError
from aai_jax.inversion.networks import layers, products

TOLERANCE = {"float32": 2e-5, "bfloat16": 3e-2}  # Relative to the norm.


def plain_dense(params, x):
    return nn.Dense(len(params["bias"])).apply({"params": params}, x)


def plain_lstm(params, x):
    def step(state, frame):
        h, c = state
        logits = frame @ params["kernel"] + h @ params["recurrent_kernel"] + params["bias"]
        i, f, g, o = jnp.split(logits, 4, -1)
        c = nn.sigmoid(f) * c + nn.sigmoid(i) * nn.relu(g)
        h = nn.sigmoid(o) * nn.relu(c)
        return (h, c), h

    zero = jnp.zeros((*x.shape[1:-1], len(params["recurrent_kernel"])))
    return jax.lax.scan(step, (zero, zero), x)[1]


def plain_windowed_lstm(params, x):
    return plain_lstm(params, jnp.stack([x[run : run + 3] for run in range(len(x) - 2)], 1))


def plain_upsample_conv(params, x):
    doubled = x.transpose(3, 1, 2, 0).repeat(2, 1).repeat(2, 2)
    convolved = nn.Conv(len(params["bias"]), (3, 3)).apply({"params": params}, doubled)
    return convolved.transpose(3, 1, 2, 0)


def cases(dtype):
    return {
        "dense": (layers.Dense(9, dtype), plain_dense, (4, 3, 7)),
        "dense, one vector": (layers.Dense(9, dtype), plain_dense, (7,)),
        "lstm": (layers.ReluLSTM(5, dtype), plain_lstm, (4, 6, 7)),
        "one window": (layers.ReluLSTM(5, dtype, window=3), plain_windowed_lstm, (3, 6, 7)),
        "windows": (layers.ReluLSTM(5, dtype, window=3), plain_windowed_lstm, (7, 2, 7)),
        "conv": (layers.UpsampleConv(3), plain_upsample_conv, (2, 5, 4, 6)),
        "conv, one pixel": (layers.UpsampleConv(1), plain_upsample_conv, (3, 1, 1, 2)),
    }


def random_inputs(layer, shape, members=()):
    rng = np.random.default_rng(0)
    x = jax.ShapeDtypeStruct(shape, jnp.float32)
    params = jax.eval_shape(layer.init, jax.random.key(0), x)["params"]
    return jax.tree.map(lambda it: rng.normal(0, 0.5, members + it.shape).astype("f"), (params, x))


def with_gradients(apply):
    @products.hand_written_gradients()
    def run(params, x):
        y, pull = jax.vjp(apply, params, x)
        return y, pull(jnp.cos(jnp.arange(y.size, dtype=y.dtype)).reshape(y.shape))

    return run


def assert_close(found, expected, tolerance):
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert (a.shape, a.dtype) == (b.shape, np.float32)
        assert np.linalg.norm(np.subtract(a, b)) <= tolerance * np.linalg.norm(b)


@pytest.mark.parametrize(
    ("case", "dtype", "members"),
    [
        *((case, "float32", ()) for case in cases("auto")),
        *((case, "bfloat16", ()) for case in ("dense", "lstm", "one window")),
        *((case, "bfloat16", (2,)) for case in ("dense", "windows")),
        ("conv", "float32", (2,)),
    ],
)
def test_values_and_gradients_match_a_plain_layer(case, dtype, members):
    layer, plain, shape = cases(dtype)[case]
    inputs = random_inputs(layer, shape, members)
    found, expected = (
        jax.jit(jax.vmap(run) if members else run)(*inputs)
        for run in map(with_gradients, (lambda p, x: layer.apply({"params": p}, x), plain))
    )
    assert_close(found, expected, TOLERANCE[dtype])


def test_bfloat16_rounds_the_operands_and_not_the_sums():
    x, kernel = np.random.default_rng(0).normal(size=(2, 300, 300)).astype("f")
    rounded = [each.astype(jnp.bfloat16).astype(float) for each in (x, kernel)]
    assert_close(products.matmul(x, kernel, "bfloat16"), rounded[0] @ rounded[1], 1e-6)


def test_saturated_gates_have_finite_gradients():
    layer, plain, shape = cases("float32")["lstm"]
    params, x = random_inputs(layer, shape)
    params["bias"] = np.float32([200, -200, 1, 200]).repeat(5)
    found = jax.jit(with_gradients(lambda p, x: layer.apply({"params": p}, x)))(params, x)
    assert_close(found, jax.jit(with_gradients(plain))(params, x), TOLERANCE["float32"])


@pytest.mark.parametrize(
    ("backend", "flags", "expected"),
    [
        ("cpu", {"avx512f", "avx512_bf16"}, "bfloat16"),
        ("cpu", {"avx512f"}, "float32"),
        ("gpu", {"avx512_bf16"}, "float32"),
    ],
)
def test_auto_goes_by_the_processor(monkeypatch, backend, flags, expected):
    monkeypatch.setattr("aai_jax.devices._cpu_flags", lambda: flags)
    device = types.SimpleNamespace(platform=backend, compute_capability="7.5")  # Before Ampere.
    monkeypatch.setattr(jax, "local_devices", lambda: [device])
    assert products.operand_dtype("auto") == expected
    assert products.operand_dtype("float32") == "float32"


def test_an_unknown_dtype_is_refused():
    with pytest.raises(InputError, match="auto, float32 or bfloat16, not 'half'"):
        products.operand_dtype("half")


def test_rounding_kernels_in_advance_changes_no_output():
    class Mixed(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = layers.ReluLSTM(4, "bfloat16", name="a")(layers.Dense(4, "bfloat16", name="b")(x))
            return nn.Dense(3, name="d")(layers.Dense(4, "float32", name="c")(x))

    params, x = random_inputs(Mixed(), (2, 3, 5))
    rounded = layers.round_kernels(Mixed(), params, x)
    narrow = {
        (layer, name)
        for layer, leaves in rounded.items()
        for name, leaf in leaves.items()
        if leaf.dtype == jnp.bfloat16
    }
    assert narrow == {("a", "kernel"), ("a", "recurrent_kernel"), ("b", "kernel")}
    apply = jax.jit(Mixed().apply)
    np.testing.assert_array_equal(apply({"params": rounded}, x), apply({"params": params}, x))
