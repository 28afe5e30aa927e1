import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from aai_jax.errors import DivergedError, InputError
from aai_jax.training import checkpoints, driver, loop, optimizers
from aai_jax.training.history import read_history

SLOPES = np.array([[1.0], [-2.0], [0.5]], np.float32)


def squared_error(params, arrays, indices, key):
    x, y = arrays
    return jnp.sum((x[indices] @ params["w"] - y[indices]) ** 2, axis=-1)


def examples(count, seed, batch_size=8, slopes=SLOPES):
    x = np.random.default_rng(seed).standard_normal((count, 3), np.float32)
    return loop.Examples((x, x @ slopes), np.ones(count, np.float32), batch_size)


def start(seed=0, learning_rate=0.05, **options):
    recipe = loop.Recipe(squared_error, **{"patience": 3} | options)
    return loop.TrainState.create(
        recipe, {"w": jnp.zeros((3, 1))}, jax.random.PRNGKey(seed), learning_rate
    )


@pytest.fixture
def data():
    return jax.device_put(loop.Data(examples(50, 0), examples(13, 1)))


def test_a_full_batch_step_is_optax_adam():
    data = jax.device_put(loop.Data(examples(20, 0, batch_size=32), examples(5, 1)))
    state, params, adam = start(), {"w": jnp.zeros((3, 1))}, optax.adam(0.05, eps=1e-7)
    moments = adam.init(params)
    for _ in range(3):
        state = jax.jit(loop.run_epoch)(state, data)
        slope = jax.grad(lambda p: squared_error(p, data.train.arrays, jnp.arange(20), 0).mean())
        updates, moments = adam.update(slope(params), moments)
        params = optax.apply_updates(params, updates)
    np.testing.assert_allclose(state.params["w"], params["w"], rtol=1e-4)


def test_losses_count_every_example_once(data):
    state = jax.jit(loop.run_epoch)(start(learning_rate=0.0), data)
    np.testing.assert_allclose(state.train_loss, np.mean(data.train.arrays[1] ** 2), rtol=1e-5)
    np.testing.assert_allclose(state.valid_loss, np.mean(data.valid.arrays[1] ** 2), rtol=1e-5)


def test_keeps_the_best_weights_and_stops_after_patience(tmp_path):
    # Training passes the validation optimum on its way to its own.
    data = loop.Data(examples(50, 0), examples(13, 1, slopes=SLOPES / 2))
    state = driver.train(start(learning_rate=0.02), data, tmp_path, 100, {})
    losses = [row["valid_loss"] for row in read_history(tmp_path)]
    assert len(losses) == np.argmin(losses) + 1 + 3
    best = checkpoints.restore(tmp_path / "checkpoints" / "best")["params"]
    kept_loss = squared_error(best, data.valid.arrays, np.arange(13), None).mean()
    assert kept_loss == pytest.approx(min(losses), rel=1e-5)
    assert state.valid_loss > min(losses)


def test_seeds_under_vmap_end_as_they_would_alone(data):
    states = [start(0, 0.5, averaging=0.9), start(1, 0.02, averaging=0.9)]
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *states)
    together = jax.jit(jax.vmap(loop.fit, (0, None, None)))(stacked, data, 12)
    for index, state in enumerate(states):
        alone = jax.jit(loop.fit)(state, data, 12)
        np.testing.assert_allclose(together.best_params["w"][index], alone.best_params["w"], 1e-4)


def test_resuming_gives_the_unbroken_run_despite_a_crash_mid_write(data, tmp_path):
    whole = driver.train(start(), data, tmp_path / "whole", 6, {})
    driver.train(start(), data, tmp_path / "broken", 2, {})
    with (tmp_path / "broken" / "history.csv").open("a") as history:
        history.write("3,0.5,0.5,0.1\n4,0.")
    (tmp_path / "broken" / "checkpoints" / "latest" / "3.orbax-checkpoint-tmp").mkdir()
    resumed = driver.train(start(), data, tmp_path / "broken", 6, {})
    np.testing.assert_array_equal(resumed.params["w"], whole.params["w"])
    a, b = (
        [row | {"seconds": 0} for row in read_history(tmp_path / name)]
        for name in ("whole", "broken")
    )
    assert a == b
    assert list((tmp_path / "whole" / "tensorboard").glob("events.*"))


def test_a_loss_that_turns_nan_keeps_the_best_weights(data, tmp_path):
    before = driver.train(start(), data, tmp_path, 2, {})
    poisoned = data.replace(train=data.train.replace(weights=data.train.weights * np.nan))
    with pytest.raises(DivergedError, match="epoch 3"):
        driver.train(start(), poisoned, tmp_path, 9, {})
    best = checkpoints.restore(tmp_path / "checkpoints" / "best")["params"]
    np.testing.assert_array_equal(best["w"], before.best_params["w"])


def test_a_damaged_checkpoint_is_named(tmp_path):
    checkpoints.save(tmp_path, 1, {"w": np.ones(9000)})
    for file in tmp_path.rglob("d/*"):
        file.write_bytes(b"x")
    with pytest.raises(InputError, match="damaged"):
        checkpoints.restore(tmp_path)


def test_weight_decay_spares_all_but_kernels():
    params = {"layer": dict.fromkeys(("kernel", "bias", "scale"), jnp.ones((3, 2)))}
    optimizer = optimizers.Adam(weight_decay=0.5)(jnp.float32(1))
    updates, _ = optimizer.update(optax.tree.zeros_like(params), optimizer.init(params), params)
    found = {name: float(update.mean()) for name, update in updates["layer"].items()}
    assert found == {"kernel": -0.5, "bias": 0, "scale": 0}
