"""SAC's critics: a value network, two Q networks, and the value network's slowly following target."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.sac.standalone import new_session
from mlagents_tf.algorithms.sequences import Sequences
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core import arguments
from mlagents_tf.core.types import BehaviorSpec, PolicySpec
from mlagents_tf.engine.inputs import Batch, memory_placeholder, placeholder
from mlagents_tf.engine.parameters import Store
from mlagents_tf.families.catalog import family_of
from mlagents_tf.networks.body import Encoded, Encoder
from mlagents_tf.networks.critics import Critic, Estimates, estimate_together
from mlagents_tf.networks.layers import join
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.policy import POLICY
from mlagents_tf.networks.recurrent import Length

VALUE, TARGET, Q_NETWORKS = "value", "target", ("q1", "q2")
"""The roots of their parameters."""

Encodings = dict[Encoder, Encoded]
"""A batch through each distinct encoder: a family may give the three critics one to share."""


def _require_store(network: object, store: object) -> None:
    remedy = f"the optimizer's own. Call {type(network).__name__}.from_settings(behavior, settings)"
    arguments.instance("store", store, Store, remedy)


class SACNetwork:
    """The value network. `memory_size` is 0 without a cell, and `prefix` is the root of its parameters.

    A script builds one with `from_settings`, or takes those of a `SACOptimizer`, which calls the constructor.
    """

    graph: tf.Graph
    """Build its inputs, and call it, inside `graph.as_default()`."""
    tf_session: tf.compat.v1.Session
    """In which its variables have their values."""

    def __init__(
        self,
        store: Store,
        spec: PolicySpec,
        signals: Iterable[str],
        memory_size: int,
        normalizer: Normalizer | None,
        prefix: str = "",
    ) -> None:
        _require_store(self, store)
        store = store / (prefix or VALUE)
        body = family_of(spec).soft_value(store, spec, memory_size, normalizer)
        self.value = Critic(store, body, signals)
        self.memory_size, self.encoder, self.normalizer = memory_size, body.encoder, body.encoder.normalizer

    @classmethod
    def from_settings(cls, behavior: BehaviorSpec, settings: BehaviorSettings, seed: int = 0) -> Self:
        """A network in a `graph` of its own, initialised in a `tf_session` that the caller closes.

        Args:
            behavior: the agent's sensors and actions.
            settings: from `Config.for_behavior`. They give its size, its cell and its reward signals.
            seed: of its first weights.
        """
        session, spec = new_session(behavior, settings, seed)
        size = Sequences(settings).critic_memory_size
        with session.graph.as_default():
            network = cls._alone(session.parameters.root, spec, settings.reward_signals, size)
        session.initialize({path: path for path in session.parameters.places})
        network.graph, network.tf_session = session.graph, session.tf_session
        return network

    @classmethod
    def _alone(cls, store: Store, spec: PolicySpec, signals: Iterable[str], memory_size: int) -> Self:
        """There is no policy to share a normaliser with, so it makes that one too."""
        size = spec.behavior.vector_size
        normalizer = family_of(spec).normalizer(store / POLICY, size, np.int64) if spec.normalize else None
        return cls(store, spec, signals, memory_size, normalizer)

    def __call__(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        """[N, 1] values by signal and the [N, m] memories, from observations and the [B, m] `memory`."""
        return self.value(batch, memory, length)


class SACPolicyNetwork(SACNetwork):
    """Adds Q1 and Q2. `memory_in` is [B, 3m], in thirds: value, Q1, Q2."""

    def __init__(
        self,
        store: Store,
        spec: PolicySpec,
        signals: Iterable[str],
        memory_size: int,
        normalizer: Normalizer | None,
    ) -> None:
        _require_store(self, store)
        signals = list(signals)
        super().__init__(store, spec, signals, memory_size, normalizer)
        # A Q network reads the continuous action, and has an output for each discrete choice.
        width = sum(spec.behavior.branches) or 1
        self.q_networks = [
            Critic(part, family_of(spec).soft_q(part, spec, memory_size, self.encoder), signals, width)
            for part in (store / name for name in Q_NETWORKS)
        ]
        self.memory_in = memory_placeholder("value_recurrent_in", 3 * memory_size)

    def split_memory(self, memory: tf.Tensor | None) -> list[tf.Tensor | None]:
        """[B, 3m] to the memories of value, Q1 and Q2."""
        return [None] * 3 if memory is None else tf.split(memory, 3, axis=1)

    def encode(self, batch: Batch) -> Encodings:
        encoders = dict.fromkeys(critic.encoder for critic in (self.value, *self.q_networks))
        return {encoder: encoder(batch) for encoder in encoders}

    def _q_inputs(self, encodings: Encodings, continuous_action: tf.Tensor | None) -> list[Encoded]:
        encoders = dict.fromkeys(q.encoder for q in self.q_networks)
        inputs = {encoder: encodings[encoder].with_action(continuous_action) for encoder in encoders}
        return [inputs[q.encoder] for q in self.q_networks]

    def q_values(
        self,
        encodings: Encodings,
        continuous_action: tf.Tensor | None,
        memories: list[tf.Tensor | None],
        length: Length,
    ) -> list[Estimates]:
        """Of Q1 and Q2, each from its own [B, m] memory."""
        inputs = self._q_inputs(encodings, continuous_action)
        return estimate_together(self.q_networks, inputs, memories, length)

    def towers(
        self,
        encoded: Encodings,
        continuous_action: tf.Tensor | None,
        memory: tf.Tensor | None,
        length: Length,
    ) -> list[Estimates]:
        """The estimates of value, Q1 and Q2, from the [B, 3m] `memory`."""
        inputs = [encoded[self.encoder], *self._q_inputs(encoded, continuous_action)]
        return estimate_together([self.value, *self.q_networks], inputs, self.split_memory(memory), length)

    def __call__(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        """The values, and the [N, 3m] memories of all three critics, from the [B, 3m] `memory`."""
        towers = self.towers(self.encode(batch), batch.get("continuous_action"), memory, length)
        memories = None if memory is None else join([tower.memories for tower in towers])
        return Estimates(towers[0].by_signal, memories)


class SACTargetNetwork(SACNetwork):
    """A copy of the value network with a normaliser of its own. `memory_in` is [B, m]."""

    def __init__(
        self, store: Store, spec: PolicySpec, signals: Iterable[str], memory_size: int, count_type: type
    ) -> None:
        _require_store(self, store)
        size = spec.behavior.vector_size
        normalizer = family_of(spec).normalizer(store / TARGET, size, count_type) if spec.normalize else None
        super().__init__(store, spec, signals, memory_size, normalizer, TARGET)
        self.memory_in = memory_placeholder("target_recurrent_in", memory_size)
        self.sequence_length = placeholder("sac_sequence_length", dtype=tf.int32) if memory_size else None

    @classmethod
    def _alone(cls, store: Store, spec: PolicySpec, signals: Iterable[str], memory_size: int) -> Self:
        return cls(store, spec, signals, memory_size, np.int64)
