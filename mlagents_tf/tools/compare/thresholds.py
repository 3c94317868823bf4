"""The returns to report the steps and seconds to, where the user names none."""

import math

import numpy as np

from mlagents_tf.tools.compare.results import SeedGroup

_SHARES = (0.5, 0.9, 0.99)
_STANDARD_ERRORS = 4
_NEGLIGIBLE = 0.1
"""A baseline that gains less than this share of the candidate's gain has not learned the task."""


def default_thresholds(
    baseline: SeedGroup, candidate: SeedGroup, margin: float, notes: list[str]
) -> list[float]:
    """Shares of the way from the first return to the final one: the baseline's, if it learned."""
    first, gain = _gain(baseline, margin)
    other_first, other_gain = _gain(candidate, margin)
    if gain <= _NEGLIGIBLE * other_gain:
        first, gain = other_first, other_gain
        notes.append(
            "The baseline shows no learning, so the thresholds come from the candidate."
            if gain
            else "Neither side shows learning in the steps compared. Give returns to time with --threshold."
        )
    if not gain:
        return []
    scale = 10.0 ** -math.floor(math.log10(gain / 20))  # Down to a round number: 99, not 99.11.
    return [math.floor((first + share * gain) * scale + 1e-6) / scale for share in _SHARES]


def _gain(group: SeedGroup, margin: float) -> tuple[float, float]:
    """The mean first return, and the rise from it: 0 if that is within the margin or the curves' noise."""
    curves = [run.reward for run in group.runs if run.log_start == 0]
    if not curves:
        return 0.0, 0.0
    first = float(np.mean([curve.values[0] for curve in curves]))
    gain = float(np.mean([curve.final_mean(group.end) for curve in curves])) - first
    # Second differences cancel the trend. For noise of deviation 1, their median size is 1.65.
    second_differences = np.abs(np.concatenate([np.diff(curve.values, 2) for curve in curves]))
    noise = float(np.median(second_differences)) / 1.65 if len(second_differences) > 2 else 0.0
    is_real = gain > max(margin, noise, _STANDARD_ERRORS * noise / math.sqrt(len(curves)))
    return first, gain if is_real else 0.0
