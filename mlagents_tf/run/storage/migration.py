"""States and buffers of format 1, in the present form.

Format 1 has one column, `vector_obs`, for all vector sensors, and `visual_obs{c}` for camera c.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mlagents_tf.core.types import BehaviorSpec, State, Steps
from mlagents_tf.formats.legacy.fields import camera_fields, vector_slices


def migrated_columns(
    columns: Mapping[str, Any], behavior: BehaviorSpec, cut: Callable[[Any, slice], Any]
) -> dict[str, Any]:
    """With a column for each sensor. `cut(matrix, part)` gives `matrix[:, part]`, without a copy."""
    names = {old: new for new, old in camera_fields(behavior).items()}
    migrated = {names.get(name, name): column for name, column in columns.items()}
    if (joined := migrated.pop("vector_obs", None)) is not None:
        migrated |= {name: cut(joined, part) for name, part in vector_slices(behavior).items()}
    return migrated


def migrated_behavior(state: State, behavior: BehaviorSpec) -> State:
    """The `behavior` entry of a checkpoint's state. Only its unfinished trajectories hold observations."""
    if state["format_version"] > 1:
        return state["behavior"]
    rollouts = {
        team: each
        | {"steps": migrated_columns(each["steps"], behavior, lambda joined, part: joined[:, part])}
        for team, each in state["behavior"]["rollouts"].items()
    }
    return state["behavior"] | {"rollouts": rollouts}


def saved_steps(fields: Sequence[Any], behavior: BehaviorSpec) -> Steps:
    """From a list of its fields. In place of the list of observations, format 1 has vectors, then cameras."""
    agent_id, observations, *rest = fields
    if not isinstance(observations, list):
        observations = behavior.arrange([observations, *rest.pop(0)])
    return Steps(agent_id, tuple(observations), *rest)
