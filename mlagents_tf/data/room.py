"""Whether a run's buffers fit in the machine's memory."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.machine import memory_bytes
from mlagents_tf.core.types import BehaviorSpec, Steps
from mlagents_tf.data.buffer import LINKS, Buffer
from mlagents_tf.data.columns import ACTIONS, Columns, observation_columns, row_shapes
from mlagents_tf.data.ring import row_bytes

_ALWAYS_STORED = (*ACTIONS, "action_mask", "environment_rewards", "done", "masks")


class BufferPlan(NamedTuple):
    """What one behavior is going to store."""

    name: str
    behavior: BehaviorSpec
    buffer: Buffer
    steps_left: int
    emptied_at: int | None
    """An on-policy algorithm's buffer_size. A replay buffer is never emptied."""
    memory_size: int
    report: Steps | None
    """Of one agent or more, if any has reported. It shows whether images come as bytes or as floats."""


def _observations(plan: BufferPlan) -> Columns:
    """Columns without rows."""
    if plan.report:
        return observation_columns([each[:0] for each in plan.report.observations])
    return observation_columns(
        [
            np.empty((0, *each.shape), np.uint8 if each.is_camera and not each.uncompressed else np.float32)
            for each in plan.behavior.sensors
        ]
    )


def buffer_bytes(plan: BufferPlan) -> int:
    """The least that the buffer comes to: padding, and the trainers' own columns, only add to it."""

    buffer = plan.buffer
    steps, observations = (
        min(plan.emptied_at or full, len(ring) + max(plan.steps_left, 0))
        for ring, full in zip((buffer.steps, buffer.observations), buffer.full_rows)
    )
    shapes = row_shapes(plan.behavior)
    numbers = plan.memory_size + sum(math.prod(shapes[name][0]) for name in _ALWAYS_STORED if name in shapes)
    return steps * (4 * numbers + 8 * len(LINKS)) + observations * row_bytes(_observations(plan))


def require_room(plans: Sequence[BufferPlan]) -> None:
    """Refuse buffers that cannot all be held. Allocation alone would not: pages are taken on first use."""
    sizes = {plan.name: buffer_bytes(plan) for plan in plans}
    if (total := sum(sizes.values())) > memory_bytes():
        largest = max(plans, key=lambda plan: sizes[plan.name])
        others = f" ({total:,} with the other behaviors')" if total > sizes[largest.name] else ""
        has_floats = any(each.ndim == 4 and each.itemsize > 1 for each in _observations(largest).values())
        raise InputError(
            f"The buffer of {largest.name} needs {sizes[largest.name]:,} bytes of memory{others}, "
            f"and this machine has {memory_bytes():,}. Lower buffer_size."
            + (" Images that are sent as PNG take a quarter of the room." if has_floats else "")
        )
    for plan in plans:
        if plan.report and plan.steps_left > 0:  # The system may still refuse, and should do so now.
            plan.buffer.observations.reserve(0, _observations(plan))


def least_observation_bytes(behavior: BehaviorSpec) -> int:
    return sum(math.prod(each.shape) * (1 if each.is_camera else 4) for each in behavior.sensors)


def require_room_for_file(path: Path, size: int) -> None:
    """Refuse a saved buffer that takes `size` bytes once it is loaded, if that is too many."""
    if size > memory_bytes():
        raise InputError(
            f"{path} takes {size:,} bytes of memory, and this machine has {memory_bytes():,}. "
            "Resume on a larger machine, or move the file away and lower buffer_size."
        )
