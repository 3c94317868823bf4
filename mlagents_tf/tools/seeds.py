"""Starting a sweep, for the command and the function alike. Its work is imported only then."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import split_team

if TYPE_CHECKING:
    from mlagents_tf.config.schema import Config

MAX_SEEDS = 1000
SEED_LIMIT = 2**31


class SweepResult(NamedTuple):
    """What `sweep` returns. `compare_runs` takes its `folder`."""

    folder: Path
    finished: list[int]
    """Seeds, with those that an earlier call finished."""
    failed: list[int]
    interrupted: bool

    @property
    def runs(self) -> dict[int, Path]:
        """Each finished seed's run folder."""
        from mlagents_tf.tools.sweep.seed import run_name

        return {seed: self.folder / run_name(seed) for seed in self.finished}


def seed_list(text: str) -> list[int]:
    """`1-3,7` is 1, 2, 3 and 7."""
    seeds: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or span.stop > SEED_LIMIT or len(seeds) + len(span) > MAX_SEEDS:
            raise InputError(f"write up to {MAX_SEEDS} seeds as 1-5 or 1,3,8, not {text!r}")
        seeds += span
    return list(dict.fromkeys(seeds))


def sweep_seeds(
    config: "Config",
    env: str | None,
    seeds: Sequence[int],
    place: Callable[[str], Path],
    *,
    trainer: str | None,
    agents: int | None,
    behaviors: Sequence[str],
    base_port: int | None,
    jobs: int | None,
    ray: str | None,
    force: bool,
) -> SweepResult:
    """`place` gives the sweep's folder, from a word for the trainer with which its usual name ends."""
    if not (env := env or config.env_settings.env_path):
        raise InputError("A sweep cannot use the Unity editor. Give --env a build, task:NAME or gym:ID.")
    refuse_early_stops(config)

    from mlagents_tf.tools.sweep.experiment import make_experiment
    from mlagents_tf.tools.sweep.runner import run_sweep
    from mlagents_tf.tools.sweep.trainers import find_trainer

    official = find_trainer(trainer)
    folder = place(official.version if official else "tf")
    found_agents, found_behaviors = _inspect_scene(env, config.env_settings.env_args)
    ports = (
        base_port,
        official.base_port if official else None,
        config.env_settings.base_port if "base_port" in config.stated_env_settings else None,
    )
    experiment = make_experiment(
        config,
        env,
        official,
        agents=agents or found_agents,
        behaviors=found_behaviors or behaviors,
        base_port=next((port for port in ports if port is not None), None),
    )
    result = run_sweep(experiment, seeds, folder, remove_own_run, jobs=jobs, ray_address=ray, force=force)
    return SweepResult(folder, result.finished, result.failed, result.interrupted)


def refuse_early_stops(config: "Config") -> None:
    sections = (*config.sections.values(), config.defaults)
    if any(each.settings and each.settings.target_reward is not None for each in sections):
        raise InputError(
            f"{config.source}: seeds are compared at max_steps, so they cannot stop at target_reward. "
            "Override it with target_reward=null."
        )


def remove_own_run(path: Path) -> None:
    """Handed to the sweep, which may not import `run`, to clear a run of this trainer."""
    from mlagents_tf.run.storage.cleanup import remove_partial_files, remove_run
    from mlagents_tf.run.storage.configuration import ConfigurationFile
    from mlagents_tf.run.storage.folder import RunFolder

    folder = RunFolder(path, path.parent, force=True)
    remove_partial_files(folder)
    remove_run(folder, ConfigurationFile(folder, resume=False).behaviors)


def _inspect_scene(env: str, env_args: tuple[str, ...]) -> tuple[int | None, Sequence[str]]:
    """The scene's agent count and behaviors, where they can be known without starting a build."""
    from mlagents_tf.config.schema import EnvSettings
    from mlagents_tf.envs.make import is_built_in, make_env
    from mlagents_tf.envs.unity.player.launcher import read_launcher

    task, name = env, None
    if not is_built_in(env):
        if (served := read_launcher(env)) is None:
            return None, []
        (task, name), env_args = served, ()
    with closing(make_env(task, settings=EnvSettings(env_args=env_args))) as environment:
        steps = environment.reset().steps
    behaviors = [name] if name else list(dict.fromkeys(split_team(full)[0] for full in steps))
    return max(len(rows.reward) for rows in steps.values()), behaviors
