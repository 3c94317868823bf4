"""Runs a `.nn` model in NumPy, wired as written, as Barracuda's CPU backend does."""

import math
from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np
import scipy  # Its `special` loads on first use, which spares a trainer 7 MB.
from numpy.lib.stride_tricks import sliding_window_view

from mlagents_tf.core.errors import InputError
from mlagents_tf.formats.barracuda.records import Activation, Layer, NnModel, Op

MAX_VALUES = 1 << 26
"""In one layer's result."""

_ACTIVATIONS: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    Activation.IDENTITY: lambda x: x,
    Activation.RELU: lambda x: np.maximum(x, 0),
    Activation.SOFTMAX: lambda x: scipy.special.softmax(x, axis=-1),
    Activation.TANH: np.tanh,
    Activation.SIGMOID: lambda x: scipy.special.expit(x),
    Activation.ELU: lambda x: np.where(x > 0, x, np.expm1(x)),
    Activation.SWISH: lambda x: x * scipy.special.expit(x),
    Activation.SQRT: np.sqrt,
    Activation.EXP: np.exp,
    Activation.LOG: np.log,
}
_ELEMENTWISE: dict[int, np.ufunc] = {
    Op.ADD: np.add,
    Op.SUBTRACT: np.subtract,
    Op.MULTIPLY: np.multiply,
    Op.DIVIDE: np.divide,
    Op.POWER: np.power,
    Op.MINIMUM: np.minimum,
    Op.MAXIMUM: np.maximum,
}


def needed_layers(model: NnModel) -> list[Layer]:
    """Those behind `action` and the memories, in the file's order."""
    wanted, layers = {"action", *(memory.output for memory in model.memories)}, []
    for layer in reversed(model.layers):
        if layer.name in wanted and layer.op != Op.CONSTANT:
            wanted.update(layer.inputs)
            layers.append(layer)
    return layers[::-1]


def run_nn(model: NnModel, inputs: Mapping[str, np.ndarray], noise: np.ndarray) -> dict[str, np.ndarray]:
    """Every value by name, with four axes. `inputs` include the memories; `noise` is the [B, A] draw."""
    values = model.constants | {name: _four_axes(value) for name, value in inputs.items()}
    for layer in needed_layers(model):
        try:
            with np.errstate(all="ignore"):
                operands = [values[name] for name in layer.inputs]
                result = _four_axes(noise) if layer.op == Op.NORMAL_NOISE else _compute(layer, operands)
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            raise InputError(f"its layer {layer.name} cannot be computed from its inputs") from error
        values[layer.name] = result.astype(np.float32)
    return values


def _four_axes(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows if rows.ndim == 4 else rows.reshape(len(rows), 1, 1, -1), np.float32)


def _limit(*sizes: int) -> None:
    if math.prod(sizes) > MAX_VALUES:
        raise ValueError("too many values")


def _compute(layer: Layer, operands: list[np.ndarray]) -> np.ndarray:
    x, weights = operands[0], [tensor.values for tensor in layer.tensors]
    match layer.op:
        case Op.DENSE:
            return _four_axes(x.reshape(len(x), -1) @ weights[0][:, 0, 0]) + weights[1]
        case Op.CONVOLUTION:
            windows = _windows(x, weights[0].shape[:2], layer, 0)
            return np.tensordot(windows, weights[0], ((4, 5, 3), (0, 1, 2))) + weights[1]
        case Op.MAX_POOL:
            return _windows(x, layer.pool, layer, -np.inf).max(axis=(4, 5))
        case Op.ACTIVATION:
            negative_scale = np.where(x > 0, 1, layer.alpha) if layer.activation == Activation.ELU else 1
            return _ACTIVATIONS[layer.activation](x) * negative_scale
        case Op.ONE_HOT:
            _limit(x.size, layer.pool[0])
            return _four_axes(np.where(x[..., None] == np.arange(layer.pool[0]), layer.alpha, layer.beta))
        case Op.SUM:
            return x.sum(axis=layer.axis, keepdims=True)
        case Op.FLATTEN:
            return x.reshape(len(x), 1, 1, -1)
        case Op.RESHAPE:
            return _four_axes(x.reshape(layer.pool))
        case Op.CONCATENATE:
            _limit(sum(each.size for each in operands))
            return np.concatenate(operands, axis=layer.axis)
        case Op.SLICE:  # An end of 0 is the axis's own, and a step of 0 takes one index.
            bounds = zip(layer.pad, layer.pool, layer.stride)
            return x[tuple(slice(a, b or None, step) if step else slice(a, a + 1) for a, b, step in bounds)]
    _limit(*np.broadcast_shapes(*(each.shape for each in operands)))
    return reduce(_ELEMENTWISE[layer.op], operands)


def _windows(maps: np.ndarray, size: tuple[int, ...], layer: Layer, fill: float) -> np.ndarray:
    """[B, height', width', channels, *size]. A pad of -1 is TensorFlow's SAME."""
    _limit(len(maps), *(side + each for side, each in zip(maps.shape[1:3], size)), maps.shape[3])
    if layer.pad[0] == -1:
        sides = zip(maps.shape[1:3], size, layer.stride)
        totals = [max(window - (side % stride or stride), 0) for side, window, stride in sides]
        pads = [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)]
        maps = np.pad(maps, pads, constant_values=fill)
    windows = sliding_window_view(maps, size, axis=(1, 2))[:, :: layer.stride[0], :: layer.stride[1]]
    _limit(windows.size)
    return windows
