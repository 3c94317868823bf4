"""Graphs that onnxruntime gets right and Unity gets wrong: we write none; the checker names each."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from mlagents_tf.export.onnx.exporter import export_onnx
from mlagents_tf.export.unity.checker import describe_model
from mlagents_tf.formats.onnx.model import Model, attribute
from tests.export.policies import random_policy
from tests.export.test_checker import NEW, OLD, first, named, put_before, sound


def exported(tmp_path, policy, unity, deterministic=False):
    return export_onnx(policy, tmp_path / "model.onnx", unity=unity, deterministic=deterministic)


@pytest.mark.parametrize("cell", [None, "gru"])
def test_a_single_branch_is_not_concatenated(tmp_path, cell):
    model = exported(tmp_path, random_policy("ppo", "hybrid", cell), "3.0", deterministic=True)

    assert named(model.nodes, "discrete_actions").op_type == "ArgMax"
    assert all(len(node.input) > 1 for node in model.nodes_of("Concat"))


@pytest.mark.parametrize(
    ("twin", "runs_on"), [("Identity", ["2.0", "2.3"]), ("ArgMax", ["2.0", "2.3"]), (None, NEW)]
)
def test_a_lone_concat_costs_sentis_only_if_both_outputs_are_the_same_argmax(twin, runs_on):
    model = sound(3, None, "hybrid")
    best, sampler = first(model, "ArgMax"), first(model, "Multinomial")
    for node in (best, sampler):
        if node.output[0] in ("discrete_actions", "deterministic_discrete_actions"):
            model.graph.node.append(helper.make_node("Concat", [f"{node.op_type}_0"], node.output, axis=1))
            node.output[0] = f"{node.op_type}_0"
    if twin:
        source = best.input if twin == "ArgMax" else ["deterministic_discrete_actions"]
        sampler.CopyFrom(helper.make_node(twin, source, sampler.output))

    assert describe_model(Model(model))["runs_on"] == runs_on


@pytest.mark.parametrize(("mean", "gemms"), [(0.5, 1), (300.0, 2)])
@pytest.mark.parametrize("encoder", ["vector", "simple"])
def test_a_normalizer_before_an_lstm_node_is_diagonal_gemms(tmp_path, encoder, mean, gemms):
    policy = random_policy("sac", "continuous", "lstm", encoder)
    policy.weights["running_mean"][0], policy.weights["running_variance"][0] = mean, 41 / mean**2

    model = exported(tmp_path, policy, "1.9")  # This also compares it with the policy.

    kernels = [numpy_helper.to_array(model.constant_tensor(n.input[1])) for n in model.nodes_of("Gemm")]
    assert [np.count_nonzero(kernel) for kernel in kernels if kernel.shape == (5, 5)] == [5] * gemms
    assert not model.nodes_of("Sub", "Div")


@pytest.mark.parametrize(("memory_size", "runs_on"), [(8, ["0.15", "1.0"]), (10, OLD)])
@pytest.mark.parametrize("op", ["Sub", "Div", "Mul"])
def test_a_normalizer_wider_than_its_lstm_costs_barracuda_1_3(tmp_path, op, memory_size, runs_on):
    policy = random_policy("ppo", "continuous", "lstm", normalize=False, memory_size=memory_size)
    model = exported(tmp_path, policy, "1.9").proto
    model.graph.initializer.append(numpy_helper.from_array(np.ones(5, np.float32), "statistic"))
    put_before(model, first(model, "Gemm"), op, "statistic")

    assert describe_model(Model(model))["runs_on"] == runs_on


@pytest.mark.parametrize("cell", [None, "lstm"])
def test_masks_are_summed_without_a_broadcast(cell):
    model = Model(sound(2, cell))
    divisors = [next(n for n in model.nodes if div.input[1] in n.output) for div in model.nodes_of("Div")]

    assert [node.op_type for node in divisors] == ["Gemm", "Gemm"]


@pytest.mark.parametrize("op", ["Div", "Sub"])
def test_a_broadcast_sum_is_silently_wrong_on_barracuda_0_6(op):
    model = sound(2, None)
    division = first(model, "Div")
    total = named(model.graph.node, division.input[1])
    total.CopyFrom(helper.make_node("ReduceSum", total.input[:1], total.output, axes=[1], keepdims=1))
    division.op_type = op

    verdict = describe_model(Model(model))

    assert list(verdict["fails_on"]) == ["0.15"]
    assert ["several agents" in reason for reason in verdict["silent_failures"]] == [True]


def actions_with_noise(proto, noise):
    """The sampled actions of one agent that observes ones, if the model's draw gives `noise`."""
    model = onnx.ModelProto.FromString(proto.SerializeToString())
    draw = first(model, "RandomNormalLike")
    draw.CopyFrom(helper.make_node("Constant", [], draw.output, value=numpy_helper.from_array(noise)))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    feed = {port.name: np.ones((1, *port.shape[1:]), np.float32) for port in session.get_inputs()}
    return session.run(["continuous_actions" if "obs_0" in feed else "action"], feed)[0]


@pytest.mark.parametrize(("cell", "unity"), [(None, "2.3"), ("lstm", "2.3"), (None, "1.0")])
def test_the_first_noise_value_moves_no_action_and_each_other_moves_one(tmp_path, cell, unity):
    model = exported(tmp_path, random_policy("sac", "continuous", cell), unity).proto
    still = actions_with_noise(model, np.zeros((1, 3), np.float32))

    moved = [actions_with_noise(model, row[None]) != still for row in np.eye(3, dtype=np.float32)]

    assert np.vstack(moved).tolist() == [[False, False], [True, False], [False, True]]


@pytest.mark.parametrize("fault", ["no slice", "slice from the start"])
def test_noise_that_keeps_its_first_value_draws_a_caution(fault):
    model = sound(3, None, "continuous")
    noise = first(model, "RandomNormalLike").output[0]
    reader = next(node for node in model.graph.node if noise in node.input)
    assert attribute(reader, "starts") == [1]
    bounds = {} if fault == "no slice" else {"axes": [1], "starts": [0], "ends": [2]}
    reader.CopyFrom(helper.make_node("Slice" if bounds else "Identity", [noise], reader.output, **bounds))

    verdict = describe_model(Model(model))

    assert verdict["runs_on"] == NEW
    assert ["biased" in reason for reason in verdict["cautions"]] == [True]
