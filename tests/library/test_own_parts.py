"""A researcher's own network, loss and optimiser."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen as nn

import aai_jax
from aai_jax import presets
from aai_jax.errors import InputError
from aai_jax.inversion import fitting
from aai_jax.inversion.images import scale_frames
from aai_jax.training import loop, optimizers
from benchmarks.problems import problem_of
from tests import small


class Normed(nn.Module):
    output_shape: tuple[int, ...]
    width: int

    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(not train, momentum=0.5)(nn.Dense(self.width)(x) + 5)
        x = nn.Dropout(0.1, deterministic=not train)(nn.gelu(x))
        return nn.Dense(self.output_shape[0], kernel_init=nn.initializers.zeros)(x)


def absolute_error(predicted, real):
    errors = predicted - real
    return abs(errors).mean(), {"squared": errors**2}


def train_own(workdir, max_epochs, rate=0.03):
    optimizer = optax.chain(optax.add_noise(1e-12, 0.5, jax.random.key(0)), optax.adamw(rate))
    config, corpus = small.config(max_epochs=max_epochs), small.corpus()
    parts = {"network": Normed, "loss": absolute_error, "optimizer": optimizer}
    return aai_jax.train(config, workdir, data=corpus, report=False, **parts)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return train_own(tmp_path_factory.mktemp("own"), 8)


def test_own_parts_learn_and_their_numbers_are_logged(own):
    valid = small.corpus().valid[0]
    errors = own.model.predict(valid.audio, 20_000)[: len(valid.frames)] - scale_frames(
        valid.frames
    )
    best = min(own.history, key=lambda row: row["valid_loss"])
    assert best["valid_loss"] == pytest.approx(abs(errors).mean(), rel=0.02)
    assert best["valid_squared"] == pytest.approx(np.mean(errors**2), rel=0.02)
    assert own.history[-1]["train_squared"] < own.history[0]["train_squared"]
    assert own.scores["test"]["r2"] > 0.3
    assert own.model.variables["batch_stats"]["BatchNorm_0"]["mean"].mean() > 4


def test_an_own_network_loads_when_it_is_passed_again(own):
    small.assert_same(aai_jax.load(own, network=Normed).variables, own.model.variables)
    assert aai_jax.evaluate(own, small.corpus(), network=Normed) == own.scores
    with pytest.raises(InputError, match=r"no model 'Normed'.*network="):
        aai_jax.load(own)


def test_own_parts_resume_exactly_and_only_with_the_same_optimiser(own, tmp_path):
    train_own(tmp_path, 3)
    with pytest.raises(InputError, match="another optimiser"):
        train_own(tmp_path, 8, rate=0.02)
    small.assert_same(train_own(tmp_path, 8).model.variables, own.model.variables)


def test_a_config_file_registers_a_loss_and_an_optimiser(cli, tmp_path):
    (tmp_path / "own.py").write_text("""
import optax
from aai_jax.training import losses, optimizers
from tests import small
losses.register("one")(lambda predicted, real: 1 + 0 * predicted)
@optimizers.register("grow")
def grow(rate):
    return optax.stateless(lambda g, _: optax.tree.full_like(g, rate))
def get_config():
    config = small.config(max_epochs=1)
    config.loss.name, config.train.optimizer = "one", "grow"
    return config
""")
    data = f"--config.data.path={small.save(tmp_path / 'data', small.corpus())}"
    cli(f"--config={tmp_path / 'own.py'}", data, f"--workdir={tmp_path / 'run'}", "--skip_report")
    state = aai_jax.training.checkpoints.restore(tmp_path / "run" / "checkpoints" / "latest")
    assert state["valid_loss"] == pytest.approx(1)
    np.testing.assert_allclose(state["params.ResidualStack_0.Dense_0.bias"], 0.02 * state["step"])


def test_an_own_tongue_network(tmp_path):
    class Autoencoder(nn.Module):
        lines: int
        hidden: int

        def setup(self):
            self.norm, self.up = nn.BatchNorm(), nn.Dense(2)
            self.down = nn.Sequential([nn.Dense(self.hidden), nn.tanh, nn.Dense(self.lines)])

        def encode(self, x, train):
            return self.up(self.norm(x, use_running_average=not train))

        def decode(self, z):
            return self.down(z)

    config = presets.tongue()
    config.compare.enabled, config.train.max_epochs = False, 6
    parts = {"network": Autoencoder, "loss": absolute_error, "optimizer": optax.adam(1e-2)}
    run = aai_jax.train(config, tmp_path, **parts)
    assert run.scores["rmse_over_pca"] < 1.3 and "valid_squared" in run.history[0]
    small.assert_same(
        aai_jax.load(run, network=Autoencoder).decode([1, 2]), run.model.decode([1, 2])
    )


def test_the_configs_schedule_and_clipping_are_optaxs():
    config = small.config(max_epochs=4)
    config.train.update(optimizer="sgd", schedule="cosine", warmup_epochs=1.0, clip_norm=1e-4)
    recording = small.recording(0).cut(0, 29)  # One clip, so that an epoch is one step.
    state, data = fitting.set_up(config, problem_of(config, [recording], [recording])[0])
    assert state.recipe.schedule == optimizers.Schedule("cosine", 1, 3)
    lengths = []
    for _ in range(4):
        before, state = state.params, jax.jit(loop.run_epoch)(state, data)
        lengths.append(optax.tree.norm(optax.tree.sub(state.params, before)))
    np.testing.assert_allclose(lengths, 0.02 * 1e-4 * np.array([1, 1, 0.75, 0.25]), rtol=0.01)


def test_a_line_search_works_in_the_loop():
    x = np.random.default_rng(0).normal(size=(20, 3)).astype("f")
    examples = loop.Examples(x, np.ones(20, "f"), 20)
    recipe = loop.Recipe(
        lambda w, x, rows, key: (x[rows] @ (w - 2)) ** 2, 9, optimizers.Complete(optax.lbfgs())
    )
    state = loop.TrainState.create(recipe, jnp.zeros(3), jax.random.PRNGKey(0), 1.0)
    best = jax.jit(loop.fit)(state, loop.Data(examples, examples), 8).best_params
    np.testing.assert_allclose(best, 2, atol=1e-3)
