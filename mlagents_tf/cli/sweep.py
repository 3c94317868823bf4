"""`mlagents-tf sweep`: one run per seed, by this trainer or an official one."""

import argparse
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import file_name
from mlagents_tf.tools.seeds import seed_list, sweep_seeds

if TYPE_CHECKING:
    from mlagents_tf.config.schema import Config

logger = logging.getLogger(__name__)


def parse_seeds(text: str) -> list[int]:
    try:
        return seed_list(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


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
    result = sweep_seeds(
        config,
        arguments.env,
        arguments.seeds,
        lambda suffix: sweep_folder(arguments, config, f"{arguments.config.stem}-{suffix}"),
        trainer=arguments.trainer,
        agents=arguments.agents,
        behaviors=arguments.behavior or (),
        base_port=arguments.base_port,
        jobs=arguments.jobs,
        ray=arguments.ray,
        force=arguments.force,
    )
    done, due = len(result.finished), len(arguments.seeds)
    advice = " Run the same command again for the rest." if done < due else ""
    logger.info("%d of %d seeds finished.%s", done, due, advice)
    print(json.dumps(result._asdict(), default=str) if arguments.json else result.folder)
    return 1 if result.failed else 0


def sweep_overrides(arguments: argparse.Namespace) -> list[str]:
    flags = {
        "env_settings.num_envs": arguments.num_envs,
        "env_settings.env_args": arguments.env_args,
        "engine_settings.no_graphics": arguments.no_graphics,
    }
    given = {key: json.dumps(value, ensure_ascii=False) for key, value in flags.items() if value}
    return [*arguments.set, *(f"{key}={value}" for key, value in given.items())]
