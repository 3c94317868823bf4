"""Writing an HDF5 file atomically, on a disk that may fill."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from mlagents_tf.core.files import atomic_path


class _ShieldedFile(io.FileIO):
    """Keeps its first failure to itself. HDF5 can crash as it closes a file after a failed write."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        whole = unwritten = memoryview(data).cast("B")
        try:
            while unwritten and not self.failure:
                unwritten = unwritten[super().write(unwritten) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0


@contextmanager
def create_hdf5(path: Path, **options: Any) -> Iterator[h5py.File]:
    """A file that becomes `path` once it is whole. `options` go to `h5py.File`. Raises OSError."""
    with atomic_path(path) as temporary, _ShieldedFile(temporary, "w+") as raw:
        try:
            with h5py.File(raw, "w", **options) as file:
                yield file
        finally:
            if raw.failure:  # Also the cause of whatever HDF5 raised since.
                raise raw.failure
