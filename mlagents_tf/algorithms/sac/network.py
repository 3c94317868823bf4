"""SAC's critics: a value network, two Q networks, and the value network's slowly following target."""

from collections.abc import Iterable

import tensorflow as tf

from mlagents_tf.core.types import PolicySpec
from mlagents_tf.engine.inputs import Batch, memory_placeholder, placeholder
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.critics import Estimates, Heads
from mlagents_tf.networks.encoders import Encoder, join
from mlagents_tf.networks.layers import DenseStack
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.recurrent import Length

VALUE_SCOPE = "critic/value/"
TARGET_PREFIX = "target_network/"


class Tower:
    """Dense layers, then the cell and the heads of the critic `name`: value, q1 or q2."""

    def __init__(
        self,
        store: Store,
        scope: str,
        name: str,
        spec: PolicySpec,
        signals: Iterable[str],
        sizes: tuple[int, int, int],
    ) -> None:
        """`sizes` are those of the input, the memory and each head's output."""
        input_size, memory_size, width = sizes
        stack = "encoder" if name == "value" else f"{name}_encoder"
        self._stack = DenseStack(store, scope + stack, input_size, spec.hidden_units, spec.num_layers)
        heads = {signal: f"{scope}{signal}_{name}" for signal in signals}
        self._heads = Heads(
            store, f"{scope}lstm_{name}", heads, spec.hidden_units, spec.cell, memory_size, width
        )

    def __call__(self, features: tf.Tensor, memory: tf.Tensor | None, length: Length) -> Estimates:
        return self._heads(self._stack(features), memory, length)


class SACNetwork:
    """An encoder with no dense layer, and the value tower on top of it. `memory_size` is 0 without a cell."""

    def __init__(
        self,
        store: Store,
        spec: PolicySpec,
        signals: Iterable[str],
        memory_size: int,
        normalizer: Normalizer | None,
        prefix: str = "",
    ) -> None:
        scope = prefix + VALUE_SCOPE
        self.memory_size, self.normalizer = memory_size, normalizer
        self.encoder = Encoder(store, scope, spec, 0, normalizer)
        self.value = Tower(store, scope, "value", spec, signals, (self.encoder.output_size, memory_size, 1))

    def __call__(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        """[N, 1] values by signal and the [N, m] memories, from observations and the [B, m] `memory`."""
        return self.value(self.encoder(batch), memory, length)


class SACPolicyNetwork(SACNetwork):
    """Adds Q1 and Q2, which share the encoder. `memory_in` is [B, 3m], in thirds: value, Q1, Q2."""

    def __init__(
        self,
        store: Store,
        spec: PolicySpec,
        signals: Iterable[str],
        memory_size: int,
        normalizer: Normalizer | None,
    ) -> None:
        signals, behavior = list(signals), spec.behavior
        super().__init__(store, spec, signals, memory_size, normalizer)
        sizes = self.encoder.output_size + behavior.continuous, memory_size, sum(behavior.branches) or 1
        self.q_towers = [
            Tower(store, f"critic/q/{q}_encoding/", q, spec, signals, sizes) for q in ("q1", "q2")
        ]
        self.memory_in = memory_placeholder("value_recurrent_in", 3 * memory_size)

    def split_memory(self, memory: tf.Tensor | None) -> list[tf.Tensor | None]:
        """[B, 3m] to the memories of value, Q1 and Q2."""
        return [None] * 3 if memory is None else tf.split(memory, 3, axis=1)

    def q_input(self, encoded: tf.Tensor, continuous_action: tf.Tensor | None) -> tf.Tensor:
        """A Q network reads the continuous action, and has an output for each discrete choice."""
        return encoded if continuous_action is None else join([encoded, continuous_action])

    def towers(
        self,
        encoded: tf.Tensor,
        continuous_action: tf.Tensor | None,
        memory: tf.Tensor | None,
        length: Length,
    ) -> list[Estimates]:
        """The estimates of value, Q1 and Q2."""
        value_memory, *q_memories = self.split_memory(memory)
        q_input = self.q_input(encoded, continuous_action)
        qs = [tower(q_input, q_memory, length) for tower, q_memory in zip(self.q_towers, q_memories)]
        return [self.value(encoded, value_memory, length), *qs]

    def __call__(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        """The values, and the [N, 3m] memories of all three towers, from the [B, 3m] `memory`."""
        towers = self.towers(self.encoder(batch), batch.get("continuous_action"), memory, length)
        memories = None if memory is None else join([tower.memories for tower in towers])
        return Estimates(towers[0].by_signal, memories)


class SACTargetNetwork(SACNetwork):
    """A copy of the value network with a normaliser of its own. `memory_in` is [B, m]."""

    def __init__(
        self, store: Store, spec: PolicySpec, signals: Iterable[str], memory_size: int, count_type: type
    ) -> None:
        size = spec.behavior.vector_size
        normalizer = Normalizer(store, TARGET_PREFIX, size, count_type) if spec.normalize else None
        super().__init__(store, spec, signals, memory_size, normalizer, TARGET_PREFIX)
        self.memory_in = memory_placeholder("target_recurrent_in", memory_size)
        self.sequence_length = placeholder("sac_sequence_length", dtype=tf.int32) if memory_size else None
