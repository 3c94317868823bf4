"""Dense and convolutional layers. Each makes its parameters when built, and can be called many times."""

from collections.abc import Sequence

import tensorflow as tf

from mlagents_tf.engine import onednn
from mlagents_tf.engine.initializers import Initializer, WeightKind, filled, glorot_uniform
from mlagents_tf.engine.parameters import Store


def swish(x: tf.Tensor) -> tf.Tensor:
    return x * tf.sigmoid(x)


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
        product = tf.matmul(x, self.kernel)
        return product if self.bias is None else tf.nn.bias_add(product, self.bias)


class DenseStack:
    """`depth` dense layers with swish. A depth of 0 is the identity."""

    def __init__(
        self,
        store: Store,
        input_size: int,
        width: int,
        depth: int,
        initializer: Initializer | WeightKind = "hidden",
    ) -> None:
        self.layers = [
            Dense(store / f"dense_{index}", width if index else input_size, width, initializer)
            for index in range(depth)
        ]
        self.output_size = width if depth else input_size

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        for layer in self.layers:
            x = swish(layer(x))
        return x


class Convolution:
    def __init__(
        self, store: Store, channels: int, filters: int, size: int, stride: int, padding: str
    ) -> None:
        self.kernel = store.get("kernel", (size, size, channels, filters), glorot_uniform)
        self.bias = store.get("bias", (filters,), filled(0))
        self.stride, self.padding, self._uses_onednn = stride, padding, store.source.uses_onednn

    def __call__(self, images: tf.Tensor, activation: onednn.Activation | None = None) -> tf.Tensor:
        """[N, height, width, channels] to [N, height', width', filters]."""
        if self._uses_onednn:
            return onednn.convolve(images, self.kernel, self.bias, self.stride, self.padding, activation)
        maps = tf.nn.bias_add(tf.nn.conv2d(images, self.kernel, self.stride, self.padding), self.bias)
        return {"Elu": tf.nn.elu, "Relu": tf.nn.relu}[activation](maps) if activation else maps
