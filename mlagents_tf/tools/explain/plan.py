"""Checking both sides of an explanation, and setting up the trials that it may run."""

import dataclasses
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mlagents_tf.config.load import with_overrides
from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.machine import core_count
from mlagents_tf.envs.make import is_built_in
from mlagents_tf.tools.compare.statistics import MIN_SEEDS
from mlagents_tf.tools.explain.differences import Sides
from mlagents_tf.tools.explain.explain import choose_behavior, scene_behaviors
from mlagents_tf.tools.explain.search import experiments_per_cause, most_experiments
from mlagents_tf.tools.explain.trials import Trials
from mlagents_tf.tools.seeds import refuse_early_stops, remove_own_run
from mlagents_tf.tools.sweep import runner
from mlagents_tf.tools.sweep.experiment import Experiment, make_experiment
from mlagents_tf.tools.sweep.processes import free_ports

_SUMMARIES = 20
"""In each run, whatever its `summary_freq`, so that the last tenth has two."""

logger = logging.getLogger(__name__)


@contextmanager
def quiet(name: str, level: int) -> Iterator[None]:
    other = logging.getLogger(name)
    before = other.level
    other.setLevel(level)
    try:
        yield
    finally:
        other.setLevel(before)


def plan(
    shared: Config,
    env: str | None,
    overrides: tuple[Sequence[str], Sequence[str]],
    folder: Path,
    *,
    behavior: str | None,
    seeds: Sequence[int],
    budget: int | None,
    jobs: int | None,
    ray: str | None,
    base_port: int | None,
    force: bool,
) -> tuple[Sides, str, Trials]:
    """Says what will be run, and trains nothing. `overrides` are the baseline's and the candidate's."""
    runs = len(seeds)
    if runs < MIN_SEEDS:
        raise InputError(f"No gap can be shown with fewer than {MIN_SEEDS} seeds. Give --seeds 1-5, say.")
    if budget is not None and budget < 2 * runs:
        raise InputError(f"--budget is {budget}, but measuring the gap takes {2 * runs} runs.")

    def load(more: Sequence[str]) -> Config:
        return with_overrides(shared, more)

    config, candidate = map(load, overrides)
    candidate.check_usable()
    for side in (config, candidate):
        refuse_early_stops(side)
    if not (scene := env or config.env_settings.env_path):
        raise InputError("explain cannot use the Unity editor. Give --env a build, task:NAME or gym:ID.")
    one = dataclasses.replace(config.env_settings, num_envs=1, base_port=base_port or free_ports(1))
    specs = scene_behaviors(dataclasses.replace(config, env_settings=one), scene)
    behavior = choose_behavior(specs, behavior)
    config.for_behavior(behavior)
    prefix = f"behaviors.{behavior}." if len(specs) > 1 else ""
    with quiet("mlagents_tf.config", logging.ERROR):
        sides = Sides(load, overrides, behavior, specs[behavior], prefix)

    def prepare(more: Sequence[str]) -> Experiment:
        interval = max(sides.settings(more).max_steps // _SUMMARIES, 1)
        own = load([*more, f"summary_freq={interval}", "keep_checkpoints=1"])
        behaviors = list(specs) * is_built_in(scene)
        return make_experiment(own, scene, None, behaviors=behaviors, base_port=base_port)

    processes = 1 if is_built_in(scene) else 1 + config.env_settings.num_envs
    at_once, swept = jobs or (None if ray else max(core_count() // processes, 1)), set[Path]()

    def sweep(experiment: Experiment, due: Sequence[int], place: Path) -> runner.SweepResult:
        clears = force and place not in swept
        swept.add(place)
        return runner.run_sweep(
            experiment, due, place, remove_own_run, jobs=at_once, ray_address=ray, force=clears
        )

    count = len(sides.differences)
    most = int(min(budget or math.inf, runs * most_experiments(count)))
    logger.info("%d differences can act on %s: %s.", count, behavior, ", ".join(sides.differences) or "none")
    logger.info(
        "At most %d runs: %d to measure the gap and, if there is one, %d more and about %d for each cause.",
        most,
        2 * runs,
        2 * runs,
        runs * experiments_per_cause(count),
    )
    return sides, behavior, Trials(sides, behavior, seeds, most, folder, prepare, sweep)
