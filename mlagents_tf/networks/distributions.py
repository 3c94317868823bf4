"""Action distributions, with each build's epsilons in that build's places."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from mlagents_tf.networks.layers import join

LOG_STD_RANGE = (-20.0, 2.0)
ACTION_LIMIT = 3.0
"""A sample that is not squashed is clipped to this, and divided by it."""
GAUSSIAN_EPSILON = 1e-6
MASK_EPSILON = 1e-7
TORCH_EPSILON = 1e-7
FORBIDDEN_LOGIT = -1e8


@dataclass(frozen=True)
class Gaussian:
    mean: tf.Tensor
    """[N, A]."""
    log_std: tf.Tensor
    """[N, A] if the policy squashes its actions; else [A], the same in every state."""

    def sample(self, noise: tf.Tensor) -> tf.Tensor:
        """[N, A] from standard normal `noise` [N, A]."""
        return self.mean + tf.exp(self.log_std) * noise

    def log_probs(self, sample: tf.Tensor) -> tf.Tensor:
        """[N, A], one per dimension."""
        standardized = (sample - self.mean) / (tf.exp(self.log_std) + GAUSSIAN_EPSILON)
        return -0.5 * (tf.square(standardized) + 2 * self.log_std + math.log(2 * math.pi))

    def squashed_log_probs(self, sample: tf.Tensor) -> tf.Tensor:
        """[N, A] log-density of tanh(`sample`)."""
        # Without the maximum, XLA folds the epsilon into the 1 and loses it to rounding.
        slope = tf.maximum(1 - tf.square(tf.tanh(sample)), 0.0)
        return self.log_probs(sample) - tf.math.log(slope + GAUSSIAN_EPSILON)

    def entropy(self) -> tf.Tensor:
        """[N], all equal: the mean over dimensions and rows."""
        entropy = 0.5 * tf.reduce_mean(math.log(2 * math.pi * math.e) + 2 * self.log_std)
        return entropy * tf.ones_like(self.mean[:, 0])


class TorchGaussian(Gaussian):
    def log_probs(self, sample: tf.Tensor) -> tf.Tensor:
        std = tf.exp(self.log_std)
        exponent = -tf.square(sample - self.mean) / (2 * tf.square(std) + TORCH_EPSILON)
        return exponent - tf.math.log(std + TORCH_EPSILON) - 0.5 * math.log(2 * math.pi)

    def squashed_log_probs(self, sample: tf.Tensor) -> tf.Tensor:
        return self.log_probs(sample) - 2 * (math.log(2) - sample - tf.nn.softplus(-2 * sample))

    def entropy(self) -> tf.Tensor:
        """[N]: the mean over dimensions."""
        by_dimension = 0.5 * tf.math.log(2 * math.pi * math.e * tf.exp(2 * self.log_std) + TORCH_EPSILON)
        return tf.reduce_mean(by_dimension, axis=-1) * tf.ones_like(self.mean[:, 0])


def split_branches(choices: tf.Tensor, branches: Sequence[int]) -> list[tf.Tensor]:
    """[N, S] to one [N, size] tensor per branch. Slices, because Barracuda cannot run a `Split`."""
    if len(branches) == 1:
        return [choices]
    ends = [sum(branches[: index + 1]) for index in range(len(branches))]
    return [choices[:, end - size : end] for size, end in zip(branches, ends)]


def one_hot(actions: tf.Tensor, branches: Sequence[int]) -> tf.Tensor:
    """[N, K] indices to [N, S]."""
    return join([tf.one_hot(actions[:, index], size) for index, size in enumerate(branches)])


def branch_sums(choices: tf.Tensor, branches: Sequence[int]) -> tf.Tensor:
    """[N, S] to [N, K]."""
    return join([tf.reduce_sum(part, axis=1, keepdims=True) for part in split_branches(choices, branches)])


def masked_log_probs(logits: tf.Tensor, action_mask: tf.Tensor) -> tf.Tensor:
    """One branch's [N, size] log-probabilities. A forbidden choice gets ln 1e-7."""
    allowed = (tf.nn.softmax(logits) + MASK_EPSILON) * action_mask
    return tf.math.log(allowed / tf.reduce_sum(allowed, axis=1, keepdims=True) + MASK_EPSILON)


@dataclass(frozen=True)
class Categorical:
    """Independent branches."""

    log_probs: tf.Tensor
    """[N, S], masked. The epsilons leave them a little short of normalised."""
    branches: tuple[int, ...]

    @classmethod
    def masked(cls, logits: Sequence[tf.Tensor], action_mask: tf.Tensor) -> "Categorical":
        branches = tuple(branch.shape[1] for branch in logits)
        masks = split_branches(action_mask, branches)
        return cls(join([masked_log_probs(*pair) for pair in zip(logits, masks)]), branches)

    def _normalized(self) -> tf.Tensor:
        return join([tf.nn.log_softmax(part) for part in split_branches(self.log_probs, self.branches)])

    def sample(self, gumbel_noise: tf.Tensor, action_mask: tf.Tensor) -> tf.Tensor:
        """[N, K] indices, never a forbidden one. Zero noise [N, S] gives the likeliest."""
        scores = self.log_probs + gumbel_noise + (action_mask - 1) * 1e8
        parts = split_branches(scores, self.branches)
        return tf.stack([tf.argmax(part, axis=1, output_type=tf.int32) for part in parts], axis=1)

    def chosen_log_probs(self, actions: tf.Tensor) -> tf.Tensor:
        """[N, K] for [N, K] indices."""
        return branch_sums(self._normalized() * one_hot(actions, self.branches), self.branches)

    def entropy(self) -> tf.Tensor:
        """[N], summed over branches."""
        normalized = self._normalized()
        return -tf.reduce_sum(tf.exp(normalized) * normalized, axis=1)


class TorchCategorical(Categorical):
    """Masks the logits, and takes ln(p + 1e-7) as it is."""

    @classmethod
    def masked(cls, logits: Sequence[tf.Tensor], action_mask: tf.Tensor) -> "Categorical":
        branches = tuple(branch.shape[1] for branch in logits)
        masks = split_branches(action_mask, branches)
        probs = [
            tf.nn.softmax(each * mask + FORBIDDEN_LOGIT * (1 - mask)) for each, mask in zip(logits, masks)
        ]
        return cls(tf.math.log(join(probs) + MASK_EPSILON), branches)

    def _normalized(self) -> tf.Tensor:
        return self.log_probs

    def entropy(self) -> tf.Tensor:
        return -tf.reduce_sum((tf.exp(self.log_probs) - MASK_EPSILON) * self.log_probs, axis=1)


class Distributions(NamedTuple):
    """One build's action heads."""

    gaussian: type[Gaussian]
    categorical: type[Categorical]
    logits_have_bias: bool
    clips_free_log_std: bool
    """One that depends on the state is always clipped."""


TENSORFLOW_DISTRIBUTIONS = Distributions(
    Gaussian, Categorical, logits_have_bias=False, clips_free_log_std=True
)
TORCH_DISTRIBUTIONS = Distributions(
    TorchGaussian, TorchCategorical, logits_have_bias=True, clips_free_log_std=False
)
