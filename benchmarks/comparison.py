"""Do we learn as well as the official trainers? All four train through our player, on the same configs.

Finished runs are kept, so the command can be stopped and run again. The table and the plot cover every
finished run in --out, whichever trainers and scenarios were selected this time.
"""

import argparse
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks import peers, scenarios
from mlagents_tf.tools.compare.results import SeedGroup
from mlagents_tf.tools.reports.plots import COLORS, draw_curves, finish_axes
from mlagents_tf.tools.sweep.experiment import Experiment, make_experiment
from mlagents_tf.tools.sweep.trainers import find_trainer

_SCENARIOS = ("reach-ppo", "reach-sac", "recall-ppo", "recall-sac")
_AGENTS = 12
_OURS = {"ours-legacy": "legacy", "ours-corrected": "corrected"}
_OFFICIAL = {peer.release: name for name, peer in peers.PEERS.items()}
TRAINERS = [*_OURS, *_OFFICIAL]


def _experiment(scenario: str, trainer: str, arguments: argparse.Namespace) -> Experiment:
    task = scenario.partition("-")[0]
    config = scenarios.scenario_config(scenario, arguments.steps, numerics=_OURS.get(trainer, "legacy"))
    behaviors = [task.capitalize()]
    if trainer in _OFFICIAL:
        program = find_trainer(str(peers.install(_OFFICIAL[trainer])))
        return make_experiment(config, f"task:{task}", program, agents=_AGENTS, behaviors=behaviors)
    command = [sys.executable, "-m", "mlagents_tf", "player", task, "--out", str(arguments.out / "player")]
    launcher = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    return make_experiment(config, launcher, None, behaviors=behaviors)


def _report(arguments: argparse.Namespace, failed: list[Path]) -> int:
    verdicts = [f"Against {release}" for release in _OFFICIAL]
    table = [["Scenario", "Trainer", *scenarios.SCORE_COLUMNS, "Seconds", *verdicts]]
    panels: dict[str, dict[str, SeedGroup]] = {}
    for scenario in _SCENARIOS:
        runs = scenarios.finished_runs(arguments.out / scenario, TRAINERS, arguments.seeds)
        for trainer, own in runs.items():
            group = panels.setdefault(scenario, {})[trainer] = scenarios.read_group(own)
            seconds = np.median([run.reward.seconds[-1] for run in group.runs])
            cells = [
                scenarios.judge(runs[release], own).verdict if release in runs and release != trainer else ""
                for release in _OFFICIAL
            ]
            table.append([scenario, trainer, *scenarios.score_cells(group), f"{seconds:.0f}", *cells])
    return scenarios.write_report(arguments.out / "comparison", table, _plot(panels), failed)


def _plot(panels: dict[str, dict[str, SeedGroup]]) -> Figure:
    """A panel for each scenario, with the trainers laid over one another."""
    rows = math.ceil(len(panels) / 2)
    figure = Figure(figsize=(10, 3.4 * rows + 0.8), layout="constrained")
    colors = dict(zip(TRAINERS, COLORS))
    for index, (scenario, groups) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, min(len(panels), 2), index, title=scenario, ylabel="return")
        for trainer, group in groups.items():
            draw_curves(axes, [run.reward for run in group.runs], by="steps", color=colors[trainer])
        finish_axes(axes, "agent steps")
    lines = [Line2D([], [], color=color, linewidth=2.5, label=trainer) for trainer, color in colors.items()]
    figure.legend(handles=lines, loc="outside upper center", ncols=len(lines), frameon=False)
    return figure


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.comparison", description=__doc__)
    parser.add_argument("--trainers", nargs="+", choices=TRAINERS, default=TRAINERS)
    parser.add_argument("--scenarios", nargs="+", choices=_SCENARIOS, default=_SCENARIOS)
    scenarios.add_common_arguments(parser, "comparison")
    arguments = parser.parse_args(argv)
    failed = []
    for scenario in [] if arguments.report_only else arguments.scenarios:
        for trainer in arguments.trainers:
            experiment = _experiment(scenario, trainer, arguments)
            failed += scenarios.train(experiment, arguments.out / scenario / trainer, arguments)
    return _report(arguments, failed)


if __name__ == "__main__":
    sys.exit(main())
