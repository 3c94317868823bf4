"""A group's reward is trained on and decides games, but is no part of an agent's return."""

import numpy as np
import pytest

from tests.run.runs import disturbed, section, summaries, train


def paid_by_group(task, group_reward):
    """The task, in which an agent earns nothing itself and its group gets `group_reward` at each ending."""

    def pay(report):
        for name, steps in report.steps.items():
            report.steps[name] = steps._replace(
                reward=np.zeros_like(steps.reward),
                group_id=np.ones_like(steps.agent_id),
                group_reward=np.float32(group_reward * steps.done),
            )

    return disturbed(task, dict.fromkeys(range(1000), pay))


def test_the_reported_return_and_the_lessons_leave_it_out(tmp_path):
    criteria = {"measure": "reward", "behavior": "Recall", "threshold": 1, "min_lesson_length": 2}
    lessons = [{"name": "a", "value": 3, "completion_criteria": criteria}, {"name": "b", "value": 4}]
    document = {"default_settings": section(), "environment_parameters": {"delay": {"curriculum": lessons}}}

    train(tmp_path / "run", env=paid_by_group("task:recall?agents=4", 5), document=document)

    log = summaries(tmp_path / "run" / "Recall")
    assert set(log["Policy/Extrinsic Reward"].values()) == {5}
    assert set(log["Environment/Cumulative Reward"].values()) == {0}
    assert [set(points.values()) for tag, points in log.items() if "Lesson" in tag] == [{0}]


@pytest.mark.parametrize("group_reward", [1, -1])
def test_it_decides_a_game_of_self_play(tmp_path, group_reward):
    document = {"default_settings": section() | {"max_steps": 200, "self_play": {"initial_elo": 1000}}}

    train(tmp_path / "run", env=paid_by_group("task:duel?agents=4", group_reward), document=document)

    (ratings,) = [points for tag, points in summaries(tmp_path / "run" / "Duel").items() if "ELO" in tag]
    assert np.sign(ratings[max(ratings)] - 1000) == group_reward
