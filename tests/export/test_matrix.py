"""Every kind of policy, for every target, against the actor that training uses."""

import itertools
from contextlib import closing

import numpy as np
import onnx
import pytest

from mlagents_tf.data.columns import observation_columns
from mlagents_tf.export.onnx.exporter import export_onnx
from mlagents_tf.inference.actor import Actor
from tests.export.policies import ACTIONS, SENSORS, Runner, random_policy

CAMERAS = [name for name in SENSORS if name != "vector"]
TARGETS = [(cell, unity) for cell in (None, "lstm") for unity in ("1.9", "3.0")] + [("gru", "3.0")]
# With vectors, every combination. With cameras, every encoder, cell and target, the heads taking turns.
HEADS = list(itertools.product(("ppo", "sac"), ACTIONS))
CASES = [(*head, cell, "vector", unity) for head in HEADS for cell, unity in TARGETS] + [
    (*head, cell, encoder, unity)
    for head, (encoder, (cell, unity)) in zip(itertools.cycle(HEADS), itertools.product(CAMERAS, TARGETS))
]
VERSION_3_OPS = """Abs Add ArgMax Cast Concat Constant Conv Div Elu Exp Gemm Identity Log Max MaxPool Min Mul
    Multinomial RandomNormalLike Relu Reshape Sigmoid Slice Softmax Sub Tanh"""


def random_masks(branches, agents, rng):
    draws = [rng.random((agents, size)) for size in branches]
    allowed = [(draw > 0.4) | (draw == draw.max(axis=1, keepdims=True)) for draw in draws]
    return np.hstack([np.zeros((agents, 0)), *allowed]).astype(np.float32)


def actor_inputs(actor, sensors, masks, memory, previous):
    return {
        **observation_columns(sensors),
        **{"action_mask": masks, "memory": memory, "prev_action": previous},
        **actor.draw_noise(len(masks), None),
    }


def assert_follows_the_rules(path, version):
    model = onnx.load(path)
    nodes, ports = model.graph.node, [*model.graph.input, *model.graph.output]
    ops = {node.op_type for node in nodes}
    assert [opset.version for opset in model.opset_import] == [9]
    assert model.producer_name != "tf2onnx"
    assert not any(":" in port.name for port in ports)
    assert all(port.type.tensor_type.shape.dim[0].dim_param for port in model.graph.input)
    assert {port.type.tensor_type.elem_type for port in model.graph.input} == {onnx.TensorProto.FLOAT}
    assert {"version_number", "memory_size"} <= {n.output[0] for n in nodes if n.op_type == "Constant"}
    extra = set() if version == 3 else {"LSTM", "Squeeze", "Unsqueeze"}
    assert ops <= set(VERSION_3_OPS.split()) | extra
    makers = {node.output[0]: node.op_type for node in nodes}
    for node in nodes:
        attributes = {entry.name: onnx.helper.get_attribute_value(entry) for entry in node.attribute}
        assert "auto_pad" not in attributes
        assert node.op_type != "Concat" or len(node.input) > 1
        if node.op_type == "Slice":
            assert attributes["axes"] == [1] and 0 <= attributes["starts"][0] < attributes["ends"][0] < 100
        if node.op_type == "Gemm":
            assert len(node.input) == 3 and not attributes
            assert version == 3 or makers.get(node.input[0]) not in ("Concat", "Slice")


@pytest.mark.parametrize(("trainer", "actions", "cell", "encoder", "unity"), CASES)
def test_a_model_acts_as_its_policy_does(tmp_path, trainer, actions, cell, encoder, unity):
    policy, path = random_policy(trainer, actions, cell, encoder), tmp_path / "model.onnx"
    behavior, size, rng = policy.spec.behavior, policy.spec.memory_size, np.random.default_rng(1)
    export_onnx(policy, path, unity=unity, deterministic=True)
    assert_follows_the_rules(path, 3 if unity == "3.0" else 2)
    model, actor = Runner(path), Actor.restore(policy)

    with closing(actor.session):
        for agents in (1, 5):
            model_memory = memory = np.zeros((agents, size), np.float32)
            previous = np.zeros((agents, len(behavior.branches)), np.int32)
            for _ in range(20):
                sensors = [rng.random((agents, *sensor.shape), np.float32) for sensor in behavior.sensors]
                sensors = [sensor if sensor.ndim == 4 else 8 * sensor - 4 for sensor in sensors]
                masks = random_masks(behavior.branches, agents, rng)
                expected = actor.act(actor_inputs(actor, sensors, masks, memory, previous))
                actual = model(sensors, masks, model_memory, previous)

                pairs = []
                if behavior.continuous:
                    pairs.append(
                        (actual.get("continuous_actions", actual.get("action")), "continuous_action")
                    )
                if behavior.branches:
                    name = "discrete_action" if unity == "3.0" else "discrete_log_probs"
                    pairs.append((actual.get("discrete_actions", actual.get("action")), name))
                    previous = expected["discrete_action"]
                if cell:
                    model_memory, tail = np.split(actual["recurrent_out"].reshape(agents, -1), [size], axis=1)
                    pairs.append((model_memory, "recurrent_out"))
                    memory = expected["recurrent_out"]
                    assert np.array_equal(tail, previous if unity == "3.0" else previous[:, :0])
                for value, name in pairs:
                    np.testing.assert_allclose(value, expected[name], atol=1e-5, rtol=0, err_msg=name)


@pytest.mark.parametrize(("trainer", "unity"), [("ppo", "3.0"), ("sac", "3.0"), ("sac", "1.9")])
def test_sampled_actions_have_the_policys_distribution(tmp_path, trainer, unity):
    policy, draws, path = random_policy(trainer, "hybrid", "lstm"), 20_000, tmp_path / "model.onnx"
    export_onnx(policy, path, unity=unity)
    assert_follows_the_rules(path, 3 if unity == "3.0" else 2)
    sensors = [np.ones((draws, 3), np.float32), np.zeros((draws, 2), np.float32)]
    masks = np.tile(np.float32([1, 0, 1, 1]), (draws, 1))
    memory, previous = np.zeros((draws, 6), np.float32), np.ones((draws, 1), np.int32)
    actor = Actor.restore(policy)
    with closing(actor.session):
        noise = actor.draw_noise(draws, np.random.default_rng(0))
        expected = actor.act(actor_inputs(actor, sensors, masks, memory, previous) | noise)

    actual = Runner(path)(sensors, masks, memory, previous)

    for statistic in (np.mean, np.std):
        found = statistic(actual["continuous_actions"], axis=0)
        assert found == pytest.approx(statistic(expected["continuous_action"], axis=0), abs=0.03)
    if unity == "3.0":
        frequencies = np.bincount(actual["discrete_actions"][:, 0], minlength=4) / draws
        assert frequencies[1] == 0
        assert frequencies == pytest.approx(np.exp(expected["discrete_log_probs"][0]), abs=0.02)
        assert np.array_equal(actual["recurrent_out"][:, 0, -1:], actual["discrete_actions"])


def test_a_mask_holds_against_a_certain_choice(tmp_path):
    export_onnx(random_policy(scale=30), tmp_path / "model.onnx")
    rng = np.random.default_rng(0)
    masks = random_masks((3, 2), 5000, rng)

    actual = Runner(tmp_path / "model.onnx")([rng.normal(size=(5000, 3)), rng.normal(size=(5000, 2))], masks)

    for name in ("discrete_actions", "deterministic_discrete_actions"):
        assert np.take_along_axis(masks, actual[name] + [0, 3], axis=1).all()
