"""From the value of `--env` to an environment."""

from pathlib import Path

from mlagents_tf.config.schema import EngineSettings, EnvSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.envs.base import Environment


def is_built_in(env: object) -> bool:
    """Whether it names a task or a Gymnasium environment, which needs no player and no port."""
    return isinstance(env, str) and env.startswith(("task:", "gym:"))


def make_env(
    name: str | None,
    *,
    seed: int = 0,
    settings: EnvSettings | None = None,
    engine: EngineSettings | None = None,
    log_dir: Path | None = None,
) -> Environment:
    """Start an environment. Close it when done. The public `make_env` describes the arguments."""
    settings = settings or EnvSettings()
    # Imported by kind, so that a built-in task needs neither gRPC nor Gymnasium.
    if name is not None and name.startswith("task:"):
        from mlagents_tf.envs.tasks.catalog import make_task

        return make_task(name, seed=seed, copies=settings.num_envs, arguments=settings.env_args)
    if name is not None and name.startswith("gym:"):
        try:
            from mlagents_tf.envs.gymnasium import make_gym
        except ModuleNotFoundError as error:
            if error.name != "gymnasium":
                raise
            raise InputError(f"{name} needs Gymnasium. Run: pip install gymnasium") from error

        return make_gym(name, seed=seed, copies=settings.num_envs, arguments=settings.env_args)
    from mlagents_tf.envs.unity.environment import UnityEnvironment

    engine = engine or EngineSettings()
    return UnityEnvironment(name, seed=seed, settings=settings, engine=engine, log_dir=log_dir)
