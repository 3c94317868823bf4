"""Self-attention over a set that may have absent members (Vaswani et al. 2017)."""

import math

import tensorflow as tf

from mlagents_tf.engine.initializers import Initializer, normal
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.layers import Dense, DenseStack, layer_norm

HEADS = 4
ABSENT_SCORE = -1e6
POOLING_EPSILON = 1e-7


def embedding_initializer(width: int) -> Initializer:
    """Small, so that the residual path dominates at first (Huang et al. 2020)."""
    return normal(math.sqrt(0.125 / width))


class Embedding:
    """One dense layer with swish, for each member of a set."""

    def __init__(self, store: Store, input_size: int, width: int) -> None:
        self.stack = DenseStack(store, input_size, width, 1, embedding_initializer(width))

    def __call__(self, members: tf.Tensor) -> tf.Tensor:
        """[N, members, input_size] to [N, members, width]."""
        embedded = self.stack(tf.reshape(members, [-1, members.shape[2]]))
        return tf.reshape(embedded, [-1, tf.shape(members)[1], self.stack.output_size])


class Attention:
    """One residual block, then the mean over the members that are present."""

    def __init__(self, store: Store, width: int) -> None:
        self.width = width
        self.query, self.key, self.value, self.output = (
            Dense(store / name, width, width, embedding_initializer(width))
            for name in ("query", "key", "value", "output")
        )

    def __call__(self, members: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        """[N, members, width], and [N, members] with 1 where present, to [N, width]: 0 for an empty set."""
        count, width = tf.shape(members)[1], self.width
        rows = layer_norm(tf.reshape(members, [-1, width]))
        query, key, value = (  # Each [N, HEADS, members, width / HEADS].
            tf.transpose(tf.reshape(layer(rows), [-1, count, HEADS, width // HEADS]), [0, 2, 1, 3])
            for layer in (self.query, self.key, self.value)
        )
        scores = tf.matmul(query, key, transpose_b=True) / math.sqrt(width)  # By the whole width, as 1.1.0.
        visible = present[:, None, None, :]
        weights = tf.nn.softmax(scores * visible + ABSENT_SCORE * (1 - visible))
        attended = tf.reshape(tf.transpose(tf.matmul(weights, value), [0, 2, 1, 3]), [-1, width])
        outputs = tf.reshape(layer_norm(rows + self.output(attended)), [-1, count, width])
        total = tf.reduce_sum(outputs * present[:, :, None], axis=1)
        return total / (tf.reduce_sum(present, axis=1, keepdims=True) + POOLING_EPSILON)
