"""Our player, as a real process: what it serves is what the task does in-process."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.cli.main import main
from mlagents_tf.core.types import Actions, Sampler, pixels
from mlagents_tf.envs.make import make_env
from mlagents_tf.envs.unity.player.launcher import program_path
from tests.envs.unity.players import free_ports, make_player, read_episodes


def random_actions(report, specs, rng):
    """Among those that are allowed."""
    actions = {}
    for name, steps in sorted(report.steps.items()):
        spec, allowed = specs[name], steps.action_mask[~steps.done]
        scores = np.split(
            allowed * (1 + rng.random(allowed.shape)), np.cumsum(spec.branches, dtype=int), axis=1
        )
        choices = np.array([each.argmax(axis=1) for each in scores[:-1]], np.int32)
        values = rng.uniform(-1, 1, (len(allowed), spec.continuous)).astype(np.float32)
        actions[name] = Actions(values, choices.reshape(len(spec.branches), len(allowed)).T)
    return actions


def play(environment, count):
    rng, reports = np.random.default_rng(0), [environment.reset()]
    for _ in range(count):
        environment.send(random_actions(reports[-1], environment.specs, rng))
        reports.append(environment.receive())
    return reports


def summary(report):
    """What every protocol keeps: decisions with their observations, and endings with their rewards."""
    rows = []
    for _, steps in sorted(report.steps.items()):
        live = ~steps.done
        rows += [
            pixels(column)[live].tolist() for column in (steps.vector, steps.action_mask, *steps.cameras)
        ]
        rows += [steps.reward[live].tolist(), steps.reward[~live].tolist(), steps.truncated[~live].tolist()]
    return rows


@pytest.mark.parametrize(
    ("task", "protocol"),
    [
        ("recall", "API-13"),
        ("reach", "API-14"),
        ("look", "0.15.0"),
        ("duel", "1.0.0"),
        ("reach-hybrid", "1.3.0"),
        ("look", "1.5.0"),
        ("hallway", "1.5.0"),
    ],
)
def test_a_task_is_the_same_over_the_wire_as_in_process(tmp_path, launch, task, protocol):
    remote = launch(make_player(tmp_path, f"{task}?agents=4", "--protocol", protocol), seed=3)
    expected, served = play(make_env(f"task:{task}?agents=4", seed=3), 120), play(remote, 120)
    remote.close()

    assert remote.player.protocol == protocol
    assert list(map(summary, served)) == list(map(summary, expected))
    if protocol == "1.5.0":
        assert [len(each.statistics) for each in served] == [len(each.statistics) for each in expected]
    episodes = read_episodes(tmp_path)
    assert 0 < len(episodes) == sum(steps.done.sum() for each in expected for steps in each.steps.values())
    assert {row["bad_actions"] for row in episodes} == {"0"}
    ids = {int(each) for report in served for steps in report.steps.values() for each in steps.agent_id}
    assert len(ids) == 4 + (len(episodes) if protocol in ("API-14", "0.15.0") else 0)


@pytest.mark.parametrize("task", ["team", "team-duel", "sort", "goal"])
def test_groups_buffer_sensors_and_goals_are_served_whole(tmp_path, launch, task):
    remote, local = launch(make_player(tmp_path, task), seed=3), make_env(f"task:{task}", seed=3)
    expected, served = play(local, 45), play(remote, 45)
    remote.close()

    assert remote.specs == local.specs
    returns, totals = [], Counter()
    for ours, theirs in zip(expected, served):
        for name, steps in ours.steps.items():
            fields = slice(1, 6 if steps.group_id is None else None)  # The player numbers agents anew.
            if steps.action_mask is not None:
                steps.action_mask[steps.done] = 1  # Unity sends no mask with an episode's end.
            np.testing.assert_equal(theirs.steps[name][fields], steps[fields])
            for agent, reward, done in zip(steps.agent_id, steps.total_reward, steps.done):
                totals[agent] += float(reward)
                returns += [totals.pop(agent)] if done else []
    assert any(returns)
    assert [float(row["return"]) for row in read_episodes(tmp_path)] == pytest.approx(returns, abs=1e-5)


@pytest.mark.parametrize("protocol", ["0.15.0", "1.5.0"])
def test_the_log_agrees_with_the_trainer_under_churn_and_uneven_decisions(tmp_path, launch, protocol):
    switches = "--protocol", protocol, "--churn", 0.01, "--decision-period", 3, "--behavior", "=Hand"
    environment = launch(make_player(tmp_path, "reach?agents=6", *switches))
    rows = [report.steps["=Hand?team=0"] for report in play(environment, 500)]
    environment.close()

    totals, returns = Counter(), []
    for steps in rows:
        for agent, reward, done in zip(steps.agent_id, steps.reward, steps.done):
            totals[agent] += float(reward)
            returns += [totals.pop(agent)] if done else []
    episodes = read_episodes(tmp_path)
    assert [float(row["return"]) for row in episodes] == pytest.approx(returns, abs=1e-5)
    assert {row["ending"] for row in episodes} >= {"vanished", "max_step"}
    assert {row["behavior"] for row in episodes} == {"'=Hand?team=0"}
    assert any(steps.done.all() for steps in rows)


def test_parameters_reach_the_task_and_bad_actions_are_counted(tmp_path, launch):
    environment = launch(make_player(tmp_path, "recall-continuous?agents=1&delay=1"))
    environment.set_parameters({"delay": Sampler("constant", (6.0,))})
    ((name, _),) = environment.reset().steps.items()
    for _ in range(10):
        wild = np.full((1, environment.specs[name].continuous), np.nan, np.float32)
        environment.send({name: Actions(wild, np.zeros((1, 0), np.int32))})
        environment.receive()
    environment.close()

    first = read_episodes(tmp_path)[0]
    assert first["length"] == first["bad_actions"] == "7"


def test_nans_and_a_late_behavior_come_when_asked(tmp_path, launch):
    faults = "--nan-obs-after", 4, "--nan-reward-after", 6, "--late-behavior-after", 8
    reports = play(launch(make_player(tmp_path, "reach?agents=2", *faults)), 4)

    rows = [report.steps["Reach?team=0"] for report in reports]
    assert [np.isnan(steps.vector).sum() for steps in rows] == [0, 1, 0, 0, 0]
    assert [np.isnan(steps.reward).sum() for steps in rows] == [0, 0, 1, 0, 0]
    assert ["Late?team=0" in report.steps for report in reports] == [False] * 4 + [True]


def test_the_command_serves_gymnasium_from_a_folder_with_any_name(tmp_path, launch, capsys):
    pytest.importorskip("gymnasium")
    quoted = "%my% & ^" if sys.platform == "win32" else '"my"'  # Windows allows no " in a name.
    folder = tmp_path / f"it's {quoted} $(touch x) 遊び"

    assert main(["player", "gym:CartPole-v1?agents=2", "--out", str(folder)]) == 0

    assert capsys.readouterr().out == f"{folder / 'CartPole'}\n"
    environment = launch(str(folder / "CartPole"))
    play(environment, 60)
    assert environment.specs["CartPole?team=0"].branches == (2,)
    assert read_episodes(folder)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["recal"], "recall"),
        (["reach", "--protocol", "2.0.0"], "2.0.0 is unknown"),
        (["reach-hybrid", "--protocol", "0.15.0"], "1.3.0 or later"),
        (["goal", "--protocol", "1.3.0"], "goal observations, which need --protocol 1.4.0"),
        (["sort", "--protocol", "1.4.0"], "buffer observations, which need --protocol 1.5.0"),
        (["team", "--protocol", "1.4.0"], "agent groups, which need --protocol 1.5.0"),
    ],
)
def test_the_command_refuses_before_it_writes(tmp_path, capsys, arguments, problem):
    assert main(["player", *arguments, "--out", str(tmp_path)]) == 2
    assert problem in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_player_without_a_trainer_says_so(tmp_path):
    port = free_ports()
    command = [
        program_path(Path(make_player(tmp_path))),
        "--mlagents-port",
        str(port),
        "-batchmode",
        "-screen-width",
        "9",
    ]

    result = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert (result.returncode, result.stderr) == (1, f"No trainer answered on port {port}.\n")
