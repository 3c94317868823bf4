"""The torch family's networks, for every target, against the actor that training uses."""

import itertools
from contextlib import closing

import numpy as np
import pytest

from mlagents_tf.export.onnx.exporter import export_onnx
from mlagents_tf.export.unity.checker import describe_model
from mlagents_tf.inference.actor import Actor
from tests.export.policies import ACTIONS, SENSORS, SETS_AND_GOALS, Runner, random_policy
from tests.export.test_matrix import random_masks

HEADS = list(itertools.product(("ppo", "sac", "poca"), ACTIONS))
TARGETS = [*itertools.product((None, "lstm"), ("1.9", "2.3", "3.0")), ("gru", "2.3"), ("gru", "3.0")]
QUICK = [
    ("ppo", "continuous", None, "vector", "1.0"),
    ("ppo", "discrete", "lstm", "simple", "1.0"),
    ("sac", "discrete", None, "simple", "0.15"),
    ("sac", "hybrid", "lstm", "resnet", "3.0"),
    ("poca", "discrete", "lstm", "buffer", "2.3"),
    ("sac", "hybrid", "gru", "everything", "3.0"),
    ("ppo", "hybrid", "lstm", "everything", "1.9"),
    ("ppo", "continuous", None, "only buffers", "3.0"),
    ("sac", "continuous", None, "goal", "2.0"),
]
# Every set of sensors, cell and target, the heads taking turns.
SLOW = [
    pytest.param(*head, cell, sensors, unity, marks=pytest.mark.slow)
    for head, (sensors, (cell, unity)) in zip(
        itertools.cycle(HEADS), itertools.product([*SENSORS, *SETS_AND_GOALS], TARGETS)
    )
]


def torch_policy(*arguments, **changes):
    return random_policy(*arguments, family="torch", **changes)


def observe(sensor, agents, rng):
    values = rng.random((agents, *sensor.shape), np.float32)
    if sensor.kind == "entities":
        return (2 * values - 1) * rng.choice(np.float32([1, 0, 0.01]), (agents, sensor.shape[0], 1))
    return values if sensor.is_camera else 8 * values - 4


def assert_acts_as(policy, path, unity):
    behavior, rng, version = policy.spec.behavior, np.random.default_rng(1), 3 if unity >= "2" else 2
    model, actor = Runner(path, scrambles=unity < "3"), Actor.restore(policy)
    with closing(actor.session):
        for agents in (1, 5):
            model_memory = memory = np.zeros((agents, policy.spec.memory_size), np.float32)
            for _ in range(10):
                sensors = [observe(sensor, agents, rng) for sensor in behavior.sensors]
                masks = random_masks(behavior.branches, agents, rng)
                inputs = {f"obs_{index}": sensor for index, sensor in enumerate(sensors)}
                inputs |= {"action_mask": masks, "memory": memory} | actor.draw_noise(agents, None)
                expected, actual = actor.act(inputs), model(sensors, masks, model_memory)

                found = {}
                if behavior.continuous:
                    found["continuous_action"] = actual.get("continuous_actions", actual.get("action"))
                if behavior.branches:
                    name = "discrete_action" if version == 3 else "discrete_log_probs"
                    found[name] = actual.get("discrete_actions", actual.get("action"))
                if policy.spec.memory_size:
                    model_memory = found["recurrent_out"] = actual["recurrent_out"].reshape(agents, -1)
                    memory = expected["recurrent_out"]
                for name, value in found.items():
                    np.testing.assert_allclose(value, expected[name], atol=1e-5, rtol=0, err_msg=name)


@pytest.mark.parametrize(("trainer", "actions", "cell", "sensors", "unity"), QUICK + SLOW)
def test_a_model_acts_as_its_policy_does(tmp_path, trainer, actions, cell, sensors, unity):
    policy = torch_policy(trainer, actions, cell, sensors)

    model = export_onnx(policy, tmp_path / "model.onnx", unity=unity, deterministic=True)

    assert unity in describe_model(model)["runs_on"]
    assert (model.family, model.memory_size) == ("torch", policy.spec.memory_size)
    assert "prev_action" not in model.inputs
    assert_acts_as(policy, tmp_path / "model.onnx", unity)
