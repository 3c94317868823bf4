"""MA-POCA's rewards, returns and advantages. It updates when PPO does."""

import dataclasses
from collections.abc import Callable
from functools import partial

import numpy as np

from mlagents_tf.algorithms.poca.network import BASELINE
from mlagents_tf.algorithms.poca.optimizer import POCAOptimizer
from mlagents_tf.algorithms.ppo.trainer import PPOTrainer
from mlagents_tf.algorithms.registry import register
from mlagents_tf.algorithms.trainer import Evaluation
from mlagents_tf.data.groups import GroupRollout
from mlagents_tf.data.rollout import Rollout
from mlagents_tf.data.trajectories import Trajectories, spread

_NOT_STORED = ("max_agents", "teammate_rewards", "teammate_done")


@register("poca")
class POCATrainer(PPOTrainer):
    optimizer_class = POCAOptimizer
    optimizer: POCAOptimizer
    threaded_work = 5e6

    def _rollout_class(self) -> Callable[..., Rollout]:
        return partial(GroupRollout, posts_first=self.numerics.current_teammates)

    def process(self, trajectories: Trajectories) -> Evaluation:
        """An agent is also credited with its teammates' own rewards."""
        columns = trajectories.columns
        rewards = columns["environment_rewards"] + columns["teammate_rewards"].sum(axis=1)
        by_row, at_end = self._max_agents(trajectories)
        columns = {**columns, "environment_rewards": rewards, "max_agents": by_row}
        final = {**trajectories.final, "max_agents": at_end}
        evaluation = super().process(dataclasses.replace(trajectories, columns=columns, final=final))
        return evaluation._replace(statistics=self._statistics(trajectories, evaluation))

    def _max_agents(self, trajectories: Trajectories) -> tuple[np.ndarray, np.ndarray]:
        """The largest group so far, for the [N] rows and for the [J] next observations.

        As in 1.1.0, it rises once per sequence with a memory, and else once per trajectory.
        """
        lengths, count = trajectories.lengths, len(trajectories.lengths)
        finals = trajectories.ends + np.arange(count)
        steps = spread(lengths, finals - lengths)
        sizes, begins = np.empty(finals[-1] + 1, np.float32), np.ones(finals[-1] + 1, bool)
        sizes[steps], sizes[finals] = (
            trajectories.columns["teammates"] + 1,
            trajectories.final["teammates"] + 1,
        )
        span = self._sequences.length if self.optimizer.m_size else lengths.max()
        begins[steps] = spread(lengths, np.zeros_like(lengths)) % span == 0
        largest = self.optimizer.raise_max_agents(np.maximum.reduceat(sizes, np.flatnonzero(begins)))
        by_row = largest[np.cumsum(begins) - 1]
        return by_row[steps], by_row[finals]

    def _statistics(self, trajectories: Trajectories, evaluation: Evaluation) -> dict[str, np.ndarray]:
        statistics = {
            f"Policy/{signal.label} Baseline Estimate": (
                trajectories.sums(evaluation.estimates.values[name + BASELINE]) / trajectories.lengths
            )
            for name, signal in self.optimizer.signals.items()
        }
        if trajectories.episode_group_returns is not None:
            ended = trajectories.done & _teammates_are_done(trajectories)
            statistics["Environment/Group Cumulative Reward"] = np.where(
                ended, trajectories.episode_group_returns, np.nan
            )
        return statistics

    def _ends_for_good(self, trajectories: Trajectories) -> np.ndarray:
        """An agent that dies before its teammates is credited with what they are expected to earn."""
        return trajectories.terminated & _teammates_are_done(trajectories)

    def _clears_shared_memory(self, trajectories: Trajectories) -> np.ndarray:
        return np.zeros(len(trajectories.lengths), bool)

    def _to_store(self, trajectories: Trajectories, evaluation: Evaluation) -> Trajectories:
        stored, values = super()._to_store(trajectories, evaluation), evaluation.estimates.values
        columns = {name: column for name, column in stored.columns.items() if name not in _NOT_STORED}
        baselines = {name + BASELINE: values[name + BASELINE] for name in self.optimizer.signals}
        columns["advantages"] = columns["discounted_returns"] - np.mean(list(baselines.values()), axis=0)
        final = {name: column for name, column in stored.final.items() if name not in _NOT_STORED}
        return dataclasses.replace(stored, columns=columns | baselines, final=final)


def _teammates_are_done(trajectories: Trajectories) -> np.ndarray:
    """[J], at each trajectory's last step. True also where there are none."""
    last = trajectories.ends - 1
    return trajectories.columns["teammate_done"][last].sum(axis=1) == trajectories.columns["teammates"][last]
