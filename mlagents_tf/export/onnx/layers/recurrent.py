"""A recurrent policy's memory and previous action."""

import numpy as np
import tensorflow as tf

from mlagents_tf.engine.scans import FORGET_BIAS
from mlagents_tf.export.onnx.conversion import ModelBuilder
from mlagents_tf.export.onnx.layers.dense import gemm
from mlagents_tf.networks.recurrent import LSTM


def indicator(offsets: tf.Tensor) -> tf.Tensor:
    """1 where a whole number is 0, and 0 elsewhere: a one-hot without integer tensors."""
    return tf.nn.relu(tf.abs(offsets) * -1.0 + 1.0)


def previous_action(builder: ModelBuilder, branches: tuple[int, ...]) -> tf.Tensor:
    """[B, sum(branches)] one-hots. One Gemm subtracts each of a branch's choices from its index."""
    spread = np.repeat(np.eye(len(branches), dtype=np.float32), branches, axis=1)
    choices = np.concatenate([np.arange(size, dtype=np.float32) for size in branches])
    return indicator(gemm(builder.input("prev_action", len(branches)), spread, -choices))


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
    bias = onnx_gate_order(builder.value(cell.gate_bias()) + np.repeat([0, 0, FORGET_BIAS, 0], units))
    biases = np.append(bias, np.zeros(4 * units)).astype(np.float32)[None]
    weights = [kernel[..., : cell.input_size], kernel[..., cell.input_size :], biases]
    c, h = cell.split_memory(memory)
    outputs, h, c = builder.add_multi_output_node(
        "LSTM",
        [as_sequence(x), *weights, None, as_sequence(h), as_sequence(c)],
        [(1, 1, None, units), (1, None, units), (1, None, units)],
        hidden_size=units,
    )
    states = [builder.add_node("Squeeze", [state], (None, units), axes=[0]) for state in (c, h)]
    return tf.reshape(outputs, [-1, units]), cell.join_memory(*states)
