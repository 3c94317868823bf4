"""A queue of rows in preallocated columns."""

from collections.abc import Mapping

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import State
from mlagents_tf.data.columns import Columns, row_count


class Ring:
    """Rows are numbered for good as they arrive; those from `start` up to `end` are kept.

    The first rows decide the columns. Nothing is ever overwritten: if more than `capacity` rows are to be
    kept, the ring grows.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = max(capacity, 1)
        self.clear()

    def clear(self) -> None:
        self.columns: Columns = {}
        self.start = self.end = 0

    def __len__(self) -> int:
        return self.end - self.start

    def append(self, columns: Mapping[str, np.ndarray]) -> None:
        count = row_count(columns)
        if len(self) + count > self._capacity:
            self._reallocate((len(self) + count) * 9 // 8)
        positions = np.arange(self.end, self.end + count) % self._capacity
        for name, column in columns.items():
            if name not in self.columns:
                self.columns[name] = _allocate(self._capacity, column)
            self.columns[name][positions] = column
        self.end += count

    def read(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self.columns[name].take(rows % self._capacity, axis=0)

    def write(self, name: str, rows: np.ndarray, values: np.ndarray) -> None:
        self.columns[name][rows % self._capacity] = values

    def read_many(self, names: Mapping[str, str], rows: np.ndarray) -> Columns:
        """`names` maps each key of the result to the column that it comes from."""
        positions = rows % self._capacity
        return {key: self.columns[name].take(positions, axis=0) for key, name in names.items()}

    def _reallocate(self, capacity: int) -> None:
        rows = np.arange(self.start, self.end)
        for name, column in self.columns.items():
            grown = _allocate(capacity, column)
            grown[rows % capacity] = self.read(name, rows)
            self.columns[name] = grown
        self._capacity = capacity

    def state(self) -> State:
        """The kept rows as views, in two parts, so that saving a large ring does not copy it."""
        first = self.start % self._capacity
        parts = slice(first, first + len(self)), slice(0, max(first + len(self) - self._capacity, 0))
        return {
            "start": self.start,
            "parts": [{name: column[part] for name, column in self.columns.items()} for part in parts],
        }

    def load_state(self, state: State) -> None:
        self.columns = {}
        self.start = self.end = state["start"]
        for part in filter(None, state["parts"]):
            self.append(part)


def _allocate(rows: int, example: np.ndarray) -> np.ndarray:
    try:
        return np.zeros((rows, *example.shape[1:]), example.dtype)
    except (MemoryError, ValueError) as error:
        raise InputError(
            f"There is not enough memory for a buffer of {rows:,} steps. Lower buffer_size."
        ) from error
