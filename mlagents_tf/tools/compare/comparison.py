"""Choose the runs to compare, bring them onto one step axis, and judge them."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.tools.compare.builds import build_of
from mlagents_tf.tools.compare.curves import LoggedRun, resumed_step
from mlagents_tf.tools.compare.duplicates import join_continuations, without_copies
from mlagents_tf.tools.compare.early_stops import early_stops, holds, split_off_short_runs
from mlagents_tf.tools.compare.folders import find_runs, no_reward_error
from mlagents_tf.tools.compare.group_rewards import with_group_rewards
from mlagents_tf.tools.compare.results import Comparison, SeedGroup
from mlagents_tf.tools.compare.settings import differences
from mlagents_tf.tools.compare.statistics import Judgement, confidence_for, judge
from mlagents_tf.tools.compare.thresholds import default_thresholds

logger = logging.getLogger(__name__)

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
DEFAULT_MARGIN = 0.05


def compare_runs(
    baseline: Paths,
    candidate: Paths,
    *,
    behavior: str | None = None,
    agents: int | None = None,
    margin: float = DEFAULT_MARGIN,
    absolute_margin: float = 0.0,
    thresholds: Sequence[float] = (),
    labels: Sequence[str] = (),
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
            way from the baseline's first return to its final one; the candidate's, if only it learned.
        labels: the sides' names, the baseline's first. By default their trainer, version and numerics.

    Raises:
        InputError: a path holds no run, or the runs cannot be put on one step axis.
    """
    options = behavior, agents, margin, absolute_margin, thresholds, labels
    return compare_sides([baseline, candidate], *options)[0]


def compare_sides(
    paths: Sequence[Paths],
    behavior: str | None,
    agents: int | None,
    margin: float,
    absolute_margin: float,
    thresholds: Sequence[float],
    labels: Sequence[str],
) -> list[Comparison]:
    """As `compare_runs`, for each side after the first. The chance of any false verdict stays that of one."""
    if len(labels) > len(paths):
        raise InputError(f"There are {len(labels)} labels for {len(paths)} sides. Give one for each at most.")
    if not (0 <= margin < math.inf and 0 <= absolute_margin < math.inf):
        raise InputError("A margin must be a finite number, zero or more.")
    if not all(map(math.isfinite, thresholds)):
        raise InputError("A threshold must be a finite number.")
    if agents is not None and agents < 1:
        raise InputError(f"--agents is {agents}. Give the number of agents in the scene, 1 or more.")
    notes: list[str] = []
    roles = _roles(len(paths))
    sides = [_read(each, role, notes) for each, role in zip(paths, roles)]
    sides = _on_one_axis(_of_one_behavior(sides, behavior, notes), agents, notes)
    sides = with_group_rewards(sides, notes)
    scored, left_out = zip(*(split_off_short_runs(side, notes) for side in sides))
    end = _common_end([run for runs in scored for run in runs], notes)
    scored = tuple(_begun_by(end, runs, notes) for runs in scored)
    start = _common_start([run for runs in scored for run in runs], notes)
    full_length = min(max(run.last_step for run in runs) for runs in scored)
    base, *others = groups = [
        SeedGroup(runs, start, end, early_stops(runs, short, full_length), label)
        for runs, short, label in zip(scored, left_out, _labels(scored, labels))
    ]
    notes += [_mixed_settings_note(role, group) for role, group in zip(roles, groups) if group.mixed_settings]
    tolerance = max(margin * abs(float(base.final_returns.mean())), absolute_margin)
    best = max(others, key=lambda group: group.final_returns.mean())
    levels = list(thresholds) or default_thresholds(base, best, tolerance, notes)
    for note in notes:
        logger.warning("%s", note)
    comparisons, confidence = [], confidence_for(len(others))
    for other in others:
        judgement = judge(base.final_returns, other.final_returns, tolerance, confidence)
        stands = holds(judgement.verdict, (base, other), full_length, tolerance, confidence)
        comparisons.append(
            Comparison(
                baseline=base,
                candidate=other,
                judgement=judgement if stands else Judgement("inconclusive", judgement.difference, None),
                margin=tolerance,
                thresholds=levels,
                settings=differences(*([run.settings for run in group.runs] for group in (base, other))),
                notes=notes,
                withheld_verdict=None if stands else judgement.verdict,
                confidence=confidence,
            )
        )
    return comparisons


def _roles(sides: int) -> list[str]:
    return ["baseline", *(["candidate"] if sides == 2 else (f"candidate {n}" for n in range(1, sides)))]


def _labels(sides: Sequence[list[LoggedRun]], given: Sequence[str]) -> list[str]:
    roles = _roles(len(sides))
    names = [" and ".join(dict.fromkeys(map(str, filter(None, map(build_of, runs))))) for runs in sides]
    names[: len(given)] = given
    return [
        role.capitalize() if not name else f"{name} ({role})" if names.count(name) > 1 else name
        for name, role in zip(names, roles)
    ]


