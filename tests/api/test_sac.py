import numpy as np
import pytest
import tensorflow as tf

import mlagents_tf
from mlagents_tf import BehaviorSpec, InputError, SACOptimizer, SensorSpec

BEHAVIOR = BehaviorSpec((SensorSpec((3,)),), continuous=2, branches=(2,))


def settings(**overrides):
    memory = {"network_settings.memory": {"memory_size": 4, "sequence_length": 2}}
    small = {"trainer_type": "sac", "hidden_units": 4, "num_layers": 1, "normalize": True}
    return mlagents_tf.load_config(overrides=small | memory | overrides).for_behavior("Any")


def batch(rows=6):
    rng = np.random.default_rng(0)
    shapes = {"obs_0": [3], "next_obs_0": [3], "continuous_action": [2], "environment_rewards": []}
    columns = {name: rng.uniform(-1, 1, (rows, *shape)) for name, shape in shapes.items()}
    return columns | {"discrete_action": rng.integers(2, size=(rows, 1)), "done": np.zeros(rows)}


@pytest.mark.parametrize(
    "overrides",
    [
        pytest.param({"numerics": "torch", "network_settings.memory": None}, marks=pytest.mark.slow),
        pytest.param({"numerics": "corrected", "burn_in": 2}, marks=pytest.mark.slow),
        {"network_settings.memory": None},
    ],
)
def test_updates_in_the_session_lower_the_q_loss(overrides):
    with SACOptimizer(BEHAVIOR, settings(**overrides)) as optimizer:
        feed = optimizer.construct_feed_dict(batch())

        losses = [optimizer.tf_session.run(optimizer.update_dict["Losses/Q1 Loss"], feed) for _ in range(10)]

        assert losses[-1] < losses[0]
        if not optimizer.m_size:  # It traces the update again, which takes seconds with a memory.
            assert optimizer.update(batch())["Losses/Q1 Loss"] < losses[0]
        assert isinstance(optimizer.target_network, mlagents_tf.SACTargetNetwork)
        with pytest.raises(InputError, match="lacks done"):
            optimizer.construct_feed_dict({name: each for name, each in batch().items() if name != "done"})
        with pytest.raises(InputError, match=r"has shape \[6, 1\], but must have \[6\]"):
            optimizer.construct_feed_dict(batch() | {"environment_rewards": np.zeros((6, 1))})


@pytest.mark.parametrize("numerics", ["legacy", "torch"])
@pytest.mark.parametrize(
    ("name", "width"), [("SACNetwork", 4), ("SACPolicyNetwork", 12), ("SACTargetNetwork", 4)]
)
def test_each_network_is_built_alone_and_called(name, width, numerics):
    network = getattr(mlagents_tf, name).from_settings(BEHAVIOR, settings(numerics=numerics))

    with network.graph.as_default(), network.tf_session as session:
        inputs = {"obs_0": tf.ones((6, 3)), "continuous_action": tf.zeros((6, 2))}
        values, memories = session.run(network(inputs, tf.zeros((3, width)), 2))

    assert values["extrinsic"].shape == (6, 1) and memories.shape == (6, width)
    np.testing.assert_allclose(memories[0], memories[2], atol=1e-6)  # Each sequence starts afresh.
    assert not np.allclose(memories[0], memories[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, settings()), "`behavior` is None"),
        ((BehaviorSpec((SensorSpec(3),), 1), settings()), "shape` is 3"),
        ((BEHAVIOR, {}), "`settings` is of type dict"),
        ((BEHAVIOR, settings(trainer_type="ppo")), "Set it to sac"),
    ],
)
def test_wrong_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        SACOptimizer(*arguments)
