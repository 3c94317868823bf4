"""One run's curves: its launches stitched into a single history."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlagents_tf.compare.logs import REWARD, Log, Point

_LEARNING_RATE = "Policy/Learning Rate"


@dataclass(frozen=True)
class Curve:
    """P summaries. Each value is the mean over the stretch since the one before."""

    steps: np.ndarray  # [P], rising
    seconds: np.ndarray  # [P] of training, without the pauses between launches; NaN if unknown
    values: np.ndarray  # [P]


@dataclass(frozen=True)
class Run:
    """One behavior of one seed."""

    path: Path
    behavior: str | None
    curves: dict[str, Curve]
    settings: dict[str, Any]
    counts_scene_steps: bool
    notes: list[str]

    @property
    def reward(self) -> Curve:
        return self.curves[REWARD]

    def in_agent_steps(self, agents: int) -> "Run":
        if not self.counts_scene_steps:
            return self
        curves = {tag: dataclasses.replace(c, steps=c.steps * agents) for tag, c in self.curves.items()}
        counts = {key: _number(self.settings, key) * agents for key in ("max_steps", "summary_freq")}
        settings = self.settings | {key: count for key, count in counts.items() if count}
        return dataclasses.replace(self, curves=curves, settings=settings, counts_scene_steps=False)


def interval_means(ends: np.ndarray, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """[E - 1] means between [E] rising `edges`, of [P] `values` that each hold up to their end.

    Weighting by length makes runs with different summary intervals comparable.
    """
    knots = np.concatenate([[0.0], ends])
    # Measured from the last value, so that a flat curve gives that value without rounding.
    area = np.concatenate([[0.0], np.cumsum((values - values[-1]) * np.diff(knots))])
    return values[-1] + np.diff(np.interp(edges, knots, area)) / np.diff(edges)


def stitch(path: Path, behavior: str | None, logs: Sequence[Log]) -> Run:
    """Join launches in the order of their clocks.

    A launch replaces whatever was logged from its first step on. So one that resumed from an earlier
    checkpoint drops the lost stretch, and one that began again drops everything.
    """
    notes = [note for log in logs for note in log.notes]
    launches = sorted((log for log in logs if log.scalars), key=lambda log: log.started)
    history: dict[str, list[Point]] = defaultdict(list)
    for log in launches:
        offset = _hidden_steps(log, history) if history and log.counts_scene_steps else 0.0
        first = offset + min(point.step for points in log.scalars.values() for point in points)
        if history:
            notes += _rewind(history, first, log)
        clock = max((points[-1].seconds for points in history.values() if points), default=0.0)
        for tag, points in log.scalars.items():
            for point in points:
                _append(history[tag], Point(point.step + offset, point.seconds + clock, point.value))
    curves = {tag: Curve(*np.array(points, float).T) for tag, points in history.items() if points}
    settings = next((log.settings for log in reversed(launches) if log.settings), {})
    return Run(path, behavior, curves, settings, any(log.counts_scene_steps for log in launches), notes)


def _append(points: list[Point], point: Point) -> None:
    while points and points[-1].step >= point.step:
        points.pop()
    if point.step > 0:
        points.append(point)


def _rewind(history: dict[str, list[Point]], first: float, log: Log) -> list[str]:
    """Drop what the launch that began logging at step `first` does again, and say so."""
    last = max((points[-1].step for points in history.values() if points), default=0.0)
    if first > last:
        return []
    cut = 0.0 if first <= _number(log.settings, "summary_freq") else first
    for points in history.values():
        points[:] = [point for point in points if point.step < cut]
    if any(history.values()):
        return [f"{log.path} resumed from before step {first:,.0f}; what was logged after that is replaced."]
    return [f"{log.path} began again from the start; the earlier launches are left out."]


def _number(settings: dict[str, Any], key: str) -> float:
    value = settings.get(key)
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else 0.0


def _hidden_steps(log: Log, history: dict[str, list[Point]]) -> float:
    """The steps trained before this launch and missing from its numbers: 0.13 restarted them on `--load`."""
    last = max((points[-1].step for points in history.values() if points), default=0.0)
    interval, max_steps, initial_rate = (
        _number(log.settings, key) for key in ("summary_freq", "max_steps", "learning_rate")
    )
    linear = log.settings.get("learning_rate_schedule", "linear") == "linear"
    if linear and interval and initial_rate and log.scalars.get(_LEARNING_RATE):
        # The decay follows the true count, and a summary holds its mean over the interval.
        point = log.scalars[_LEARNING_RATE][0]
        hidden = round((1 - point.value / initial_rate) * max_steps - (point.step - interval / 2))
        return min(hidden, last + interval) if hidden > interval / 2 else 0.0
    for tag in ("Policy/Entropy", REWARD):
        if log.scalars.get(tag) and history.get(tag):
            point, earlier = log.scalars[tag][0], history[tag]
            trained = abs(point.value - earlier[-1].value) < abs(point.value - earlier[0].value)
            return last if trained and point.step <= min(last, max(interval, earlier[0].step) * 2) else 0.0
    return 0.0
