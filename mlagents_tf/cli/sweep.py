"""`mlagents-tf sweep`: one run per seed, by this trainer or an official one."""

import argparse
import json
import logging
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import file_name, split_team

if TYPE_CHECKING:
    from mlagents_tf.config.schema import Config

logger = logging.getLogger(__name__)

_MAX_SEEDS = 1000
_SEED_LIMIT = 2**31


def parse_seeds(text: str) -> list[int]:
    """`1-3,7` is 1, 2, 3 and 7."""
    seeds: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or span.stop > _SEED_LIMIT or len(seeds) + len(span) > _MAX_SEEDS:
            raise argparse.ArgumentTypeError(f"write up to {_MAX_SEEDS} seeds as 1-5 or 1,3,8, not {text!r}")
        seeds += span
    return list(dict.fromkeys(seeds))


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--trainer", metavar="PROGRAM", help="an official mlagents-learn, with any flags of its own")
    add("--jobs", type=parse_count, metavar="N", help="seeds at once (default: 1; on Ray, all)")
    add("--agents", type=parse_count, metavar="N", help="agents in the scene, to convert SAC's update rate")
    add("--behavior", action="append", metavar="NAME", help="translate only this section; may be repeated")
    add("--json", action="store_true", help="print one JSON object in place of the sweep's folder")
    add_sweep_flags(parser)


def add_sweep_flags(parser: argparse.ArgumentParser) -> None:
    """Those that `explain` shares."""
    add = parser.add_argument
    add("config", type=Path, metavar="CONFIG", help="a trainer config of any era")
    add("--env", help="a Unity build, task:NAME or gym:ID (default: the config's env_path)")
    add("--seeds", type=parse_seeds, default="1-5", help="such as 1-5 or 1,3,8 (default: %(default)s)")
    add("--run-id", metavar="ID", help="the folder of the runs (default: named after the config)")
    add("--results-dir", type=Path, metavar="DIR", help="where that folder goes (default: results)")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting")
    add("--curriculum", metavar="PATH", help="a curriculum file or folder, as up to 0.16")
    add("--sampler", metavar="PATH", help="a sampler file, as up to 0.16")
    add("--num-envs", type=parse_count, metavar="N", help="players for each seed")
    add("--base-port", type=parse_count, metavar="N", help="the first port to use (default: any free ones)")
    add("--no-graphics", action="store_true", help="start builds without rendering")
    add("--force", action="store_true", help="first delete what the earlier runs wrote")
    add("--env-args", nargs=argparse.REMAINDER, help="all that follows is passed on to the build")


def sweep_folder(arguments: argparse.Namespace, config: "Config", usual_name: str) -> Path:
    name = arguments.run_id or usual_name
    if arguments.run_id and file_name(name) != name:
        raise InputError(f"--run-id {name} is not a plain folder name. To place it, use --results-dir.")
    return Path(arguments.results_dir or config.checkpoint_settings.results_dir) / name


def run(arguments: argparse.Namespace) -> int:
    from mlagents_tf.config.load import load_config

    config = load_config(
        arguments.config,
        curriculum=arguments.curriculum,
        sampler=arguments.sampler,
        overrides=sweep_overrides(arguments),
    )
    env = arguments.env or config.env_settings.env_path
    if not env:
        raise InputError("A sweep cannot use the Unity editor. Give --env a build, task:NAME or gym:ID.")

    from mlagents_tf.tools.sweep.experiment import make_experiment
    from mlagents_tf.tools.sweep.runner import run_sweep
    from mlagents_tf.tools.sweep.trainers import find_trainer

    trainer = find_trainer(arguments.trainer)
    folder = sweep_folder(
        arguments, config, f"{arguments.config.stem}-{trainer.version if trainer else 'tf'}"
    )
    agents, behaviors = _inspect_scene(env, config.env_settings.env_args)
    agents, behaviors = arguments.agents or agents, behaviors or arguments.behavior or ()
    ports = (
        arguments.base_port,
        trainer.base_port if trainer else None,
        config.env_settings.base_port if _sets_base_port(arguments) else None,
    )
    port = next((port for port in ports if port is not None), None)
    experiment = make_experiment(config, env, trainer, agents=agents, behaviors=behaviors, base_port=port)
    result = run_sweep(
        experiment,
        arguments.seeds,
        folder,
        remove_own_run,
        jobs=arguments.jobs,
        ray_address=arguments.ray,
        force=arguments.force,
    )
    done, due = len(result.finished), len(arguments.seeds)
    advice = " Run the same command again for the rest." if done < due else ""
    logger.info("%d of %d seeds finished.%s", done, due, advice)
    print(json.dumps({"folder": str(folder), **result._asdict()}) if arguments.json else folder)
    return 1 if result.failed else 0


def remove_own_run(path: Path) -> None:
    """Handed to the sweep, which may not import `run`, to clear a run of this trainer."""
    from mlagents_tf.run.storage.cleanup import remove_partial_files, remove_run
    from mlagents_tf.run.storage.configuration import ConfigurationFile
    from mlagents_tf.run.storage.folder import RunFolder

    folder = RunFolder(path, path.parent, force=True)
    remove_partial_files(folder)
    remove_run(folder, ConfigurationFile(folder, resume=False).behaviors)


def sweep_overrides(arguments: argparse.Namespace) -> list[str]:
    flags = {
        "env_settings.num_envs": arguments.num_envs,
        "env_settings.env_args": arguments.env_args,
        "engine_settings.no_graphics": arguments.no_graphics,
    }
    given = {key: json.dumps(value, ensure_ascii=False) for key, value in flags.items() if value}
    return [*arguments.set, *(f"{key}={value}" for key, value in given.items())]


def _sets_base_port(arguments: argparse.Namespace) -> bool:
    """Whether the config or `--set` gives one. The loaded settings cannot tell 5005 from the default."""
    from mlagents_tf.config.readers.documents import read_document

    document = read_document(arguments.config)
    block = document.get("env_settings") if isinstance(document, dict) else None
    in_file = isinstance(block, dict) and block.get("base_port") is not None
    return in_file or any("base_port" in override.partition("=")[0] for override in arguments.set)


def _inspect_scene(env: str, env_args: tuple[str, ...]) -> tuple[int | None, Sequence[str]]:
    """The scene's agent count and behaviors, where they can be known without starting a build."""
    from mlagents_tf.config.schema import EnvSettings
    from mlagents_tf.envs.make import make_env
    from mlagents_tf.envs.unity.player.launcher import read_launcher
    from mlagents_tf.tools.sweep.experiment import is_built_in

    task, name = env, None
    if not is_built_in(env):
        if (served := read_launcher(env)) is None:
            return None, []
        (task, name), env_args = served, ()
    with closing(make_env(task, settings=EnvSettings(env_args=env_args))) as environment:
        steps = environment.reset().steps
    behaviors = [name] if name else list(dict.fromkeys(split_team(full)[0] for full in steps))
    return max(len(rows.reward) for rows in steps.values()), behaviors
