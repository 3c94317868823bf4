"""A `State` tree in an HDF5 file: arrays as checksummed datasets, the rest as JSON. Nothing is pickled."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import google_crc32c
import h5py
import numpy as np

from mlagents_tf.core.hdf5 import create_hdf5
from mlagents_tf.core.types import State

_ARRAY = "__array__"
_CRC = "crc32c"
_BLOCK_BYTES = 1 << 22
"""Small enough to be still in the processor's cache when it is checksummed."""
_CHECKSUMMED_LAYOUT = ("v110", "v110")
"""In HDF5's default layout, damage to a dataset's shape or type goes unnoticed."""


def _blocks(array: np.ndarray) -> Iterator[slice]:
    rows = _BLOCK_BYTES // max(math.prod(array.shape[1:]) * array.itemsize, 1) + 1
    return (slice(first, min(first + rows, len(array))) for first in range(0, len(array), rows))


def _extend(crc: int, block: np.ndarray) -> int:
    return google_crc32c.extend(crc, block.reshape(-1).view(np.uint8))


def write_tree(path: Path, tree: State, contiguous: bool = False) -> None:
    """`contiguous` stores arrays as they lie in memory, with a CRC-32C: far quicker for large ones."""
    with create_hdf5(path, libver=_CHECKSUMMED_LAYOUT) as file:

        def store(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            name, has_rows = str(len(file)), bool(value.ndim and value.size)
            if not (contiguous and has_rows):
                file.create_dataset(name, data=value, fletcher32=has_rows)
                return {_ARRAY: name}
            dataset, crc = file.create_dataset(name, value.shape, value.dtype), 0
            for rows in _blocks(value):
                dataset[rows] = value[rows]
                crc = _extend(crc, value[rows])
            return {_ARRAY: name, _CRC: crc}

        text = json.dumps(tree, default=store).encode("ascii")
        file.create_dataset("tree", data=np.frombuffer(text, np.uint8), fletcher32=True)


class StoredArray:
    """An array that is still in its file."""

    def __init__(self, dataset: h5py.Dataset, crc: int | None) -> None:
        self._dataset, self._crc = dataset, crc
        self.shape, self.dtype = dataset.shape, dataset.dtype

    def read(self) -> np.ndarray:
        if self._crc is None:
            return np.asarray(self._dataset[()])
        array = np.empty(self.shape, self.dtype)
        self.read_into([array])
        return array

    def read_into(self, targets: Sequence[np.ndarray]) -> None:
        """Fill each target with the next rows. Raises OSError if they are damaged."""
        dataset, first, crc = self._dataset, 0, 0
        if sum(map(len, targets)) != len(dataset):
            raise OSError(f"{dataset.name} has the wrong number of rows")
        for target in (target for target in targets if target.size):
            if dataset.chunks:  # HDF5 is slow to scatter a chunk, so it is given one at a time to copy.
                whole = (slice(first, first + len(target)), *(slice(0, size) for size in self.shape[1:]))
                for rows, *rest in dataset.iter_chunks(whole):
                    target[rows.start - first : rows.stop - first, *rest] = dataset[rows, *rest]
            else:
                for rows in _blocks(target):
                    dataset.read_direct(target[rows], slice(first + rows.start, first + rows.stop))
                    crc = _extend(crc, target[rows])
            first += len(target)
        if self._crc not in (None, crc):
            raise OSError(f"{dataset.name} fails its checksum")

    def columns(self, part: slice) -> "StoredArray | StoredColumns":
        """`[:, part]` of a matrix, still in the file."""
        return self if part == slice(0, self.shape[1]) else StoredColumns(self._dataset, part)


class StoredColumns:
    """Some columns of a chunked matrix, whose checksums HDF5 itself verifies."""

    def __init__(self, dataset: h5py.Dataset, part: slice) -> None:
        self._dataset, self._part = dataset, part
        self.shape, self.dtype = (len(dataset), part.stop - part.start), dataset.dtype

    def read_into(self, targets: Sequence[np.ndarray]) -> None:
        """As `StoredArray.read_into`."""
        if sum(map(len, targets)) != len(self._dataset):
            raise OSError(f"{self._dataset.name} has the wrong number of rows")
        first = 0
        for target in targets:
            for rows in _blocks(target):
                target[rows] = self._dataset[first + rows.start : first + rows.stop, self._part]
            first += len(target)


def _with_arrays(value: Any, fetch: Callable[[dict[str, Any]], Any]) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, fetch) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get(_ARRAY), str):
        return fetch(value)
    return {key: _with_arrays(item, fetch) for key, item in value.items()}


@contextmanager
def open_tree(path: Path) -> Iterator[State]:
    """The tree, with a `StoredArray` for each array. Raises as `read_tree` does."""
    with h5py.File(path, "r") as file:
        tree = json.loads(file["tree"][()].tobytes())
        yield _with_arrays(tree, lambda entry: StoredArray(file[entry[_ARRAY]], entry.get(_CRC)))


def read_tree(path: Path, *keys: str) -> State:
    """The tree, or only its top-level `keys`. Raises OSError, KeyError or ValueError if it is damaged."""
    with h5py.File(path, "r") as file:

        def fetch(entry: dict[str, Any]) -> np.ndarray:
            return StoredArray(file[entry[_ARRAY]], entry.get(_CRC)).read()

        tree = json.loads(file["tree"][()].tobytes())
        return {key: _with_arrays(tree[key], fetch) for key in keys or tree}
