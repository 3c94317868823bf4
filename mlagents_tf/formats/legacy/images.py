"""A camera's two datasets in the legacy replay buffer, which hold nearly every image twice, as float32.

That is eight times the bytes of our buffer, and HDF5's gzip is slow. So each image is a chunk of its own,
which ISA-L compresses or expands once for both datasets. Any HDF5 reads the result as plain gzip.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import TypeVar

import h5py
import numpy as np
from isal import isal_zlib

from mlagents_tf.core.machine import core_count
from mlagents_tf.core.types import pixels
from mlagents_tf.data.buffer import NO_ROW, Buffer, to_bytes
from mlagents_tf.data.columns import Columns

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_LINKS = {"": "observation", "next_": "next_observation"}
_GROUP_VALUES = 1 << 17
"""So many are converted at once: their floats stay in the processor's cache."""


def _in_groups(
    pool: Executor, work: Callable[[Sequence[_Item]], _Result], items: Sequence[_Item], image_size: int
) -> list[_Result]:
    size = max(min(_GROUP_VALUES // image_size, len(items) // core_count()), 1)
    return list(pool.map(work, (items[first : first + size] for first in range(0, len(items), size))))


def write_images(
    file: h5py.File, field: str, name: str, buffer: Buffer, rows: np.ndarray, pool: Executor
) -> None:
    """Write the column `name` as `field` and its `next_` twin, for consecutive `rows` of the buffer."""
    example = buffer.observations.columns[name][0]

    def compress(numbers: Sequence[int]) -> list[bytes]:
        wanted = np.array(numbers)
        images = buffer.observations.read(name, wanted)
        images[wanted == NO_ROW] = 0
        return [isal_zlib.compress(image.data, 1) for image in pixels(images).astype(np.float32, copy=False)]

    links = {prefix + field: buffer.steps.read(link, rows).tolist() for prefix, link in _LINKS.items()}
    distinct = sorted(set().union(*links.values()))
    groups = _in_groups(pool, compress, distinct, example.size)
    chunks = dict(zip(distinct, (chunk for group in groups for chunk in group)))
    for twin, numbers in links.items():
        if twin not in file:
            shape, chunk = (len(buffer), *example.shape), (1, *example.shape)
            file.create_dataset(twin, shape, np.float32, chunks=chunk, compression="gzip")
        dataset = file[twin].id
        for row, number in enumerate(numbers, int(rows[0]) - buffer.steps.start):
            dataset.write_direct_chunk((row, 0, 0, 0), chunks[number])


def has_image_chunks(dataset: h5py.Dataset) -> bool:
    """Whether it is laid out as `write_images` does it."""
    return (
        dataset.ndim == 4
        and dataset.dtype == np.float32
        and dataset.chunks == (1, *dataset.shape[1:])
        and dataset.compression == "gzip"
        and dataset.id.get_create_plist().get_nfilters() == 1
    )


def read_images(file: h5py.File, name: str, first: int, count: int, pool: Executor) -> Columns:
    """Up to `count` rows of the camera `name` and of its twin, as bytes if that loses nothing."""
    datasets = {prefix + name: file[prefix + name] for prefix in _LINKS}
    shape = datasets[name].shape[1:]
    if not all(has_image_chunks(each) and each.shape == datasets[name].shape for each in datasets.values()):
        return {field: _read_through_hdf5(each, first, count) for field, each in datasets.items()}

    def expand(chunks: Sequence[bytes]) -> np.ndarray:
        size = 4 * int(np.prod(shape))
        try:
            floats = b"".join(isal_zlib.decompress(chunk, bufsize=size + 1) for chunk in chunks)
        except isal_zlib.error as error:  # type: ignore[misc]  # Its stub declares an instance.
            raise OSError(f"its {name} is damaged") from error
        return _compact(np.frombuffer(floats, np.float32).reshape(len(chunks), *shape))

    distinct: dict[bytes, int] = {}
    numbers: dict[str, list[int]] = {field: [] for field in datasets}
    for field, dataset in datasets.items():
        for row in range(first, min(first + count, len(dataset))):
            is_raw, chunk = dataset.id.read_direct_chunk((row, 0, 0, 0))
            if is_raw:  # HDF5 may leave a chunk uncompressed, where another program wrote the file.
                chunk = isal_zlib.compress(chunk, 0)
            numbers[field].append(distinct.setdefault(chunk, len(distinct)))
    images = _joined(_in_groups(pool, expand, list(distinct), int(np.prod(shape))))
    return {field: images.take(own, axis=0) for field, own in numbers.items()}


def _read_through_hdf5(dataset: h5py.Dataset, first: int, count: int) -> np.ndarray:
    images = np.asarray(dataset[first : first + count], np.float32)
    if not images.size:
        return images
    size = _GROUP_VALUES // images[0].size + 1
    return _joined([_compact(images[row : row + size]) for row in range(0, len(images), size)])


def _joined(groups: Sequence[np.ndarray]) -> np.ndarray:
    are_bytes = all(group.dtype == np.uint8 for group in groups)
    return np.concatenate(groups if are_bytes else [pixels(group) for group in groups])


def _compact(images: np.ndarray) -> np.ndarray:
    """As bytes, a quarter of the size, as long as that has lost nothing."""
    with np.errstate(invalid="ignore"):  # The caller refuses a NaN by name.
        narrow = to_bytes(images)
    return narrow if np.array_equal(pixels(narrow), images) else images
