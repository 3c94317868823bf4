"""Distributions of initial weights, drawn in numpy so that a seed means the same on every device."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

Shape = tuple[int, ...]
Initializer = Callable[[np.random.Generator, Shape], np.ndarray]
WeightKind = Literal[
    "hidden",
    "action_head",
    "logits",
    "value_head",
    "model_hidden",
    "discriminator_head",
    "bottleneck",
    "bottleneck_penalty",
    "lstm_kernel",
    "lstm_bias",
    "gru_gate_kernel",
    "gru_gate_bias",
    "gru_candidate_kernel",
]
"""What a weight is for. A layer that families share names its kind, and each family picks the initialiser."""

_TRUNCATED_DEVIATION = 0.87962566  # Of a standard normal cut at two deviations.


def filled(value: float, dtype: type = np.float32) -> Initializer:
    return lambda _, shape: np.full(shape, value, dtype)


def uniform(limit: float) -> Initializer:
    return lambda rng, shape: rng.uniform(-limit, limit, shape).astype(np.float32)


def normal(deviation: float) -> Initializer:
    return lambda rng, shape: rng.normal(0, deviation, shape).astype(np.float32)


def scaled_normal(gain: float) -> Initializer:
    """With a deviation of `gain` over the root of the number of inputs."""
    return lambda rng, shape: normal(gain / math.sqrt(shape[0]))(rng, shape)


def glorot_uniform(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    limit = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
    return uniform(limit)(rng, shape)


def glorot_per_gate(gates: int) -> Initializer:
    """For a cell's kernel: Glorot's scale for each gate's own input and recurrent matrix."""

    def draw(rng: np.random.Generator, shape: Shape) -> np.ndarray:
        units = shape[1] // gates
        blocks = [
            [glorot_uniform(rng, (rows, units)) for _ in range(gates)] for rows in (shape[0] - units, units)
        ]
        return np.block(blocks)

    return draw


def variance_scaling(scale: float) -> Initializer:
    """A truncated normal with a variance of `scale` over the number of inputs."""

    def draw(rng: np.random.Generator, shape: Shape) -> np.ndarray:
        values = rng.standard_normal(shape)
        while (outside := np.abs(values) > 2).any():
            values[outside] = rng.standard_normal(outside.sum())
        return (values * math.sqrt(scale / shape[0]) / _TRUNCATED_DEVIATION).astype(np.float32)

    return draw
