"""Whole runs on four devices and on two processes, against the same run on one device."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from aai_jax.training.history import read_history

RUN = [
    *("--config=demo", "--config.data.phantom_seconds=10", "--config.train.max_epochs=4"),
    *("--config.model.width=8", "--config.components=4"),
    *("--config.model.depth=1", "--config.model.context_seconds=0.05"),
    *("--config.train.batch_size=60", "--config.train.clip_seconds=0.4", "--skip_report"),
    "--config.shapes.learn=False",
]

# Gloo would listen on the address of the host's name, and JAX has no setting to change that.
ON_LOOPBACK = """
import functools
from jaxlib import _jax
_jax.make_gloo_tcp_collectives = functools.partial(
    _jax.make_gloo_tcp_collectives, hostname="127.0.0.1"
)
from aai_jax.cli import main
main()
"""


def losses(workdir):
    return np.array([(row["train_loss"], row["valid_loss"]) for row in read_history(workdir)])


def scores(workdir):
    return json.loads((workdir / "metrics.json").read_text())["test"]


def on_two_hosts(*words_of_each):
    """Each process's exit status and messages."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--num_processes=2"]
    environment = {name: it for name, it in os.environ.items() if "_proxy" not in name.lower()}
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", ON_LOOPBACK, *RUN, *cluster, f"--process_id={index}", *words],
            cwd=Path(__file__).parents[2],
            env=environment | {"JAX_NUM_CPU_DEVICES": "1"},
            stderr=subprocess.PIPE,
            text=True,
        )
        for index, words in enumerate(words_of_each)
    ]
    try:
        messages = [process.communicate(timeout=600)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [process.returncode for process in processes], messages


@pytest.fixture(scope="module")
def alone(run_py, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("alone")
    run_py(*RUN, f"--workdir={workdir}", JAX_NUM_CPU_DEVICES="1")
    assert losses(workdir)[-1, 1] != losses(workdir)[0, 1]
    return workdir


@pytest.fixture(scope="module")
def half_on_four(run_py, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("four")
    run_py(*RUN, f"--workdir={workdir}", "--config.train.max_epochs=2", JAX_NUM_CPU_DEVICES="4")
    return workdir


@pytest.mark.slow
def test_four_devices_give_one_devices_losses(alone, half_on_four):
    np.testing.assert_allclose(losses(half_on_four), losses(alone)[:2], rtol=1e-4)


@pytest.mark.slow
def test_a_checkpoint_from_four_devices_resumes_on_one(alone, half_on_four, run_py, tmp_path):
    workdir = shutil.copytree(half_on_four, tmp_path / "run")
    resumed = run_py(*RUN, f"--workdir={workdir}", JAX_NUM_CPU_DEVICES="1")
    assert "Resuming after epoch 2" in resumed.stderr
    np.testing.assert_allclose(losses(workdir), losses(alone), rtol=1e-4)
    assert scores(workdir) == pytest.approx(scores(alone), abs=1e-4)


@pytest.mark.slow
def test_two_processes_give_one_devices_losses(alone, tmp_path):
    statuses, messages = on_two_hosts(
        *[[f"--workdir={tmp_path}", "--config.shapes.learn=True"]] * 2
    )
    assert statuses == [0, 0], messages
    np.testing.assert_allclose(losses(tmp_path), losses(alone), rtol=1e-4)
    assert scores(tmp_path) == pytest.approx(scores(alone), abs=1e-4)
    assert "Learnt measures" in messages[0]
    assert ["still mean frame" in message for message in messages] == [True, False]


@pytest.mark.slow
def test_hosts_that_see_different_checkpoints_stop(half_on_four, tmp_path):
    statuses, messages = on_two_hosts([f"--workdir={half_on_four}"], [f"--workdir={tmp_path}"])
    assert all(statuses)
    assert any("the hosts differ" in message for message in messages), messages
    assert len(losses(half_on_four)) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--num_processes=2", "go together"),
        ("--coordinator=127.0.0.1 --num_processes=2 --process_id=0", "HOST:PORT"),
        ("--coordinator=127.0.0.1:1 --num_processes=2 --process_id=2", "counts from 0"),
    ],
)
def test_faulty_flags_are_one_line(cli, flags, message):
    with pytest.raises(SystemExit, match=message):
        cli(*RUN, *flags.split())
