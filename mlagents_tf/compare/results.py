"""The outcome of a comparison, and its JSON form."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mlagents_tf.compare import statistics
from mlagents_tf.compare.curves import Run, interval_means
from mlagents_tf.compare.settings import SettingDifference
from mlagents_tf.compare.statistics import Estimate, Judgement, Verdict

FORMAT_VERSION = 1
_FINAL_SHARE = 0.1


class Arrival(NamedTuple):
    """When the median seed first reached a return. None if it never did, or its log has no clock."""

    steps: float | None
    seconds: float | None
    reached: int


@dataclass(frozen=True)
class Group:
    """The seeds of one side, scored up to step `horizon`."""

    runs: list[Run]
    horizon: float

    def _mean_returns(self, start: float) -> np.ndarray:
        edges = np.array([start, self.horizon])
        return np.concatenate([interval_means(r.reward.steps, r.reward.values, edges) for r in self.runs])

    @cached_property
    def final_returns(self) -> np.ndarray:
        """[n] each seed's mean return over the last tenth of the steps."""
        return self._mean_returns((1 - _FINAL_SHARE) * self.horizon)

    @cached_property
    def areas(self) -> np.ndarray:
        """[n] each seed's area under the curve, divided by the steps so that it reads as a return."""
        return self._mean_returns(0.0)

    def arrival(self, threshold: float) -> Arrival:
        times = np.full((len(self.runs), 2), math.inf)
        for row, run in zip(times, self.runs):
            # Event files hold float32, in which a return of 0.9 is a little below 0.9.
            if len(hits := np.flatnonzero(run.reward.values >= threshold - 1e-7 * abs(threshold))):
                row[:] = run.reward.steps[hits[0]], run.reward.seconds[hits[0]]
        steps, seconds = (float(time) if math.isfinite(time) else None for time in np.median(times, axis=0))
        return Arrival(steps, seconds, int(np.isfinite(times[:, 0]).sum()))


@dataclass(frozen=True)
class Comparison:
    """What `compare_runs` returns. `to_dict` gives all of it, as `compare --json` prints it."""

    baseline: Group
    candidate: Group
    judgement: Judgement
    margin: float
    """In units of return."""
    thresholds: list[float]
    settings: list[SettingDifference]
    notes: list[str]

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def difference(self) -> float:
        """The candidate's mean final return less the baseline's."""
        return self.judgement.difference.value

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of the difference; None with one seed on a side."""
        return self.judgement.difference.interval

    @property
    def seeds_needed(self) -> int | None:
        return self.judgement.seeds_needed

    @property
    def groups(self) -> dict[str, Group]:
        return {"baseline": self.baseline, "candidate": self.candidate}

    @property
    def behavior(self) -> str | None:
        return next((run.behavior for run in self.baseline.runs + self.candidate.runs if run.behavior), None)

    @property
    def step_unit(self) -> str:
        return "scene steps" if self.baseline.runs[0].counts_scene_steps else "agent steps"

    @property
    def area_difference(self) -> Estimate:
        return statistics.difference(self.baseline.areas, self.candidate.areas)

    @property
    def probability_of_improvement(self) -> Estimate:
        return statistics.probability_of_improvement(
            self.baseline.final_returns, self.candidate.final_returns
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "verdict": self.verdict,
            "difference": self.difference,
            "interval": self.interval,
            "confidence": statistics.CONFIDENCE,
            "margin": self.margin,
            "seeds_needed": self.seeds_needed,
            "behavior": self.behavior,
            "steps": self.baseline.horizon,
            "step_unit": self.step_unit,
            "area_difference": self.area_difference._asdict(),
            "probability_of_improvement": self.probability_of_improvement._asdict(),
            **{side: _group_dict(group, self.thresholds) for side, group in self.groups.items()},
            "settings": [setting._asdict() for setting in self.settings],
            "notes": self.notes,
        }


def _group_dict(group: Group, thresholds: list[float]) -> dict[str, Any]:
    return {
        "seeds": len(group.runs),
        "final_return": _scores_dict(group.final_returns),
        "area_under_curve": _scores_dict(group.areas),
        "thresholds": [{"return": level, **group.arrival(level)._asdict()} for level in thresholds],
        "runs": [
            {**_run_dict(run), "final_return": float(final), "area_under_curve": float(area)}
            for run, final, area in zip(group.runs, group.final_returns, group.areas)
        ],
    }


def _scores_dict(scores: np.ndarray) -> dict[str, Any]:
    return {
        "mean": statistics.mean(scores)._asdict(),
        "interquartile_mean": statistics.interquartile_mean(scores)._asdict(),
    }


def _run_dict(run: Run) -> dict[str, Any]:
    steps, values = run.reward.steps, run.reward.values
    marks = {"first": 0, "last": -1, "best": int(values.argmax())}
    return {
        "path": str(run.path),
        "points": len(steps),
        **{name: {"step": int(steps[i]), "return": float(values[i])} for name, i in marks.items()},
    }
