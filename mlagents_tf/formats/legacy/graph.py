"""The policy as training computes it, under the tensor names of the legacy trainer's frozen graph."""

from dataclasses import replace

import tensorflow as tf

from mlagents_tf.core.types import SavedPolicy, SensorSpec
from mlagents_tf.data.columns import observation_names
from mlagents_tf.engine.inputs import placeholder
from mlagents_tf.formats.saved_network import build_network


def build_legacy_graph(policy: SavedPolicy) -> tuple[dict[str, tf.Tensor], dict[str, tf.Tensor]]:
    """One step in the default graph. Returns its inputs by legacy field name, and its outputs by tensor name.

    A hybrid policy, which the legacy trainer lacked, has Unity's later action names in place of `action`.
    """
    spec, behavior = policy.spec, policy.spec.behavior
    # The graph has one input for all vectors, so its network is built with one such sensor.
    joined = replace(behavior, sensors=tuple(map(SensorSpec, (*behavior.cameras, (behavior.vector_size,)))))
    network = build_network(replace(policy, spec=replace(spec, behavior=joined)), keeps_names=True)
    inputs = {
        f"visual_obs{index}": placeholder(f"visual_observation_{index}", None, *shape)
        for index, shape in enumerate(behavior.cameras)
    }
    if behavior.vector_size:
        inputs["vector_obs"] = placeholder("vector_observation", None, behavior.vector_size)
    observations = dict(zip(observation_names(joined), inputs.values()))
    if behavior.branches:
        inputs["action_mask"] = placeholder("action_masks", None, sum(behavior.branches))
    if spec.memory_size:
        inputs["memory"] = placeholder("recurrent_in", None, spec.memory_size)
    if spec.reads_previous_action:
        inputs["prev_action"] = placeholder("prev_action", None, len(behavior.branches), dtype=tf.int32)
    result = network(inputs | observations, inputs.get("memory"), 1)

    outputs = {}
    if gaussian := result.continuous:
        drawn = tf.random.normal(tf.shape(gaussian.mean))
        inputs["noise"] = tf.compat.v1.placeholder_with_default(drawn, gaussian.mean.shape, "epsilon")
        sample = gaussian.sample(inputs["noise"])
        outputs["continuous_actions" if result.discrete else "action"] = network.finish(sample)
        outputs["action_probs"] = network.log_probs(gaussian, sample)
    if result.discrete:
        outputs["discrete_actions" if gaussian else "action"] = result.discrete.log_probs
    if result.memories is not None:
        outputs["recurrent_out"] = result.memories
    return inputs, {name: tf.identity(tensor, name) for name, tensor in outputs.items()}
