"""One decision of a policy, with the inputs, outputs and constants of model version 2 or 3."""

from contextlib import closing
from itertools import count

import numpy as np
import onnx
import tensorflow as tf

from mlagents_tf.core.types import BehaviorSpec, SavedPolicy, SensorSpec
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.export.onnx.conversion import ModelBuilder
from mlagents_tf.export.onnx.layers.actions import continuous_actions, discrete_actions, log_probs
from mlagents_tf.export.onnx.layers.encoders import encode_joined, encode_sensors
from mlagents_tf.export.onnx.layers.recurrent import indicator, lstm_node, previous_action
from mlagents_tf.formats.onnx.model import FAMILY_KEY
from mlagents_tf.formats.saved_network import build_network
from mlagents_tf.networks.distributions import split_branches
from mlagents_tf.networks.layers import join
from mlagents_tf.networks.policy import PolicyNetwork
from mlagents_tf.networks.recurrent import LSTM


def build_model(
    policy: SavedPolicy, version: int, deterministic: bool, for_barracuda: bool = False
) -> onnx.ModelProto:
    """`for_barracuda` matters only with a buffer sensor, which it and Sentis lay out differently."""
    is_torch = policy.spec.family == "torch"
    with closing(GraphSession()) as session, session.graph.as_default():
        builder = ModelBuilder(session, policy.weights if is_torch else ())
        write = _version_3 if version == 3 else _version_2
        write(builder, build_network(policy, keeps_names=is_torch), deterministic, for_barracuda)
        model = builder.convert()
    if is_torch:
        model.metadata_props.add(key=FAMILY_KEY, value=policy.spec.family)
    return model


def _observation(builder: ModelBuilder, name: str, sensor: SensorSpec, for_barracuda: bool) -> tf.Tensor:
    """[B, size], [B, entities, size] or [B, channels, height, width]."""
    if sensor.is_camera:
        return builder.input(name, sensor.shape[-1], *sensor.shape[:-1])
    values = builder.input(name, *sensor.shape)
    if sensor.kind == "entities" and for_barracuda:
        # Barracuda stores the last two axes swapped, and Unity fills the tensor as if it did not.
        return tf.reshape(tf.transpose(values, [0, 2, 1]), [-1, *sensor.shape])
    return values


def _version_3(
    builder: ModelBuilder, network: PolicyNetwork, deterministic: bool, for_barracuda: bool
) -> None:
    behavior = network.spec.behavior
    sensors = {
        index: _observation(builder, f"obs_{index}", sensor, for_barracuda)
        for index, sensor in enumerate(behavior.sensors)
    }
    features = encode_sensors(builder, network.body, sensors)
    masks = _masks(builder, behavior)

    # Sentis cannot feed the previous action, so each branch's index is appended to the memory.
    remembered = behavior.branches if network.spec.reads_previous_action else ()
    memory_size, next_memory = 0, []
    if cell := network.cell:
        size = cell.memory_size
        memory_size = size + len(remembered)
        memory = tf.reshape(builder.input("recurrent_in", 1, memory_size), [-1, memory_size])
        previous = [
            indicator(memory[:, column : column + 1] - np.arange(choices, dtype=np.float32))
            for column, choices in enumerate(remembered, start=size)
        ]
        features, state = cell.step(join([features, *previous]), memory[:, 0:size] if previous else memory)
        next_memory.append(state)

    builder.constants = {"version_number": _floats(3), "memory_size": _floats(memory_size)}
    if behavior.continuous:
        sampled, likeliest = continuous_actions(builder, network, features, deterministic, spare_noise=True)
        builder.outputs |= {"continuous_actions": sampled, "deterministic_continuous_actions": likeliest}
        builder.constants["continuous_action_output_shape"] = _floats(behavior.continuous)
    if behavior.branches:
        sampled, likeliest = discrete_actions(builder, network, features, masks, deterministic)
        builder.outputs |= {"discrete_actions": sampled, "deterministic_discrete_actions": likeliest}
        builder.constants["discrete_action_output_shape"] = _floats(*behavior.branches)[None]
        if remembered:
            next_memory.append(tf.cast(sampled, tf.float32))
    if cell:
        builder.outputs["recurrent_out"] = tf.reshape(join(next_memory), [-1, 1, memory_size])


def _version_2(
    builder: ModelBuilder, network: PolicyNetwork, deterministic: bool, for_barracuda: bool
) -> None:
    behavior, cameras = network.spec.behavior, count()
    vector = builder.input("vector_observation", behavior.vector_size) if behavior.vector_size else None
    others = {}
    for index, sensor in enumerate(behavior.sensors):
        if sensor.kind != "vector":
            name = f"visual_observation_{next(cameras)}" if sensor.is_camera else f"obs_{index}"
            others[index] = _observation(builder, name, sensor, for_barracuda)
    features = encode_joined(builder, network.body, vector, others)
    masks = _masks(builder, behavior)
    if isinstance(cell := network.cell, LSTM):
        if network.spec.reads_previous_action:
            features = join([features, previous_action(builder, behavior.branches)])
        memory = builder.input("recurrent_in", cell.memory_size)
        features, builder.outputs["recurrent_out"] = lstm_node(builder, cell, features, memory)

    actions = {}
    if behavior.continuous:
        # With a memory, version 2 loads only before package 2.0, and so never on Barracuda 3.0.
        spare_noise = network.cell is None
        actions["continuous"] = continuous_actions(builder, network, features, deterministic, spare_noise)[0]
    if behavior.branches:
        actions["discrete"] = log_probs(builder, network, features, masks)
    builder.constants = {"version_number": _floats(2), "memory_size": _floats(network.spec.memory_size)}
    if len(actions) == 2:
        for kind, action in actions.items():
            builder.outputs[f"{kind}_actions"] = action
            builder.constants[f"{kind}_action_output_shape"] = _floats(action.shape[1])
    else:
        (builder.outputs["action"],) = actions.values()
        builder.constants["is_continuous_control"] = np.array([not behavior.branches], np.int32)
        builder.constants["action_output_shape"] = np.array([builder.outputs["action"].shape[1]], np.int32)


def _floats(*values: int) -> np.ndarray:
    return np.array(values, np.float32)


def _masks(builder: ModelBuilder, behavior: BehaviorSpec) -> list[tf.Tensor]:
    if not behavior.branches:
        return []
    return split_branches(builder.input("action_masks", sum(behavior.branches)), behavior.branches)
