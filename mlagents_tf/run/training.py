"""`train`. Everything that can be refused without TensorFlow is refused before it is imported."""

import dataclasses
import logging
import os
import secrets
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Literal

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.stopping import on_stop_signals
from mlagents_tf.core.types import State
from mlagents_tf.envs.base import Environment
from mlagents_tf.envs.make import make_env
from mlagents_tf.run.interrupts import Interrupts
from mlagents_tf.run.options import RunOptions, RunResult
from mlagents_tf.run.storage.configuration import own_configuration
from mlagents_tf.run.storage.console_log import console_log
from mlagents_tf.run.storage.folder import RunFolder, run_path

_DRAWN_SEEDS = 10_000

logger = logging.getLogger(__name__)


def train(
    config: Config,
    env: Environment | str | None = None,
    *,
    run_dir: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    resume: bool = False,
    force: bool = False,
    engine: Literal["feed", "compiled"] = "compiled",
    cpu: bool = False,
    lesson: int = 0,
    save_freq: int | None = None,
) -> RunResult:
    """Train every behavior of an environment, then save and export each.

    Args:
        config: from `load_config`. If that was given no file, a resume uses the run's own settings.
        env: one from `make_env`, which the caller closes; or a name for `make_env`. By default the config's
            `env_path`, and without that the Unity editor.
        run_dir: by default the config's `results_dir` and `run_id`.
        seed: by default the config's; without that a resumed run's own, or else a random one.
        resume: continue the run in `run_dir`.
        force: overwrite the run in `run_dir`.
        engine: `compiled` runs updates with XLA, and `feed` op by op.
        cpu: never use a GPU.
        lesson: the lesson that every curriculum starts in.
        save_freq: also save after every so many steps of the scene.

    Raises:
        MlAgentsError: after saving what there is to save. SIGINT, SIGTERM and Stop in the editor end the
            run without an error.
    """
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

        def launch(config: Config) -> Environment:
            if env is None or isinstance(env, str):
                return stack.enter_context(closing(_make_env(config, folder)))
            return env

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
        return run_to_the_end(config, environment, storage, options, interrupts)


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


def _with_image_order(config: Config, saved: str | None, env: Environment | str | None) -> Config:
    """A policy that learned on scrambled images needs them so, unless the user chooses otherwise."""
    if saved != "declared" or "uncompressed_order" in config.stated_env_settings:
        return config
    from mlagents_tf.envs.unity.environment import UnityEnvironment

    if isinstance(env, UnityEnvironment):  # The caller's, made before the run was known.
        env.keeps_declared_order = True
    return _with_env_settings(config, uncompressed_order=saved)


def _make_env(config: Config, folder: RunFolder) -> Environment:
    settings = config.env_settings
    # With --inference, a trainer may be writing there.
    logs = None if config.checkpoint_settings.inference else folder.player_logs
    return make_env(
        settings.env_path, seed=settings.seed, settings=settings, engine=config.engine_settings, log_dir=logs
    )
