"""A dense layer whose weights are generated from a goal (Ha et al. 2016)."""

import math

import tensorflow as tf

from mlagents_tf.engine.initializers import filled, uniform
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.layers import Dense, DenseStack, layer_norm, swish

_DEPTH = 2


class HyperLayer:
    def __init__(self, store: Store, input_size: int, goal_size: int, width: int) -> None:
        self.input_size, self.output_size = input_size, width
        self.stack = DenseStack(store, goal_size, width, _DEPTH)
        start = uniform(1 / math.sqrt(width * input_size))
        self.generator = Dense(store / "generator", width, input_size * width, start)
        self.bias = store.get("bias", (width,), filled(0))

    def __call__(self, x: tf.Tensor, goal: tf.Tensor) -> tf.Tensor:
        """[N, input_size] and [N, goal_size] to [N, width], with swish. Each row has a kernel of its own."""
        kernels = tf.reshape(
            self.generator(layer_norm(self.stack(goal))), [-1, self.input_size, self.output_size]
        )
        return swish(tf.reduce_sum(x[:, :, None] * kernels, axis=1) + self.bias)
