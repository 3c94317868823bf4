"""Steps a policy beside an official model, which runs in onnxruntime with its noise removed."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf

from mlagents_tf.data.columns import observation_names
from mlagents_tf.formats.saved_network import build_network

RELEASES = Path(__file__).parent / "releases"
SENSORS = {
    "0.21-ppo-lstm": "3,2",
    "0.22-sac-branches": "5",
    "0.23-ppo-camera": "3,20x28x1,4",
    "0.24-ppo-buffer": "3,5x4,2",
    "0.25-sac-hybrid": "3,4",
    "0.27-ppo-grid": "3x4x2,2",
    "1.1-ppo-goal": "3,goal:2,2",
    "1.1-ppo-goal-lstm": "goal:2,4,goal:1",
    "1.1-sac-vectors": "3,4",
}


def official_step(path, observations, memory):
    """For one agent, with the noise at 1: the continuous action, and each branch's probabilities."""
    proto = onnx.load(path)
    for node in proto.graph.node:
        if node.op_type == "RandomNormalLike":
            node.ClearField("attribute")
            node.attribute.extend(
                onnx.helper.make_attribute(*pair) for pair in [("mean", 1.0), ("scale", 1e-30)]
            )
    logs = {node.output[0] for node in proto.graph.node if node.op_type == "Log"}  # Up to 0.22, softmaxed.
    softmaxes = [node for node in proto.graph.node if node.op_type == "Softmax" and node.input[0] not in logs]
    branches = [node.output[0] for node in softmaxes if node.attribute[0].i == 1]
    names = [port.name for port in proto.graph.output]
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in branches)
    arrays = [each.transpose(0, 3, 1, 2) if each.ndim == 4 else each for each in observations]
    feed = {f"obs_{index}": each for index, each in enumerate(arrays)}
    feed |= {f"visual_observation_{i}": each for i, each in enumerate(a for a in arrays if a.ndim == 4)}
    feed["vector_observation"] = np.hstack(
        [np.zeros((1, 0), np.float32), *(a for a in arrays if a.ndim == 2)]
    )
    feed["memories"] = feed["recurrent_in"] = memory[:, None]
    for node in proto.graph.node:
        if node.op_type == "Transpose" and node.input[0].startswith("obs_"):  # A buffer, as on Barracuda.
            entities = arrays[int(node.input[0][4:])]
            feed[node.input[0]] = entities.reshape(1, *entities.shape[:0:-1]).transpose(0, 2, 1).copy()
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    ports = {port.name: port.shape[1:] for port in session.get_inputs()}
    feed = {name: feed.get(name, np.ones((1, *shape), np.float32)) for name, shape in ports.items()}
    outputs = dict(zip(names + branches, session.run(None, feed)))
    continuous = outputs.get("continuous_actions", np.zeros(0) if branches else outputs.get("action"))
    return np.hstack([np.clip(continuous.ravel(), -1, 1), *(outputs[name].ravel() for name in branches)])


def our_step(policy, observations, memory):
    behavior = policy.spec.behavior
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        network = build_network(policy)
        batch = dict(zip(observation_names(behavior), map(tf.constant, observations)))
        batch["action_mask"] = tf.ones((1, sum(behavior.branches)))
        gaussian, categorical, _ = network(batch, tf.constant(memory) if memory.size else None, 1)
        outputs = [network.finish(gaussian.sample(tf.ones((1, behavior.continuous))))] if gaussian else []
        outputs += [tf.exp(categorical.log_probs)] if categorical else []
        return np.hstack(session.run(outputs)).ravel()


def difference(policy, official):
    rng = np.random.default_rng(0)
    observations = [rng.random((1, *each.shape), np.float32) for each in policy.spec.behavior.sensors]
    for each in observations:
        if each.ndim == 3:
            each[:, -1] = 0  # An absent entity.
    memory = rng.random((1, policy.spec.memory_size), np.float32)
    ours, theirs = our_step(policy, observations, memory), official_step(official, observations, memory)
    assert ours.shape == theirs.shape
    return np.abs(ours - theirs).max()
