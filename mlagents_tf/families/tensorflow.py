"""The networks of ML-Agents 0.15 to 0.23 on TensorFlow."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from mlagents_tf.config.schema import NetworkSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.engine.adam import Adam
from mlagents_tf.engine.initializers import Initializer, WeightKind, filled, glorot_uniform, variance_scaling
from mlagents_tf.engine.parameters import Store
from mlagents_tf.families.base import Family
from mlagents_tf.networks.body import Body, Encoder, Trunk
from mlagents_tf.networks.convolutions import SMALLEST_SIDE
from mlagents_tf.networks.distributions import TENSORFLOW_DISTRIBUTIONS
from mlagents_tf.networks.encoders import ParallelEncoder
from mlagents_tf.networks.layers import DenseStack
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.policy import PolicyNetwork
from mlagents_tf.networks.recurrent import make_cell

_DISCRIMINATOR_WIDTH, _DISCRIMINATOR_DEPTH = 128, 2
_INITIALIZERS: Mapping[WeightKind, Initializer] = {
    "hidden": variance_scaling(1),
    "action_head": variance_scaling(0.01),
    "logits": variance_scaling(0.01),
    "value_head": glorot_uniform,
    "model_hidden": glorot_uniform,
    "discriminator_head": glorot_uniform,
    "bottleneck": variance_scaling(0.01),
    "bottleneck_penalty": filled(1),
    "lstm_kernel": glorot_uniform,
    "lstm_bias": filled(0),
    "gru_gate_kernel": glorot_uniform,
    "gru_gate_bias": filled(1),
    "gru_candidate_kernel": glorot_uniform,
}


class TensorFlowFamily(Family):
    """Dense layers belong to each sensor, except in SAC's critics. All share the policy's normaliser."""

    initializers = _INITIALIZERS
    adam = Adam
    distributions = TENSORFLOW_DISTRIBUTIONS

    def normalizer(self, store: Store, size: int, count_type: type) -> Normalizer:
        return Normalizer(store, size, count_type)

    def policy(self, store: Store, spec: PolicySpec, count_type: type) -> PolicyNetwork:
        for index, sensor in enumerate(spec.behavior.sensors):
            if sensor.kind == "entities":
                raise InputError(
                    f"Sensor {index}{f' ({sensor.name})' if sensor.name else ''} is a buffer sensor of shape "
                    f"{sensor.shape}, which the networks of the TensorFlow releases cannot read. "
                    "Set numerics to torch."
                )
        normalizer = self.normalizer(store, spec.behavior.vector_size, count_type) if spec.normalize else None
        return policy_on(store, spec, _encoder(store, spec, max(spec.num_layers, 1), normalizer))

    def critic(self, store: Store, spec: PolicySpec, memory_size: int, normalizer: Normalizer | None) -> Body:
        return _body(store, spec, _encoder(store, spec, spec.num_layers, normalizer), memory_size=memory_size)

    def soft_value(
        self, store: Store, spec: PolicySpec, memory_size: int, normalizer: Normalizer | None
    ) -> Body:
        return _body(store, spec, _encoder(store, spec, 0, normalizer), spec.num_layers, memory_size)

    def soft_q(self, store: Store, spec: PolicySpec, memory_size: int, value_encoder: Encoder) -> Body:
        return _body(store, spec, value_encoder, spec.num_layers, memory_size, spec.behavior.continuous)

    def curiosity(self, store: Store, spec: PolicySpec, network: NetworkSettings) -> Body:
        kinds, width = _signal_camera_kinds(spec, network), network.hidden_units
        encoder = ParallelEncoder(
            store / "encoder", spec.behavior, kinds, width, camera_depth=1, vector_depth=2
        )
        return _body(store, spec, encoder)

    def discriminator(
        self,
        store: Store,
        spec: PolicySpec,
        network: NetworkSettings,
        extra_size: int,
        normalizer: Normalizer | None,
    ) -> Body:
        encoder = ParallelEncoder(
            store / "encoder",
            spec.behavior,
            _signal_camera_kinds(spec, network),
            network.hidden_units,
            camera_depth=1,
            vector_depth=0,
            normalizer=normalizer,
            vector_first=True,
        )
        inputs = encoder.output_size + extra_size
        stack = DenseStack(
            store / "trunk", inputs, _DISCRIMINATOR_WIDTH, _DISCRIMINATOR_DEPTH, glorot_uniform
        )
        return Body(encoder, Trunk(stack, None))

    def distillation(self, store: Store, spec: PolicySpec, network: NetworkSettings) -> tuple[Body, Body]:
        """No TensorFlow release had RND, so this is the policy's encoder, with the signal's settings."""
        spec = dataclasses.replace(
            spec, hidden_units=network.hidden_units, vis_encode_type=network.vis_encode_type
        )
        normalizer = (
            self.normalizer(store, spec.behavior.vector_size, np.int64) if network.normalize else None
        )
        target, predictor = (
            _body(part, spec, _encoder(part, spec, network.num_layers, normalizer))
            for part in (store / "target", store / "predictor")
        )
        return target, predictor


def policy_on(store: Store, spec: PolicySpec, encoder: Encoder) -> PolicyNetwork:
    """The cell, which also reads the previous discrete action, and the heads."""
    choices = sum(spec.behavior.branches) if spec.reads_previous_action else 0
    return PolicyNetwork(
        store, spec, _body(store, spec, encoder, 0, spec.memory_size, choices), TENSORFLOW_DISTRIBUTIONS
    )


def _encoder(store: Store, spec: PolicySpec, depth: int, normalizer: Normalizer | None) -> ParallelEncoder:
    kinds = [spec.vis_encode_type] * len(spec.behavior.cameras)
    return ParallelEncoder(
        store / "encoder",
        spec.behavior,
        kinds,
        spec.hidden_units,
        camera_depth=depth,
        vector_depth=depth,
        activation=spec.activation,
        normalizer=normalizer,
    )


def _body(
    store: Store,
    spec: PolicySpec,
    encoder: Encoder,
    depth: int = 0,
    memory_size: int = 0,
    extra_size: int = 0,
) -> Body:
    stack = DenseStack(store / "trunk", encoder.output_size + extra_size, spec.hidden_units, depth)
    return Body(encoder, Trunk(stack, make_cell(store / "trunk", spec.cell, stack.output_size, memory_size)))


def _signal_camera_kinds(spec: PolicySpec, network: NetworkSettings) -> list[str]:
    """`simple`, as in the TensorFlow trainers. For a grid too small, the signal's own or the policy's."""
    kinds = ("simple", network.vis_encode_type, spec.vis_encode_type)
    return [
        next(kind for kind in kinds if min(shape[:2]) >= SMALLEST_SIDE[kind])
        for shape in spec.behavior.cameras
    ]
