"""Whole runs of what the PyTorch build brought: MA-POCA, buffer sensors and goal sensors."""

from signal import SIGINT
from typing import ClassVar

import numpy as np
import pytest

from mlagents_tf import make_env
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.envs.tasks.catalog import TASKS
from mlagents_tf.envs.tasks.task import View
from mlagents_tf.envs.tasks.team import Team
from mlagents_tf.envs.unity.demos.writer import record_expert
from tests.envs.unity.players import free_ports, make_player, read_episodes
from tests.marks import slow_among
from tests.run.runs import LSTM, disturbed, saved_step, section, summaries, train, tree
from tests.run.test_exact_resume import CURIOUS, MAX_STEPS, SELF_PLAY, assert_stops_change_nothing

TORCH, CORRECTED = "numerics=torch", "numerics=corrected"
TEAM, DUEL = "task:team?agents=6", "task:team-duel?agents=6&lead=1"
GROUP_REWARD, BASELINE = "Environment/Group Cumulative Reward", "Policy/Extrinsic Baseline Estimate"


class SeeingTeam(Team):
    """With a sensor of every kind."""

    spec: ClassVar = BehaviorSpec(
        (SensorSpec((20, 20, 1)), SensorSpec((2, 3)), SensorSpec((3,), is_goal=True), *Team.spec.sensors),
        branches=Team.spec.branches,
    )

    def observe(self, areas, team):
        (vector,), mask = super().observe(areas, team)
        picture = self.rng.integers(256, size=(len(vector), 20, 20, 1), dtype=np.uint8)
        return View((picture, vector.reshape(-1, 2, 3), vector[:, :3], vector), mask)


@pytest.fixture(autouse=True)
def seeing_team(monkeypatch):
    monkeypatch.setitem(TASKS, "seeing-team", SeeingTeam)


def document(trainer, **blocks):
    settings = section("sac" if trainer == "sac" else "ppo") | {"trainer_type": trainer, "max_steps": 200}
    return {"default_settings": settings | blocks}


def trained(folder, trainer, env, *overrides, **blocks):
    """The summaries of a run that updated, saved and exported."""
    result = train(folder / "run", *overrides, env=env, document=document(trainer, **blocks))
    (name,) = result.steps
    log = summaries(folder / "run" / name)
    assert saved_step(folder / "run" / name) >= 200 and (folder / "run" / f"{name}.onnx").is_file()
    assert all(np.isfinite(list(points.values())).all() for points in log.values())
    assert len(set(log["Losses/Value Loss"].values())) > 1
    return log


POCA = {
    "torch": (TEAM, TORCH),
    "corrected": (TEAM, CORRECTED, "normalize=true"),
    "torch-memory": (TEAM, TORCH, *LSTM, "normalize=true"),
    "corrected-memory": (TEAM, CORRECTED, *LSTM),
    "corrected-burn-in": (TEAM, CORRECTED, *LSTM, "burn_in=2"),
    "corrected-gru": (TEAM, CORRECTED, *LSTM, "network_settings.memory.cell=gru"),
    "torch-burn-in-ratio": (TEAM, TORCH, *LSTM, "burn_in_ratio=0.25"),
    "torch-curious": (TEAM, TORCH, *CURIOUS),
    "corrected-curious-memory": (TEAM, CORRECTED, *CURIOUS, *LSTM),
    "torch-camera": ("task:seeing-team?agents=6", TORCH, "normalize=true"),
    "corrected-camera-memory": ("task:seeing-team?agents=6", CORRECTED, *LSTM, "burn_in=2"),
}
QUICK = {"torch", "corrected-burn-in"}


@pytest.mark.parametrize("case", slow_among(POCA, lambda case: case not in QUICK))
def test_poca_trains_and_logs_its_group_and_baseline(tmp_path, case):
    log = trained(tmp_path, "poca", *POCA[case])

    assert 0 < max(log[GROUP_REWARD].values()) <= 1
    assert max(log["Environment/Cumulative Reward"].values()) < 0  # An agent's own rewards are all costs.
    assert log[BASELINE] != log["Policy/Extrinsic Value Estimate"]
    assert min(log["Losses/Baseline Loss"].values()) > 0
    assert ("Policy/Curiosity Baseline Estimate" in log) == ("curious" in case)


