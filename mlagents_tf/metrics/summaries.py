"""Statistics, aggregated from one summary to the next."""

from typing import Literal, NamedTuple

import numpy as np

from mlagents_tf.core.types import State

Aggregation = Literal["mean", "latest", "sum", "histogram"]

REWARD_TAG = "Environment/Cumulative Reward"
GROUP_REWARD_TAG = "Environment/Group Cumulative Reward"
_ELO_TAGS = ("Self-play/ELO", "ELO")


class Summary(NamedTuple):
    """A tag with no sample since the last summary is left out."""

    step: int
    scalars: dict[str, float]
    """By tag: the aggregate."""
    histograms: dict[str, list[float]]
    """By tag: every sample."""

    @property
    def reward_spread(self) -> float | None:
        """The standard deviation of the episodes' returns."""
        returns = self.histograms.get(REWARD_TAG)
        return float(np.std(returns)) if returns else None

    @property
    def elo(self) -> float | None:
        return next((self.scalars[tag] for tag in _ELO_TAGS if tag in self.scalars), None)


class Aggregator:
    def __init__(self, state: State | None = None) -> None:
        self._totals: dict[str, list[float]] = {}
        """By tag: a sum, and the count that divides it."""
        self._samples: dict[str, list[float]] = {}
        """By tag: every value, for histograms alone."""
        if state:
            self._totals = {tag: totals for tag, *totals in state["totals"]}
            self._samples = {tag: samples.tolist() for tag, samples in state["samples"]}

    def add(self, tag: str, value: float | np.ndarray, aggregation: Aggregation = "mean") -> None:
        """Add one sample, or one for each element of an array."""
        if isinstance(value, np.ndarray):
            count = value.size
            if not count:
                return
            total = float(value.flat[-1] if aggregation == "latest" else value.sum(dtype=np.float64))
        else:
            total, count = float(value), 1
        if aggregation == "latest" or tag not in self._totals:
            self._totals[tag] = [0.0, 0]
        totals = self._totals[tag]
        totals[0] += total
        totals[1] = 1 if aggregation in ("latest", "sum") else totals[1] + count
        if aggregation == "histogram":
            self._samples.setdefault(tag, []).extend(np.ravel(value).tolist())

    def so_far(self, tag: str) -> float | None:
        """The tag's aggregate since the last summary, if it has a sample."""
        total, count = self._totals.get(tag, (0, 0))
        return total / count if count else None

    def summarize(self, step: int) -> Summary:
        """Return what has been added, and start afresh."""
        scalars = {tag: total / count for tag, (total, count) in self._totals.items()}
        summary = Summary(step, scalars, self._samples)
        self._totals, self._samples = {}, {}
        return summary

    def state(self) -> State:
        # Pairs, since a tag is the game's text and must not be taken for a key of the state file.
        return {
            "totals": [[tag, *totals] for tag, totals in self._totals.items()],
            "samples": [[tag, np.array(samples)] for tag, samples in self._samples.items()],
        }
