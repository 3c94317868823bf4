"""`train`. Everything that can be refused without TensorFlow is refused before it is imported."""

import dataclasses
import logging
import os
import secrets
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Literal

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.envs.base import Environment
from mlagents_tf.envs.make import make_env
from mlagents_tf.graph.startup import import_tensorflow
from mlagents_tf.run.folder import RunFolder, run_path
from mlagents_tf.run.interrupts import Interrupts
from mlagents_tf.run.options import RunOptions, RunResult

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
        config: from `load_config`.
        env: one from `make_env`, which the caller closes; or a name for `make_env`. By default the config's
            `env_path`, and without that the Unity editor.
        run_dir: by default the config's `results_dir` and `run_id`.
        seed: by default the config's, and without that a random one.
        resume: continue the run in `run_dir`.
        force: overwrite the run in `run_dir`.
        engine: `compiled` runs updates with XLA, and `feed` op by op.
        cpu: never use a GPU.
        lesson: the lesson that every curriculum starts in.
        save_freq: also save after every so many steps of the scene.

    Raises:
        MlAgentsError: after saving what there is to save. SIGINT and SIGTERM end the run without an error.
    """
    if save_freq is not None and save_freq < 1:
        raise InputError(f"--save-freq is {save_freq}, but must be 1 or more.")
    config.check_usable()
    config = _settled(config, env, seed)
    place, inference = config.checkpoint_settings, config.checkpoint_settings.inference
    folder = RunFolder(run_path(place.results_dir, place.run_id) if run_dir is None else Path(run_dir))
    if inference and not place.initialize_from:
        resume = resume or bool(folder.saved_behaviors())
    options = RunOptions(resume, force, engine, cpu, lesson, save_freq)

    with ExitStack() as stack:
        interrupts = stack.enter_context(Interrupts())
        if not inference:
            folder.check(resume=resume, force=force)
            stack.enter_context(folder.locked())

        def launch() -> Environment:
            if not (env is None or isinstance(env, str)):
                return env
            settings = config.env_settings
            started = make_env(
                settings.env_path,
                seed=settings.seed,
                settings=settings,
                engine=config.engine_settings,
                log_dir=folder.logs,
            )
            return stack.enter_context(closing(started))

        # A new run's build loads while TensorFlow does. A resume is checked before its build is started.
        environment = None if resume else launch()
        import_tensorflow()
        from mlagents_tf.run.archive import Archive
        from mlagents_tf.run.ending import run_to_the_end

        archive = Archive(folder, config, resume)
        return run_to_the_end(config, environment or launch(), folder, archive, options, interrupts)


def _settled(config: Config, env: Environment | str | None, seed: int | None) -> Config:
    """With the seed and the environment's name as they will be recorded."""
    settings = config.env_settings
    if seed is None or seed == -1:
        seed = settings.seed
    if seed == -1:
        seed = secrets.randbelow(_DRAWN_SEEDS)
        logger.info("Drew the seed %d.", seed)
    if seed < 0:
        raise InputError(f"The seed is {seed}, but must be 0 or more, or -1 for a random one.")
    name = env if isinstance(env, str) else settings.env_path
    return dataclasses.replace(config, env_settings=dataclasses.replace(settings, seed=seed, env_path=name))
