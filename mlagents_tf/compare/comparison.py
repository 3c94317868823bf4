"""Choose the runs to compare, bring them onto one step axis, and judge them."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mlagents_tf.compare.curves import Run
from mlagents_tf.compare.folders import find_runs
from mlagents_tf.compare.results import Comparison, Group
from mlagents_tf.compare.settings import differences
from mlagents_tf.compare.statistics import judge
from mlagents_tf.core.errors import InputError

logger = logging.getLogger(__name__)

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
DEFAULT_MARGIN = 0.05
_MILESTONES = (0.5, 0.9, 0.99)


def compare_runs(
    baseline: Paths,
    candidate: Paths,
    *,
    behavior: str | None = None,
    agents: int | None = None,
    margin: float = DEFAULT_MARGIN,
    absolute_margin: float = 0.0,
    thresholds: Sequence[float] = (),
) -> Comparison:
    """Judge the candidate's final return against the baseline's, with the seed as the unit.

    Args:
        baseline: run folders, sweep folders, folders of event files, event files or summary CSVs.
        candidate: the same.
        behavior: the one to compare, where the two sides share several.
        agents: the scene's agent count, for runs of 0.13 and earlier, which counted scene steps.
        margin: the difference that does not matter, as a fraction of the baseline's final return.
        absolute_margin: the same in units of return, for returns near zero. The larger one applies.
        thresholds: returns to report the steps and seconds to. By default, 50%, 90% and 99% of the
            way from the baseline's first return to its final one.

    Raises:
        InputError: a path holds no run, or the runs cannot be put on one step axis.
    """
    if not (0 <= margin < math.inf and 0 <= absolute_margin < math.inf):
        raise InputError("A margin must be a finite number, zero or more.")
    if not all(map(math.isfinite, thresholds)):
        raise InputError("A threshold must be a finite number.")
    if agents is not None and agents < 1:
        raise InputError(f"--agents is {agents}. Give the number of agents in the scene, 1 or more.")
    notes: list[str] = []
    sides = [_read(baseline, "baseline", notes), _read(candidate, "candidate", notes)]
    sides = _on_one_axis(_of_one_behavior(sides, behavior, notes), agents, notes)
    sides = [_without_stubs(side, notes) for side in sides]
    horizon = _horizon([*sides[0], *sides[1]], notes)
    base, other = (Group(side, horizon) for side in sides)
    tolerance = max(margin * abs(float(base.final_returns.mean())), absolute_margin)
    for note in notes:
        logger.warning("%s", note)
    return Comparison(
        baseline=base,
        candidate=other,
        judgement=judge(base.final_returns, other.final_returns, tolerance),
        margin=tolerance,
        thresholds=list(thresholds) or _milestones(base),
        settings=differences(*([run.settings for run in side] for side in sides)),
        notes=notes,
    )


def _read(paths: Paths, side: str, notes: list[str]) -> list[Run]:
    runs: dict[Path, Run] = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        found, found_notes = find_runs(Path(path))
        notes += [note for note in found_notes if note not in notes]
        for run in found:
            if runs.setdefault(run.path.resolve(), run) is not run:
                notes.append(f"{run.path} is in the {side} twice, and counts once.")
    if not runs:
        raise InputError(f"The {side} has no runs. Give at least one.")
    return list(runs.values())


def _of_one_behavior(sides: list[list[Run]], wanted: str | None, notes: list[str]) -> list[list[Run]]:
    left, right = ({run.behavior for run in side if run.behavior is not None} for side in sides)
    listing = "; ".join(
        f"the {side} has {', '.join(sorted(names)) or 'no named behavior'}"
        for side, names in (("baseline", left), ("candidate", right))
    )
    if wanted is None and len(left) <= 1 and len(right) <= 1:
        if left and right and left != right:
            notes.append(f"The behaviors have different names: {listing}.")
        return sides
    if wanted is None:
        if len(left & right) != 1:
            raise InputError(
                f"There are several behaviors: {listing}. Choose one with --behavior NAME. "
                "If those are seeds of one behavior, give each folder as a path of its own."
            )
        (wanted,) = left & right
        notes.append(f"Only {wanted} is on both sides, and is compared: {listing}.")
    chosen = [[run for run in side if run.behavior in (wanted, None)] for side in sides]
    if not all(chosen):
        raise InputError(f"--behavior {wanted} is not on both sides: {listing}.")
    return chosen


def _on_one_axis(sides: list[list[Run]], agents: int | None, notes: list[str]) -> list[list[Run]]:
    old = [run for side in sides for run in side if run.counts_scene_steps]
    if agents is not None:
        return [[run.in_agent_steps(agents) for run in side] for side in sides]
    if 0 < len(old) < sum(map(len, sides)):
        raise InputError(
            f"{old[0].path} is from ML-Agents 0.13 or earlier, which counted scene steps, while other runs "
            "count agent steps. Give the number of agents in the scene with --agents N (3DBall has 12)."
        )
    if old:
        notes.append("Steps are scene steps, as 0.13 and earlier counted. --agents N gives agent steps.")
    return sides


def _without_stubs(runs: list[Run], notes: list[str]) -> list[Run]:
    """One run that was cut off early must not shorten the comparison of all the others."""
    usual = float(np.median([run.reward.steps[-1] for run in runs]))
    kept = []
    for run in runs:
        if (last := run.reward.steps[-1]) < 0.75 * usual and len(runs) > 2:
            notes.append(f"{run.path} ends at step {last:,.0f}, not near {usual:,.0f}, and is left out.")
        else:
            kept.append(run)
    return kept


def _horizon(runs: list[Run], notes: list[str]) -> float:
    ends = [float(run.reward.steps[-1]) for run in runs]
    if min(ends) < 0.9 * max(ends):
        notes.append(
            f"Returns are compared up to step {min(ends):,.0f}, where {runs[np.argmin(ends)].path} ends; "
            f"the longest run has {max(ends):,.0f}."
        )
    return min(ends)


def _milestones(baseline: Group) -> list[float]:
    first = float(np.mean([run.reward.values[0] for run in baseline.runs]))
    gain = float(baseline.final_returns.mean()) - first
    if gain <= 0:
        return []
    scale = 10.0 ** -math.floor(math.log10(gain / 20))  # Down to a round number: 99, not 99.11.
    return [math.floor((first + share * gain) * scale + 1e-6) / scale for share in _MILESTONES]
