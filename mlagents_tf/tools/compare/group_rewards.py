"""Scoring teams, whose rewards are often all the group's and so missing from an agent's own return."""

import dataclasses

import numpy as np

from mlagents_tf.tools.compare.curves import LoggedRun
from mlagents_tf.tools.compare.logs import REWARD

GROUP_REWARD = "Environment/Group Cumulative Reward"


def with_group_rewards(sides: list[list[LoggedRun]], notes: list[str]) -> list[list[LoggedRun]]:
    """Add the group's return to each run's own, if all have logged one. Only MA-POCA does."""
    groups = [run.curves.get(GROUP_REWARD) for side in sides for run in side if run.has_reward]
    if not any(group and group.values.any() for group in groups):
        return sides
    if not all(groups):
        notes.append(f"Only some runs log `{GROUP_REWARD}`, so group rewards are left out of every return.")
        return sides
    notes.append(f"Each return is the sum of `{REWARD}` and `{GROUP_REWARD}`.")
    return [[_with_group_reward(run) if run.has_reward else run for run in side] for side in sides]


def _with_group_reward(run: LoggedRun) -> LoggedRun:
    own, group = run.reward, run.curves[GROUP_REWARD]
    # An interval in which no group ended has no summary of its own, and the next one covers it.
    covering = np.minimum(np.searchsorted(group.steps, own.steps), len(group.steps) - 1)
    total = dataclasses.replace(own, values=own.values + group.values[covering])
    return dataclasses.replace(run, curves=run.curves | {REWARD: total})
