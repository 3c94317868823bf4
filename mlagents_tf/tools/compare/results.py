"""The outcome of a comparison, and its JSON form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlagents_tf.core.commands import join_command
from mlagents_tf.tools.compare import statistics
from mlagents_tf.tools.compare.builds import KnownDifference, as_overrides, known_differences
from mlagents_tf.tools.compare.curves import Curve, LoggedRun
from mlagents_tf.tools.compare.settings import SettingDifference, varying
from mlagents_tf.tools.compare.statistics import Estimate, Judgement, Verdict

FORMAT_VERSION = 1


class TimeToThreshold(NamedTuple):
    """When the median seed first reached a return. None if it never did, or the logs do not tell."""

    steps: float | None
    seconds: float | None
    reached: int


class EarlyStop(NamedTuple):
    """A seed that ended well before the others, failed, or diverged."""

    path: Path
    step: float
    last_return: float | None
    """None if it logged none, failed in a sweep, or ended on one that is not finite."""
    left_out: bool
    """Of the figures."""


@dataclass(frozen=True)
class SeedGroup:
    """The seeds of one side, scored from step `start` to step `end`."""

    runs: list[LoggedRun]
    start: float
    end: float
    early_stops: list[EarlyStop]
    label: str

    @cached_property
    def final_returns(self) -> np.ndarray:
        """[n] each seed's mean return over the last tenth of the steps."""
        return np.array([run.reward.final_mean(self.end) for run in self.runs])

    @cached_property
    def areas(self) -> np.ndarray:
        """[n] each seed's area under the curve, divided by the steps so that it reads as a return."""
        return np.array([run.reward.mean(self.start, self.end) for run in self.runs])

    @property
    def mixed_settings(self) -> dict[str, list[str]]:
        """The settings that affect learning and differ among these runs, which seeds would share."""
        found = varying([run.settings for run in self.runs]) | varying([run.environment for run in self.runs])
        return {name: values for name, values in found.items() if name != "summary_freq"}

    def time_to_threshold(self, threshold: float) -> TimeToThreshold:
        times = np.full((len(self.runs), 3), math.inf)  # The earliest possible step, the step, the seconds.
        for row, run in zip(times, self.runs):
            # Event files hold float32, in which a return of 0.9 is a little below 0.9.
            if len(hits := np.flatnonzero(run.reward.values >= threshold - 1e-7 * abs(threshold))):
                step = run.reward.steps[hits[0]]
                before_its_log = hits[0] == 0 and run.log_start > 0
                row[:] = 0 if before_its_log else step, step, run.reward.seconds[hits[0]]
        earliest, steps, seconds = (float(t) if math.isfinite(t) else None for t in np.median(times, axis=0))
        return TimeToThreshold(
            steps if steps == earliest else None, seconds, int(np.isfinite(times[:, 0]).sum())
        )


