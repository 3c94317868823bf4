"""Refuses reports that would poison the networks, before any of their rows is stored."""

import numpy as np

from mlagents_tf.core.errors import BadDataError
from mlagents_tf.core.types import PLAYER_SHIFT, BehaviorSpec, Steps


def check_finite(name: str, behavior: BehaviorSpec, steps: Steps) -> None:
    floats = [steps.total_reward, *(each for each in steps.observations if each.dtype != np.uint8)]
    if all(np.isfinite(column).all() for column in floats):
        return
    for source, column in _sources(behavior, steps):
        if len(bad := np.argwhere(~np.isfinite(column))):
            agent = int(steps.agent_id[bad[0][0]])
            own_id = int(np.int64(agent).astype(np.int32))
            player = f" of player {agent >> PLAYER_SHIFT}" if agent >> PLAYER_SHIFT else ""
            value = column[tuple(bad[0])]
            index = f" at index {', '.join(map(str, bad[0][1:]))}" if column.ndim > 1 else ""
            raise BadDataError(
                f"Behavior {name}, agent {own_id}{player}: {source} is "
                f"{'NaN' if np.isnan(value) else 'infinite'}{index}. "
                "Fix the code that computes it, then --resume."
            )


def _sources(behavior: BehaviorSpec, steps: Steps) -> list[tuple[str, np.ndarray]]:
    sources = [("the reward", steps.reward)]
    if steps.group_reward is not None:
        sources.append(("the group reward", steps.total_reward))
    for index, sensor in enumerate(behavior.sensors):
        label = f"the observation of sensor {index}" + (f" ({sensor.name})" if sensor.name else "")
        sources.append((label, steps.observations[index]))
    return sources
