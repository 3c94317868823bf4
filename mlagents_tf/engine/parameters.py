"""Where layers get their weights: a full checkpoint name and an initialiser in, a tensor out."""

import math
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.seeds import generator

Shape = tuple[int, ...]
Initializer = Callable[[np.random.Generator, Shape], np.ndarray]
Role = Literal["weight", "state", "setting", "constant", "extra"]
"""A weight is trained and state is not. A setting mirrors the config, and a constant is never restored.
An extra is ours, so the legacy trainer's checkpoints lack it."""

_TRUNCATED_DEVIATION = 0.87962566  # Of a standard normal cut at two deviations.


def filled(value: float, dtype: type = np.float32) -> Initializer:
    return lambda _, shape: np.full(shape, value, dtype)


def glorot_uniform(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    limit = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
    return rng.uniform(-limit, limit, shape).astype(np.float32)


def variance_scaling(scale: float) -> Initializer:
    def draw(rng: np.random.Generator, shape: Shape) -> np.ndarray:
        values = rng.standard_normal(shape)
        while (outside := np.abs(values) > 2).any():
            values[outside] = rng.standard_normal(outside.sum())
        return (values * math.sqrt(scale / shape[0]) / _TRUNCATED_DEVIATION).astype(np.float32)

    return draw


class Store(Protocol):
    uses_onednn: bool
    """Convolutions over these weights are oneDNN's."""

    def get(self, name: str, shape: Shape, initializer: Initializer, role: Role = "weight") -> tf.Tensor: ...


class Place(NamedTuple):
    """Where a checkpoint's tensor lives: in a variable of its own, or in a stretch of a flat one."""

    variable: str
    start: int
    shape: Shape
    role: Role

    @property
    def stretch(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))


class Variables:
    """Resource variables for training. Each is initialised by feeding its `initial_value` placeholder."""

    def __init__(self, seed: int, uses_onednn: bool = False) -> None:
        self._seed, self.uses_onednn = seed, uses_onednn
        self.initializers: Mapping[str, Initializer] = {}
        """Each replaces the initialiser of the variables whose names end with its key."""
        self.by_name: dict[str, tf.Variable] = {}
        self.places: dict[str, Place] = {}
        """Everything that a checkpoint holds, by its name there."""
        self.uninitialized: dict[str, np.ndarray] = {}

    def get(self, name: str, shape: Shape, initializer: Initializer, role: Role = "weight") -> tf.Variable:
        initializer = next((own for key, own in self.initializers.items() if name.endswith(key)), initializer)
        # Seeded by name, so that adding a network never changes another's initial weights.
        value = initializer(generator(self._seed, "weights", name), shape)
        self._place(name, Place(name, 0, shape, role), value)
        return self._make(name, value, trainable=role == "weight")

    def get_flat(self, shapes: Mapping[str, Shape]) -> tf.Variable:
        """One vector of zeros for several tensors of state, end to end. Each variable slows a call."""
        flat_name, size = f"{next(iter(shapes))}/flat", 0
        for name, shape in shapes.items():
            self._place(name, Place(flat_name, size, shape, "state"), np.zeros(shape, np.float32))
            size += math.prod(shape)
        return self._make(flat_name, np.empty(size, np.float32), trainable=False)

    def _place(self, name: str, place: Place, value: np.ndarray) -> None:
        if name in self.places:
            raise ValueError(f"variable {name} already exists")
        self.places[name], self.uninitialized[name] = place, value

    def _make(self, name: str, example: np.ndarray, trainable: bool) -> tf.Variable:
        source = tf.compat.v1.placeholder(example.dtype, example.shape, "initial_value")
        self.by_name[name] = tf.compat.v1.get_variable(
            name, initializer=source, dtype=source.dtype, trainable=trainable, use_resource=True
        )
        return self.by_name[name]

    def named(self, *roles: Role) -> list[str]:
        return [name for name, place in self.places.items() if place.role in roles]

    def weights(self, *prefixes: str) -> dict[str, tf.Variable]:
        """The trained variables whose names start with one of `prefixes`."""
        return {name: self.by_name[name] for name in self.named("weight") if name.startswith(prefixes)}


class Constants:
    """Saved weights as constants, for graphs that only act."""

    uses_onednn = False

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights = weights

    def get(self, name: str, shape: Shape, initializer: Initializer, role: Role = "weight") -> tf.Tensor:
        if name not in self._weights:
            raise InputError(f"The saved policy has no variable {name}, which its network needs.")
        if (found := np.shape(self._weights[name])) != shape:
            raise InputError(f"The saved policy's {name} has shape {found}, but its network needs {shape}.")
        return tf.constant(self._weights[name])
