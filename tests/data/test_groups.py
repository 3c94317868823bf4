import json
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.core.types import BehaviorSpec, SensorSpec, Steps
from mlagents_tf.data.buffer import NO_ROW, Buffer
from mlagents_tf.data.groups import GroupRollout

RECORDED = json.loads(Path(__file__).with_name("groups.json").read_bytes())
BEHAVIOR = BehaviorSpec((SensorSpec((1,)),), continuous=1)


def make_rollout(posts_first):
    return GroupRollout(BEHAVIOR, RECORDED["time_horizon"], posts_first=posts_first)


def play(rollout, messages):
    """A record's observation, both its rewards and the action that answers it all equal its number."""
    finished = []
    for message in messages:
        fields = {key: np.array([record[key] for record in message]) for key in message[0]}
        number, timed_out = fields["record"].astype(np.float32), fields["max_step_reached"]
        ends, masks = (fields["done"] & ~timed_out, timed_out), np.zeros((len(number), 0), np.float32)
        steps = Steps(fields["id"], (number[:, None],), number, *ends, masks, fields["group_id"], number)
        finished += [each] if (each := rollout.observe(steps)) else []
        if rollout.waiting:
            rollout.record({"pre_action": rollout.waiting["obs_0"]})
    return finished


def described(batches):
    """In the recording's form."""
    found = []
    for batch in batches:
        columns, final = batch.columns, batch.final
        assert np.array_equal(columns["teammate_pre_action"], columns["teammate_obs_0"])
        for index, end in enumerate(batch.ends):
            steps = []
            for row in range(end - batch.lengths[index], end):
                team = zip(
                    *(columns[f"teammate_{name}"][row].ravel() for name in ("obs_0", "rewards", "done"))
                )
                teammates = [
                    {"obs": obs, "reward": reward, "done": bool(done)} for obs, reward, done in team if obs
                ]
                assert len(teammates) == columns["teammates"][row]
                reward = columns["environment_rewards"][row] / 2
                steps.append({"obs": columns["obs_0"][row, 0], "reward": reward, "teammates": teammates})
            latest = final["teammate_obs_0"][index, : int(final["teammates"][index]), 0].tolist()
            ending = {
                "done": batch.done[index],
                "max_step": batch.truncated[index],
                "next_teammate_obs": latest,
            }
            found.append({"steps": steps, "next_obs": final["obs_0"][index, 0], **ending})
    return in_order(found)


def in_order(trajectories):
    for each in trajectories:
        each["next_teammate_obs"].sort()
        for step in each["steps"]:
            step["teammates"].sort(key=lambda teammate: teammate["obs"])
    return trajectories


def test_trajectories_are_those_of_the_official_collector():
    assert described(play(make_rollout(False), RECORDED["messages"])) == in_order(RECORDED["trajectories"])


def test_with_t4_mended_an_agent_that_dies_sees_the_present_step_and_no_reward_twice():
    trajectories = described(play(make_rollout(True), RECORDED["messages"]))

    dying = trajectories[0]
    assert [(each["obs"], each["reward"]) for each in dying["steps"][-1]["teammates"]] == [(7, 14), (9, 15)]
    assert dying["next_teammate_obs"] == [14, 15]
    beside_a_silent_teammate = next(each for each in trajectories if each["steps"][0]["obs"] == 4)
    assert [step["teammates"][0]["reward"] for step in beside_a_silent_teammate["steps"]] == [11, 0, 21]


def test_the_groups_return_is_kept_apart_from_the_agents():
    first = play(make_rollout(False), RECORDED["messages"])[0]

    assert (first.episode_returns.tolist(), first.episode_group_returns.tolist()) == ([8 + 13], [8 + 13])


@pytest.mark.parametrize("posts_first", [False, True])
@pytest.mark.parametrize("stop", range(1, len(RECORDED["messages"])))
def test_a_saved_rollout_goes_on_as_if_unbroken(tmp_path, posts_first, stop):
    before, after = make_rollout(posts_first), make_rollout(posts_first)
    finished = play(before, RECORDED["messages"][:stop])
    write_tree(tmp_path / "state.h5", before.state())
    after.load_state(read_tree(tmp_path / "state.h5"))

    finished += play(after, RECORDED["messages"][stop:])

    assert described(finished) == described(play(make_rollout(posts_first), RECORDED["messages"]))


@pytest.mark.parametrize("seed", range(5))
def test_as_agents_join_and_leave_the_buffer_keeps_each_steps_teammates(seed):
    rng, numbers, messages = np.random.default_rng(seed), iter(range(1, 1000)), []
    for moment in range(20):
        agents = np.flatnonzero(rng.random(2 + moment // 3) < 0.8).tolist() or [0]
        messages.append(
            [
                {
                    "record": next(numbers),
                    "id": id,
                    "group_id": 1,
                    "done": rng.random() < 0.2,
                    "max_step_reached": False,
                }
                for id in agents
            ]
        )
    batches, buffer = play(make_rollout(False), messages), Buffer(8, 1, True)
    for batch in [*batches, batches[0]]:
        buffer.append(batch, np.full(len(batch.lengths), NO_ROW))

    stored = buffer.read_all(np.arange(len(buffer)))
    sums = np.concatenate(
        [each.columns["teammate_obs_0"].sum(axis=(1, 2)) for each in [*batches, batches[0]]]
    )
    assert stored["teammate_obs_0"].shape[1] > batches[0].columns["teammate_obs_0"].shape[1]
    assert stored["teammate_obs_0"].sum(axis=(1, 2)).tolist() == sums.tolist()
    assert np.array_equal(stored["teammate_pre_action"], stored["teammate_obs_0"])
    assert np.count_nonzero(stored["teammate_obs_0"], axis=(1, 2)).tolist() == stored["teammates"].tolist()
