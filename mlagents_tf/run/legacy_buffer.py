"""`last_replay_buffer.hdf5`, the legacy trainers' replay buffer: one float32 dataset per field."""

import logging
from pathlib import Path

import h5py
import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.hdf5 import create_hdf5
from mlagents_tf.core.types import BehaviorSpec, pixels
from mlagents_tf.data.buffer import NO_ROW, Buffer
from mlagents_tf.data.columns import ACTIONS, Columns, observation_names, row_shapes, take
from mlagents_tf.data.legacy_fields import from_legacy_fields, to_legacy_fields
from mlagents_tf.data.trajectories import scatter

FILE_NAME = "last_replay_buffer.hdf5"
_CHUNK_ROWS = 2048
_UNUSED = ("pre_action", "continuous_log_probs", "discrete_log_probs")

logger = logging.getLogger(__name__)


def _fields(columns: Columns, behavior: BehaviorSpec, release: str) -> Columns:
    """Exactly the release's fields, even those that mean nothing: it needs all to be equally long."""
    rows, branches = len(columns["masks"]), len(behavior.branches)
    widths = {"vector_obs": 0, "next_vector_obs": 0}
    if release == "0.15":
        widths["prev_action"] = behavior.continuous or branches
        filler = {"action_mask": np.ones((rows, behavior.continuous))}
    else:
        widths |= {"prev_action": branches, "action_mask": 0}
        widths |= dict.fromkeys((*ACTIONS, "continuous_log_probs", "discrete_log_probs"), 0)
        filler, columns = {}, {name: column for name, column in columns.items() if name != "pre_action"}
    filler |= {name: np.zeros((rows, width)) for name, width in widths.items()}
    return to_legacy_fields(filler | columns, behavior, release)


def write_legacy_buffer(path: Path, buffer: Buffer, behavior: BehaviorSpec, release: str) -> None:
    rows = np.arange(buffer.steps.start, buffer.steps.end)
    with create_hdf5(path) as file:
        for first in range(0, len(rows), _CHUNK_ROWS):
            chunk = rows[first : first + _CHUNK_ROWS]
            for name, field in _fields(buffer.read_all(chunk), behavior, release).items():
                if name not in file:
                    # HDF5's own choice of blocks would have each compressed again by many of our chunks.
                    block = (min(len(rows), 16 if field.ndim == 4 else _CHUNK_ROWS), *field.shape[1:])
                    packing = {"compression": "gzip", "compression_opts": 1, "chunks": block}
                    shape = (len(rows), *field.shape[1:])
                    file.create_dataset(name, shape, np.float32, **(packing if field.size else {}))
                if field.size:
                    file[name][first : first + len(chunk)] = field


def read_legacy_buffer(path: Path, buffer: Buffer, behavior: BehaviorSpec, memory_size: int) -> None:
    """Append the file's rows. A run that reached `max_steps` left none."""
    needed, observations = _needed_shapes(behavior, memory_size), observation_names(behavior)
    try:
        with h5py.File(path, "r") as file:
            for first in range(0, len(file["masks"]) if len(file) else 0, _CHUNK_ROWS):
                fields = {name: file[name][first : first + _CHUNK_ROWS] for name in file}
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
        if not np.isfinite(field).all():
            raise ValueError(f"its {name} holds a number that is not finite")
    columns, rows = from_legacy_fields(fields, behavior), len(fields["masks"])
    shapes = {name: shape for name, (shape, _) in row_shapes(behavior).items() if name in _UNUSED}
    shapes = {name: shape for name, shape in shapes.items() if name in columns} | needed
    for name, shape in shapes.items():
        if name not in columns or columns[name].shape != (rows, *shape):
            raise ValueError(f"its {name} does not fit this behavior")
    return {name: columns[name] for name in shapes}


def _compact(images: np.ndarray, stored: np.ndarray | None) -> np.ndarray:
    """As bytes, a quarter of the size, as long as that has lost nothing."""
    if stored is not None and stored.dtype != np.uint8:
        return images
    narrow = np.rint(images.clip(0, 1) * 255).astype(np.uint8)
    return narrow if np.array_equal(pixels(narrow), images) else images


def _append(buffer: Buffer, columns: Columns, names: tuple[str, ...]) -> None:
    """Store a next observation only where it is not the following row's own."""
    total, real = len(columns["masks"]), np.flatnonzero(columns["masks"])
    steps = take(columns, real)
    continues = np.append((np.diff(real) == 1) & (steps["done"][:-1] == 0), False)[: len(real)]
    for name in names:
        same = steps[f"next_{name}"][:-1] == steps[name][1:]
        continues[:-1] &= same.all(axis=tuple(range(1, same.ndim)))
    numbers = np.arange(len(real)) + np.cumsum(~continues) - ~continues
    observations = {}
    for name in names:
        observations[name] = scatter(steps[name], numbers, len(real) + (~continues).sum())
        observations[name][numbers[~continues] + 1] = steps[f"next_{name}"][~continues]
        if name != "vector_obs":
            observations[name] = _compact(observations[name], buffer.observations.columns.get(name))
    previous = np.where(np.roll(continues, 1), buffer.steps.end + real - 1, NO_ROW)
    numbers += buffer.observations.end
    links = {"observation": numbers, "next_observation": numbers + 1, "previous": previous}
    kept = {name: column for name, column in columns.items() if name.removeprefix("next_") not in names}
    buffer.append_linked(
        kept | {name: scatter(link, real, total, NO_ROW) for name, link in links.items()}, observations
    )
