"""The policy's network, the same for training, acting and export."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mlagents_tf.core.types import PolicySpec
from mlagents_tf.data.columns import observation_names
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.parameters import Store, filled, variance_scaling
from mlagents_tf.formats.legacy.names import numbered
from mlagents_tf.networks.distributions import LOG_STD_RANGE, PPO_ACTION_LIMIT, Categorical, Gaussian, one_hot
from mlagents_tf.networks.encoders import Encoder
from mlagents_tf.networks.layers import Dense
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.recurrent import Length, Unrolled, make_cell

WEIGHT_PREFIXES = ("policy/", "lstm_policy/")
_SMALL_OUTPUTS = variance_scaling(0.01)


class PolicyOutput(NamedTuple):
    continuous: Gaussian | None
    discrete: Categorical | None
    memories: tf.Tensor | None
    """[N, m] after each step."""

    def entropy(self) -> tf.Tensor:
        """[N]."""
        return tf.add_n([part.entropy() for part in (self.continuous, self.discrete) if part is not None])


class PolicyNetwork:
    def __init__(self, store: Store, spec: PolicySpec, count_type: type = np.int32) -> None:
        self.spec = spec
        behavior = spec.behavior
        self.normalizer = Normalizer(store, "", behavior.vector_size, count_type) if spec.normalize else None
        self.encoder = Encoder(store, "policy/", spec, max(spec.num_layers, 1), self.normalizer)
        cell_inputs = self.encoder.output_size + sum(behavior.branches)
        self.cell = make_cell(store, "lstm_policy", spec.cell, cell_inputs, spec.memory_size)
        self.input_names = (*observation_names(behavior), *(["prev_action"] if self.cell else []))

        width = (self.cell or self.encoder).output_size
        if behavior.continuous:
            self.mean = Dense(store, "policy/mu", width, behavior.continuous, _SMALL_OUTPUTS)
            self.log_std = (
                Dense(store, "policy/log_std", width, behavior.continuous, _SMALL_OUTPUTS)
                if spec.trainer == "sac"
                else store.get("policy/log_std", (behavior.continuous,), filled(0))
            )
        self.logits = [
            Dense(store, numbered("policy/dense", index), width, size, _SMALL_OUTPUTS, use_bias=False)
            for index, size in enumerate(behavior.branches)
        ]

    def features(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Unrolled:
        """What the heads read, and the memories if there are any, from the columns of `input_names`."""
        encoded = self.encoder(batch)
        if self.cell is None:
            return Unrolled(encoded, None)
        if self.logits:
            encoded = tf.concat([encoded, one_hot(batch["prev_action"], self.spec.behavior.branches)], axis=1)
        return self.cell(encoded, memory, length)

    def gaussian(self, features: tf.Tensor) -> Gaussian:
        log_std = self.log_std(features) if isinstance(self.log_std, Dense) else self.log_std
        return Gaussian(self.mean(features), tf.clip_by_value(log_std, *LOG_STD_RANGE))

    def finish(self, sample: tf.Tensor) -> tf.Tensor:
        """A Gaussian sample [N, A] as the action in [-1, 1] that the environment gets."""
        if self.spec.trainer == "sac":
            return tf.tanh(sample)
        return tf.clip_by_value(sample, -PPO_ACTION_LIMIT, PPO_ACTION_LIMIT) / PPO_ACTION_LIMIT

    def __call__(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> PolicyOutput:
        features, memories = self.features(batch, memory, length)
        logits = [head(features) for head in self.logits]
        return PolicyOutput(
            self.gaussian(features) if self.spec.behavior.continuous else None,
            Categorical.masked(logits, batch["action_mask"]) if logits else None,
            memories,
        )
