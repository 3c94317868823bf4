"""One decision of a policy, with the inputs, outputs and constants of model version 2 or 3."""

from contextlib import closing

import numpy as np
import onnx
import tensorflow as tf

from mlagents_tf.core.types import BehaviorSpec, SavedPolicy
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.export.conversion import ModelBuilder
from mlagents_tf.export.unity_layers import PartwiseDense, encode, gemm, indicator, lstm_node
from mlagents_tf.formats.saved_network import build_network
from mlagents_tf.networks.distributions import MASK_EPSILON, split_branches
from mlagents_tf.networks.layers import Dense, join
from mlagents_tf.networks.policy import PolicyNetwork
from mlagents_tf.networks.recurrent import LSTM

FORBIDDEN_SCORE = -1e8


def build_model(policy: SavedPolicy, version: int, deterministic: bool) -> onnx.ModelProto:
    with closing(GraphSession()) as session, session.graph.as_default():
        builder = ModelBuilder(session)
        write = _version_3 if version == 3 else _version_2
        write(builder, build_network(policy), policy.spec.behavior, deterministic)
        return builder.convert()


def _version_3(
    builder: ModelBuilder, network: PolicyNetwork, behavior: BehaviorSpec, deterministic: bool
) -> None:
    sensors = [
        builder.input(f"obs_{index}", *sensor.shape[-1:], *sensor.shape[:-1])
        for index, sensor in enumerate(behavior.sensors)
    ]
    vectors = [tensor for tensor in sensors if tensor.shape.rank == 2]
    images = [tensor for tensor in sensors if tensor.shape.rank == 4]
    features = encode(network.body.encoder, images, join(vectors) if vectors else None)
    masks = _masks(builder, behavior)

    # Sentis cannot feed the previous action, so each branch's index is appended to the memory.
    memory_size, next_memory = 0, []
    if cell := network.cell:
        size = cell.memory_size
        memory_size = size + len(behavior.branches)
        memory = tf.reshape(builder.input("recurrent_in", 1, memory_size), [-1, memory_size])
        previous = [
            indicator(memory[:, column : column + 1] - np.arange(choices, dtype=np.float32))
            for column, choices in enumerate(behavior.branches, start=size)
        ]
        features, state = cell.step(join([features, *previous]), memory[:, 0:size] if previous else memory)
        next_memory.append(state)

    builder.constants = {"version_number": _floats(3), "memory_size": _floats(memory_size)}
    if behavior.continuous:
        sampled, likeliest = _continuous(builder, network, features, deterministic, spare_noise=True)
        builder.outputs |= {"continuous_actions": sampled, "deterministic_continuous_actions": likeliest}
        builder.constants["continuous_action_output_shape"] = _floats(behavior.continuous)
    if behavior.branches:
        sampled, likeliest = _indices(builder, _logits(network, features), masks, deterministic)
        builder.outputs |= {"discrete_actions": sampled, "deterministic_discrete_actions": likeliest}
        builder.constants["discrete_action_output_shape"] = _floats(*behavior.branches)[None]
        next_memory.append(tf.cast(sampled, tf.float32))
    if cell:
        builder.outputs["recurrent_out"] = tf.reshape(join(next_memory), [-1, 1, memory_size])


def _version_2(
    builder: ModelBuilder, network: PolicyNetwork, behavior: BehaviorSpec, deterministic: bool
) -> None:
    vector = builder.input("vector_observation", behavior.vector_size) if behavior.vector_size else None
    images = [
        builder.input(f"visual_observation_{index}", channels, height, width)
        for index, (height, width, channels) in enumerate(behavior.cameras)
    ]
    features = encode(network.body.encoder, images, vector, feeds_lstm_node=network.cell is not None)
    masks = _masks(builder, behavior)
    if isinstance(cell := network.cell, LSTM):
        if behavior.branches:
            features = join([features, _previous_action(builder, behavior.branches)])
        memory = builder.input("recurrent_in", cell.memory_size)
        features, builder.outputs["recurrent_out"] = lstm_node(builder, cell, features, memory)

    actions = {}
    if behavior.continuous:
        # With a memory, version 2 loads only before package 2.0, and so never on Barracuda 3.0.
        spare_noise = network.cell is None
        actions["continuous"] = _continuous(builder, network, features, deterministic, spare_noise)[0]
    if behavior.branches:
        actions["discrete"] = join(
            [_log_probs(builder, *pair) for pair in zip(_logits(network, features), masks)]
        )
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


