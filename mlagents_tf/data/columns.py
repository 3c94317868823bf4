"""Experience as named arrays with one row per step. A column of width 0 is left out."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from mlagents_tf.core.types import BehaviorSpec, SensorKind, SensorSpec, join_vectors

Columns = dict[str, np.ndarray]
Value = TypeVar("Value")

ACTIONS = ("continuous_action", "discrete_action")
TEAMMATE = "teammate_"
"""Starts the name of a column [N, G, ...] with a place for each teammate."""


def _named_sensors(behavior: BehaviorSpec) -> dict[str, SensorSpec]:
    return {f"obs_{index}": sensor for index, sensor in enumerate(behavior.sensors) if 0 not in sensor.shape}


def observation_names(behavior: BehaviorSpec) -> tuple[str, ...]:
    """`obs_{i}` for sensor i, in the agent's order."""
    return tuple(_named_sensors(behavior))


def sensor_names(behavior: BehaviorSpec, kind: SensorKind) -> tuple[str, ...]:
    """The columns of the sensors of one kind, in order."""
    return tuple(name for name, sensor in _named_sensors(behavior).items() if sensor.kind == kind)


def joined_vectors(behavior: BehaviorSpec, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """[N, V]: every vector sensor, side by side. V may be 0."""
    observations = [columns[name] for name in observation_names(behavior)]
    return join_vectors(observations, len(observations[0]))


def observation_columns(observations: Sequence[np.ndarray]) -> Columns:
    return {f"obs_{index}": each for index, each in enumerate(observations) if 0 not in each.shape[1:]}


def row_shapes(behavior: BehaviorSpec) -> dict[str, tuple[tuple[int, ...], type]]:
    """The shape and type, inside the graph, of one row of each column."""
    continuous, branches, choices = behavior.continuous, len(behavior.branches), sum(behavior.branches)
    shapes: dict[str, tuple[tuple[int, ...], type]] = {
        **{name: (sensor.shape, np.float32) for name, sensor in _named_sensors(behavior).items()},
        "continuous_action": ((continuous,), np.float32),  # As sent to the environment.
        "pre_action": ((continuous,), np.float32),  # The sample, before it is clipped and scaled.
        "continuous_log_probs": ((continuous,), np.float32),
        "noise": ((continuous,), np.float32),  # Standard normal.
        "discrete_action": ((branches,), np.int32),
        "prev_action": ((branches,), np.int32),
        "discrete_log_probs": ((choices,), np.float32),
        "action_mask": ((choices,), np.float32),  # 1 where allowed.
        "gumbel_noise": ((choices,), np.float32),
        "environment_rewards": ((), np.float32),
        "done": ((), np.float32),
        "masks": ((), np.float32),  # 0 on padding.
    }
    return {name: row for name, row in shapes.items() if 0 not in row[0]}


def take(columns: Mapping[str, np.ndarray], rows: np.ndarray | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def concatenate(parts: Sequence[Mapping[str, np.ndarray]]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def widened(column: np.ndarray, places: int) -> np.ndarray:
    """A teammate column with at least so many places. The new ones are zeros."""
    if column.shape[1] >= places:
        return column
    return np.pad(column, [(0, 0), (0, places - column.shape[1]), *[(0, 0)] * (column.ndim - 2)])


def with_places_of(columns: Mapping[str, np.ndarray], others: Mapping[str, np.ndarray]) -> Columns:
    """With each teammate column at least as wide as that of `others`."""
    return {
        name: widened(column, others[name].shape[1])
        if name.startswith(TEAMMATE) and name in others
        else column
        for name, column in columns.items()
    }


def row_count(columns: Mapping[str, np.ndarray]) -> int:
    return len(next(iter(columns.values())))


def prefixed(columns: Mapping[str, Value], prefix: str) -> dict[str, Value]:
    return {prefix + name: column for name, column in columns.items()}


def under(columns: Mapping[str, Value], prefix: str) -> dict[str, Value]:
    """The columns whose names start with `prefix`, without it."""
    return {name[len(prefix) :]: column for name, column in columns.items() if name.startswith(prefix)}
