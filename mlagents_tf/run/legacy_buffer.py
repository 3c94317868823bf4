"""`last_replay_buffer.hdf5`, the legacy trainers' replay buffer: one float32 dataset per field."""

from pathlib import Path

import h5py
import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import atomic_path
from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.data.buffer import NO_ROW, Buffer
from mlagents_tf.data.columns import ACTIONS, Columns, observation_names, row_shapes, take
from mlagents_tf.data.legacy_fields import from_legacy_fields, to_legacy_fields
from mlagents_tf.data.trajectories import scatter

FILE_NAME = "last_replay_buffer.hdf5"
_CHUNK_ROWS = 2048


def _placeholder_fields(behavior: BehaviorSpec, rows: int) -> Columns:
    """Fields that the legacy trainer expects even where they mean nothing."""
    width = behavior.continuous or len(behavior.branches)
    return {
        "vector_obs": np.zeros((rows, 0)),
        "next_vector_obs": np.zeros((rows, 0)),
        "prev_action": np.zeros((rows, width)),
        "action_mask": np.ones((rows, behavior.continuous)),
    }


def write_legacy_buffer(path: Path, buffer: Buffer, behavior: BehaviorSpec, release: str) -> None:
    rows = np.arange(buffer.steps.start, buffer.steps.end)
    with atomic_path(path) as temporary, temporary.open("wb+") as raw, h5py.File(raw, "w") as file:
        for first in range(0, len(rows), _CHUNK_ROWS):
            chunk = rows[first : first + _CHUNK_ROWS]
            columns = _placeholder_fields(behavior, len(chunk)) | buffer.read_all(chunk)
            for name, field in to_legacy_fields(columns, behavior, release).items():
                if name not in file:
                    packing = {"compression": "gzip", "compression_opts": 1} if field.size else {}
                    file.create_dataset(name, (len(rows), *field.shape[1:]), np.float32, **packing)
                if field.size:
                    file[name][first : first + len(chunk)] = field


def read_legacy_buffer(path: Path, buffer: Buffer, behavior: BehaviorSpec, memory_size: int) -> None:
    """Append the file's rows. A run that reached `max_steps` left none."""
    shapes = {name: shape for name, (shape, _) in row_shapes(behavior).items()}
    observations = observation_names(behavior)
    needed = {name: shapes[name] for name in (*observations, *ACTIONS, "action_mask") if name in shapes}
    needed |= {f"next_{name}": shapes[name] for name in observations}
    needed |= dict.fromkeys(("environment_rewards", "done", "masks"), ())
    optional = ("pre_action", "continuous_log_probs", "discrete_log_probs")
    if memory_size:
        needed |= {"memory": (memory_size,)} | {
            name: shapes[name] for name in shapes.keys() & {"prev_action"}
        }
    try:
        with h5py.File(path, "r") as file:
            rows = len(file["masks"]) if len(file) else 0
            for first in range(0, rows, _CHUNK_ROWS):
                fields = {name: file[name][first : first + _CHUNK_ROWS] for name in file}
                columns = from_legacy_fields(fields, behavior)
                for name, shape in needed.items():
                    if name not in columns or columns[name].shape != (len(fields["masks"]), *shape):
                        raise ValueError(f"its {name} does not fit this behavior")
                _append(
                    buffer, {n: c for n, c in columns.items() if n in needed or n in optional}, observations
                )
    except (OSError, KeyError, ValueError) as error:
        raise InputError(
            f"Cannot use {path}: {error}. Move it away to go on with an empty buffer."
        ) from error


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
    previous = np.where(np.roll(continues, 1), buffer.steps.end + real - 1, NO_ROW)
    numbers += buffer.observations.end
    links = {"observation": numbers, "next_observation": numbers + 1, "previous": previous}
    kept = {name: column for name, column in columns.items() if name.removeprefix("next_") not in names}
    buffer.append_linked(
        kept | {name: scatter(link, real, total, NO_ROW) for name, link in links.items()}, observations
    )
