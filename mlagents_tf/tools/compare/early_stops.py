"""Seeds that stopped early, and whether a verdict holds in spite of them.

Seeds seldom stop at random: those that collapse do. A verdict on the survivors alone flatters their side.
"""

from collections.abc import Sequence

import numpy as np

from mlagents_tf.tools.compare.curves import LoggedRun
from mlagents_tf.tools.compare.results import EarlyStop, SeedGroup
from mlagents_tf.tools.compare.statistics import Verdict, judge

_SHORT = 0.75
"""A run below this share of the others' length has stopped early."""


def split_off_short_runs(runs: list[LoggedRun], notes: list[str]) -> tuple[list[LoggedRun], list[LoggedRun]]:
    """The runs to score, and those too short or empty, which must not shorten the comparison of the rest."""
    usual = float(np.median([run.last_step for run in runs if run.has_reward]))
    several = sum(run.has_reward for run in runs) > 2
    short = [run for run in runs if not run.has_reward or (several and run.last_step < _SHORT * usual)]
    for run in short:
        if run.has_reward:
            notes.append(
                f"{run.path} ends at step {run.last_step:,.0f}, not near {usual:,.0f}, and is left out."
            )
    return [run for run in runs if run not in short], short


def early_stops(scored: list[LoggedRun], left_out: list[LoggedRun], full_length: float) -> list[EarlyStop]:
    """Of one side. `full_length` is the furthest step that both sides reached with some seed."""
    stopped = [run for run in scored if run.diverged or run.last_step < _SHORT * full_length]
    return [
        EarlyStop(
            path=run.path,
            step=run.last_step,
            last_return=float(run.reward.values[-1]) if run.has_reward and not run.diverged else None,
            left_out=run in left_out,
        )
        for run in (*left_out, *stopped)
    ]


def holds(
    verdict: Verdict, groups: Sequence[SeedGroup], full_length: float, margin: float, confidence: float
) -> bool:
    """Whether the verdict is the same when each seed that stopped early counts with its last return."""
    if verdict == "equivalent":
        doubts = [stop for group in groups for stop in group.early_stops]
    else:  # Seeds that the losing side lacks are no reason to doubt that it lost.
        winner = groups[verdict == "better"]
        doubts = [stop for stop in winner.early_stops if stop.left_out or stop.last_return is None]
    if verdict == "inconclusive" or not doubts:
        return True
    if any(stop.last_return is None for stop in doubts):
        return False
    scores = []
    for group in groups:
        last = {stop.path: stop.last_return for stop in group.early_stops if stop in doubts}
        end = full_length if verdict == "equivalent" else group.end
        finals = [
            run.reward.final_mean(min(end, run.last_step)) for run in group.runs if run.path not in last
        ]
        scores.append(np.array([*finals, *last.values()]))
    return judge(scores[0], scores[1], margin, confidence).verdict == verdict
