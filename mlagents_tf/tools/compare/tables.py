"""A comparison in words and tables, shared by the terminal and the HTML page."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mlagents_tf.tools.compare import statistics
from mlagents_tf.tools.compare.results import Comparison, SeedGroup
from mlagents_tf.tools.compare.statistics import Estimate


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def number(value: float, sign: str = "") -> str:
    """Four significant digits, without an exponent for large values."""
    return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}z.4g}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def estimate_text(estimate: Estimate, sign: str = "") -> str:
    """The value and its interval, to the precision that the interval's width supports."""
    if estimate.interval is None:
        return number(estimate.value, sign)
    low, high = estimate.interval
    digits = max(1 - math.floor(math.log10(high - low)), 0) if high > low else 0
    digits = min(max(digits, 2 if abs(estimate.value) < 100 else 0), 4)
    value, start, end = (f"{x:{sign}z,.{digits}f}" for x in (estimate.value, low, high))
    return f"{value} [{start}, {end}]"


def explanation(comparison: Comparison) -> str:
    """Why the verdict is what it is."""
    text = (
        f"The candidate's final return less the baseline's is "
        f"{estimate_text(comparison.judgement.difference, '+')}; the margin is {number(comparison.margin)}."
    )
    if comparison.withheld_verdict:
        counts = " and ".join(
            f"{len(group.early_stops)} of the {side}'s"
            for side, group in comparison.groups.items()
            if group.early_stops
        )
        return (
            f"{text} That would be `{comparison.withheld_verdict}`, but {counts} seeds stopped early, and "
            "may have collapsed. Finish them, or name only the runs that should count."
        )
    if any(group.mixed_settings for group in comparison.groups.values()):
        text += " Runs with different settings are pooled as seeds."
    if comparison.verdict != "inconclusive":
        place = {"worse": "below zero", "better": "above zero", "equivalent": "within the margin"}
        return f"{text} The whole {percent(comparison.confidence)} interval lies {place[comparison.verdict]}."
    if comparison.interval is None:
        return f"{text} One seed says nothing of the spread: run {comparison.seeds_needed} seeds a side."
    if comparison.seeds_needed is None:
        return f"{text} No number of seeds would settle it: set --absolute-margin."
    return f"{text} About {comparison.seeds_needed:,} seeds a side would settle it."


def tables(comparison: Comparison) -> list[Table]:
    """The tables of figures, without the empty ones."""
    sides = [group.label for group in comparison.groups.values()]
    times = [
        [number(level), *(_time_text(group, level) for group in comparison.groups.values())]
        for level in comparison.thresholds
    ]
    settings = [[s.name, ", ".join(s.baseline), ", ".join(s.candidate)] for s in comparison.settings]
    span = f"{comparison.baseline.end:,.0f} {comparison.step_unit}"
    if comparison.baseline.start:
        span = f"{comparison.baseline.start:,.0f} to {span}"
    difference = "Difference"
    if comparison.confidence != statistics.CONFIDENCE:
        difference += f" [{percent(comparison.confidence)}]"
    stops = [
        [
            str(stop.path),
            side,
            f"{stop.step:,.0f}" if stop.step else "unknown",
            "unknown" if stop.last_return is None else number(stop.last_return),
            "no" if stop.left_out else "yes",
        ]
        for side, group in comparison.groups.items()
        for stop in group.early_stops
    ]
    known = [[each.name, each.defect, each.on_in, each.meaning] for each in comparison.known_differences]
    every = [
        Table(f"Returns over {span}, with 95% intervals", ["", *sides, difference], _scores(comparison)),
        Table("Seeds that stopped early", ["Run", "Side", "Step", "Last return", "In the figures"], stops),
        Table("First reaching a return (median seed)", ["Return", *sides], times),
        Table("Settings that differ", ["Setting", *sides], settings),
        Table("Known differences that can act here", ["Switch", "Defect", "Only in", "What it does"], known),
    ]
    return [table for table in every if table.rows]


def advice(comparison: Comparison) -> str | None:
    if comparison.explain_command and comparison.verdict != "equivalent":
        return f"To find which differences matter: {comparison.explain_command}"
    return None


def runs_table(groups: Sequence[SeedGroup]) -> Table:
    rows = [
        [str(run.path), group.label, f"{run.reward.steps[-1]:,.0f}", number(final), number(area)]
        for group in groups
        for run, final, area in zip(group.runs, group.final_returns, group.areas)
    ]
    return Table("Runs", ["Run", "Side", "Steps", "Final return", "Area under curve"], rows)


def _scores(comparison: Comparison) -> list[list[str]]:
    groups = comparison.groups.values()
    rows = [["Seeds", *(str(len(group.runs)) for group in groups), ""]]
    for name, sides, difference in (
        ("Final return", [group.final_returns for group in groups], comparison.judgement.difference),
        ("Area under curve", [group.areas for group in groups], comparison.area_difference),
    ):
        means = (estimate_text(statistics.mean(scores)) for scores in sides)
        middles = (estimate_text(statistics.interquartile_mean(scores)) for scores in sides)
        rows += [[f"{name}, mean", *means, estimate_text(difference, "+")], [f"{name}, IQM", *middles, ""]]
    rows.append(["Probability of improvement", "", estimate_text(comparison.probability_of_improvement), ""])
    return rows


def _time_text(group: SeedGroup, threshold: float) -> str:
    time = group.time_to_threshold(threshold)
    if time.steps is not None:
        text = f"{time.steps:,.0f} steps"
    else:
        text = "before the log begins" if 2 * time.reached > len(group.runs) else "not reached"
    if time.seconds is not None:
        text += f", {time.seconds:,.0f} s"
    return f"{text} ({time.reached} of {len(group.runs)})" if len(group.runs) > 1 else text
