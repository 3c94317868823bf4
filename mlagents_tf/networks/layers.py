"""Dense and convolutional layers. Each makes its parameters when built, and can be called many times."""

import math
from collections.abc import Sequence

import tensorflow as tf

from mlagents_tf.engine import onednn
from mlagents_tf.engine.initializers import Initializer, WeightKind, filled, glorot_uniform, uniform
from mlagents_tf.engine.parameters import Store

LAYER_NORM_EPSILON = 1e-5


def swish(x: tf.Tensor) -> tf.Tensor:
    return x * tf.sigmoid(x)


DENSE_ACTIVATIONS = {"swish": swish, "elu": tf.nn.elu, "tanh": tf.tanh}


def activate(x: tf.Tensor, activation: onednn.Activation) -> tf.Tensor:
    if activation == "LeakyRelu":
        return tf.nn.leaky_relu(x, onednn.LEAKY_SLOPE)
    return tf.nn.elu(x) if activation == "Elu" else tf.nn.relu(x)


def layer_norm(x: tf.Tensor) -> tf.Tensor:
    """Each row of [N, width] to a mean of 0 and a variance of 1. It has no weights."""
    centered = x - tf.reduce_mean(x, axis=1, keepdims=True)
    return centered / tf.sqrt(tf.reduce_mean(tf.square(centered), axis=1, keepdims=True) + LAYER_NORM_EPSILON)


def join(parts: Sequence[tf.Tensor]) -> tf.Tensor:
    """[N, width] tensors side by side."""
    return parts[0] if len(parts) == 1 else tf.concat(list(parts), axis=1)


class Dense:
    def __init__(
        self,
        store: Store,
        input_size: int,
        output_size: int,
        initializer: Initializer | WeightKind = glorot_uniform,
        use_bias: bool = True,
    ) -> None:
        self.kernel = store.get("kernel", (input_size, output_size), initializer)
        self.bias = store.get("bias", (output_size,), filled(0)) if use_bias else None

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        """[N, input_size] to [N, output_size]."""
        return self._with_bias(tf.matmul(x, self.kernel))

    def in_parts(self, x: tf.Tensor, extra: tf.Tensor) -> tf.Tensor:
        """A call on the two side by side, but with a product for each.

        XLA then multiplies `x` once for any number of `extra`s, and a gradient for `extra` costs little.
        """
        for_x, for_extra = tf.split(self.kernel, [x.shape[1], extra.shape[1]])
        return self._with_bias(tf.matmul(x, for_x) + tf.matmul(extra, for_extra))

    def _with_bias(self, product: tf.Tensor) -> tf.Tensor:
        return product if self.bias is None else tf.nn.bias_add(product, self.bias)


class DenseStack:
    """`depth` dense layers, each with its activation. A depth of 0 is the identity."""

    def __init__(
        self,
        store: Store,
        input_size: int,
        width: int,
        depth: int,
        initializer: Initializer | WeightKind = "hidden",
        activation: str = "swish",
    ) -> None:
        self._activation = DENSE_ACTIVATIONS[activation]
        self.layers = [
            Dense(store / f"dense_{index}", width if index else input_size, width, initializer)
            for index in range(depth)
        ]
        self.output_size = width if depth else input_size

    def __call__(self, x: tf.Tensor, extra: tf.Tensor | None = None) -> tf.Tensor:
        """`extra` is for the first layer's `in_parts`."""
        for index, layer in enumerate(self.layers):
            x = self._activation(layer(x) if index or extra is None else layer.in_parts(x, extra))
        return x


class Convolution:
    def __init__(
        self,
        store: Store,
        channels: int,
        filters: int,
        size: int,
        stride: int,
        padding: str,
        starts_by_fan_in: bool = False,
    ) -> None:
        """It starts as Glorot's with no bias; or, with `starts_by_fan_in`, as in PyTorch."""
        by_fan_in = uniform(1 / math.sqrt(size * size * channels))
        self.kernel = store.get(
            "kernel", (size, size, channels, filters), by_fan_in if starts_by_fan_in else glorot_uniform
        )
        self.bias = store.get("bias", (filters,), by_fan_in if starts_by_fan_in else filled(0))
        self.stride, self.padding, self._uses_onednn = stride, padding, store.source.uses_onednn

    def __call__(self, images: tf.Tensor, activation: onednn.Activation | None = None) -> tf.Tensor:
        """[N, height, width, channels] to [N, height', width', filters]."""
        if self._uses_onednn:
            return onednn.convolve(images, self.kernel, self.bias, self.stride, self.padding, activation)
        maps = tf.nn.bias_add(tf.nn.conv2d(images, self.kernel, self.stride, self.padding), self.bias)
        return activate(maps, activation) if activation else maps
