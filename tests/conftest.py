import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Two devices, so that code which assumes one fails here and not on a user's accelerator.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(ROOT / ".pytest_cache" / "jax"))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def pytest_configure():
    from tests import shape_checks

    shape_checks.import_metrics()


@pytest.fixture(scope="session", autouse=True)
def tfds_data_dir(tmp_path_factory):
    """Keeps prepared data out of the user's own TFDS folder."""
    folder = tmp_path_factory.mktemp("tfds")
    os.environ["TFDS_DATA_DIR"] = str(folder)
    return folder


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("AAI_JAX_REFERENCE_DATA")
    if not folder:
        pytest.skip("AAI_JAX_REFERENCE_DATA does not name the reference data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs a command in this process. Bad input raises SystemExit with the one-line message."""
    from aai_jax.cli import main

    def run(*words):
        log = logging.getLogger("aai_jax")
        try:
            main([str(word) for word in words])
        finally:  # A command takes over the logging of its process.
            log.handlers, log.propagate = [], True
            log.setLevel(logging.NOTSET)

    return run


@pytest.fixture(scope="session")
def run_py():
    """Runs a command in a new process, for what only a process shows."""

    def run(*words, check=True, **environment):
        result = subprocess.run(
            [sys.executable, ROOT / "run.py", *map(str, words)],
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    """A tab in headless Chromium. A script error or a request to the network fails the test."""
    context = browser.new_context(offline=True)
    tab, faults = context.new_page(), []
    tab.on("pageerror", faults.append)
    tab.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
    yield tab
    context.close()
    assert not faults
