"""The tree of parameters. Each has a path such as `policy/trunk/lstm/kernel`, whatever a file calls it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.seeds import generator
from mlagents_tf.engine.initializers import Initializer, Shape, WeightKind, filled

Role = Literal["weight", "state", "setting", "flag"]
"""A weight is trained and state is not. A setting mirrors the config. A flag is state that the official
trainers do not save."""


class Source(Protocol):
    """Variables for training, or constants for a graph that only acts."""

    uses_onednn: bool
    """Convolutions over these weights are oneDNN's."""

    def get(
        self, path: str, shape: Shape, initializer: Initializer | WeightKind, role: Role
    ) -> tf.Tensor: ...


@dataclass(frozen=True)
class Store:
    """One module's place in the tree. `store / "name"` is that of its part."""

    source: Source
    prefix: str = ""

    def __truediv__(self, name: str) -> "Store":
        return replace(self, prefix=f"{self.prefix}{name}/")

    def get(
        self, name: str, shape: Shape, initializer: Initializer | WeightKind, role: Role = "weight"
    ) -> tf.Tensor:
        return self.source.get(self.prefix + name, shape, initializer, role)


class Place(NamedTuple):
    """Where a parameter lives: in a variable of its own, or in a stretch of a flat one."""

    variable: str
    start: int
    shape: Shape
    role: Role

    @property
    def stretch(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))


class Parameters:
    """Resource variables for training. Each is assigned by feeding its `initial_value` placeholder."""

    def __init__(
        self, seed: int, initializers: Mapping[WeightKind, Initializer], uses_onednn: bool = False
    ) -> None:
        self._seed, self._initializers, self.uses_onednn = seed, initializers, uses_onednn
        self.root = Store(self)
        self.variables: dict[str, tf.Variable] = {}
        self.places: dict[str, Place] = {}
        """Every parameter, by its path."""
        self._uninitialized: dict[str, Initializer] = {}

    def get(self, path: str, shape: Shape, initializer: Initializer | WeightKind, role: Role) -> tf.Variable:
        draw = self._initializers[initializer] if isinstance(initializer, str) else initializer
        self._place(path, Place(path, 0, shape, role), draw)
        # Whatever is trained is a float. Other parameters are small, and their initialiser tells their type.
        dtype = np.float32 if role == "weight" else draw(np.random.default_rng(0), shape).dtype
        return self._make(path, shape, dtype, trainable=role == "weight")

    def get_flat(self, name: str, shapes: Mapping[str, Shape]) -> tf.Variable:
        """One vector of zeros for several tensors of state, end to end, since each variable slows a call."""
        size = 0
        for path, shape in shapes.items():
            self._place(f"{name}/{path}", Place(name, size, shape, "state"), filled(0))
            size += math.prod(shape)
        return self._make(name, (size,), np.float32, trainable=False)

    def _place(self, path: str, place: Place, initializer: Initializer) -> None:
        if path in self.places:
            raise ValueError(f"parameter {path} already exists")
        self.places[path], self._uninitialized[path] = place, initializer

    def _make(self, name: str, shape: Shape, dtype: type | np.dtype, trainable: bool) -> tf.Variable:
        source = tf.compat.v1.placeholder(dtype, shape, "initial_value")
        self.variables[name] = tf.compat.v1.get_variable(
            name, initializer=source, dtype=source.dtype, trainable=trainable, use_resource=True
        )
        return self.variables[name]

    def draw_initial_values(self, stream_names: Mapping[str, str]) -> dict[str, np.ndarray]:
        """For the parameters made since the last call.

        Each has a random stream of its own, so that adding a network never changes another's weights.
        """
        pending, self._uninitialized = self._uninitialized, {}
        return {
            path: draw(generator(self._seed, "weights", stream_names[path]), self.places[path].shape)
            for path, draw in pending.items()
        }

    def paths(self, *roles: Role) -> list[str]:
        return [path for path, place in self.places.items() if place.role in roles]

    def weights(self, *prefixes: str) -> dict[str, tf.Variable]:
        """The trained variables whose paths start with one of `prefixes`."""
        return {path: self.variables[path] for path in self.paths("weight") if path.startswith(prefixes)}


class Constants:
    """Saved weights as constants. `name_of` gives a path's key in `weights`."""

    uses_onednn = False

    def __init__(
        self, weights: Mapping[str, np.ndarray], name_of: Callable[[str], str], keeps_names: bool = False
    ) -> None:
        """With `keeps_names`, each constant's op is named by its key, as in a frozen graph."""
        self._weights, self._name_of, self._keeps_names = weights, name_of, keeps_names
        self.root = Store(self)

    def get(self, path: str, shape: Shape, initializer: Initializer | WeightKind, role: Role) -> tf.Tensor:
        name = self._name_of(path)
        if name not in self._weights:
            raise InputError(f"The saved policy has no variable {name}, which its network needs.")
        if (found := np.shape(self._weights[name])) != shape:
            raise InputError(f"The saved policy's {name} has shape {found}, but its network needs {shape}.")
        return tf.constant(self._weights[name], name=name if self._keeps_names else "Const")
