import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.sweep import stand_in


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


def test_seeds_spread_over_two_nodes_and_their_files_come_back(tmp_path, cluster):
    address, environment = cluster
    trainer = stand_in.install(tmp_path / "peer", seed_1="meet", seed_2="meet")
    (tmp_path / "config.yaml").write_text("behaviors: {Reach: {max_steps: 100}}")

    def sweep(seeds):
        command = [sys.executable, "-m", "mlagents_tf", "sweep", "config.yaml", "--env", "build"]
        command += ["--trainer", str(trainer), "--run-id", "a", "--seeds", seeds, "--ray", address]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    first = sweep("1-2")
    stand_in.install(tmp_path / "peer", seed_3="crash")
    second = sweep("1-4")

    folder = tmp_path / "results" / "a"
    assert (first.returncode, second.returncode) == (0, 1), first.stderr + second.stderr
    assert len(set(re.findall(r"ran on node (\w+)", first.stderr))) == 2
    assert sorted(path.read_text() for path in folder.glob("*/Reach/*.pt")) == ["seed-1", "seed-2", "seed-4"]
    assert "out of cheese" in (folder / "seed-3.partial" / "trainer.log").read_text()
    folders = [Path(launch["folder"]) for launch in stand_in.launches(trainer)]
    assert len(folders) == 4
    assert not any(each.is_relative_to(tmp_path) or each.exists() for each in folders)
