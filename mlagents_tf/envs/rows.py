"""Building the rows of a report, for the environments that run in this process."""

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec, Steps


def idle_actions(spec: BehaviorSpec, count: int) -> Actions:
    """What a behavior that is sent nothing does."""
    return Actions(
        np.zeros((count, spec.continuous), np.float32), np.zeros((count, len(spec.branches)), np.int32)
    )


def join_steps(first: Steps, second: Steps) -> Steps:
    return Steps(
        np.concatenate((first.agent_id, second.agent_id)),
        tuple(np.concatenate(pair) for pair in zip(first.observations, second.observations)),
        np.concatenate((first.reward, second.reward)),
        np.concatenate((first.terminated, second.terminated)),
        np.concatenate((first.truncated, second.truncated)),
        np.concatenate((first.action_mask, second.action_mask)),
        _join_optional(first.group_id, second.group_id),
        _join_optional(first.group_reward, second.group_reward),
    )


def _join_optional(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return None if first is None or second is None else np.concatenate((first, second))
