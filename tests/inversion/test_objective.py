"""Each structural term of the loss, on its own, against an independent value and slope."""

import jax
import numpy as np
import pytest
from flax import linen as nn
from skimage.metrics import structural_similarity

from aai_jax import phantom
from aai_jax.inversion.clips import make_examples
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.objective import Objective
from aai_jax.inversion.targets import Pixels
from tests import small
from tests.metrics.test_agreement import plain_cw_ssim


class Canvas(nn.Module):
    """Predicts its own parameters, so that their gradient is that of the frames."""

    @nn.compact
    def __call__(self, x):
        return self.get_variable("params", "frames")[None]


def ssim(a, b):
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    return structural_similarity(a, b, **options)


def cw_ssim(a, b):
    return plain_cw_ssim(255 * a, 255 * b, 4, 8, k=1e-4 * 255**2)


@pytest.mark.parametrize(("name", "similarity"), [("ssim", ssim), ("cw_ssim", cw_ssim)])
def test_value_and_gradient(name, similarity):
    video = phantom.recording(0, 2).frames[:, :64, :64]
    real, predicted = (scale_frames(video[chosen]).astype(float) for chosen in ([5, 20], [30, 40]))
    features = np.zeros((2, 1), np.float32)
    utterance = small.utterance(features, video[[5, 20]])
    examples = make_examples([[utterance]], Pixels(real[0]), length=2, batch_size=1)
    clips, first = jax.device_put(examples.arrays), jax.numpy.arange(1)

    def term(frames):
        objectives = Objective(Canvas(), **{name: 0.5}), Objective(Canvas())
        with_it, without = (
            it({"frames": frames}, clips, first, None).values[0] for it in objectives
        )
        return with_it - without

    def expected(frames):
        return 0.5 * np.mean([1 - similarity(*pair) for pair in zip(frames, real, strict=True)])

    value, gradient = jax.jit(jax.value_and_grad(term))(predicted.astype(np.float32))
    assert value == pytest.approx(expected(predicted), rel=1e-3)
    for direction in (real - predicted, np.random.default_rng(0).normal(size=real.shape)):
        slope = (
            expected(predicted + 1e-5 * direction) - expected(predicted - 1e-5 * direction)
        ) / 2e-5
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-2)
