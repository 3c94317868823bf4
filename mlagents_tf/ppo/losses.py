"""PPO's losses (Schulman et al. 2017), one value per step and not yet masked. Every tensor is [N]."""

import tensorflow as tf

from mlagents_tf.graph.reductions import check_rows


def clipped_policy_loss(
    log_prob: tf.Tensor, old_log_prob: tf.Tensor, advantage: tf.Tensor, epsilon: tf.Tensor
) -> tf.Tensor:
    """Equation 7, negated."""
    check_rows(log_prob=log_prob, old_log_prob=old_log_prob, advantage=advantage)
    ratio = tf.exp(log_prob - old_log_prob)
    return -tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - epsilon, 1 + epsilon) * advantage)


def clipped_value_loss(
    value: tf.Tensor, old_value: tf.Tensor, target: tf.Tensor, epsilon: tf.Tensor
) -> tf.Tensor:
    """The squared error, with no credit for moving more than `epsilon` from the old estimate."""
    check_rows(value=value, old_value=old_value, target=target)
    clipped = old_value + tf.clip_by_value(value - old_value, -epsilon, epsilon)
    return tf.maximum(tf.square(target - value), tf.square(target - clipped))
