"""Finished stretches of experience, and where their rows go when they are padded into sequences."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlagents_tf.data.columns import Columns, concatenate, with_places_of


@dataclass(frozen=True)
class Trajectories:
    """J trajectories of different agents, laid end to end in N rows. Each ends an episode or a horizon."""

    columns: Columns
    """[N, ...] what was observed, done and earned at each step."""
    lengths: np.ndarray
    """[J], each at least 1."""
    final: Columns
    """[J, ...] the observation that followed each trajectory's last step."""
    agent_ids: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    episode_steps: np.ndarray
    """[J] steps in the episode so far, these included."""
    episode_returns: np.ndarray
    """[J] the agent's own rewards in the episode so far, these included, without its group's."""
    episode_group_returns: np.ndarray | None = None
    """[J] its group's, if the trajectories have teammates."""

    @cached_property
    def ends(self) -> np.ndarray:
        """[J] one past each trajectory's last row."""
        return np.cumsum(self.lengths)

    @property
    def done(self) -> np.ndarray:
        return self.terminated | self.truncated

    def sums(self, column: np.ndarray) -> np.ndarray:
        """[N] to [J]."""
        return np.add.reduceat(column, self.ends - self.lengths, dtype=np.float64)

    def at_last_rows(self, values: np.ndarray) -> np.ndarray:
        """[N] float32 that holds `values` [J] on each trajectory's last row, and 0 elsewhere."""
        column = np.zeros(self.ends[-1], np.float32)
        column[self.ends - 1] = values
        return column

    def next_observations(self) -> Columns:
        """[N, ...] the observation after each step."""
        following = {name: np.roll(self.columns[name], -1, axis=0) for name in self.final}
        for name, column in following.items():
            column[self.ends - 1] = self.final[name]
        return following

    def __add__(self, other: "Trajectories") -> "Trajectories":
        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(self, name), getattr(other, name)])

        # The later one may have more places for teammates, but never fewer.
        return Trajectories(
            concatenate([with_places_of(self.columns, other.columns), other.columns]),
            joined("lengths"),
            concatenate([with_places_of(self.final, other.final), other.final]),
            *map(joined, ("agent_ids", "terminated", "truncated", "episode_steps", "episode_returns")),
            *([] if self.episode_group_returns is None else [joined("episode_group_returns")]),
        )


def spread(lengths: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """[N] positions that put stretch j's `lengths[j]` rows at `starts[j]` and onwards."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def padded_layout(
    lengths: np.ndarray, sequence_length: int, pad_at_end: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Pad each stretch to whole sequences: the [N] positions of the real rows, and the [J] padded lengths."""
    padded = -(-lengths // sequence_length) * sequence_length
    ends = np.cumsum(padded)
    return spread(lengths, ends - (padded if pad_at_end else lengths)), padded


def scatter(column: np.ndarray, positions: np.ndarray, total: int, fill: int = 0) -> np.ndarray:
    """`total` rows: those of `column` at `positions`, and `fill` elsewhere."""
    result = np.full((total, *column.shape[1:]), fill, column.dtype)
    result[positions] = column
    return result
