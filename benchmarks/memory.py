"""The memory designs side by side, where the answer is due after the sequence that saw the cue.

Finished runs are kept, so the command can be stopped and run again. The table and the plot cover every
finished run in --out, whichever designs and algorithms were selected this time.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks import scenarios
from mlagents_tf.tools.compare.results import SeedGroup
from mlagents_tf.tools.reports.plots import COLORS, draw_curves, finish_axes
from mlagents_tf.tools.sweep.experiment import make_experiment

DESIGNS: dict[str, dict[str, Any]] = {
    **{state: {"memory_initial_state": state} for state in ("zero", "policy", "value", "all")},
    "all-burn-in-8": {"memory_initial_state": "all", "burn_in": 8},
    "all-gru": {"memory_initial_state": "all", "memory_cell": "gru"},
}
_REFERENCE = "all"
_ALGORITHMS = ("sac", "ppo")
_STEPS = 20_000
_SOLVED = 0.9


def _report(arguments: argparse.Namespace, failed: list[Path]) -> int:
    extra = [f"Steps to {_SOLVED}", f"Against {_REFERENCE}"]
    table = [["Algorithm", "Design", *scenarios.SCORE_COLUMNS, *extra]]
    panels: dict[str, dict[str, SeedGroup]] = {}
    for algorithm in _ALGORITHMS:
        runs = scenarios.finished_runs(arguments.out / algorithm, list(DESIGNS), arguments.seeds)
        for design, own in runs.items():
            group = panels.setdefault(algorithm.upper(), {})[design] = scenarios.read_group(own)
            steps = group.time_to_threshold(_SOLVED).steps
            judged = _REFERENCE in runs and design != _REFERENCE
            verdict = scenarios.judge(runs[_REFERENCE], own).verdict if judged else ""
            arrival = "not reached" if steps is None else f"{steps:,.0f}"
            table.append([algorithm.upper(), design, *scenarios.score_cells(group), arrival, verdict])
    return scenarios.write_report(arguments.out / "memory", table, _plot(panels), failed)


def _plot(panels: dict[str, dict[str, SeedGroup]]) -> Figure:
    """A panel for each design, since six bands in one would hide one another."""
    figure = Figure(figsize=(10, 6), layout="constrained")
    for axes, design in zip(figure.subplots(2, 3, sharex=True, sharey=True).flat, DESIGNS):
        for (algorithm, groups), color in zip(panels.items(), COLORS):
            runs = groups[design].runs if design in groups else []
            draw_curves(axes, [run.reward for run in runs], by="steps", color=color)
            axes.plot([], [], color=color, linewidth=2.5, label=algorithm)
        axes.set(title=design, ylabel="return")
    for axes in figure.axes:
        finish_axes(axes, "agent steps")
        axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__)
    parser.add_argument("--env", default="task:recall-continuous?delay=11", help="default: %(default)s")
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    parser.add_argument("--algorithms", nargs="+", choices=_ALGORITHMS, default=_ALGORITHMS)
    scenarios.add_common_arguments(parser, "memory")
    arguments = parser.parse_args(argv)
    failed = []
    for algorithm in [] if arguments.report_only else arguments.algorithms:
        for design in arguments.designs:
            if (algorithm, design) == ("ppo", "value"):  # With no Q networks, it is the same as `all`.
                continue
            steps, changes = arguments.steps or _STEPS, DESIGNS[design]
            config = scenarios.scenario_config(f"recall-{algorithm}", steps, numerics="corrected", **changes)
            experiment = make_experiment(config, arguments.env, None)
            failed += scenarios.train(experiment, arguments.out / algorithm / design, arguments)
    return _report(arguments, failed)


if __name__ == "__main__":
    sys.exit(main())
