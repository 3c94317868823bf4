"""The tasks whose teams are groups."""

import numpy as np
import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.envs.tasks.catalog import make_task
from mlagents_tf.envs.tasks.task import discrete_actions
from mlagents_tf.inference.episodes import EpisodeReturns
from tests.envs.playing import idle, mean_group_return, random_policy, reports, scripted

TEAM, LEAVE = "Team?team=0", 3


@pytest.mark.parametrize(("task", "chance"), [("team", 0.16), ("team-duel", 0)])
def test_scores_span_the_documented_range(task, chance):
    scores = [
        mean_group_return(make_task(f"task:{task}?agents=30000"), policy, 20)
        for policy in (random_policy(), scripted)
    ]

    assert scores == pytest.approx([chance, 1], abs=0.025)


@pytest.mark.parametrize(("task", "sizes"), [("team", [3]), ("team-duel", [2, 1])])
def test_each_decision_gets_one_row_and_a_group_restarts_whole(task, sizes):
    env = make_task(f"task:{task}")
    first, restarts = env.reset(), 0
    deciding = {name: steps.agent_id for name, steps in first.steps.items()}
    groups = np.concatenate([steps.group_id for steps in first.steps.values()])
    assert np.bincount(groups).tolist() == [0, *np.repeat(sizes, 4)]
    assert sorted(np.concatenate(list(deciding.values()))) == list(range(12))

    for report in reports(env, random_policy(), 100, first):
        for (name, steps), size in zip(report.steps.items(), sizes, strict=True):
            ended = np.arange(len(steps.done)) < steps.done.sum()
            assert (steps.done == ended).all() and not (steps.terminated & steps.truncated).any()
            is_new = ~ended & np.isin(steps.agent_id, steps.agent_id[ended])
            is_new |= ~np.isin(steps.agent_id, deciding[name])
            assert sorted(steps.agent_id[~is_new]) == sorted(deciding[name])
            assert set(np.bincount(steps.group_id[is_new])) <= {0, size}
            assert not steps.total_reward[is_new].any()
            deciding[name], restarts = steps.agent_id[~ended], restarts + is_new.sum()
    assert restarts


def test_the_keys_holder_leaves_before_its_group_earns_anything():
    env = make_task("task:team?agents=3")
    (first,) = reports(env, scripted, 1)
    holder = first.steps[TEAM].vector[:, 3].argmax()
    assert first.steps[TEAM].action_mask[:, LEAVE].tolist() == [agent == holder for agent in range(3)]
    others = [agent for agent in range(3) if agent != holder]

    opening, *middle, last = (report.steps[TEAM] for report in reports(env, scripted, 5, first))

    assert (opening.agent_id.tolist(), opening.terminated.tolist()) == ([holder, *others], [1, 0, 0])
    assert opening.reward == pytest.approx([-0.05, 0, 0]) and not opening.group_reward.any()
    assert [(each.agent_id.tolist(), each.group_reward.tolist()) for each in middle] == [
        (others, [0.25] * 2)
    ] * 3
    assert (last.agent_id.tolist(), last.terminated.tolist()) == ([*others, 0, 1, 2], [1, 1, 0, 0, 0])


def test_a_shut_gate_pays_nothing_and_only_the_key_opens_it():
    env = make_task("task:team?agents=3")
    assert mean_group_return(env, idle, 6) == 0

    played = reports(env, lambda *_: {TEAM: discrete_actions(np.full(3, LEAVE))}, 2)

    assert [report.steps[TEAM].terminated.sum() for report in played] == [0, 1]


def test_a_duel_is_won_and_lost_by_group_rewards_alone():
    rows = (report.steps.values() for report in reports(make_task("task:team-duel?agents=3"), scripted, 20))
    pair, single = next(teams for teams in rows if all(steps.done.any() for steps in teams))

    assert (pair.group_reward.tolist(), single.group_reward.tolist()) == ([1, 1, 0, 0], [-1, 0])
    assert not pair.reward.any() and not single.reward.any()


def test_agents_must_fill_their_areas():
    with pytest.raises(InputError, match=r"4 agents do not make whole areas of 3\. Use 6"):
        make_task("task:team?agents=4")


def test_evaluation_keeps_an_agents_return_apart_from_its_groups():
    env, counted = make_task("task:team?agents=3"), EpisodeReturns(3)
    first = env.reset()

    for now, report in enumerate([first, *reports(env, scripted, 6, first)]):
        counted.add(TEAM, report.steps[TEAM], now)

    assert counted.returns == pytest.approx([-0.05, 0, 0])
    assert counted.group_returns == [1, 1]  # The agent that left early never saw what its group earned.


def test_a_lost_player_does_not_hold_its_groups_open():
    env, counted = make_task("task:team?agents=3"), EpisodeReturns(3)
    first = env.reset()
    before = first.steps[TEAM]
    counted.add(TEAM, before._replace(agent_id=before.agent_id + 100), 0)
    counted.drop_lost([0], 0)

    for now, report in enumerate([first, *reports(env, scripted, 6, first)]):
        counted.add(TEAM, report.steps[TEAM], now)

    assert counted.group_returns == [1, 1]
