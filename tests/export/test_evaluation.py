import dataclasses

import numpy as np
import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PLAYER_SHIFT, BehaviorSpec, PolicySpec, SavedPolicy, SensorSpec, Steps
from mlagents_tf.envs.make import make_env
from mlagents_tf.export.onnx.exporter import export_onnx
from mlagents_tf.export.onnx.graph import build_model
from mlagents_tf.formats.legacy.frozen import write_frozen_graph
from mlagents_tf.formats.onnx.model import Model
from mlagents_tf.inference.episodes import EpisodeReturns, Evaluation, play
from mlagents_tf.inference.onnx_policy import OnnxPolicy, mismatch
from mlagents_tf.tools.evaluation import open_policy
from tests.export.policies import random_policy


def recalling_policy():
    """Solves task:recall: one LSTM unit sums cue 1 less cue 0, and its sign picks the answer."""
    encoder, cell = np.zeros((36, 2)), np.zeros((2 + 5 + 1, 4))
    encoder[[0, 1], [0, 1]] = 10
    cell[:2, 1] = -1, 1
    weights = {
        "policy/main_graph_0/hidden_0/kernel": encoder,
        "policy/main_graph_0/hidden_0/bias": np.zeros(2),
        "lstm_policy/rnn/basic_lstm_cell/kernel": cell,
        "lstm_policy/rnn/basic_lstm_cell/bias": [20, 0, 20, 20],
        "policy/dense/kernel": [[0, -40, 40, 0, 0]],
    }
    spec = PolicySpec(
        BehaviorSpec((SensorSpec((36,)),), branches=(5,)), "ppo", 2, 1, memory_size=2, squashed=False
    )
    return SavedPolicy(spec, {name: np.array(value, np.float32) for name, value in weights.items()})


def steps(agents, done=(), reward=1.0):
    count = len(agents)
    terminated = np.isin(np.arange(count), done)
    vector, masks = np.ones((count, 5), np.float32), np.ones((count, 4), np.float32)
    observations = vector[:, :3], vector[:, 3:]
    return Steps(
        np.array(agents), observations, np.full(count, reward), terminated, terminated & False, masks
    )


@pytest.mark.parametrize("source", ["1.0", "3.0", "frozen"])
@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])
def test_a_policy_that_needs_its_memory_scores_in_full(tmp_path, source, rng):
    if source == "frozen":
        write_frozen_graph(recalling_policy(), path := tmp_path / "frozen_graph_def.pb")
    else:
        export_onnx(recalling_policy(), path := tmp_path / "Recall.onnx", unity=source)

    result = play(make_env("task:recall?jitter=5"), open_policy(path, None), None, 60, rng)

    assert result.to_dict() == {
        "behavior": "Recall",
        "episodes": 60,
        "mean_return": 1.0,
        "interval": [1.0, 1.0],
    }


def test_a_model_of_another_agent_is_refused(tmp_path):
    export_onnx(recalling_policy(), tmp_path / "Recall.onnx")
    with pytest.raises(InputError, match="cannot play Reach"):
        play(make_env("task:reach"), open_policy(tmp_path / "Recall.onnx", None), None, 1, None)


def test_split_sensors_need_a_model_exported_for_them():
    policy = random_policy()
    joined = dataclasses.replace(policy.spec.behavior, sensors=(SensorSpec((5,)),))

    assert "--sensors" in mismatch(Model(build_model(policy, 3, False)), joined)
    assert mismatch(Model(build_model(policy, 2, False)), joined) is None


@pytest.mark.parametrize("version", [2, 3])
def test_a_memory_follows_its_agent_and_ends_with_the_episode(version):
    policy = random_policy("ppo", "hybrid", "lstm")
    onnx_policy = OnnxPolicy(Model(build_model(policy, version, False)), policy.spec.behavior, None)

    first = onnx_policy.act(steps([7])).continuous[0]
    newcomer, second = onnx_policy.act(steps([3, 7])).continuous
    restarted, follower = onnx_policy.act(steps([7, 7, 3], done=[0])).continuous

    assert newcomer == pytest.approx(first, abs=1e-6) and restarted == pytest.approx(first, abs=1e-6)
    assert follower == pytest.approx(second, abs=1e-6) and second != pytest.approx(first, abs=1e-3)


def test_a_seed_repeats_the_draws():
    policy = random_policy("ppo", "hybrid")
    model = Model(build_model(policy, 3, False))

    def draws(seed):
        return np.hstack(
            OnnxPolicy(model, policy.spec.behavior, np.random.default_rng(seed)).act(steps(range(20)))
        )

    assert np.array_equal(draws(1), draws(1)) and not np.array_equal(draws(1), draws(2))


def test_short_episodes_do_not_crowd_out_a_long_one():
    counted = EpisodeReturns(3)
    counted.add("A", steps([1, 2], reward=100.0), 0)  # No action has earned this.
    for now in range(1, 10):
        counted.add("A", steps([1, 1, 2], done=[0]), now)
    assert counted.returns == [1, 1]

    counted.add("A", steps([2], done=[0]), 10)
    assert counted.returns == [1, 1, 10]


def test_a_lost_players_episode_is_replaced():
    counted = EpisodeReturns(1)
    counted.add("A", steps([1 << PLAYER_SHIFT]), 0)
    counted.drop_lost([1], 1)
    counted.add("A", steps([2 << PLAYER_SHIFT]), 1)
    counted.add("A", steps([2 << PLAYER_SHIFT], done=[0], reward=4.0), 2)

    assert counted.returns == [4]


def test_the_interval_is_students():
    assert Evaluation("A", [1.0, 2.0, 3.0], [1, 1, 1]).interval == pytest.approx(
        [2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5], abs=1e-4
    )
    assert Evaluation("A", [1.0], [1]).interval is None
