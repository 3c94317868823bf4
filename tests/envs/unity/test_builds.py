"""Real processes: launching, several at once, faults, signals, and leaving nothing behind."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from mlagents_tf.config.schema import EngineSettings, EnvSettings
from mlagents_tf.core.errors import BadDataError, InputError, PlayerError
from mlagents_tf.core.types import PLAYER_SHIFT, Sampler
from mlagents_tf.envs.unity.player.launcher import program_path
from mlagents_tf.envs.unity.transport.builds import find_executable
from mlagents_tf.envs.unity.transport.pool import turn_groups
from tests.envs.unity.players import free_ports, make_player
from tests.marks import posix_only
from tests.programs import eventually, is_gone, started, write_program


def play(environment, count):
    reports = [environment.reset()]
    for _ in range(count):
        environment.send({})
        reports.append(environment.receive())
    return reports


def players_in(report):
    return [int(each) >> PLAYER_SHIFT for steps in report.steps.values() for each in steps.agent_id]


@pytest.mark.parametrize(
    ("platform", "file", "given"),
    [
        ("linux", "my.apps/Game.x86_64", "my.apps/Game"),
        ("linux", "Game.x86", "Game.exe"),
        ("linux", "v1.2 [final]", "v1.2 [final]"),
        ("linux", "Build/Game.x86_64", "Build"),
        ("darwin", "Game.app/Contents/MacOS/Other", "Game.app"),
        ("win32", "Game/Zoo.exe", "Game"),
        ("win32", "Game/Zoo.EXE", "Game"),
        ("win32", "Zoo.exe", "Zoo.X86_64"),
        ("win32", "Zoo.EXE", "Zoo.EXE"),
        ("win32", "v1.2.exe", "v1.2"),
        ("win32", "Zoo.Bat", "Zoo.Bat"),
        ("linux", "Zoo.x86_64", "Zoo.EXE"),
    ],
)
def test_a_build_is_found(tmp_path, platform, file, given):
    for path in (tmp_path / "Game/UnityCrashHandler64.exe", tmp_path / file):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o755)

    assert find_executable(str(tmp_path / given), platform) == tmp_path / file


def test_builds_that_cannot_run_each_get_their_own_message(tmp_path, launch):
    with pytest.raises(InputError, match=r"no Unity build at .*Game"):
        launch(str(tmp_path / "Game"))
    write_program(tmp_path / "Game", "").write_bytes(b"\0 for no system")
    with pytest.raises(InputError, match="cannot be started"):
        launch(str(tmp_path / "Game"))
    with pytest.raises(InputError, match="only one editor"):
        launch(None, num_envs=2)


@posix_only("permission to execute")
def test_a_build_without_permission_says_how_to_give_it(tmp_path, launch):
    write_program(tmp_path / "Game", "").chmod(0o644)

    with pytest.raises(InputError, match=r"not executable.*chmod"):
        launch(str(tmp_path / "Game"))


def test_a_build_gets_its_arguments_and_is_not_restarted_if_it_never_connects(tmp_path, launch):
    port, logs, text = free_ports(), tmp_path / "logs", 'a $b & "%c%" d\\'
    build = str(write_program(tmp_path / "Game", "import sys; print(*sys.argv[1:], sep='\\n'); sys.exit(3)"))
    environment = launch(build, base_port=port, env_args=(text,), engine=EngineSettings(no_graphics=True))

    with pytest.raises(PlayerError, match=r"exited with status 3 before it connected.*Player-0\.log.*\.out"):
        environment.reset()
    flags = f"-nographics -batchmode --mlagents-port {port} --port {port} -logFile".split()
    assert (logs / "Player-0.out").read_text().splitlines() == [*flags, str(logs / "Player-0.log"), text]


def test_several_players_step_together_and_a_seed_gives_one_run(tmp_path, launch):
    build = make_player(tmp_path, "reach?agents=2")
    runs = [play(each, 20) for each in [launch(build, num_envs=2), launch(build, num_envs=2)]]

    assert all(players_in(report) == [0, 0, 1, 1] for report in runs[0][:3])
    first, second = ([report.steps["Reach?team=0"].vector.tolist() for report in run] for run in runs)
    assert first == second
    assert first[0][:2] != first[0][2:]


@pytest.mark.parametrize(
    ("settings", "groups"),
    [
        ({"num_envs": 3}, [[0, 1, 2]]),
        ({"num_envs": 4}, [[0], [1], [2], [3]]),
        ({"num_envs": 10}, [[0], [1], [2], [3, 4], [5], [6], [7], [8, 9]]),
        ({"num_envs": 5, "env_groups": 2}, [[0, 1], [2, 3, 4]]),
        ({"num_envs": 4, "env_groups": 1}, [[0, 1, 2, 3]]),
        ({"num_envs": 2, "env_groups": 9}, [[0], [1]]),
        ({"num_envs": 4, "asynchronous": True}, [[0, 1, 2, 3]]),
    ],
)
def test_the_groups_follow_from_the_settings(settings, groups):
    workers = list(range(settings["num_envs"]))

    assert [workers[group] for group in turn_groups(EnvSettings(**settings))] == groups


def test_groups_report_in_a_fixed_order_and_a_lost_player_is_told_at_a_steps_start(tmp_path, launch):
    environment = launch(make_player(tmp_path, "recall?agents=1"), num_envs=2, env_groups=2)
    reports = play(environment, 3)
    environment._pool._workers[1]._process.kill()
    for _ in range(5):
        environment.send({})
        reports.append(environment.receive())

    assert [(players_in(each), each.ends_step) for each in reports[:3]] == [
        ([0, 1], True),
        ([0], False),
        ([1], True),
    ]
    assert [players_in(each) for each in reports[-2:]] == [[0], [3]]
    assert [(each.lost_players, each.ends_step) for each in reports if each.lost_players] == [((1,), False)]
    assert players_in(environment.reset()) == [0, 3]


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
    assert f"Player 0 ({program_path(Path(build)).name}) {said}" in caplog.text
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
import os, signal, sys
from mlagents_tf.config.schema import EnvSettings
from mlagents_tf.envs.make import make_env

signal.signal(signal.SIGINT, signal.default_int_handler)
environment = make_env(sys.argv[1], settings=EnvSettings(base_port=int(sys.argv[2])))
try:
    environment.reset()
    environment.send({})
    print(os.getpid(), flush=True)
    environment.receive()
except KeyboardInterrupt:
    environment.close()
    environment.close()
    print("closed")
"""


