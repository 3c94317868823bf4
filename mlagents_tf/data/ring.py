"""A queue of rows in preallocated columns."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import State
from mlagents_tf.data.columns import Columns, row_count

_BLOCK_BYTES = 1 << 22


class Ring:
    """Rows are numbered for good as they arrive; those from `start` up to `end` are kept.

    The first rows decide the columns. Nothing is ever overwritten: if more than `capacity` rows are to be
    kept, the ring grows. Memory is taken up only as rows are written. An operation that fails for want of
    memory changes nothing.
    """

    def __init__(self, capacity: int, byte_limit: int | None = None) -> None:
        """With `byte_limit`, it starts with no more rows than fit in that."""
        self.capacity, self._byte_limit = max(capacity, 1), byte_limit
        self.clear()

    def clear(self) -> None:
        self.columns: Columns = {}
        self.start = self.end = 0

    def __len__(self) -> int:
        return self.end - self.start

    def reserve(self, count: int, examples: Mapping[str, np.ndarray]) -> None:
        """Make room for `count` more rows like those of `examples`."""
        capacity, needed = self.capacity, len(self) + count
        if self.columns and needed <= capacity and examples.keys() <= self.columns.keys():
            return
        if self._byte_limit and not self.columns:
            capacity = min(capacity, max(self._byte_limit // max(row_bytes(examples), 1), 1))
        if needed > capacity:
            capacity = needed * 9 // 8
        kept = self.columns if capacity == self.capacity else {}
        missing = {name: like for name, like in {**examples, **self.columns}.items() if name not in kept}
        columns = kept | _allocate(capacity, missing)
        for name in self.columns.keys() - kept.keys():
            self._copy(name, columns[name])
        self.columns, self.capacity = columns, capacity

    def append(self, columns: Mapping[str, np.ndarray]) -> None:
        count = row_count(columns)
        self.reserve(count, columns)
        positions = np.arange(self.end, self.end + count) % self.capacity
        for name, column in columns.items():
            self.columns[name][positions] = column
        self.end += count

    def convert(self, name: str, conversion: Callable[[np.ndarray], np.ndarray]) -> None:
        """Give a column another type, or its rows another shape."""
        converted = _allocate(self.capacity, {name: conversion(self.columns[name][:0])})[name]
        self._copy(name, converted, conversion)
        self.columns[name] = converted

    def _copy(
        self, name: str, target: np.ndarray, conversion: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> None:
        block = _BLOCK_BYTES // max(target[0].nbytes, 1) + 1
        for first in range(self.start, self.end, block):
            rows = np.arange(first, min(first + block, self.end))
            target[rows % len(target)] = conversion(self.read(name, rows))

    def read(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self.columns[name].take(rows % self.capacity, axis=0)

    def write(self, name: str, rows: np.ndarray, values: np.ndarray) -> None:
        self.columns[name][rows % self.capacity] = values

    def read_many(self, names: Mapping[str, str], rows: np.ndarray) -> Columns:
        """`names` maps each key of the result to the column that it comes from."""
        positions = rows % self.capacity
        return {key: self.columns[name].take(positions, axis=0) for key, name in names.items()}

    def views(self, first: int, count: int) -> list[Columns]:
        """`count` rows from the row `first`, without a copy: those before the ring wraps, and the rest."""
        first %= self.capacity
        parts = slice(first, first + count), slice(0, max(first + count - self.capacity, 0))
        return [{name: column[part] for name, column in self.columns.items()} for part in parts]

    def state(self) -> State:
        return {"start": self.start, "parts": self.views(self.start, len(self))}

    def load_state(self, state: State) -> None:
        self.columns = {}
        self.start = self.end = state["start"]
        for part in filter(None, state["parts"]):
            self.append(part)


def row_bytes(columns: Mapping[str, np.ndarray]) -> int:
    return sum(math.prod(column.shape[1:]) * column.dtype.itemsize for column in columns.values())


def _allocate(rows: int, examples: Mapping[str, np.ndarray]) -> Columns:
    try:
        return {name: np.zeros((rows, *like.shape[1:]), like.dtype) for name, like in examples.items()}
    except (MemoryError, ValueError) as error:
        raise InputError(
            f"There is not enough memory for a buffer of {rows:,} steps, "
            f"which takes {rows * row_bytes(examples):,} bytes. Lower buffer_size."
        ) from error
