"""Each test breaks one rule in a sound model, and names the packages that this must cost."""

import contextlib
import functools

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from mlagents_tf.core.errors import InputError
from mlagents_tf.export.onnx.graph import build_model
from mlagents_tf.export.unity.checker import describe_model, describe_model_file
from mlagents_tf.formats.onnx.model import Model
from tests.export.policies import random_policy

OLD, NEW = ["0.15", "1.0", "1.9"], ["2.0", "2.3", "3.0", "4.0"]


@functools.cache
def sound_bytes(version, cell="lstm", actions="discrete", encoder="match3"):
    return build_model(random_policy("ppo", actions, cell, encoder), version, False).SerializeToString()


def sound(*arguments, **options):
    return onnx.load_model_from_string(sound_bytes(*arguments, **options))


def first(model, op):
    return next(node for node in model.graph.node if node.op_type == op)


def named(values, name):
    return next(value for value in values if value.name == name)


def put_before(model, node, op, *more, **attributes):
    inserted = helper.make_node(op, [node.input[0], *more], [f"new_{op}"], **attributes)
    node.input[0] = inserted.output[0]
    model.graph.node.insert(list(model.graph.node).index(node), inserted)


def flattening(model):
    maps = [node.output[0] for node in model.graph.node if node.op_type == "Elu"][-1]
    return next(node for node in model.graph.node if maps in node.input)


def rank_2_memory(model):
    del named(model.graph.input, "recurrent_in").type.tensor_type.shape.dim[1]


def rank_2_memory_output(model):
    model.graph.initializer.append(numpy_helper.from_array(np.array([-1, 8]), "flat"))
    named(model.graph.node, "recurrent_out").input[1] = "flat"


def channels_last_flatten(model):
    put_before(model, flattening(model), "Transpose", perm=[0, 2, 3, 1])


def channels_last_input(model):
    put_before(model, first(model, "Conv"), "Transpose", perm=[0, 3, 1, 2])


def flatten(model):
    node = flattening(model)
    node.op_type = "Flatten"
    del node.input[1]


def scaled_gemm(model):
    first(model, "Gemm").attribute.append(helper.make_attribute("alpha", 2.0))


def gemm_without_bias(model):
    del first(model, "Gemm").input[2]


def tf2onnx_producer(model):
    model.producer_name = "tf2onnx"


def integer_constant(model):
    named(model.graph.node, "memory_size").attribute[0].t.CopyFrom(numpy_helper.from_array(np.int32([8])))


def hidden_constant(model):
    model.graph.output.remove(named(model.graph.output, "version_number"))


def fixed_batch(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1


def previous_action_input(model):
    model.graph.input.append(helper.make_tensor_value_info("prev_action", 1, ["batch", 2]))


def unknown_input(model):
    model.graph.input.append(helper.make_tensor_value_info("batch_size", 1, ["batch"]))


def gru_node(model):
    first(model, "Tanh").op_type = "GRU"


def equal_split(model):
    first(model, "Slice").op_type = "Split"


def wrong_declared_output(model):
    named(model.graph.output, "recurrent_out").type.tensor_type.shape.ClearField("dim")


def concat_into_dense(model):
    put_before(model, first(model, "Gemm"), "Concat", "action_masks", axis=1)


def no_lstm_node(model):
    first(model, "LSTM").op_type = "Sum"


@pytest.mark.parametrize(
    ("version", "fault", "runs_on", "silent"),
    [
        (3, rank_2_memory, [], "rank 2"),
        (3, rank_2_memory_output, [], "recurrent_out has rank 2"),
        (3, channels_last_flatten, ["3.0", "4.0"], "channels-last"),
        (3, channels_last_input, ["2.0", "2.3"], "channels-last"),
        (3, flatten, ["2.3", "3.0", "4.0"], "Flatten"),
        (3, scaled_gemm, ["3.0", "4.0"], "alpha"),
        (3, gemm_without_bias, ["2.0", "3.0", "4.0"], None),
        (3, tf2onnx_producer, ["3.0", "4.0"], None),
        (3, equal_split, ["3.0", "4.0"], None),
        (3, integer_constant, ["2.0", "2.3"], None),
        (3, fixed_batch, ["2.0", "2.3"], None),
        (3, previous_action_input, ["2.0", "2.3"], None),
        (3, hidden_constant, [], None),
        (3, unknown_input, [], None),
        (3, gru_node, [], None),
        (3, wrong_declared_output, NEW, None),
        (2, concat_into_dense, ["1.9"], "Concat"),
        (2, hidden_constant, ["0.15"], None),
        (2, no_lstm_node, [], None),
    ],
)
def test_a_fault_costs_the_packages_that_it_breaks(version, fault, runs_on, silent):
    model = sound(version)
    fault(model)

    verdict = describe_model(Model(model))

    assert verdict["runs_on"] == runs_on
    assert sorted([*verdict["runs_on"], *verdict["fails_on"]]) == OLD + NEW
    assert [silent in reason for reason in verdict["silent_failures"]] == ([True] if silent else [])


@pytest.mark.parametrize(
    ("version", "cell", "actions", "runs_on"),
    [
        (3, "lstm", "discrete", NEW),
        (2, "lstm", "discrete", OLD),
        (2, None, "discrete", OLD + NEW),
        (2, None, "hybrid", ["1.9", *NEW]),
    ],
)
def test_sound_models_run_where_their_version_does(version, cell, actions, runs_on):
    verdict = describe_model(Model(sound(version, cell, actions)))
    assert (verdict["runs_on"], verdict["silent_failures"], verdict["cautions"]) == (runs_on, [], [])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data())
def test_a_damaged_file_is_described_or_refused(tmp_path_factory, data):
    content = bytearray(sound_bytes(3, encoder="vector"))
    for _ in range(data.draw(st.integers(1, 4))):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path = tmp_path_factory.getbasetemp() / "damaged.onnx"
    path.write_bytes(content)

    with contextlib.suppress(InputError):
        assert set(describe_model_file(path)["runs_on"]) <= set(OLD + NEW)