def _read(paths: Paths, side: str, notes: list[str]) -> list[LoggedRun]:
    """One run for each seed and behavior, with those that logged no reward."""
    given = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not given:
        raise InputError(f"The {side} has no runs. Give at least one.")
    runs: list[LoggedRun] = []
    for path in given:
        found, found_notes = find_runs(path)
        notes += [note for note in found_notes if note not in notes]
        runs += found
    seeds = join_continuations(without_copies([run for run in runs if run.has_reward], notes), notes)
    if not seeds:
        raise no_reward_error(given, notes)
    for run in seeds:
        if run.counts_scene_steps and (step := resumed_step(run.logs[0])):
            notes.append(
                f"{run.path} was loaded after about {step:,.0f} scene steps, which its step numbers leave "
                "out. Add the log of the launch before it."
            )
    # A launch that was stopped before its first summary is no seed of its own, if others share its folder.
    folders = {log.path.resolve().parent for run in seeds for log in run.logs}
    empty = {run.path.resolve(): run for run in runs if not run.has_reward}
    return seeds + [run for path, run in empty.items() if path.is_dir() or path.parent not in folders]


def _of_one_behavior(
    sides: list[list[LoggedRun]], wanted: str | None, notes: list[str]
) -> list[list[LoggedRun]]:
    named = [{run.behavior for run in side if run.behavior and run.has_reward} for side in sides]
    listing = "; ".join(
        f"the {role} has {', '.join(sorted(names)) or 'no named behavior'}"
        for role, names in zip(_roles(len(sides)), named)
    )
    everywhere = "on both sides" if len(sides) == 2 else "on every side"
    if wanted is None and all(len(names) <= 1 for names in named):
        if len(set().union(*named)) > 1:
            notes.append(f"The behaviors have different names: {listing}.")
        return [
            [run for run in side if run.behavior is None or run.behavior in names or not names]
            for side, names in zip(sides, named)
        ]
    if wanted is None:
        if len(shared := set.intersection(*named)) != 1:
            raise InputError(
                f"There are several behaviors: {listing}. Choose one with --behavior NAME. "
                "If those are seeds of one behavior, give each folder as a path of its own."
            )
        (wanted,) = shared
        notes.append(f"Only {wanted} is {everywhere}, and is compared: {listing}.")
    chosen = [[run for run in side if run.behavior in (wanted, None)] for side in sides]
    if not all(any(run.has_reward for run in side) for side in chosen):
        raise InputError(f"--behavior {wanted} is not {everywhere}: {listing}.")
    return chosen


def _on_one_axis(sides: list[list[LoggedRun]], agents: int | None, notes: list[str]) -> list[list[LoggedRun]]:
    runs = [run for side in sides for run in side if run.has_reward]
    old = [run for run in runs if run.counts_scene_steps]
    if agents is not None:
        return [[run.in_agent_steps(agents) for run in side] for side in sides]
    if 0 < len(old) < len(runs):
        raise InputError(
            f"{old[0].path} is from ML-Agents 0.13 or earlier, which counted scene steps, while other runs "
            "count agent steps. Give the number of agents in the scene with --agents N (3DBall has 12)."
        )
    if old:
        notes.append("Steps are scene steps, as 0.13 and earlier counted. --agents N gives agent steps.")
    return sides


def _common_end(runs: list[LoggedRun], notes: list[str]) -> float:
    ends = [run.last_step for run in runs]
    if min(ends) < 0.9 * max(ends):
        notes.append(
            f"Returns are compared up to step {min(ends):,.0f}, where {runs[np.argmin(ends)].path} ends; "
            f"the longest run has {max(ends):,.0f}."
        )
    return min(ends)


def _begun_by(end: float, runs: list[LoggedRun], notes: list[str]) -> list[LoggedRun]:
    """Those with a return at or before the last step compared."""
    late = [run for run in runs if run.reward.steps[0] > end]
    facts = [
        f"{run.path} logs its first return at step {run.reward.steps[0]:,.0f}, after another run ends at "
        f"step {end:,.0f}"
        for run in late
    ]
    if len(late) == len(runs):
        raise InputError(
            f"The runs have no steps in common: {facts[0]}. Add the logs of its earlier steps, or leave out "
            "the short run."
        )
    notes += [f"{fact}, and is left out." for fact in facts]
    return [run for run in runs if run not in late]


def _common_start(runs: list[LoggedRun], notes: list[str]) -> float:
    latest = max(runs, key=lambda run: run.reward.start)
    if latest.log_start > 0:
        notes.append(
            f"{latest.path} has no log before step {latest.log_start:,.0f}, so the area under the curve "
            "leaves out the earlier steps of every run."
        )
    return latest.reward.start


def _mixed_settings_note(side: str, group: SeedGroup) -> str:
    listing = "; ".join(f"{name} is {' or '.join(values)}" for name, values in group.mixed_settings.items())
    return (
        f"The {side}'s runs are pooled as seeds, but their settings differ: {listing}. "
        "Give only the runs of one config."
    )
