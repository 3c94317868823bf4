"""From trajectories and updates to the legacy trainer's TensorBoard tags."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from mlagents_tf.algorithms.trainer import Evaluation
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core.types import State
from mlagents_tf.data.agents import AgentTable
from mlagents_tf.data.columns import Columns
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.metrics.summaries import REWARD_TAG, Summaries


def episode_lengths(steps: np.ndarray, settings: BehaviorSettings) -> np.ndarray:
    """As reported. Legacy misses the last step, and 0.15 one more per horizon (D14)."""
    numerics = settings.switches
    if numerics.count_every_step:
        return steps
    return steps - 1 - ((steps - 1) // settings.time_horizon if numerics.release == "0.15" else 0)


def summaries_due(step: int, lengths: np.ndarray, frequency: int) -> list[tuple[int, int]]:
    """(j, at): before the jth of the [J] trajectories that follow `step`, a summary is written at step `at`.

    As in legacy: at the first multiple of `frequency` that a trajectory reaches, unless it is a run's first.
    """
    if (step + sum(lengths.tolist())) // frequency == step // frequency:
        return []
    ends = step + np.cumsum(lengths)
    starts = ends - lengths
    due = np.flatnonzero((ends // frequency > starts // frequency) & (starts > 0))
    return [(int(j), (int(starts[j]) // frequency + 1) * frequency) for j in due]


class Samples(NamedTuple):
    tag: str
    values: np.ndarray
    """[J], one for each trajectory."""
    counted: np.ndarray | None = None
    """[J] bool, unless all count."""

    def add_to(self, summaries: Summaries, part: slice) -> None:
        values = self.values[part]
        summaries.add(self.tag, values if self.counted is None else values[self.counted[part]])


class Statistics:
    def __init__(self, settings: BehaviorSettings, labels: Mapping[str, str]) -> None:
        """`labels` gives each reward signal's name in tags."""
        self._settings, self._labels = settings, labels
        self._returns_count_on_arrival = settings.switches.release == "0.15"
        self._signal_returns = AgentTable({name: np.array(0.0) for name in labels})

    def add_episodes(self, summaries: Summaries, trajectories: Trajectories) -> list[Samples]:
        """Add what legacy counted as episodes ended. Returns what it counted trajectory by trajectory."""
        if not (done := trajectories.done).any():
            return []
        lengths = episode_lengths(trajectories.episode_steps[done], self._settings)
        summaries.add("Environment/Episode Length", lengths)
        returns = Samples(REWARD_TAG, trajectories.episode_returns, done)
        if not self._returns_count_on_arrival:
            return [returns]
        returns.add_to(summaries, slice(None))
        return []

    def evaluated(self, trajectories: Trajectories, evaluation: Evaluation) -> list[Samples]:
        done, table, samples = trajectories.done, self._signal_returns, []
        slots = table.admit(trajectories.agent_ids)
        for name, label in self._labels.items():
            means = trajectories.sums(evaluation.estimates.values[name]) / trajectories.lengths
            table.columns[name][slots] += trajectories.sums(evaluation.rewards.scaled[name])
            samples.append(Samples(f"Policy/{label} Value Estimate", means))
            samples.append(Samples(f"Policy/{label} Reward", table.columns[name][slots], done))
        table.release(trajectories.agent_ids[done])
        return samples

    @staticmethod
    def add_round(summaries: Summaries, updates: Iterable[Columns]) -> None:
        """One sample per tag: its mean over a round of updates. Names in lower case are not tags."""
        by_tag: dict[str, list[np.ndarray]] = {}
        for update in updates:
            for tag, value in update.items():
                if tag[0].isupper():
                    by_tag.setdefault(tag, []).append(value)
        for tag, values in by_tag.items():
            total = sum(values[1:], values[0])
            summaries.add(tag, float(total.mean() if total.ndim else total) / len(values))

    def drop(self, players: Collection[int] | None = None) -> None:
        self._signal_returns.release(self._signal_returns.ids(players))

    def state(self) -> State:
        return self._signal_returns.state()

    def load_state(self, state: State) -> None:
        self._signal_returns.load_state(state)
