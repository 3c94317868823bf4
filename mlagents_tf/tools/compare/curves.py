"""One run's curves: its launches joined into a single history."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mlagents_tf.tools.compare.logs import REWARD, Log, Point

_LEARNING_RATE = "Policy/Learning Rate"
_FINAL_SHARE = 0.1


@dataclass(frozen=True)
class Curve:
    """One statistic's P summaries. Each value is the mean over the steps since the summary before."""

    steps: np.ndarray  # [P], rising
    seconds: np.ndarray  # [P] of training, without the pauses between launches; NaN if unknown
    values: np.ndarray  # [P]
    start: float = 0.0
    """The step at which the first summary's interval begins. Nothing is known of the steps before it."""

    def mean(self, start: float, end: float) -> float:
        """Over those steps from `start` to `end` that the curve covers."""
        start = max(start, self.start)
        if start >= end:
            return float(self.values[np.searchsorted(self.steps, end)])
        return float(interval_means(self.steps, self.values, np.array([start, end]))[0])

    def final_mean(self, end: float) -> float:
        """Over the last tenth of the steps up to `end`."""
        return self.mean((1 - _FINAL_SHARE) * end, end)


@dataclass(frozen=True, eq=False)
class LoggedRun:
    """One behavior of one seed."""

    path: Path
    behavior: str | None
    curves: dict[str, Curve] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    counts_scene_steps: bool = False
    notes: list[str] = field(default_factory=list)
    logs: Sequence[Log] = ()
    """Its launches, oldest first."""
    environment: dict[str, Any] = field(default_factory=dict)
    """The environment parameters in its `configuration.yaml`; empty without that file."""
    may_be_renamed: bool = False
    """Its folder may not bear a behavior's name: the configuration lacks it, or it extends a sibling's."""

    @property
    def has_reward(self) -> bool:
        return REWARD in self.curves

    @property
    def reward(self) -> Curve:
        return self.curves[REWARD]

    @property
    def last_step(self) -> float:
        return float(self.reward.steps[-1]) if self.has_reward else 0.0

    @property
    def log_start(self) -> float:
        """Above 0 if the logs of its earlier steps are missing."""
        return min(curve.start for curve in self.curves.values())

    @property
    def diverged(self) -> bool:
        return bool(self.logs) and self.logs[-1].diverged

    def in_agent_steps(self, agents: int) -> "LoggedRun":
        if not self.counts_scene_steps:
            return self
        curves = {
            tag: dataclasses.replace(c, steps=c.steps * agents, start=c.start * agents)
            for tag, c in self.curves.items()
        }
        counts = {key: _number(self.settings, key) * agents for key in ("max_steps", "summary_freq")}
        settings = self.settings | {key: count for key, count in counts.items() if count}
        return dataclasses.replace(self, curves=curves, settings=settings, counts_scene_steps=False)


def interval_means(ends: np.ndarray, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The [E - 1] means between [E] rising `edges` of a step function: `values[i]` up to `ends[i]`, both [P].

    Weighting by length makes runs with different summary intervals comparable.
    """
    knots = np.concatenate([[0.0], ends])
    # Measured from the last value, so that a flat curve gives that value without rounding.
    area = np.concatenate([[0.0], np.cumsum((values - values[-1]) * np.diff(knots))])
    return values[-1] + np.diff(np.interp(edges, knots, area)) / np.diff(edges)


def join_launches(path: Path, behavior: str | None, logs: Sequence[Log]) -> LoggedRun:
    """Join launches in the order of their clocks.

    A launch replaces whatever was logged from its first step on. So one that resumed from an earlier
    checkpoint drops the steps that it repeats, and one that began again drops everything.
    """
    notes = [note for log in logs for note in log.notes]
    launches = sorted(
        (log for log in logs if log.scalars), key=lambda log: (np.nan_to_num(log.started), log.first_step)
    )
    interval = 0.0
    history: dict[str, list[Point]] = defaultdict(list)
    for log in launches:
        offset = _step_offset(log, history) if history and log.counts_scene_steps else 0.0
        first = offset + log.first_step
        if history:
            notes += _drop_superseded(history, first, log)
        if not any(history.values()):
            interval = _number(log.settings, "summary_freq")
        clock = max((points[-1].seconds for points in history.values() if points), default=0.0)
        for tag, points in log.scalars.items():
            for point in points:
                _append(history[tag], Point(point.step + offset, point.seconds + clock, point.value))
    curves = {tag: _curve(points, interval) for tag, points in history.items() if points}
    if curves and all(curve.start > 0 for curve in curves.values()):  # The time before is unknown too.
        curves = {tag: dataclasses.replace(c, seconds=c.seconds * math.nan) for tag, c in curves.items()}
    settings = next((log.settings for log in reversed(launches) if log.settings), {})
    counts_scene_steps = any(log.counts_scene_steps for log in launches)
    return LoggedRun(path, behavior, curves, settings, counts_scene_steps, notes, launches)


def _curve(points: list[Point], interval: float) -> Curve:
    """`interval` is the first launch's `summary_freq`, or 0 if it recorded none."""
    steps, seconds, values = np.array(points, float).T
    interval = interval or (steps[1] - steps[0] if len(steps) > 1 else 0.0)
    start = float(steps[0] - interval)
    return Curve(steps, seconds, values, start if start > interval / 2 else 0.0)


def _append(points: list[Point], point: Point) -> None:
    while points and points[-1].step >= point.step:
        points.pop()
    if point.step > 0:
        points.append(point)


def _drop_superseded(history: dict[str, list[Point]], first: float, log: Log) -> list[str]:
    """Drop what the launch that began logging at step `first` does again, and say so."""
    last = max((points[-1].step for points in history.values() if points), default=0.0)
    if first > last + 3 * (_number(log.settings, "summary_freq") or math.inf):
        return [
            f"No log covers steps {last:,.0f} to {first:,.0f}; the first summary of {log.path} stands in."
        ]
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


def _steps_by_learning_rate(log: Log) -> float | None:
    interval, max_steps, initial_rate = (
        _number(log.settings, key) for key in ("summary_freq", "max_steps", "learning_rate")
    )
    linear = log.settings.get("learning_rate_schedule", "linear") == "linear"
    if not (linear and interval and initial_rate and log.scalars.get(_LEARNING_RATE)):
        return None
    # The rate decays with the true step count, and a summary logs its mean over the summary's interval.
    point = log.scalars[_LEARNING_RATE][0]
    before = round((1 - point.value / initial_rate) * max_steps - (point.step - interval / 2))
    return before if before > interval / 2 else 0.0


def resumed_step(log: Log) -> float:
    """The step at which a launch of 0.13 was loaded, as its learning rate's decay tells; otherwise 0."""
    return _steps_by_learning_rate(log) or 0.0


def _step_offset(log: Log, history: dict[str, list[Point]]) -> float:
    """The steps trained before this launch and missing from its numbers: 0.13 restarted them on `--load`."""
    last = max((points[-1].step for points in history.values() if points), default=0.0)
    interval = _number(log.settings, "summary_freq")
    if (before := _steps_by_learning_rate(log)) is not None:
        return min(before, last + interval)
    # At a constant rate, a launch was loaded if it begins nearer to the earlier last value than the first.
    for tag in ("Policy/Entropy", REWARD):
        if log.scalars.get(tag) and history.get(tag):
            point, earlier = log.scalars[tag][0], history[tag]
            trained = abs(point.value - earlier[-1].value) < abs(point.value - earlier[0].value)
            return last if trained and point.step <= min(last, max(interval, earlier[0].step) * 2) else 0.0
    return 0.0
