"""A `State` tree in an HDF5 file: arrays as checksummed datasets, the rest as JSON. Nothing is pickled."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mlagents_tf.core.hdf5 import create_hdf5
from mlagents_tf.core.types import State

_ARRAY = "__array__"
_CHECKSUMMED_LAYOUT = ("v110", "v110")
"""In HDF5's default layout, damage to a dataset's shape or type goes unnoticed."""


def write_tree(path: Path, tree: State) -> None:
    with create_hdf5(path, libver=_CHECKSUMMED_LAYOUT) as file:

        def store(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            name = str(len(file))
            file.create_dataset(name, data=value, fletcher32=bool(value.ndim and value.size))
            return {_ARRAY: name}

        text = json.dumps(tree, default=store).encode("ascii")
        file.create_dataset("tree", data=np.frombuffer(text, np.uint8), fletcher32=True)


def read_tree(path: Path, *keys: str) -> State:
    """The tree, or only its top-level `keys`. Raises OSError, KeyError or ValueError if it is damaged."""
    with h5py.File(path, "r") as file:

        def fetch(value: Any) -> Any:
            if isinstance(value, list):
                return [fetch(item) for item in value]
            if not isinstance(value, dict):
                return value
            if isinstance(value.get(_ARRAY), str):
                return np.asarray(file[value[_ARRAY]][()])
            return {key: fetch(item) for key, item in value.items()}

        tree = json.loads(file["tree"][()].tobytes())
        return {key: fetch(tree[key]) for key in keys or tree}
