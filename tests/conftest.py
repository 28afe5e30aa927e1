import functools
import gc
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Its import closes every log handler. Any later, that would close a stream that pytest reads.
import submitit  # noqa: F401

ROOT = Path(__file__).parents[1]

# Tests compile many small programs and run each briefly, so the compiler should be quick.
QUICK_COMPILING = (
    "--xla_backend_optimization_level=1",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
)
# Set before JAX and NumPy are imported. The processes that tests start inherit them.
ENVIRONMENT = {
    # Two devices, so that code which assumes one fails here and not on a user's accelerator.
    "JAX_NUM_CPU_DEVICES": "2",
    "JAX_COMPILATION_CACHE_DIR": str(ROOT / ".pytest_cache" / "jax"),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",  # Level 0, except within `compiling.optimised`.
    "JAX_TRACEBACK_IN_LOCATIONS_LIMIT": "0",
    "XLA_FLAGS": " ".join(QUICK_COMPILING),
    # Each core has a worker already, and idle threads would spin.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
for name, value in ENVIRONMENT.items():
    os.environ.setdefault(name, value)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each process would compile the package.
gc.set_threshold(100_000)  # Tracing makes many objects, and searching them for cycles is slow.

BROWSERS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
FIREFOX_PREFS = {
    # Firefox's own services stay off the network.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "dom.push.connection.enabled": False,
    "browser.region.network.url": "",
    "media.cubeb.force_mock_context": True,  # Sound plays on a machine that has no sound card.
    "dom.ipc.processPrelaunch.enabled": False,  # Spare processes would only cost time.
}

# The longest go first, so that the workers finish together.
SLOW_FOLDERS = [
    "cli",
    "sweeps",
    "scale",
    "safety",
    "speakers",
    "tracks",
    "tongue",
    "library",
    "networks",
    "metrics",
]


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(items):
    """Keeps each folder on one worker, since its tests share fixtures and compiled code."""
    folders = {item: item.path.relative_to(ROOT / "tests").parts[0] for item in items}
    for item, folder in folders.items():
        item.add_marker(pytest.mark.xdist_group(folder))
    order = [*SLOW_FOLDERS, *folders.values()]
    items.sort(key=lambda item: order.index(folders[item]))


@pytest.fixture(scope="session", autouse=True)
def tfds_data_dir(tmp_path_factory):
    """Keeps prepared data and features out of the user's folders. Downloads are still shared."""
    folder = tmp_path_factory.mktemp("tfds")
    os.environ["TFDS_DATA_DIR"] = str(folder)
    os.environ.setdefault(
        "HF_HOME",
        str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "huggingface"),
    )
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    return folder


@pytest.fixture(scope="session", autouse=True)
def quick_subprocesses():
    """Puts startup/sitecustomize.py on their path."""
    paths = [str(ROOT / "tests" / "startup"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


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
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="session")
def launch(playwright):
    """Starts each of the system's browsers once for this worker, when it is first needed."""

    @functools.cache
    def start(name):
        executable = next(filter(None, map(shutil.which, BROWSERS[name])), None)
        if not executable:
            pytest.skip(f"{name} is not on PATH")
        if name == "chromium":
            return playwright.chromium.launch(executable_path=executable)
        # This channel drives a stock Firefox by WebDriver BiDi. From 1.65, Playwright sends a
        # command that Firefox 153 ESR lacks (emulation.setMediaFeaturesOverride), hence its pin.
        return playwright.firefox.launch(
            channel="moz-firefox", executable_path=executable, firefox_user_prefs=FIREFOX_PREFS
        )

    return start


@pytest.fixture(params=BROWSERS)
def browser(request, launch):
    return launch(request.param)


@pytest.fixture
def page(browser):
    """A tab in each browser in turn. A script error or a request to the network fails the test."""
    context = browser.new_context(offline=True)
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
    yield tab
    context.close()
    assert not faults
