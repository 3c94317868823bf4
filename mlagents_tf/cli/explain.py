"""`mlagents-tf explain`: which differences between two ways of training a config account for their gap."""

import argparse
import dataclasses
import json
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from mlagents_tf.cli.compare import add_margins
from mlagents_tf.cli.process import shared_compilations
from mlagents_tf.cli.sweep import add_sweep_flags, parse_count, remove_own_run, sweep_folder, sweep_overrides
from mlagents_tf.core.errors import InputError

if TYPE_CHECKING:
    from mlagents_tf.config.schema import Config
    from mlagents_tf.tools.explain.differences import Sides
    from mlagents_tf.tools.explain.trials import Trials

_DEFAULT_SIDES = {"baseline": "numerics=legacy", "candidate": "numerics=torch"}
_SUMMARIES = 20
"""In each run, whatever its `summary_freq`, so that the last tenth has two."""

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for side, default in _DEFAULT_SIDES.items():
        add(
            f"--{side}",
            nargs="+",
            action="extend",
            metavar="KEY=VALUE",
            help=f"its overrides (default: {default})",
        )
    add("--behavior", metavar="NAME", help="the one to score, if the scene has several")
    add(
        "--budget", type=parse_count, metavar="RUNS", help="the most runs to use (default: all that it needs)"
    )
    add(
        "--jobs",
        type=parse_count,
        metavar="N",
        help="runs at once (default: by the cores; on Ray, all seeds)",
    )
    add_margins(parser)
    add("--report", type=Path, metavar="F.html", help="also write a page with a chart of the effects")
    add("--json", action="store_true", help="print one JSON object in place of the tables")
    add_sweep_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from mlagents_tf.tools.compare.statistics import MIN_SEEDS
    from mlagents_tf.tools.explain.explain import explain
    from mlagents_tf.tools.reports.terminal import print_result

    seeds = len(arguments.seeds)
    if seeds < MIN_SEEDS:
        raise InputError(f"No gap can be shown with fewer than {MIN_SEEDS} seeds. Give --seeds 1-5, say.")
    if arguments.budget is not None and arguments.budget < 2 * seeds:
        raise InputError(f"--budget is {arguments.budget}, but measuring the gap takes {2 * seeds} runs.")
    if not (0 <= arguments.margin < math.inf and 0 <= arguments.absolute_margin < math.inf):
        raise InputError("A margin must be a finite number, zero or more.")
    if arguments.report and (
        arguments.report.suffix.lower() not in (".html", ".htm") or arguments.report.is_dir()
    ):
        raise InputError(f"--report {arguments.report} must name a file that ends in .html.")
    with _quiet("mlagents_tf.tools.sweep.runner", logging.WARNING), shared_compilations():
        sides, behavior, trials = _plan(arguments)
        with _quiet("mlagents_tf.config", logging.ERROR):  # Each side's warnings have been said.
            result = explain(sides, behavior, trials, arguments.margin, arguments.absolute_margin)
    if arguments.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        tables = [result.trials_table(), *[result.causes_table()] * bool(result.causes)]
        closing = f"To close the gap: {result.command_line}" if result.flags else None
        print_result(
            f"Behavior: {behavior}",
            tables,
            result.judgement.verdict,
            [*result.notes, result.summary(), closing],
        )
    if arguments.report:
        from mlagents_tf.tools.reports.effects import write_effects_page

        write_effects_page(result, arguments.report)
        logger.info("Wrote %s", arguments.report)
    return 0 if result.is_complete else 1


@contextmanager
def _quiet(name: str, level: int) -> Iterator[None]:
    other = logging.getLogger(name)
    before = other.level
    other.setLevel(level)
    try:
        yield
    finally:
        other.setLevel(before)


def _plan(arguments: argparse.Namespace) -> tuple["Sides", str, "Trials"]:
    """Checks both sides and says what will be run. It trains nothing."""
    from mlagents_tf.config.load import load_config
    from mlagents_tf.core.machine import core_count
    from mlagents_tf.tools.explain.differences import Sides
    from mlagents_tf.tools.explain.explain import choose_behavior, scene_behaviors
    from mlagents_tf.tools.explain.search import experiments_per_cause, most_experiments
    from mlagents_tf.tools.explain.trials import Trials
    from mlagents_tf.tools.sweep.experiment import Experiment, is_built_in, make_experiment
    from mlagents_tf.tools.sweep.processes import free_ports
    from mlagents_tf.tools.sweep.runner import SweepResult, run_sweep

    def load(overrides: Sequence[str]) -> "Config":
        files = {"curriculum": arguments.curriculum, "sampler": arguments.sampler}
        return load_config(arguments.config, overrides=[*sweep_overrides(arguments), *overrides], **files)

    baseline, candidate = (getattr(arguments, side) or [default] for side, default in _DEFAULT_SIDES.items())
    config = load(baseline)
    load(candidate).check_usable()
    if not (env := arguments.env or config.env_settings.env_path):
        raise InputError("explain cannot use the Unity editor. Give --env a build, task:NAME or gym:ID.")
    one = dataclasses.replace(config.env_settings, num_envs=1, base_port=arguments.base_port or free_ports(1))
    specs = scene_behaviors(dataclasses.replace(config, env_settings=one), env)
    behavior = choose_behavior(specs, arguments.behavior)
    config.for_behavior(behavior)
    prefix = f"behaviors.{behavior}." if len(specs) > 1 else ""
    with _quiet("mlagents_tf.config", logging.ERROR):
        sides = Sides(load, (baseline, candidate), behavior, specs[behavior], prefix)

    def prepare(overrides: Sequence[str]) -> Experiment:
        interval = max(sides.settings(overrides).max_steps // _SUMMARIES, 1)
        own = load([*overrides, f"summary_freq={interval}", "keep_checkpoints=1"])
        return make_experiment(
            own, env, None, behaviors=list(specs) * is_built_in(env), base_port=arguments.base_port
        )

    usual_jobs = (
        core_count() if is_built_in(env) else max(core_count() // (1 + config.env_settings.num_envs), 1)
    )
    jobs, swept = arguments.jobs or (None if arguments.ray else usual_jobs), set[Path]()

    def sweep(experiment: Experiment, seeds: Sequence[int], folder: Path) -> SweepResult:
        force = arguments.force and folder not in swept
        swept.add(folder)
        return run_sweep(
            experiment, seeds, folder, remove_own_run, jobs=jobs, ray_address=arguments.ray, force=force
        )

    count, seeds = len(sides.differences), len(arguments.seeds)
    budget = min(arguments.budget or math.inf, seeds * most_experiments(count))
    logger.info("%d differences can act on %s: %s.", count, behavior, ", ".join(sides.differences) or "none")
    logger.info(
        "At most %d runs: %d to measure the gap and, if there is one, %d more and about %d for each cause.",
        budget,
        2 * seeds,
        2 * seeds,
        seeds * experiments_per_cause(count),
    )
    folder = sweep_folder(arguments, config, f"{arguments.config.stem}-explain")
    return sides, behavior, Trials(sides, behavior, arguments.seeds, int(budget), folder, prepare, sweep)
