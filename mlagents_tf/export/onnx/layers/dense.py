"""Dense layers as ONNX `Gemm` nodes."""

import numpy as np
import tensorflow as tf

from mlagents_tf.networks.layers import Dense


def gemm(
    x: tf.Tensor, kernel: tf.Tensor | np.ndarray, bias: tf.Tensor | np.ndarray | None = None
) -> tf.Tensor:
    """[B, n] by [n, m] as one Gemm. It always has a bias, without which Barracuda 3.0 fails."""
    return tf.nn.bias_add(tf.matmul(x, kernel), tf.zeros(kernel.shape[1]) if bias is None else bias)


class PartwiseDense(Dense):
    """One Gemm with a bias for each part of a joined input. Barracuda 1.0 misreads a Concat's width."""

    def __init__(self, layer: Dense) -> None:
        self.kernel, self.bias = layer.kernel, layer.bias

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        parts = list(x.op.inputs)[:-1] if x.op.type == "ConcatV2" else [x]
        products, start = [], 0
        for part in parts:
            rows = self.kernel[start : start + part.shape[1]]
            products.append(gemm(part, rows, None if start else self.bias))
            start += part.shape[1]
        return sum(products[1:], products[0])
