import itertools

import numpy as np
import pytest

from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.core.types import PLAYER_SHIFT, BehaviorSpec, SensorSpec
from mlagents_tf.data.rollout import Rollout
from tests.data.reports import RUNNING, TERMINATED, TRUNCATED, report

BEHAVIOR = BehaviorSpec((SensorSpec((1,)),), branches=(1000,))
SECOND_PLAYER = 1 << PLAYER_SHIFT
AGENTS = [0, 1, 2, 7, SECOND_PLAYER, SECOND_PLAYER + 1]
FIELDS = ("obs_0", "memory", "prev_action", "discrete_action", "environment_rewards")


def decide(rollout):
    """The action is the observation, and the memory is the sum of the episode's observations."""
    seen = rollout.waiting["obs_0"]
    memory = rollout.waiting["memory"] + seen
    rollout.record({"discrete_action": seen.astype(np.int32), "recurrent_out": memory, "entropy": seen[:, 0]})


def listed(trajectories):
    """By agent: its steps as rows of `FIELDS`, the final observation, the ending and the episode's totals."""
    if trajectories is None:
        return {}
    rows = np.column_stack([trajectories.columns[name] for name in FIELDS])
    return {
        agent: (
            steps.tolist(),
            trajectories.final["obs_0"][index, 0],
            TERMINATED * trajectories.terminated[index] + TRUNCATED * trajectories.truncated[index],
            trajectories.episode_steps[index],
            trajectories.episode_returns[index],
        )
        for index, (agent, steps) in enumerate(
            zip(trajectories.agent_ids.tolist(), np.split(rows, trajectories.ends[:-1]))
        )
    }


class PlainRollout:
    """The same job with a list per agent."""

    def __init__(self, horizon):
        self.horizon, self.episodes, self.reported = horizon, {}, {}

    def step(self, rows):
        finished = {}
        for agent, seen, reward, status in sorted(rows, key=lambda row: row[3] == RUNNING):
            steps = self.episodes.get(agent, [])
            if steps:
                steps[-1][-1] = reward
                fresh = steps[self.reported[agent] :]
                if status != RUNNING or len(fresh) == self.horizon:
                    finished[agent] = fresh, seen, status, len(steps), sum(step[-1] for step in steps)
                    self.reported[agent] = len(steps)
            if status != RUNNING:
                self.episodes.pop(agent, None)
                continue
            if not steps:
                self.episodes[agent], self.reported[agent] = steps, 0
            steps.append([seen, sum(step[0] for step in steps), steps[-1][0] if steps else 0, seen, None])
        return finished

    def drop(self, player):
        self.episodes = {a: steps for a, steps in self.episodes.items() if a >> PLAYER_SHIFT != player}

    @property
    def unfinished_steps(self):
        return sum(len(steps) - self.reported[agent] for agent, steps in self.episodes.items())


def random_rows(rng, numbers):
    """Agents stay silent, end unseen, end twice, and end and begin again within one report."""
    rows = []
    for agent in AGENTS:
        statuses = [rng.choice([TERMINATED, TRUNCATED])] * rng.choice(3, p=[0.85, 0.12, 0.03])
        statuses += [RUNNING] * (rng.random() < 0.6)
        rows += [(agent, next(numbers), int(rng.integers(-9, 10)), status) for status in statuses]
    return [rows[index] for index in rng.permutation(len(rows))]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("horizon", [1, 3, 1000])
def test_any_schedule_of_agents_gives_the_trajectories_of_a_plain_list(seed, horizon, tmp_path):
    rng, numbers = np.random.default_rng(seed), itertools.count(1)
    rollout, plain, compared = Rollout(BEHAVIOR, horizon, memory_size=1), PlainRollout(horizon), 0
    for step in range(120):
        if step % 50 == 0:
            write_tree(tmp_path / "state.h5", rollout.state())
            rollout = Rollout(BEHAVIOR, horizon, memory_size=1)
            rollout.load_state(read_tree(tmp_path / "state.h5"))
        if rng.random() < 0.05:
            player = int(rng.integers(2))
            rollout.drop([player])
            plain.drop(player)
        rows = random_rows(rng, numbers)

        finished = listed(rollout.observe(report(rows)))
        if rollout.waiting:
            decide(rollout)

        assert finished == plain.step(rows)
        assert rollout.unfinished_steps == plain.unfinished_steps
        compared += len(finished)
    assert compared > 20