@dataclass(frozen=True)
class Comparison:
    """What `compare_runs` returns. `to_dict` gives all of it, as `compare --json` prints it."""

    baseline: SeedGroup
    candidate: SeedGroup
    judgement: Judgement
    margin: float
    """In units of return."""
    thresholds: list[float]
    settings: list[SettingDifference]
    notes: list[str]
    withheld_verdict: Verdict | None = None
    """What the scored seeds alone would give, where those that stopped early overturn it."""
    confidence: float = statistics.CONFIDENCE
    """Of the intervals of differences. Higher where several candidates are judged."""

    @cached_property
    def known_differences(self) -> list[KnownDifference]:
        """Between the two sides' arithmetic."""
        return known_differences(self.baseline.runs, self.candidate.runs)

    @property
    def explain_command(self) -> str | None:
        if not self.known_differences:
            return None
        sides = [
            word
            for side, group in self.groups.items()
            for word in (f"--{side}", *as_overrides(group.runs[0]))
        ]
        return join_command(["mlagents-tf", "explain", "CONFIG", "--env", "ENV", *sides])

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def difference(self) -> float:
        """The candidate's mean final return less the baseline's."""
        return self.judgement.difference.value

    @property
    def interval(self) -> tuple[float, float] | None:
        """The interval of the difference; None with one seed on a side."""
        return self.judgement.difference.interval

    @property
    def seeds_needed(self) -> int | None:
        return self.judgement.seeds_needed

    @property
    def groups(self) -> dict[str, SeedGroup]:
        return {"baseline": self.baseline, "candidate": self.candidate}

    @property
    def behavior(self) -> str | None:
        return next((run.behavior for run in self.baseline.runs + self.candidate.runs if run.behavior), None)

    @property
    def step_unit(self) -> str:
        return "scene steps" if self.baseline.runs[0].counts_scene_steps else "agent steps"

    @property
    def area_difference(self) -> Estimate:
        return statistics.difference(self.baseline.areas, self.candidate.areas, self.confidence)

    @property
    def probability_of_improvement(self) -> Estimate:
        return statistics.probability_of_improvement(
            self.baseline.final_returns, self.candidate.final_returns
        )

    def to_dict(self, curves: bool = False) -> dict[str, Any]:
        """With `curves`, each run also has every statistic that it logged."""
        return {
            "version": FORMAT_VERSION,
            "verdict": self.verdict,
            "difference": self.difference,
            "interval": self.interval,
            "confidence": self.confidence,
            "margin": self.margin,
            "seeds_needed": self.seeds_needed,
            "withheld_verdict": self.withheld_verdict,
            "behavior": self.behavior,
            "first_step": self.baseline.start,
            "steps": self.baseline.end,
            "step_unit": self.step_unit,
            "area_difference": self.area_difference._asdict(),
            "probability_of_improvement": self.probability_of_improvement._asdict(),
            **{side: _group_dict(group, self.thresholds, curves) for side, group in self.groups.items()},
            "settings": [setting._asdict() for setting in self.settings],
            "known_differences": [each._asdict() for each in self.known_differences],
            "explain_command": self.explain_command,
            "notes": self.notes,
        }


def _group_dict(group: SeedGroup, thresholds: list[float], curves: bool) -> dict[str, Any]:
    return {
        "label": group.label,
        "seeds": len(group.runs),
        "final_return": _scores_dict(group.final_returns),
        "area_under_curve": _scores_dict(group.areas),
        "thresholds": [{"return": level, **group.time_to_threshold(level)._asdict()} for level in thresholds],
        "mixed_settings": group.mixed_settings,
        "stopped_early": [
            {**stop._asdict(), "path": str(stop.path), "step": int(stop.step)} for stop in group.early_stops
        ],
        "runs": [
            {**_run_dict(run, curves), "final_return": float(final), "area_under_curve": float(area)}
            for run, final, area in zip(group.runs, group.final_returns, group.areas)
        ],
    }


def _scores_dict(scores: np.ndarray) -> dict[str, Any]:
    return {
        "mean": statistics.mean(scores)._asdict(),
        "interquartile_mean": statistics.interquartile_mean(scores)._asdict(),
    }


def _run_dict(run: LoggedRun, curves: bool) -> dict[str, Any]:
    steps, values = run.reward.steps, run.reward.values
    marks = {"first": 0, "last": -1, "best": int(values.argmax())}
    return {
        "path": str(run.path),
        "points": len(steps),
        **{name: {"step": int(steps[i]), "return": float(values[i])} for name, i in marks.items()},
        **({"curves": {tag: _curve_dict(curve) for tag, curve in run.curves.items()}} if curves else {}),
    }


def _curve_dict(curve: Curve) -> dict[str, Any]:
    seconds = [each if math.isfinite(each) else None for each in curve.seconds.tolist()]
    return {"steps": curve.steps.astype(int).tolist(), "seconds": seconds, "values": curve.values.tolist()}


def all_groups(comparisons: Sequence[Comparison]) -> list[SeedGroup]:
    """The baseline that they share, then each candidate."""
    return [comparisons[0].baseline, *(each.candidate for each in comparisons)]
