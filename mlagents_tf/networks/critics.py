"""The part that every critic shares: a cell, if any, and one head per reward signal."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.layers import Dense
from mlagents_tf.networks.recurrent import Length, make_cell


class Estimates(NamedTuple):
    by_signal: dict[str, tf.Tensor]
    """Each [N, width]."""
    memories: tf.Tensor | None
    """[N, m] after each step."""


class Heads:
    def __init__(
        self,
        store: Store,
        cell_scope: str,
        head_names: Mapping[str, str],
        input_size: int,
        cell: str,
        memory_size: int,
        width: int = 1,
    ) -> None:
        """`head_names` maps each signal to the name of its dense layer."""
        self._cell = make_cell(store, cell_scope, cell, input_size, memory_size)
        size = self._cell.output_size if self._cell else input_size
        self._layers = {signal: Dense(store, name, size, width) for signal, name in head_names.items()}

    def __call__(self, features: tf.Tensor, memory: tf.Tensor | None, length: Length) -> Estimates:
        """From [N, input_size] features and the [B, m] memory of each sequence."""
        memories = None
        if self._cell:
            features, memories = self._cell(features, memory, length)
        return Estimates({signal: layer(features) for signal, layer in self._layers.items()}, memories)
