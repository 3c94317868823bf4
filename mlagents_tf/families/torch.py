"""The networks of ML-Agents 1.1.0 on PyTorch, built in TensorFlow."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from mlagents_tf.config.schema import NetworkSettings
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.engine.adam import CorrectedEpsilonAdam
from mlagents_tf.engine.initializers import (
    Initializer,
    WeightKind,
    filled,
    glorot_per_gate,
    glorot_uniform,
    scaled_normal,
)
from mlagents_tf.engine.parameters import Store
from mlagents_tf.families.base import Family
from mlagents_tf.networks.body import Body, Encoder, Trunk
from mlagents_tf.networks.distributions import TORCH_DISTRIBUTIONS
from mlagents_tf.networks.hypernetwork import HyperLayer
from mlagents_tf.networks.layers import DenseStack
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.policy import PolicyNetwork
from mlagents_tf.networks.recurrent import TwoBiasLSTM, make_cell, open_forget_gate
from mlagents_tf.networks.sensor_encoder import SensorEncoder

_INITIALIZERS: Mapping[WeightKind, Initializer] = {
    "hidden": scaled_normal(1),
    "action_head": scaled_normal(0.2),
    "logits": scaled_normal(0.1),
    "value_head": glorot_uniform,
    "model_hidden": scaled_normal(1),
    "discriminator_head": lambda rng, shape: 0.2 * glorot_uniform(rng, shape),
    "bottleneck": scaled_normal(0.1),
    "bottleneck_penalty": filled(0),
    "lstm_kernel": glorot_per_gate(4),
    "lstm_bias": open_forget_gate,
    "gru_gate_kernel": glorot_per_gate(2),
    "gru_gate_bias": filled(1),
    "gru_candidate_kernel": glorot_per_gate(1),
}


class TorchFamily(Family):
    """Every network has a whole body of its own, normaliser included."""

    initializers = _INITIALIZERS
    adam = CorrectedEpsilonAdam
    distributions = TORCH_DISTRIBUTIONS

    def normalizer(self, store: Store, size: int, count_type: type) -> Normalizer:
        return Normalizer(store, size, np.int64, first_count=1)

    def policy(self, store: Store, spec: PolicySpec, count_type: type) -> PolicyNetwork:
        return PolicyNetwork(store, spec, self._body(store, spec, spec.memory_size), TORCH_DISTRIBUTIONS)

    def critic(self, store: Store, spec: PolicySpec, memory_size: int, normalizer: Normalizer | None) -> Body:
        return self._body(store, spec, memory_size)

    def soft_value(
        self, store: Store, spec: PolicySpec, memory_size: int, normalizer: Normalizer | None
    ) -> Body:
        is_own = normalizer is not None and normalizer.paths[0].startswith(store.prefix)
        return self._body(store, spec, memory_size, normalizer=normalizer if is_own else None)

    def soft_q(self, store: Store, spec: PolicySpec, memory_size: int, value_encoder: Encoder) -> Body:
        return self._body(store, spec, memory_size, spec.behavior.continuous)

    def curiosity(self, store: Store, spec: PolicySpec, network: NetworkSettings) -> Body:
        return self._body(store, _signal_spec(spec, network))

    def discriminator(
        self,
        store: Store,
        spec: PolicySpec,
        network: NetworkSettings,
        extra_size: int,
        normalizer: Normalizer | None,
    ) -> Body:
        return self._body(store, _signal_spec(spec, network), 0, extra_size)

    def distillation(self, store: Store, spec: PolicySpec, network: NetworkSettings) -> tuple[Body, Body]:
        spec = _signal_spec(spec, network)
        return self._body(store / "target", spec), self._body(store / "predictor", spec)

    def set_body(self, store: Store, spec: PolicySpec, memory_size: int) -> Body:
        width = spec.hidden_units
        start = scaled_normal(math.sqrt(0.125 / width))
        stack = DenseStack(store / "trunk", width, width, spec.num_layers, start)
        cell = make_cell(store / "trunk", spec.cell, width, memory_size, TwoBiasLSTM)
        return Body(self._encoder(store, spec, None), Trunk(stack, cell))

    def _encoder(self, store: Store, spec: PolicySpec, normalizer: Normalizer | None) -> SensorEncoder:
        if normalizer is None and spec.normalize and spec.behavior.vector_size:
            normalizer = self.normalizer(store, spec.behavior.vector_size, np.int64)
        return SensorEncoder(
            store / "encoder",
            spec.behavior,
            spec.vis_encode_type,
            spec.hidden_units,
            normalizer,
            spec.attention_units,
        )

    def _body(
        self,
        store: Store,
        spec: PolicySpec,
        memory_size: int = 0,
        extra_size: int = 0,
        normalizer: Normalizer | None = None,
    ) -> Body:
        encoder, width, trunk = self._encoder(store, spec, normalizer), spec.hidden_units, store / "trunk"
        is_conditioned = spec.goal_conditioning == "hyper" and encoder.goal_size > 0
        stack = DenseStack(trunk, encoder.output_size + extra_size, width, spec.num_layers - is_conditioned)
        hyper = (
            HyperLayer(trunk / "hyper", stack.output_size, encoder.goal_size, width)
            if is_conditioned
            else None
        )
        return Body(
            encoder, Trunk(stack, make_cell(trunk, spec.cell, width, memory_size, TwoBiasLSTM), hyper)
        )


def _signal_spec(spec: PolicySpec, network: NetworkSettings) -> PolicySpec:
    return dataclasses.replace(
        spec,
        hidden_units=network.hidden_units,
        num_layers=network.num_layers,
        normalize=network.normalize,
        vis_encode_type=network.vis_encode_type,
        goal_conditioning=network.goal_conditioning_type,
    )
