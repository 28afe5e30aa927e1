import pytest

import aai_jax
from tests import small
from tests.speakers.people import corpus_of


@pytest.fixture(scope="package")
def shared_run(tmp_path_factory):
    """Two speakers with different image sizes and frame rates."""
    config, corpus = small.config(max_epochs=8), corpus_of("phantom", "woman")
    folder = tmp_path_factory.mktemp("shared")
    return aai_jax.train(config, folder / "run", data=corpus, report=False)
