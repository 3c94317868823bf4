"""The policy's network, the same for training, acting and export."""

from typing import NamedTuple

import tensorflow as tf

from mlagents_tf.core.types import PolicySpec
from mlagents_tf.data.columns import observation_names
from mlagents_tf.engine.initializers import filled
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.body import Body
from mlagents_tf.networks.distributions import (
    ACTION_LIMIT,
    LOG_STD_RANGE,
    Categorical,
    Distributions,
    Gaussian,
    one_hot,
)
from mlagents_tf.networks.layers import Dense
from mlagents_tf.networks.recurrent import Length, Unrolled

POLICY = "policy"
"""The root of the policy's parameters."""


class PolicyOutput(NamedTuple):
    continuous: Gaussian | None
    discrete: Categorical | None
    memories: tf.Tensor | None
    """[N, m] after each step."""

    def entropy(self) -> tf.Tensor:
        """[N]."""
        return tf.add_n([part.entropy() for part in (self.continuous, self.discrete) if part is not None])


class PolicyNetwork:
    """A body and the action heads. A family builds it."""

    def __init__(self, store: Store, spec: PolicySpec, body: Body, distributions: Distributions) -> None:
        self.spec, self.body, self.distributions = spec, body, distributions
        self.normalizer, self.cell = body.encoder.normalizer, body.trunk.cell
        behavior, width = spec.behavior, body.output_size
        self.input_names = (
            *observation_names(behavior),
            *(["prev_action"] if spec.reads_previous_action else []),
        )
        if size := behavior.continuous:
            self.mean = Dense(store / "mean", width, size, "action_head")
            self.log_std = (
                Dense(store / "log_std", width, size, "action_head")
                if spec.squashed
                else store.get("log_std", (size,), filled(0))
            )
        self.logits = [
            Dense(store / f"logits_{index}", width, size, "logits", distributions.logits_have_bias)
            for index, size in enumerate(behavior.branches)
        ]

    def features(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Unrolled:
        """What the heads read, and the memories if there are any, from the columns of `input_names`."""
        if not self.spec.reads_previous_action:
            return self.body(batch, memory, length)
        return self.body(batch, memory, length, one_hot(batch["prev_action"], self.spec.behavior.branches))

    def gaussian(self, features: tf.Tensor) -> Gaussian:
        log_std = self.log_std(features) if isinstance(self.log_std, Dense) else self.log_std
        if self.spec.squashed or self.distributions.clips_free_log_std:
            log_std = tf.clip_by_value(log_std, *LOG_STD_RANGE)
        return self.distributions.gaussian(self.mean(features), log_std)

    def finish(self, sample: tf.Tensor) -> tf.Tensor:
        """A Gaussian sample [N, A] as the action in [-1, 1] that the environment gets."""
        if self.spec.squashed:
            return tf.tanh(sample)
        if not self.spec.clips_actions:
            return sample
        return tf.clip_by_value(sample, -ACTION_LIMIT, ACTION_LIMIT) / ACTION_LIMIT

    def deterministic_action(self, mean: tf.Tensor) -> tf.Tensor:
        """[N, A], as exported. The PyTorch build leaves out SAC's tanh here (T9)."""
        return mean if self.spec.squashed and not self.spec.squashes_mean else self.finish(mean)

    def log_probs(self, gaussian: Gaussian, sample: tf.Tensor) -> tf.Tensor:
        """[N, A], of the squashed action if the policy squashes, and else of the sample itself."""
        return gaussian.squashed_log_probs(sample) if self.spec.squashed else gaussian.log_probs(sample)

    def __call__(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> PolicyOutput:
        features, memories = self.features(batch, memory, length)
        logits = [head(features) for head in self.logits]
        return PolicyOutput(
            self.gaussian(features) if self.spec.behavior.continuous else None,
            self.distributions.categorical.masked(logits, batch["action_mask"]) if logits else None,
            memories,
        )
