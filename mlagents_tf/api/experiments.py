"""`sweep`, `compare_runs` and `explain`: experiments over several seeds."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mlagents_tf.api.configs import AnyPath, ConfigLike, Overrides, as_config, override_texts
from mlagents_tf.config.schema import Config
from mlagents_tf.core import arguments
from mlagents_tf.core.errors import InputError
from mlagents_tf.tools.compare import comparison
from mlagents_tf.tools.compare.results import Comparison
from mlagents_tf.tools.explain import explain as explaining
from mlagents_tf.tools.explain.explanation import Explanation
from mlagents_tf.tools.explain.plan import plan, quiet
from mlagents_tf.tools.explain.trials import UnfinishedError
from mlagents_tf.tools.seeds import MAX_SEEDS, SEED_LIMIT, SweepResult, seed_list, sweep_seeds

Seeds = Iterable[int] | str


def sweep(
    config: ConfigLike,
    env: AnyPath | None = None,
    seeds: Seeds = "1-5",
    *,
    run_dir: AnyPath | None = None,
    overrides: Overrides = (),
    jobs: int | None = None,
    trainer: AnyPath | None = None,
    ray: str | None = None,
    agents: int | None = None,
    behaviors: Iterable[str] = (),
    base_port: int | None = None,
    force: bool = False,
    raise_on_interrupt: bool = False,
) -> SweepResult:
    """Train once per seed, each in a process of its own. A second call trains only what is unfinished.

    Args:
        config: as for `train`.
        env: a name for `make_env`, since another process makes it. By default the config's `env_path`.
        seeds: such as `[1, 2, 3]` or `"1-3,7"`.
        run_dir: holds `seed-N` for each. By default it is named after the config, in its `results_dir`.
        overrides: settings that beat the config's.
        jobs: seeds at once. By default 1, and on Ray all.
        trainer: an official `mlagents-learn` to train with.
        ray: the address of a Ray cluster to run on.
        agents: the scene's agent count, to convert SAC's update rate for `trainer`.
        behaviors: the sections to translate for `trainer`, where the scene's are unknown.
        base_port: the first port to use. By default any free ones.
        force: first delete what the earlier runs wrote.
        raise_on_interrupt: as for `train`.
    """
    loaded, folder = as_config(config, overrides), arguments.optional_path("run_dir", run_dir)
    raises = arguments.flag("raise_on_interrupt", raise_on_interrupt)
    if trainer is not None:
        arguments.path("trainer", trainer, "the path of an mlagents-learn")
    result = sweep_seeds(
        loaded,
        _env_name(env),
        _seeds(seeds),
        lambda suffix: folder or _usual_folder(loaded, suffix),
        trainer=None if trainer is None else os.fspath(trainer),
        agents=arguments.optional_whole("agents", agents, 1),
        behaviors=_texts("behaviors", behaviors),
        base_port=arguments.optional_whole("base_port", base_port, 1),
        jobs=arguments.optional_whole("jobs", jobs, 1),
        ray=arguments.optional_text("ray", ray),
        force=arguments.flag("force", force),
    )
    if raises and result.interrupted:
        raise KeyboardInterrupt
    return result


def compare_runs(
    baseline: comparison.Paths,
    candidate: comparison.Paths,
    *,
    behavior: str | None = None,
    agents: int | None = None,
    margin: float = comparison.DEFAULT_MARGIN,
    absolute_margin: float = 0.0,
    thresholds: Sequence[float] = (),
    labels: Sequence[str] = (),
) -> Comparison:
    levels = arguments.items("thresholds", thresholds, "a list of numbers")
    return comparison.compare_runs(
        _paths("baseline", baseline),
        _paths("candidate", candidate),
        behavior=arguments.optional_text("behavior", behavior),
        agents=arguments.optional_whole("agents", agents, 1),
        margin=arguments.number("margin", margin),
        absolute_margin=arguments.number("absolute_margin", absolute_margin),
        thresholds=[arguments.number("an entry of thresholds", each) for each in levels],
        labels=_texts("labels", labels),
    )


compare_runs.__doc__ = comparison.compare_runs.__doc__


def explain(
    config: ConfigLike,
    env: AnyPath | None = None,
    *,
    baseline: Overrides = "numerics=legacy",
    candidate: Overrides = "numerics=torch",
    behavior: str | None = None,
    seeds: Seeds = "1-5",
    run_dir: AnyPath | None = None,
    overrides: Overrides = (),
    budget: int | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    margin: float = comparison.DEFAULT_MARGIN,
    absolute_margin: float = 0.0,
    base_port: int | None = None,
    force: bool = False,
    raise_on_interrupt: bool = False,
) -> Explanation:
    """Find which differences between two ways of training a config account for the gap between them.

    The other arguments are those of `sweep` and `compare_runs`.

    Args:
        baseline: one side's overrides.
        candidate: the other's.
        behavior: the one to score, if the scene has several.
        overrides: of both sides.
        budget: the most runs to use. By default all that it needs.
        jobs: runs at once. By default as many as the cores allow.

    Raises:
        MlAgentsError: it was stopped before the gap was measured. A later stop leaves `is_complete` false.
    """
    with quiet("mlagents_tf.config", logging.ERROR):  # Each side's warnings are said when it is loaded.
        shared = as_config(config, overrides)
    margins = arguments.number("margin", margin), arguments.number("absolute_margin", absolute_margin)
    if not all(0 <= each < math.inf for each in margins):
        raise InputError("A margin must be a finite number, zero or more.")
    raises = arguments.flag("raise_on_interrupt", raise_on_interrupt)
    sides, behavior, trials = plan(
        shared,
        _env_name(env),
        (override_texts("baseline", baseline), override_texts("candidate", candidate)),
        arguments.optional_path("run_dir", run_dir) or _usual_folder(shared, "explain"),
        behavior=arguments.optional_text("behavior", behavior),
        seeds=_seeds(seeds),
        budget=arguments.optional_whole("budget", budget, 1),
        jobs=arguments.optional_whole("jobs", jobs, 1),
        ray=arguments.optional_text("ray", ray),
        base_port=arguments.optional_whole("base_port", base_port, 1),
        force=arguments.flag("force", force),
    )
    with quiet("mlagents_tf.tools.sweep.runner", logging.WARNING), quiet("mlagents_tf.config", logging.ERROR):
        try:
            result = explaining.explain(sides, behavior, trials, *margins)
        except UnfinishedError as error:
            if raises and trials.was_interrupted:
                raise KeyboardInterrupt from error
            raise
    if raises and trials.was_interrupted:
        raise KeyboardInterrupt
    return result


def _usual_folder(config: Config, suffix: str) -> Path:
    name = Path(config.source).stem if config.has_file else "config"
    return Path(config.checkpoint_settings.results_dir, f"{name}-{suffix}")


def _env_name(env: Any) -> str | None:
    if env is None:
        return None
    expected = (
        "a name, such as 'task:reach', 'gym:MODULE:ID' or a build's path, since other processes make it"
    )
    arguments.path("env", env, expected)
    return str(os.fspath(env))


def _seeds(given: Any) -> list[int]:
    if isinstance(given, str):
        try:
            return seed_list(given)
        except InputError as error:
            raise InputError(f"`seeds`: {error}.") from None
    listed = arguments.items("seeds", given, "a list such as [1, 2, 3], or a string such as '1-5'")
    seeds = list(dict.fromkeys(arguments.whole("an entry of seeds", each) for each in listed))
    if not 0 < len(seeds) <= MAX_SEEDS or max(seeds) >= SEED_LIMIT:
        raise InputError(f"`seeds` must hold 1 to {MAX_SEEDS} seeds, each below {SEED_LIMIT}.")
    return seeds


def _texts(name: str, given: Any) -> list[str]:
    listed = arguments.items(name, given, "a list of strings")
    return [arguments.instance(f"an entry of {name}", each, str, "a string") for each in listed]


def _paths(name: str, given: Any) -> list[Path]:
    expected = "a path or a list of paths, such as a result's `folder`"
    if isinstance(given, SweepResult):  # As a tuple, it would be taken for the list.
        given = given.folder
    listed = [given] if arguments.is_path(given) else arguments.items(name, given, expected)
    return [arguments.path(name, each, expected) for each in listed]