def two_steps(agents, **switches):
    """Agent i observes i + 1, then 10 times that."""
    rollout = Rollout(BEHAVIOR, 64, memory_size=1, **switches)
    for scale in (1, 10):
        rollout.observe(report([(agent, scale * (i + 1), 0, RUNNING) for i, agent in enumerate(agents)]))
        decide(rollout)
    return rollout.observe(report([(agent, 0, 0, TERMINATED) for agent in agents])).columns


@pytest.mark.parametrize(("mended", "stored"), [(True, [0, 1]), (False, [1, 11])])
def test_legacy_stores_the_memory_that_came_out_of_a_step(mended, stored):
    assert two_steps([5], store_input_memory=mended)["memory"][:, 0].tolist() == stored


@pytest.mark.parametrize(("mended", "previous"), [(True, [1, 2, 3, 4]), (False, [1, 1, 3, 3])])
def test_legacy_gives_every_agent_the_action_of_its_players_first(mended, previous):
    columns = two_steps([4, 2, SECOND_PLAYER + 1, SECOND_PLAYER], own_previous_action=mended)

    assert columns["prev_action"][:, 0].reshape(4, 2).tolist() == [[0, action] for action in previous]


def test_dropping_everyone_restarts_each_episode():
    rollout = Rollout(BEHAVIOR, 64, memory_size=1)
    rows = [(agent, 3, 0, RUNNING) for agent in AGENTS]
    rollout.observe(report(rows))
    decide(rollout)

    rollout.drop()

    assert rollout.observe(report(rows)) is None
    assert rollout.unfinished_steps == 0
    assert not rollout.waiting["memory"].any() and not rollout.waiting["prev_action"].any()


def test_compressed_cameras_stay_bytes():
    rollout = Rollout(BehaviorSpec((SensorSpec((2, 2, 1)),), continuous=1), 1)

    def seeing(shade):
        blind = report([(0, [], 0, RUNNING)])
        return blind._replace(observations=(np.full((1, 2, 2, 1), shade, np.uint8),))

    rollout.observe(seeing(200))
    rollout.record({"continuous_action": np.zeros((1, 1), np.float32)})
    finished = rollout.observe(seeing(201))

    assert set(finished.columns) == {"obs_0", "continuous_action", "environment_rewards"}
    for column, shade in ((finished.columns["obs_0"], 200), (finished.final["obs_0"], 201)):
        assert column.dtype == np.uint8 and (column == shade).all()


@pytest.mark.parametrize("saved", ["never", "with group rewards", "before they were kept"])
def test_group_rewards_are_trained_on_and_left_out_of_the_return(saved):
    def observe(reward, group_reward, status=RUNNING):
        steps = report([(0, 1, reward, status)])
        finished = rollout.observe(
            steps._replace(group_id=np.array([1]), group_reward=np.float32([group_reward]))
        )
        if rollout.waiting:
            decide(rollout)
        return finished

    rollout = Rollout(BEHAVIOR, 2, memory_size=1)
    observe(9, 90)
    observe(1, 10)
    if saved != "never":
        state, rollout = rollout.state(), Rollout(BEHAVIOR, 2, memory_size=1)
        if saved == "before they were kept":
            del state["steps"]["group_rewards"]
        rollout.load_state(state)
    first, last = observe(2, 20), observe(4, 40, TERMINATED)

    assert first.columns["environment_rewards"].tolist() == [1 if saved.startswith("before") else 11, 22]
    assert last.columns["environment_rewards"].tolist() == [44]
    assert "group_rewards" not in last.columns
    assert last.episode_returns.tolist() == [7]
