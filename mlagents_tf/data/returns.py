"""Generalised advantage estimation (Schulman et al. 2016)."""

import numpy as np

from mlagents_tf.config.numerics import Numerics
from mlagents_tf.data.buffer import Buffer
from mlagents_tf.data.trajectories import Trajectories


def generalized_advantages(
    trajectories: Trajectories,
    rewards: np.ndarray,
    values: np.ndarray,
    bootstrap: np.ndarray,
    gamma: float,
    lambd: float,
) -> np.ndarray:
    """[N] advantages from [N] `rewards` and `values`, and the [J] value after each trajectory."""
    last = trajectories.ends - 1
    next_values = np.roll(values, -1)
    next_values[last] = bootstrap
    advantages = rewards.astype(np.float64) + gamma * next_values - values
    decay = np.full(len(rewards), gamma * lambd)
    decay[last] = 0
    # Each pass doubles how far ahead every row has summed, so T steps take log T passes and no Python loop.
    reach = 1
    while reach < trajectories.lengths.max():
        advantages[:-reach] += decay[:-reach] * advantages[reach:]
        decay[:-reach] = decay[:-reach] * decay[reach:]
        reach *= 2
    return advantages.astype(np.float32)


def standardize(advantages: np.ndarray, counted: np.ndarray | None = None) -> np.ndarray:
    """Shift and scale by the mean and deviation of the `counted` rows, or of all."""
    sample = advantages if counted is None else advantages[counted]
    return (advantages - sample.mean()) / (sample.std() + np.float32(1e-10))


def normalize_advantages(buffer: Buffer, numerics: Numerics) -> None:
    steps = buffer.steps
    rows = np.arange(steps.start, steps.end)
    counted = steps.read("masks", rows) > 0 if numerics.normalize_real_advantages else None
    steps.write("advantages", rows, standardize(steps.read("advantages", rows), counted))
