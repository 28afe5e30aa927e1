import pytest

from aai_jax import phantom


@pytest.fixture(scope="session")
def speaker():
    return [phantom.recording(index, 12) for index in range(6)]
