"""SAC's losses (Haarnoja et al. 2018; Christodoulou 2019), one value per step and not yet masked."""

import tensorflow as tf

from mlagents_tf.algorithms.reductions import check_rows, mean_over_valid


def soft_q_loss(q: tf.Tensor, reward: tf.Tensor, discount: tf.Tensor, next_value: tf.Tensor) -> tf.Tensor:
    """Half the squared soft Bellman error. All are [N], and only `q` gets a gradient.

    Args:
        discount: gamma, or 0 where the episode ended for good.
        next_value: the target network's value of the next observation.
    """
    check_rows(q=q, reward=reward, discount=discount, next_value=next_value)
    return 0.5 * tf.square(tf.stop_gradient(reward + discount * next_value) - q)


def soft_value_loss(value: tf.Tensor, q: tf.Tensor, entropy_cost: tf.Tensor) -> tf.Tensor:
    """Half the squared distance to Q less alpha times the log-probability. All are [N]."""
    check_rows(value=value, q=q, entropy_cost=entropy_cost)
    return 0.5 * tf.square(value - tf.stop_gradient(q - entropy_cost))


def all_pairs_value_loss(
    value: tf.Tensor, q: tf.Tensor, entropy_cost: tf.Tensor, mask: tf.Tensor
) -> tf.Tensor:
    """What legacy computes for continuous actions (D2): each row against every valid row's `entropy_cost`.

    That mean over pairs is the loss against the mean cost, plus half the costs' variance.
    """
    mean_cost = mean_over_valid(entropy_cost, mask)
    variance = mean_over_valid(tf.square(entropy_cost - mean_cost), mask)
    return soft_value_loss(value, q, mean_cost * tf.ones_like(value)) + 0.5 * tf.stop_gradient(variance)


def temperature_loss(log_alpha: tf.Tensor, log_prob: tf.Tensor, target_entropy: tf.Tensor) -> tf.Tensor:
    """[N], averaged over K parts of the action. `log_prob` is [N, K]; the others are [K]."""
    return -tf.reduce_mean(log_alpha * tf.stop_gradient(log_prob + target_entropy), axis=1)
