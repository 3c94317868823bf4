"""The policy's layers, in the forms that Unity's runtimes, Barracuda and Sentis, compute correctly."""

import numpy as np
import tensorflow as tf

from mlagents_tf.engine.scans import FORGET_BIAS
from mlagents_tf.export.conversion import ModelBuilder
from mlagents_tf.formats.saved_network import JointEncoder
from mlagents_tf.networks.body import Encoder
from mlagents_tf.networks.encoders import CameraEncoder, ParallelEncoder
from mlagents_tf.networks.layers import Dense, join
from mlagents_tf.networks.normalizer import LIMIT, Normalizer
from mlagents_tf.networks.recurrent import LSTM

_MAX_SCALED_MEAN = 8.0
"""The largest mean, in standard deviations, that one Gemm may subtract.

Beyond it, `x / deviation - mean / deviation` loses digits to cancellation in float32.
"""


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


def _channels_first_rows(camera: CameraEncoder) -> np.ndarray:
    """For each value of a feature map flattened channels first, its place when flattened channels last."""
    return np.arange(camera.flat_size).reshape(camera.convolutions.output_shape).transpose(2, 0, 1).ravel()


def _flat_features(camera: CameraEncoder, images: tf.Tensor) -> tf.Tensor:
    """[B, flat_size] from [B, channels, height, width]. The conversion drops every transpose."""
    maps = camera.convolutions(tf.transpose(images, [0, 2, 3, 1]))
    return tf.reshape(tf.transpose(maps, [0, 3, 1, 2]), [-1, camera.flat_size])


def _normalize_with_gemm(normalizer: Normalizer, vector: tf.Tensor) -> tf.Tensor:
    """`normalizer(vector)` through diagonal matrices, [B, V] to [B, V]."""
    mean, squares, count = map(tf.get_static_value, (normalizer.mean, normalizer.squares, normalizer.count))
    deviation = np.sqrt(squares / (np.float32(count) + 1))

    def clip(x: tf.Tensor, limit: float) -> tf.Tensor:
        return tf.maximum(tf.minimum(x, limit), -limit)

    if (np.abs(mean) > _MAX_SCALED_MEAN * deviation).any():
        # Subtract first. This clip changes no result, but stops Barracuda from fusing the two Gemms.
        centered = gemm(vector, np.eye(len(mean), dtype=np.float32), -mean)
        vector, mean = clip(centered, 2 * LIMIT * float(deviation.max())), np.zeros_like(mean)
    return clip(gemm(vector, np.diag(1 / deviation), -mean / deviation), LIMIT)


def encode(
    encoder: Encoder, images: list[tf.Tensor], vector: tf.Tensor | None, *, feeds_lstm_node: bool = False
) -> tf.Tensor:
    """What `encoder` computes, from channels-first images. It reorders its kernels: call it once."""
    assert isinstance(encoder, ParallelEncoder)
    parts, joint_rows = [], np.zeros(0, int)
    for camera, image in zip(encoder.cameras, images):
        rows = _channels_first_rows(camera)
        joint_rows = np.append(joint_rows, len(joint_rows) + rows)
        for first in camera.stack.layers[:1]:
            first.kernel = tf.gather(first.kernel, rows)
        parts.append(camera.stack(_flat_features(camera, image)))
    if encoder.vector:
        if normalizer := encoder.normalizer:
            # Before an LSTM node, Barracuda 1.3 cannot import a Sub or Div by a vector of constants.
            vector = _normalize_with_gemm(normalizer, vector) if feeds_lstm_node else normalizer(vector)
        parts.append(encoder.vector(vector))
    if not isinstance(encoder, JointEncoder):
        return join(parts)
    first = encoder.stack.layers[0] = PartwiseDense(encoder.stack.layers[0])
    first.kernel = tf.gather(
        first.kernel, np.append(joint_rows, range(len(joint_rows), encoder.input_size)).astype(int)
    )
    return encoder.stack(join(parts))


def indicator(offsets: tf.Tensor) -> tf.Tensor:
    """1 where a whole number is 0, and 0 elsewhere: a one-hot without integer tensors."""
    return tf.nn.relu(tf.abs(offsets) * -1.0 + 1.0)


def lstm_node(
    builder: ModelBuilder, cell: LSTM, x: tf.Tensor, memory: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`cell.step` as one ONNX `LSTM`, because packages before 2.0 feed a memory back to no other node."""
    units = cell.output_size

    def onnx_gate_order(values: np.ndarray) -> np.ndarray:
        input_gate, candidate, forget_gate, output_gate = np.split(values, 4, axis=-1)
        return np.concatenate([input_gate, output_gate, forget_gate, candidate], axis=-1)

    def as_sequence(rows: tf.Tensor) -> tf.Tensor:
        return builder.add_node("Unsqueeze", [rows], (1, *rows.shape), axes=[0])

    kernel = onnx_gate_order(tf.get_static_value(cell.kernel)).T[None]  # [1, 4 * units, inputs + units]
    bias = onnx_gate_order(tf.get_static_value(cell.bias) + np.repeat([0, 0, FORGET_BIAS, 0], units))
    biases = np.append(bias, np.zeros(4 * units)).astype(np.float32)[None]
    weights = [kernel[..., : cell.input_size], kernel[..., cell.input_size :], biases]
    c, h = memory[:, 0:units], memory[:, units : 2 * units]
    outputs, h, c = builder.add_multi_output_node(
        "LSTM",
        [as_sequence(x), *weights, None, as_sequence(h), as_sequence(c)],
        [(1, 1, None, units), (1, None, units), (1, None, units)],
        hidden_size=units,
    )
    states = [builder.add_node("Squeeze", [state], (None, units), axes=[0]) for state in (c, h)]
    return tf.reshape(outputs, [-1, units]), join(states)
