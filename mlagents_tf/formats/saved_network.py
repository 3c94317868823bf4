"""A saved policy as the layers that training uses, over constants."""

import dataclasses

import numpy as np
import tensorflow as tf

from mlagents_tf.core.types import SavedPolicy, SensorSpec
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.parameters import Constants, Initializer, Role, Shape, Store
from mlagents_tf.formats.legacy.layouts import JOINT_ENCODER, VECTOR_ENCODER
from mlagents_tf.networks.encoders import Encoder
from mlagents_tf.networks.layers import DenseStack
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.policy import PolicyNetwork


class NamedConstants(Constants):
    """Each constant takes its variable's name, as in a frozen graph."""

    def get(self, name: str, shape: Shape, initializer: Initializer, role: Role = "weight") -> tf.Tensor:
        super().get(name, shape, initializer, role)
        return tf.constant(self._weights[name], name=name)


class JointEncoder(Encoder):
    """SAC's encoder up to 0.14: one dense stack over every camera's feature map and the vector."""

    def __init__(self, store: Store, policy: SavedPolicy) -> None:
        spec = policy.spec
        normalizer = Normalizer(store, "", spec.behavior.vector_size, np.int64) if spec.normalize else None
        super().__init__(store, "policy/", spec, 0, normalizer)
        self.stack = DenseStack(store, JOINT_ENCODER, self.output_size, spec.hidden_units, spec.num_layers)
        self.input_size, self.output_size = self.output_size, self.stack.output_size

    def __call__(self, batch: Batch) -> tf.Tensor:
        return self.stack(super().__call__(batch))


def build_network(policy: SavedPolicy, store_type: type[Constants] = Constants) -> PolicyNetwork:
    """Build the policy's network in the default graph, with its weights as constants."""
    if f"{JOINT_ENCODER}/hidden_0/kernel" not in policy.weights:
        return PolicyNetwork(store_type(policy.weights), policy.spec, np.int64)
    # After a joint encoder, the network is that of a policy with one wide vector.
    encoder = JointEncoder(store_type(policy.weights), policy)
    behavior = dataclasses.replace(policy.spec.behavior, sensors=(SensorSpec((encoder.input_size,)),))
    weights = {name.replace(JOINT_ENCODER, VECTOR_ENCODER): value for name, value in policy.weights.items()}
    network = PolicyNetwork(
        store_type(weights), dataclasses.replace(policy.spec, behavior=behavior, normalize=False)
    )
    network.encoder = encoder
    return network
