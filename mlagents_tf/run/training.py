"""`train`. Everything that can be refused without TensorFlow is refused before it is imported."""

import dataclasses
import logging
import os
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.stopping import on_stop_signals
from mlagents_tf.core.types import State
from mlagents_tf.envs.base import Environment
from mlagents_tf.envs.opening import EnvOpener
from mlagents_tf.run.evaluation_env import EvaluationEnv
from mlagents_tf.run.hooks import Callback
from mlagents_tf.run.interrupts import Interrupts
from mlagents_tf.run.options import RunOptions, RunResult
from mlagents_tf.run.storage.configuration import own_configuration
from mlagents_tf.run.storage.console_log import console_log
from mlagents_tf.run.storage.folder import RunFolder, run_path

_DRAWN_SEEDS = 10_000

logger = logging.getLogger(__name__)


def train(
    config: Config,
    env: Any = None,
    *,
    run_dir: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    resume: bool = False,
    force: bool = False,
    engine: Literal["feed", "compiled"] = "compiled",
    cpu: bool = False,
    lesson: int = 0,
    save_freq: int | None = None,
    callbacks: Sequence[Callback] = (),
    eval_env: Any = None,
) -> RunResult:
    """The public `train` describes the arguments, and has checked their types."""
    options = RunOptions(resume, force, engine, cpu, lesson, save_freq)
    place = config.checkpoint_settings
    path = run_path(place.results_dir, place.run_id) if run_dir is None else Path(run_dir)
    folder = RunFolder(path, Path(place.results_dir), force and not resume)
    if resume:
        folder.require_run()
    elif place.inference and not place.initialize_from:
        resume = folder.has_checkpoints()
    if resume and not config.has_file:
        config = own_configuration(folder.last_configuration, config)
    config = config.for_run()
    config.check_usable()
    if isinstance(env, str):
        config = _with_env_settings(config, env_path=env)
    if seed is not None and seed != -1:
        if seed < 0:
            raise InputError(f"The seed is {seed}, but must be 0 or more, or -1 for a random one.")
        config = _with_env_settings(config, seed=seed)

    with ExitStack() as stack:
        interrupts = Interrupts()
        stack.enter_context(on_stop_signals(interrupts.request))
        if not place.inference:
            stack.enter_context(folder.locked())
            stack.enter_context(console_log(folder))
            if not resume and not force:
                folder.require_unused()

        opener = EnvOpener([] if config.has_defaults else list(config.sections))

        def launch(config: Config) -> Environment:
            settings = config.env_settings
            logs = None if place.inference else folder.player_logs  # A trainer may be writing there.
            source = settings.env_path if env is None else env
            return stack.enter_context(opener.open(source, settings, config.engine_settings, logs))

        # A build loads while TensorFlow does, unless there are saved weights to check first.
        launches_first = not resume and not config.names_initial_weights
        if not resume:
            config = _seeded(config, None)
        if launches_first:
            environment = launch(config)
        from mlagents_tf.run.ending import run_to_the_end
        from mlagents_tf.run.storage.run_storage import RunStorage

        storage = RunStorage(folder, config, resume, force)
        if storage.saved:
            config = _seeded(config, storage.run_state)
            config = _with_image_order(config, storage.saved.uncompressed_order, env)
        else:
            storage.initial_weights.check()
        if not launches_first:
            environment = launch(config)
        evaluation = EvaluationEnv(config, opener, env, eval_env)
        return run_to_the_end(config, environment, storage, options, interrupts, evaluation, callbacks)


def _with_env_settings(config: Config, **changes: Any) -> Config:
    return dataclasses.replace(config, env_settings=dataclasses.replace(config.env_settings, **changes))


def _seeded(config: Config, saved: State | None) -> Config:
    if config.env_settings.seed != -1:
        return config
    if saved:
        return _with_env_settings(config, seed=saved["seed"])
    seed = secrets.randbelow(_DRAWN_SEEDS)
    logger.info("Drew the seed %d.", seed)
    return _with_env_settings(config, seed=seed)


def _with_image_order(config: Config, saved: str | None, env: Any) -> Config:
    """A policy that learned on scrambled images needs them so, unless the user chooses otherwise."""
    if saved != "declared" or "uncompressed_order" in config.stated_env_settings:
        return config
    from mlagents_tf.envs.unity.environment import UnityEnvironment

    if isinstance(env, UnityEnvironment):  # The caller's, made before the run was known.
        env.keeps_declared_order = True
    return _with_env_settings(config, uncompressed_order=saved)
