"""`last_replay_buffer.hdf5`, the legacy trainers' replay buffer: one float32 dataset per field."""

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.hdf5 import create_hdf5
from mlagents_tf.core.machine import core_count
from mlagents_tf.core.types import BehaviorSpec, pixels
from mlagents_tf.data.buffer import NO_ROW, Buffer
from mlagents_tf.data.columns import ACTIONS, Columns, observation_names, row_shapes, take
from mlagents_tf.data.room import least_observation_bytes, require_room_for_file
from mlagents_tf.data.trajectories import scatter
from mlagents_tf.formats.legacy.fields import camera_fields, field_name, from_legacy_fields, to_legacy_fields
from mlagents_tf.formats.legacy.images import read_images, write_images

FILE_NAME = "last_replay_buffer.hdf5"
_CHUNK_ROWS = 2048
_BLOCK_VALUES = 1 << 22
"""At most so many observed values are in hand at once."""
_UNUSED = ("pre_action", "continuous_log_probs", "discrete_log_probs")

logger = logging.getLogger(__name__)


def _fields(columns: Columns, behavior: BehaviorSpec, release: str) -> Columns:
    """Exactly the release's fields, even those that mean nothing: it needs all to be equally long."""
    rows, branches = len(columns["masks"]), len(behavior.branches)
    widths = {"vector_obs": 0, "next_vector_in": 0}
    if release == "0.15":
        widths["prev_action"] = behavior.continuous or branches
        filler = {"action_mask": np.ones((rows, behavior.continuous))}
    else:
        widths |= {"prev_action": branches, "action_mask": 0}
        widths |= dict.fromkeys((*ACTIONS, "continuous_log_probs", "discrete_log_probs"), 0)
        filler, columns = {}, {name: column for name, column in columns.items() if name != "pre_action"}
    filler |= {name: np.zeros((rows, width)) for name, width in widths.items()}
    return to_legacy_fields(filler | columns, behavior, release)


def _block_rows(behavior: BehaviorSpec) -> int:
    values = sum(math.prod(sensor.shape) for sensor in behavior.sensors)
    return min(_BLOCK_VALUES // max(values, 1) + 1, _CHUNK_ROWS)


def write_legacy_buffer(path: Path, buffer: Buffer, behavior: BehaviorSpec, release: str) -> None:
    """Atomic. Raises OSError."""
    cameras, block = camera_fields(behavior), _block_rows(behavior)
    with create_hdf5(path) as file, ThreadPoolExecutor(core_count()) as pool:
        datasets = {}
        for first in range(0, len(buffer), block):
            rows = buffer.steps.start + np.arange(first, min(first + block, len(buffer)))
            for name, field in _fields(buffer.read_all(rows, without=cameras), behavior, release).items():
                if name not in datasets:
                    shape = (len(buffer), *field.shape[1:])
                    packing = {"compression": "gzip", "chunks": field.shape} if field.size else {}
                    datasets[name] = file.create_dataset(name, shape, np.float32, **packing)
                if field.size:
                    _write_chunk(datasets[name], first, field)
            for name, theirs in cameras.items():
                write_images(file, theirs, name, buffer, rows, pool)


def _write_chunk(dataset: h5py.Dataset, first: int, field: np.ndarray) -> None:
    """With ISA-L's gzip, many times quicker than HDF5's. The last chunk is stored at full size too."""
    whole = field.tobytes().ljust(4 * math.prod(dataset.chunks), b"\0")
    dataset.id.write_direct_chunk((first, *[0] * (field.ndim - 1)), isal_zlib.compress(whole, 1))


def read_legacy_buffer(path: Path, buffer: Buffer, behavior: BehaviorSpec, memory_size: int) -> None:
    """Fill an empty buffer with the file's rows. A run that reached `max_steps` left none."""
    needed, observations = _needed_shapes(behavior, memory_size), observation_names(behavior)
    try:
        with h5py.File(path, "r") as file, ThreadPoolExecutor(core_count()) as pool:
            rows = len(file["masks"]) if len(file) else 0
            cameras = [
                name for name in camera_fields(behavior).values() if name in file and f"next_{name}" in file
            ]
            others = {name: file[name] for name in file if name.removeprefix("next_") not in cameras}
            # The official trainer's chunks span thousands of rows, and any part costs as much as the whole.
            block = max([_block_rows(behavior), *((file[name].chunks or (1,))[0] for name in cameras)])
            require_room_for_file(path, rows * least_observation_bytes(behavior))
            buffer.expect(rows)
            for first in range(0, rows, block):
                fields = {name: dataset[first : first + block] for name, dataset in others.items()}
                for name in cameras:
                    fields |= read_images(file, name, first, block, pool)
                _append(buffer, _checked(fields, behavior, needed), observations)
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot use {path}: {error}. Move it away to go on with an empty buffer."
        ) from error
    logger.info("Took %s rows of replay buffer from %s.", f"{len(buffer):,}", path)


