"""From trajectories and updates to the legacy trainer's TensorBoard tags."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlagents_tf.algorithms.trainer import Evaluation
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core.types import State
from mlagents_tf.data.agents import AgentTable
from mlagents_tf.data.columns import Columns
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.metrics.summaries import REWARD_TAG, Aggregation, Aggregator, Summary


def episode_lengths(steps: np.ndarray, settings: BehaviorSettings) -> np.ndarray:
    """The legacy trainer reports episodes too short (D14): by a step, and in 0.15 by one more per horizon."""
    numerics = settings.switches
    if numerics.count_every_step:
        return steps
    return steps - 1 - ((steps - 1) // settings.time_horizon if numerics.release == "0.15" else 0)


def summaries_due(step: int, lengths: np.ndarray, frequency: int) -> list[tuple[int, int]]:
    """The summaries that fall among trajectories of the [J] `lengths`, which follow `step`.

    Each is (index of the trajectory that it comes before, its step). As in the legacy trainer, that step is
    the first multiple of `frequency` that the trajectory reaches, and a run's first trajectory has none.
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
    aggregation: Aggregation = "mean"

    def add_to(self, aggregator: Aggregator, part: slice) -> None:
        values = self.values[part]
        aggregator.add(
            self.tag, values if self.counted is None else values[self.counted[part]], self.aggregation
        )


class Statistics:
    """One behavior's samples since its last summary.

    Args:
        labels: each reward signal's name in tags.
        state: a checkpoint's `state()`.
    """

    def __init__(
        self,
        settings: BehaviorSettings,
        labels: Mapping[str, str],
        state: State | None,
        on_summary: Callable[[Summary], None],
    ) -> None:
        self._settings, self._labels, self._on_summary = settings, labels, on_summary
        self._returns_count_on_arrival = settings.switches.release == "0.15"
        self._signal_returns = AgentTable({name: np.array(0.0) for name in labels})
        self.aggregator = Aggregator(state["summaries"] if state else None)
        if state:
            self._signal_returns.load_state(state["statistics"])

    @property
    def mean_reward(self) -> float | None:
        """Of the episodes since the last summary, if there are any."""
        return self.aggregator.so_far(REWARD_TAG)

    def advance(self, step: int, lengths: np.ndarray, samples: Sequence[Samples]) -> None:
        """Add the samples of trajectories of the [J] `lengths`, and issue the summaries among them."""
        first = 0
        for index, summary_step in summaries_due(step, lengths, self._settings.summary_freq):
            for each in samples:
                each.add_to(self.aggregator, slice(first, index))
            self._on_summary(self.aggregator.summarize(summary_step))
            first = index
        for each in samples:
            each.add_to(self.aggregator, slice(first, None))

    def add_episodes(self, trajectories: Trajectories) -> list[Samples]:
        """Add what the legacy trainer counted as an episode ended. Returns the rest, for `advance`."""
        if not (done := trajectories.done).any():
            return []
        lengths = episode_lengths(trajectories.episode_steps[done], self._settings)
        self.aggregator.add("Environment/Episode Length", lengths)
        returns = Samples(REWARD_TAG, trajectories.episode_returns, done, "histogram")
        if not self._returns_count_on_arrival:
            return [returns]
        returns.add_to(self.aggregator, slice(None))
        return []

    def evaluated(self, trajectories: Trajectories, evaluation: Evaluation) -> list[Samples]:
        done, table, samples = trajectories.done, self._signal_returns, []
        slots = table.admit(trajectories.agent_ids)
        for name, label in self._labels.items():
            means = trajectories.sums(evaluation.estimates.values[name]) / trajectories.lengths
            table.columns[name][slots] += trajectories.sums(evaluation.rewards.scaled[name])
            samples.append(Samples(f"Policy/{label} Value Estimate", means))
            samples.append(Samples(f"Policy/{label} Reward", table.columns[name][slots], done))
        samples += [Samples(tag, values, ~np.isnan(values)) for tag, values in evaluation.statistics.items()]
        table.release(trajectories.agent_ids[done])
        return samples

    def add_updates(self, updates: Iterable[Columns]) -> None:
        """One sample per tag: its mean over a round of updates. Names in lower case are not tags."""
        by_tag: dict[str, list[np.ndarray]] = {}
        for update in updates:
            for tag, value in update.items():
                if tag[0].isupper():
                    by_tag.setdefault(tag, []).append(value)
        for tag, values in by_tag.items():
            total = sum(values[1:], values[0])
            self.aggregator.add(tag, float(total.mean() if total.ndim else total) / len(values))

    def drop(self, players: Collection[int] | None = None) -> None:
        self._signal_returns.release(self._signal_returns.ids(players))

    def state(self) -> State:
        return {"statistics": self._signal_returns.state(), "summaries": self.aggregator.state()}
