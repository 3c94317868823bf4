"""Real processes: launching, several at once, faults, signals, and leaving nothing behind."""

import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mlagents_tf.config.schema import EngineSettings
from mlagents_tf.core.errors import BadDataError, InputError, PlayerError
from mlagents_tf.core.types import PLAYER_SHIFT, Sampler
from mlagents_tf.envs.unity.transport.builds import find_executable
from tests.envs.unity.players import free_ports, make_player

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="launchers are written for Linux here")


def script(path, body, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(mode)
    return str(path)


def play(environment, count):
    reports = [environment.reset()]
    for _ in range(count):
        environment.send({})
        reports.append(environment.receive())
    return reports


def players_in(report):
    return [int(each) >> PLAYER_SHIFT for steps in report.steps.values() for each in steps.agent_id]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize(
    ("platform", "file", "given"),
    [
        ("linux", "my.apps/Game.x86_64", "my.apps/Game"),
        ("linux", "Game.x86", "Game.exe"),
        ("linux", "v1.2 [final]", "v1.2 [final]"),
        ("linux", "Build/Game.x86_64", "Build"),
        ("darwin", "Game.app/Contents/MacOS/Other", "Game.app"),
        ("win32", "Game/Zoo.exe", "Game"),
    ],
)
def test_a_build_is_found(tmp_path, platform, file, given):
    script(tmp_path / "Game/UnityCrashHandler64.exe", "")
    script(tmp_path / file, "")

    assert find_executable(str(tmp_path / given), platform) == tmp_path / file


def test_builds_that_cannot_run_each_get_their_own_message(tmp_path, launch):
    with pytest.raises(InputError, match=r"no Unity build at .*Game"):
        launch(str(tmp_path / "Game"))
    with pytest.raises(InputError, match=r"not executable.*chmod"):
        launch(script(tmp_path / "Game.x86_64", "", 0o644))
    Path(script(tmp_path / "Game.x86_64", "")).write_bytes(b"MZ\0\0")
    with pytest.raises(InputError, match="cannot be started"):
        launch(str(tmp_path / "Game"))
    with pytest.raises(InputError, match="only one editor"):
        launch(None, num_envs=2)


def test_a_build_gets_its_arguments_and_is_not_restarted_if_it_never_connects(tmp_path, launch):
    port, logs = free_ports(), tmp_path / "logs"
    build = script(tmp_path / "Game.x86_64", 'printf "%s\\n" "$@"; exit 3')
    environment = launch(build, base_port=port, env_args=("a $b",), engine=EngineSettings(no_graphics=True))

    with pytest.raises(PlayerError, match=r"exited with status 3 before it connected.*Player-0\.log.*\.out"):
        environment.reset()
    flags = f"-nographics -batchmode --mlagents-port {port} --port {port} -logFile".split()
    assert (logs / "Player-0.out").read_text().splitlines() == [*flags, str(logs / "Player-0.log"), "a $b"]


def test_several_players_step_together_and_a_seed_gives_one_run(tmp_path, launch):
    build = make_player(tmp_path, "reach?agents=2")
    runs = [play(each, 20) for each in [launch(build, num_envs=2), launch(build, num_envs=2)]]

    assert all(players_in(report) == [0, 0, 1, 1] for report in runs[0][:3])
    first, second = ([report.steps["Reach?team=0"].vector.tolist() for report in run] for run in runs)
    assert first == second
    assert first[0][:2] != first[0][2:]


def test_asynchronous_players_do_not_wait_for_one_that_stalls(tmp_path, launch):
    once = tmp_path / "once"
    build = make_player(tmp_path, "reach?agents=1", "--hang-after", 3, "--fault-once", once)
    environment = launch(build, num_envs=2, asynchronous=True)

    reports = play(environment, 60)

    assert players_in(reports[0]) == [0, 1]
    assert once.exists()
    assert len({player for report in reports[-30:] for player in players_in(report)}) == 1


@pytest.mark.parametrize(
    ("fault", "said"), [("crash", "crashed"), ("quit", "quit"), ("hang", "said nothing")]
)
def test_a_failed_player_is_replaced_and_told_the_parameters_again(tmp_path, launch, caplog, fault, said):
    build = make_player(tmp_path, "recall?agents=1", f"--{fault}-after", 4, "--fault-once", tmp_path / "once")
    environment = launch(build)
    environment.reset()
    environment.set_parameters({"delay": Sampler("constant", (9.0,))})
    for _ in range(2):
        environment.send({})
        environment.receive()
    environment.send({})
    assert eventually((tmp_path / "once").exists)
    if fault == "hang":  # Skips the wait. A short --timeout-wait would also hit a slow start.
        environment._pool.connections[0].server.last_active -= 61

    report = environment.receive()

    assert (report.lost_players, players_in(report)) == ((0,), [1])
    assert f"Player 0 (Recall.x86_64) {said}" in caplog.text
    assert "Parameter delay: constant [9.0]" in (tmp_path / "logs/Player-0.log").read_text()
    assert f": {fault}." in (tmp_path / "logs/Player-0-prev.log").read_text()


@pytest.mark.parametrize(
    ("limits", "restarts"), [({}, 1), ({"max_lifetime_restarts": 2, "restarts_rate_limit_n": -1}, 2)]
)
def test_past_the_limits_the_message_names_them_and_the_log(tmp_path, launch, limits, restarts):
    environment = launch(make_player(tmp_path, "reach", "--crash-after", 30), **limits)

    named = "--max-lifetime-restarts .* --restarts-rate-limit-n .* --restarts-rate-limit-period-s 60"
    with pytest.raises(PlayerError, match=rf"crashed.*\({restarts} so far\).*{named}.*Player-0\.log"):
        play(environment, 20)


def test_a_resized_observation_stops_the_run(tmp_path, launch):
    environment = launch(make_player(tmp_path, "reach", "--resize-obs-after", 30))

    with pytest.raises(BadDataError, match=r"Reach\?team=0, agent 11, sensor 0.*\(8,\) to \(9,\)"):
        play(environment, 5)


TRAINER = """
import signal, sys
from mlagents_tf.config.schema import EnvSettings
from mlagents_tf.envs.make import make_env

signal.signal(signal.SIGINT, signal.default_int_handler)
environment = make_env(sys.argv[1], settings=EnvSettings(base_port=int(sys.argv[2])))
try:
    environment.reset()
    environment.send({})
    print("waiting", flush=True)
    environment.receive()
except KeyboardInterrupt:
    environment.close()
    environment.close()
    print("closed")
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_neither_a_hung_player_nor_its_launchers_children_outlive_the_trainer(tmp_path, ending):
    player = shlex.quote(make_player(tmp_path, "reach", "--hang-after", 20) + ".x86_64")
    pids = tmp_path / "pids"
    body = f'sleep 300 & other=$!\n{player} "$@" &\necho $$ $other $! > {shlex.quote(str(pids))}\nwait'
    command = [sys.executable, "-c", TRAINER, script(tmp_path / "Wrapper", body), str(free_ports())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as trainer:
        assert trainer.stdout.readline() == "waiting\n"
        started = [int(pid) for pid in pids.read_text().split()]
        assert len(started) == 3 and not any(map(is_gone, started))
        assert os.getpgid(started[0]) != os.getpgid(trainer.pid)
        trainer.send_signal(ending)
        output = trainer.communicate(timeout=30)

    assert eventually(lambda: all(map(is_gone, started)))
    assert output == ("closed\n" if ending == signal.SIGINT else "", "")


def test_a_player_is_told_to_stop_and_gets_time_to_finish(tmp_path, launch):
    player, status = shlex.quote(make_player(tmp_path) + ".x86_64"), tmp_path / "status"
    environment = launch(script(tmp_path / "Wrapper", f'{player} "$@"; echo $? > {shlex.quote(str(status))}'))
    play(environment, 2)

    environment.close()

    assert status.read_text() == "0\n"
