import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.tools.seeds import remove_own_run
from tests.programs import started
from tests.tools.sweep import stand_in

pytest.importorskip("ray")


@pytest.fixture
def cluster():
    """Its address, and the environment in which Ray keeps to loopback."""
    with tempfile.TemporaryDirectory() as scratch:  # Short, since Ray's sockets lie in it.
        environment = os.environ | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_memory_monitor_refresh_ms": "0",
            "RAY_TMPDIR": scratch,
        }
        command = [sys.executable, str(Path(__file__).with_name("ray_cluster.py"))]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield address, environment


@pytest.mark.slow
def test_seeds_spread_over_two_nodes_come_back_and_stop_on_ctrl_c(tmp_path, cluster):
    address, environment = cluster
    trainer = stand_in.install(tmp_path / "peer", seed_1="meet", seed_2="meet", seed_3="crash", seed_4="wait")
    (tmp_path / "config.yaml").write_text("behaviors: {Reach: {max_steps: 100}}")
    command = [sys.executable, "-m", "mlagents_tf", "sweep", "config.yaml", "--env", "build", "--run-id", "a"]
    command += ["--trainer", str(trainer), "--seeds", "1-4", "--jobs", "2", "--ray", address]

    with started(command, cwd=tmp_path, env=environment) as sweep:
        log = ""
        while "Seed 3 failed" not in log and (line := sweep.stderr.readline()):
            log += line
        stand_in.await_launches(trainer, 4, sweep)
        sweep.interrupt()
        log += sweep.communicate()[1]

    folder = tmp_path / "results" / "a"
    assert sweep.returncode == 1, log
    assert len(set(re.findall(r"Seed [12] ran on node (\w+)", log))) == 2
    assert sorted(path.read_text() for path in folder.glob("*/Reach/*.pt")) == ["seed-1", "seed-2"]
    assert "out of cheese" in (folder / "seed-3.partial" / "trainer.log").read_text()
    assert "Seed 4 ran" not in log  # It was cancelled, and did not wait its time out.
    assert stand_in.survivors(trainer) == []
    folders = [Path(launch["folder"]) for launch in stand_in.launches(trainer)]
    assert not any(each.is_relative_to(tmp_path) or each.exists() for each in folders)


def test_an_address_with_no_cluster_is_bad_input():
    from mlagents_tf.tools.sweep.cluster import connect

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with (
            pytest.raises(InputError, match="cannot join"),
            connect(f"127.0.0.1:{deaf.getsockname()[1]}", remove_own_run),
        ):
            pass
