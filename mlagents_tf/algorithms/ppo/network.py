"""PPO's critic, which shares only the normaliser with the policy."""

from collections.abc import Iterable

import tensorflow as tf

from mlagents_tf.engine.inputs import Batch, memory_placeholder
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.critics import Estimates, Heads
from mlagents_tf.networks.encoders import Encoder
from mlagents_tf.networks.policy import PolicyNetwork
from mlagents_tf.networks.recurrent import Length


class PPOCritic:
    def __init__(
        self, store: Store, scope: str, policy: PolicyNetwork, signals: Iterable[str], memory_size: int
    ) -> None:
        spec = policy.spec
        self._encoder = Encoder(store, scope, spec, spec.num_layers, policy.normalizer)
        names = {signal: f"{scope}{signal}_value" for signal in signals}
        self._heads = Heads(
            store, f"{scope}lstm_value", names, self._encoder.output_size, spec.cell, memory_size
        )
        self.memory_in = memory_placeholder("recurrent_value_in", memory_size)

    def __call__(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        return self._heads(self._encoder(batch), memory, length)