def _previous_action(builder: ModelBuilder, branches: tuple[int, ...]) -> tf.Tensor:
    """[B, sum(branches)] one-hots. One Gemm subtracts each of a branch's choices from its index."""
    spread = np.repeat(np.eye(len(branches), dtype=np.float32), branches, axis=1)
    choices = np.concatenate([np.arange(size, dtype=np.float32) for size in branches])
    return indicator(gemm(builder.input("prev_action", len(branches)), spread, -choices))


def _continuous(
    builder: ModelBuilder, network: PolicyNetwork, features: tf.Tensor, deterministic: bool, spare_noise: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """The [B, A] action to take, and the likeliest."""
    network.mean = PartwiseDense(network.mean)
    if isinstance(network.log_std, Dense):
        network.log_std = PartwiseDense(network.log_std)
    gaussian = network.gaussian(features)
    likeliest = network.finish(gaussian.mean)
    if deterministic:
        return likeliest, likeliest
    return network.finish(gaussian.sample(_noise(builder, gaussian.mean, spare_noise))), likeliest


def _noise(builder: ModelBuilder, like: tf.Tensor, spare: bool) -> tf.Tensor:
    """Standard normal values shaped as `like`, [B, A].

    Barracuda 3.0 biases the first value of every draw. With `spare`, an extra first column takes that value
    and is dropped.
    """
    if not spare:
        return builder.add_node("RandomNormalLike", [like], like.shape)
    wider = join([like[:, 0:1], like])
    return builder.add_node("RandomNormalLike", [wider], wider.shape)[:, 1 : wider.shape[1]]


def _logits(network: PolicyNetwork, features: tf.Tensor) -> list[tf.Tensor]:
    return [PartwiseDense(head)(features) for head in network.logits]


def _probabilities(builder: ModelBuilder, logits: tf.Tensor) -> tf.Tensor:
    """The [B, size] probabilities of one branch before masking, plus the epsilon that training adds."""
    return builder.add_node("Softmax", [logits], logits.shape, axis=1) + MASK_EPSILON


def _log_probs(builder: ModelBuilder, logits: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    allowed = _probabilities(builder, logits) * mask
    # The sum goes into every column: Barracuda 0.6 broadcasts a [B, 1] tensor wrongly when B is above 1.
    total = gemm(allowed, np.ones((logits.shape[1], logits.shape[1]), np.float32))
    return tf.math.log(allowed / total + MASK_EPSILON)


def _indices(
    builder: ModelBuilder, logits: list[tf.Tensor], masks: list[tf.Tensor], deterministic: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """The [B, branches] choices to take, and the likeliest."""

    def choose(op: str, scores: list[tf.Tensor], **attributes: int) -> tf.Tensor:
        masked = [score * mask + (mask - 1.0) * -FORBIDDEN_SCORE for score, mask in zip(scores, masks)]
        indices = [builder.add_node(op, [score], (None, 1), tf.int64, **attributes) for score in masked]
        if len(indices) == 1:  # Sentis cannot import two outputs that share a Concat of one input.
            return indices[0]
        return builder.add_node("Concat", indices, (None, len(indices)), tf.int64, axis=1)

    likeliest = choose("ArgMax", logits, axis=1, keepdims=1)
    if deterministic:
        return likeliest, likeliest
    log_probs = [tf.math.log(_probabilities(builder, branch)) for branch in logits]
    return choose("Multinomial", log_probs, dtype=onnx.TensorProto.INT64, sample_size=1), likeliest