def wrapper(folder, *switches):
    """A build that starts a player and another process, and notes their ids and the player's exit status."""
    player = program_path(Path(make_player(folder, "reach", *switches)))
    source = f"""
import os, pathlib, subprocess, sys
other = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
player = subprocess.Popen([{str(player)!a}, *sys.argv[1:]])
pathlib.Path(sys.argv[0]).with_name("pids").write_text(f"{{os.getpid()}} {{other.pid}} {{player.pid}}")
pathlib.Path(sys.argv[0]).with_name("status").write_text(str(player.wait()))
"""
    return str(write_program(folder / "Wrapper", source))


@pytest.mark.parametrize("is_killed", [False, True])
def test_neither_a_hung_player_nor_its_launchers_children_outlive_the_trainer(tmp_path, is_killed):
    command = [sys.executable, "-c", TRAINER, wrapper(tmp_path, "--hang-after", 20), str(free_ports())]
    with started(command) as trainer:
        own = int(trainer.stdout.readline())
        pids = [int(pid) for pid in (tmp_path / "pids").read_text().split()]
        assert len(pids) == 3 and not any(map(is_gone, pids))
        assert sys.platform == "win32" or os.getpgid(pids[0]) != os.getpgid(own)
        if is_killed:
            psutil.Process(own).kill()  # It alone, as the Task Manager would.
        else:
            trainer.interrupt()
        output = trainer.communicate(timeout=30)

        assert eventually(lambda: all(map(is_gone, pids)))
    assert output == ("" if is_killed else "closed\n", "")


def test_a_player_is_told_to_stop_and_gets_time_to_finish(tmp_path, launch):
    environment = launch(wrapper(tmp_path))
    play(environment, 2)

    environment.close()

    assert (tmp_path / "status").read_text() == "0"