def _needed_shapes(behavior: BehaviorSpec, memory_size: int) -> dict[str, tuple[int, ...]]:
    shapes = {name: shape for name, (shape, _) in row_shapes(behavior).items()}
    observations = observation_names(behavior)
    names = (*observations, *ACTIONS, "action_mask", "environment_rewards", "done", "masks")
    needed = {name: shapes[name] for name in names if name in shapes}
    needed |= {f"next_{name}": shapes[name] for name in observations}
    if memory_size:
        needed["memory"] = (memory_size,)
    if memory_size and behavior.branches:
        needed["prev_action"] = shapes["prev_action"]
    return needed


def _checked(fields: Columns, behavior: BehaviorSpec, needed: dict[str, tuple[int, ...]]) -> Columns:
    """The columns that SAC trains on, and those that are only there to be written back."""
    for name, field in fields.items():
        if field.dtype != np.uint8 and not np.isfinite(field).all():
            raise ValueError(f"its {name} holds a number that is not finite")
    columns, rows = from_legacy_fields(fields, behavior), len(fields["masks"])
    shapes = {name: shape for name, (shape, _) in row_shapes(behavior).items() if name in _UNUSED}
    shapes = {name: shape for name, shape in shapes.items() if name in columns} | needed
    for name, shape in shapes.items():
        if name not in columns or columns[name].shape != (rows, *shape):
            raise ValueError(f"its {field_name(name, behavior)} does not fit this behavior")
    return {name: columns[name] for name in shapes}


def _continues_buffer(buffer: Buffer, columns: Columns, names: tuple[str, ...]) -> bool:
    """Whether the first row follows the buffer's last one in an episode."""
    if not len(buffer) or not columns["masks"][0]:
        return False
    last = buffer.read(np.array([buffer.steps.end - 1]), ["masks", "done", *(f"next_{n}" for n in names)])
    same = all(np.array_equal(pixels(last[f"next_{name}"]), pixels(columns[name][:1])) for name in names)
    return bool(same and last["masks"][0] and not last["done"][0])


def _append(buffer: Buffer, columns: Columns, names: tuple[str, ...]) -> None:
    """Store a next observation only where it is not the following row's own."""
    total, real = len(columns["masks"]), np.flatnonzero(columns["masks"])
    steps = dict(columns) if len(real) == total else take(columns, real)
    for name in names:
        twins = (name, f"next_{name}")
        stored = buffer.observations.columns.get(name, steps[name])
        if any(each.dtype != np.uint8 for each in (stored, *(steps[twin] for twin in twins))):
            steps |= {twin: pixels(steps[twin]) for twin in twins}
    continues = np.append((np.diff(real) == 1) & (steps["done"][:-1] == 0), False)[: len(real)]
    for name in names:
        same = steps[f"next_{name}"][:-1] == steps[name][1:]
        continues[:-1] &= same.all(axis=tuple(range(1, same.ndim)))
    numbers = np.arange(len(real)) + np.cumsum(~continues) - ~continues
    observations = {}
    for name in names:
        observations[name] = scatter(steps[name], numbers, len(real) + (~continues).sum())
        observations[name][numbers[~continues] + 1] = steps[f"next_{name}"][~continues]
    previous = np.where(np.roll(continues, 1), buffer.steps.end + real - 1, NO_ROW)
    if _continues_buffer(buffer, columns, names):
        previous[0] = buffer.steps.end - 1
    numbers += buffer.observations.end
    links = {"observation": numbers, "next_observation": numbers + 1, "previous": previous}
    kept = {name: column for name, column in columns.items() if name.removeprefix("next_") not in names}
    buffer.append_linked(
        kept | {name: scatter(link, real, total, NO_ROW) for name, link in links.items()}, observations
    )