RESUMES = {
    "torch-memory": (TEAM, [SIGINT, MAX_STEPS], TORCH, *LSTM, "normalize=true"),
    "corrected-burn-in": (TEAM, [SIGINT, MAX_STEPS], CORRECTED, *LSTM, "burn_in=2"),
    "corrected-curious": (TEAM, [SIGINT], CORRECTED, *CURIOUS),
    "corrected-camera": ("task:seeing-team?agents=6", [MAX_STEPS], CORRECTED),
    "torch-self-play": (DUEL, [SIGINT, MAX_STEPS], TORCH, *SELF_PLAY, "team_change=50"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", RESUMES)
def test_a_stopped_and_resumed_poca_run_equals_an_unbroken_one(tmp_path, case):
    env, stops, *overrides = RESUMES[case]

    assert_stops_change_nothing(tmp_path, stops, *overrides, env=env, document=document("poca"))


@pytest.mark.parametrize("numerics", slow_among([TORCH, CORRECTED], CORRECTED.__eq__))
def test_teams_of_different_sizes_take_turns_to_learn(tmp_path, caplog, numerics):
    log = trained(tmp_path, "poca", DUEL, numerics, *SELF_PLAY, "team_change=50")

    assert "Team 1 learns now" in caplog.text and "Team 0 learns now" in caplog.text
    assert set(log["Environment/Cumulative Reward"].values()) == {0}
    assert any(log[GROUP_REWARD].values()) and set(log["Self-play/ELO"].values()) != {1200}


@pytest.mark.parametrize("result", slow_among([1, -1], lambda result: result < 0))
def test_the_rating_follows_the_group_reward(tmp_path, result):
    def decide(report):
        for steps in report.steps.values():
            steps.group_reward[:] = result * steps.done

    env = disturbed(DUEL, dict.fromkeys(range(1000), decide))

    log = trained(tmp_path, "poca", env, TORCH, *SELF_PLAY, "play_against_latest_model_ratio=0")

    assert set(log[GROUP_REWARD].values()) == {result}
    assert (np.sign(np.diff([1200, *log["Self-play/ELO"].values()])) == result).all()


@pytest.mark.slow
def test_poca_trains_on_two_players_whose_agents_vanish_and_decide_at_their_own_pace(tmp_path):
    build = make_player(tmp_path / "player", "team?agents=6", "--decision-period", 2, "--churn", 0.05)

    log = trained(tmp_path, "poca", build, TORCH, "num_envs=2", f"base_port={free_ports(2)}")

    assert max(log[GROUP_REWARD].values()) > 0
    assert {row["ending"] for row in read_episodes(tmp_path / "player")} == {"done", "vanished"}


SENSORS = [
    "ppo goal torch",
    "ppo sort corrected",
    "sac sort torch",
    "sac goal corrected",
    "poca sort torch",
    "poca goal corrected",
]
"""`IMITATION` has the other pairs of PPO and SAC."""


@pytest.mark.parametrize("case", slow_among(SENSORS, lambda case: case != SENSORS[0]))
def test_every_trainer_takes_buffer_and_goal_sensors(tmp_path, case):
    trainer, task, numerics = case.split()
    memory = LSTM if numerics == "corrected" else ()

    trained(tmp_path, trainer, f"task:{task}?agents=4", f"numerics={numerics}", "normalize=true", *memory)

    assert tree(tmp_path / "run" / task.title())["network"]["family"] == "torch"


IMITATION = [
    "ppo sort torch",
    "ppo goal corrected",
    "sac sort corrected",
    "sac goal torch",
    "poca seeing-team torch",
    "poca seeing-team corrected",
]


@pytest.mark.slow
@pytest.mark.parametrize("case", IMITATION)
def test_gail_and_cloning_read_demonstrations_with_buffer_and_goal_sensors(tmp_path, case):
    trainer, task, numerics = case.split()
    env, demo = f"task:{task}?agents=6", str(tmp_path / "expert.demo")
    record_expert(demo, make_env(env), 40)
    gail = {"demo_path": demo, "use_actions": True, "encoding_size": 4}
    blocks = {"reward_signals": {"extrinsic": {}, "gail": gail}, "behavioral_cloning": {"demo_path": demo}}

    log = trained(tmp_path, trainer, env, f"numerics={numerics}", **blocks)

    for tag in ("Losses/GAIL Loss", "Losses/Pretraining Loss", "Policy/GAIL Reward"):
        assert len(set(log[tag].values())) > 1
