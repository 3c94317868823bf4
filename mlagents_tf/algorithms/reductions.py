"""From one loss per step to one number. Every argument is [N]; a mask is 1 on the rows to train on."""

import tensorflow as tf


def check_rows(**tensors: tf.Tensor) -> None:
    """Refuse an [N, 1] column, which would silently broadcast against [N] to [N, N]."""
    for name, tensor in tensors.items():
        if tensor.shape.rank != 1:
            raise ValueError(f"{name} has shape {tensor.shape.as_list()}, expected [N]")


def mean_over_valid(loss: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Zero when no row is valid."""
    check_rows(loss=loss, mask=mask)
    return tf.reduce_sum(loss * mask) / tf.maximum(tf.reduce_sum(mask), 1.0)


def mean_with_zeros(loss: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Legacy SAC's policy loss: masked rows count as 0, so padding shrinks the mean."""
    check_rows(loss=loss, mask=mask)
    return tf.reduce_mean(loss * mask)


def mean_scaled_by_valid(loss: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Legacy SAC's critic losses, which train on padding because the mask only rescales them (D1)."""
    check_rows(loss=loss, mask=mask)
    return tf.reduce_mean(loss) * tf.reduce_mean(mask)


def mean_of_all(loss: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """The PyTorch build's Q and value losses, which ignore the mask and so train on padding (T5)."""
    check_rows(loss=loss, mask=mask)
    return tf.reduce_mean(loss)
