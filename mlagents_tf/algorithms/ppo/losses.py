"""PPO's losses (Schulman et al. 2017), one value per step and not yet masked."""

import tensorflow as tf

from mlagents_tf.algorithms.reductions import check_rows


def clipped_policy_loss(
    log_prob: tf.Tensor,
    old_log_prob: tf.Tensor,
    advantage: tf.Tensor,
    epsilon: tf.Tensor,
    averaged: bool = False,
) -> tf.Tensor:
    """[N]: equation 7, negated, from [N, parts] log-probabilities. Each part of an action has its own clip.

    At the old policy, the value and the gradient are the same however the action is parted; unless the
    parts are `averaged`, which divides the gradient by their number.
    """
    check_rows(advantage=advantage)
    for parts in (log_prob, old_log_prob):  # Any other shape would broadcast in silence.
        parts.shape.assert_is_compatible_with([None, log_prob.shape[-1]])
    ratio, weight = tf.exp(log_prob - old_log_prob), advantage[:, None]
    gains = tf.minimum(ratio * weight, tf.clip_by_value(ratio, 1 - epsilon, 1 + epsilon) * weight)
    if averaged:
        return -tf.reduce_mean(gains, axis=1)
    return (ratio.shape[1] - 1) * advantage - tf.reduce_sum(gains, axis=1)


def clipped_value_loss(
    value: tf.Tensor, old_value: tf.Tensor, target: tf.Tensor, epsilon: tf.Tensor
) -> tf.Tensor:
    """[N] squared errors, with no credit for moving more than `epsilon` from the old estimate."""
    check_rows(value=value, old_value=old_value, target=target)
    clipped = old_value + tf.clip_by_value(value - old_value, -epsilon, epsilon)
    return tf.maximum(tf.square(target - value), tf.square(target - clipped))
