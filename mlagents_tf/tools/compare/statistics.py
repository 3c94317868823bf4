"""Estimates over seeds, by methods that hold their error rate at five of them.

The percentile bootstrap is not used: at five seeds its 95% interval misses about one time in six.
"""

import math
from bisect import bisect_left
from typing import Literal, NamedTuple

import numpy as np
from scipy import optimize, stats

CONFIDENCE = 0.95
MIN_SEEDS = 3
"""If a seed solves the task half the time, two a side give "both solve, both fail" one time in eight."""
_UPPER = (1 + CONFIDENCE) / 2
_POWER = 0.8
_RECOMMENDED_SEEDS = 5
_MAX_SEEDS = 1_000_000

Verdict = Literal["worse", "better", "equivalent", "inconclusive"]


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    """None where one seed leaves the spread unknown."""


class Judgement(NamedTuple):
    verdict: Verdict
    difference: Estimate
    seeds_needed: int | None
    """Seeds on each side that would settle an inconclusive result. None otherwise, or if no number would."""


def confidence_for(comparisons: int) -> float:
    """Of each interval, so that all of them hold together with `CONFIDENCE` (Bonferroni)."""
    return 1 - (1 - CONFIDENCE) / comparisons if comparisons > 1 else CONFIDENCE


def _t_interval(
    value: float, variance: float, degrees_of_freedom: int, confidence: float = CONFIDENCE
) -> Estimate:
    half_width = float(stats.t.ppf((1 + confidence) / 2, degrees_of_freedom)) * math.sqrt(variance)
    return Estimate(value, (value - half_width, value + half_width))


def mean(scores: np.ndarray) -> Estimate:
    """Of [n] scores, with Student's interval."""
    if len(scores) < 2:
        return Estimate(float(scores[0]), None)
    return _t_interval(float(scores.mean()), scores.var(ddof=1) / len(scores), len(scores) - 1)


def interquartile_mean(scores: np.ndarray) -> Estimate:
    """Of [n] scores, with Student's interval on the winsorized scores (Tukey and McLaughlin 1963).

    The usual divisor, `kept * (kept - 1)`, covers only 94% with few seeds; this one covers 95 to 96%.
    """
    count, cut = len(scores), len(scores) // 4
    if cut == 0:
        return mean(scores)
    kept = count - 2 * cut
    ordered = np.sort(scores)
    winsorized = np.clip(ordered, ordered[cut], ordered[-cut - 1])
    variance = winsorized.var() * count / (kept - 1) ** 2
    return _t_interval(float(stats.trim_mean(scores, 0.25)), variance, kept - 1)


def difference(baseline: np.ndarray, candidate: np.ndarray, confidence: float = CONFIDENCE) -> Estimate:
    """The candidate's mean less the baseline's.

    Welch's standard error, with the degrees of freedom of the smaller side (Hsu 1938). Unlike Welch's own
    estimate of them, that holds the error rate for any ratio of spreads and of seed counts.
    """
    value = float(candidate.mean() - baseline.mean())
    fewest = min(len(baseline), len(candidate))
    if fewest < 2:
        return Estimate(value, None)
    return _t_interval(
        value, sum(side.var(ddof=1) / len(side) for side in (baseline, candidate)), fewest - 1, confidence
    )


def probability_of_improvement(baseline: np.ndarray, candidate: np.ndarray) -> Estimate:
    """That a random candidate seed beats a random baseline seed, ties counting half.

    The interval is method 5 of Newcombe (2006), which keeps a width when the two sides do not overlap.
    """
    pairs = len(baseline) * len(candidate)
    value = float((np.sign(candidate[:, None] - baseline).mean() + 1) / 2)
    others = (len(baseline) + len(candidate)) / 2 - 1

    def excess(p: float) -> float:
        variance = p * (1 - p) * (1 + others * ((1 - p) / (2 - p) + p / (1 + p))) / pairs
        return (p - value) ** 2 - stats.norm.ppf(_UPPER) ** 2 * variance

    inside = min(max(value, 1e-9), 1 - 1e-9)
    low = optimize.brentq(excess, 0, inside) if value > 0 else 0.0
    high = optimize.brentq(excess, inside, 1) if value < 1 else 1.0
    return Estimate(value, (low, high))


def judge(
    baseline: np.ndarray, candidate: np.ndarray, margin: float, confidence: float = CONFIDENCE
) -> Judgement:
    """From each seed's score. `margin` is the largest difference that does not matter, in their units."""
    estimate = difference(baseline, candidate, confidence)
    fewest = min(len(baseline), len(candidate))
    if estimate.interval is None:
        return Judgement("inconclusive", estimate, _RECOMMENDED_SEEDS)
    low, high = estimate.interval
    if fewest >= MIN_SEEDS:
        if -margin <= low and high <= margin:
            return Judgement("equivalent", estimate, None)
        if high < 0 or low > 0:
            return Judgement("worse" if high < 0 else "better", estimate, None)
    spread = math.sqrt(baseline.var(ddof=1) + candidate.var(ddof=1))
    room = max(abs(estimate.value), margin - abs(estimate.value))
    return Judgement(
        "inconclusive", estimate, _seeds_needed(spread, room, max(fewest + 1, MIN_SEEDS), confidence)
    )


def _seeds_needed(spread: float, room: float, at_least: int, confidence: float) -> int | None:
    """The fewest seeds a side that give 80% power to detect a difference of `room`, at this `spread`."""

    def settles(seeds: int) -> bool:
        return (
            stats.t.ppf([(1 + confidence) / 2, _POWER], seeds - 1).sum() * spread / math.sqrt(seeds) <= room
        )

    counts = range(at_least, _MAX_SEEDS)
    index = bisect_left(counts, True, key=settles)
    return counts[index] if index < len(counts) else None
