"""`mlagents-tf train`, with the flags of `mlagents-learn` from 0.15 and from 1.1."""

import argparse
import dataclasses
import logging
from typing import TYPE_CHECKING

from mlagents_tf.cli.settings_flags import add_environment_flags, load_with_flags, text

if TYPE_CHECKING:
    from mlagents_tf.config.schema import Config

_SETTINGS = (
    "env_settings.seed",
    "checkpoint_settings.inference",
    "network_settings.deterministic",
    "keep_checkpoints",
    "eval_freq",
    "eval_episodes",
    "keep_best",
    "target_reward",
)
_IGNORED_SWITCHES = ("--train", "--tensorflow", "--torch", "--no-graphics-monitor", "--multi-gpu")

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "config",
        nargs="?",
        metavar="CONFIG",
        help="a trainer config of any era (default: a resumed run's own, or the default settings)",
    )
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting; can be repeated")
    add("--curriculum", metavar="PATH", help="a curriculum file or folder, as up to ML-Agents 0.16")
    add("--sampler", metavar="FILE", help="a sampler file, as up to ML-Agents 0.16")
    add("--lesson", type=int, default=0, metavar="N", help="the lesson to start in")
    add("--seed", type=int, metavar="N", help="the same seed gives the same run (default: a random one)")
    add("--deterministic", action="store_true", default=None, help="always take the likeliest action")
    add(
        "--engine",
        choices=["feed", "compiled"],
        default="compiled",
        help="how updates run (default: compiled)",
    )
    add("--cpu", action="store_true", help="never use a GPU")

    add = parser.add_argument_group("run folder").add_argument
    add("--run-id", type=text, metavar="ID", help="the name of the run's folder (default: ppo)")
    add("--results-dir", type=text, metavar="DIR", help="the folder that holds the runs (default: results)")
    add("--resume", "--load", action="store_true", help="continue the run, or the old one in models/ID")
    add("--force", action="store_true", help="overwrite the run")
    add(
        "--initialize-from",
        type=text,
        metavar="ID",
        help="start from the weights of a run, checkpoint or model file",
    )
    add("--inference", action="store_true", default=None, help="play the run's policy, and save nothing")
    add("--save-freq", type=int, metavar="N", help="also save after every N steps of the scene")
    add("--keep-checkpoints", type=int, metavar="N", help="how many of the newest to keep (default: 5)")

    add = parser.add_argument_group("long runs").add_argument
    add("--eval-freq", metavar="N", help="evaluate in a second environment after every N steps")
    add("--eval-episodes", metavar="N", help="episodes in each evaluation (default: 10)")
    add("--eval-env", type=text, metavar="ENV", help="evaluate here (default: another like --env)")
    add(
        "--keep-best",
        action=argparse.BooleanOptionalAction,
        help="keep the best checkpoint and model in BEHAVIOR/best (default: with evaluations)",
    )
    add("--target-reward", metavar="R", help="stop once the mean return reaches R")

    add_environment_flags(parser)
    for flag in _IGNORED_SWITCHES:
        parser.add_argument(flag, action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--torch-device", help=argparse.SUPPRESS)


def _load(arguments: argparse.Namespace) -> "Config":
    from mlagents_tf.config.readers.overrides import parse_override

    # A behavior's --set may fit the resumed run's own settings and not the defaults, so `train` applies it.
    takes_own = arguments.resume and arguments.config is None
    deferred = [each for each in arguments.set if takes_own and not parse_override(each).is_for_the_run]
    arguments.set = [each for each in arguments.set if each not in deferred]
    config = load_with_flags(
        arguments, arguments.config, _SETTINGS, curriculum=arguments.curriculum, sampler=arguments.sampler
    )
    config.check_usable()
    return dataclasses.replace(config, overrides=(*config.overrides, *deferred))


def run(arguments: argparse.Namespace) -> int:
    config = _load(arguments)

    from mlagents_tf.run.training import train

    result = train(
        config,
        resume=arguments.resume,
        force=arguments.force,
        engine=arguments.engine,
        cpu=arguments.cpu or arguments.torch_device == "cpu",
        lesson=arguments.lesson,
        save_freq=arguments.save_freq,
        eval_env=arguments.eval_env,
    )
    if result.interrupted:
        logger.info("Stopped on request.%s", " Continue with --resume." if result.models else "")
    for name, path in result.best_models.items():
        print(f"The best model of {name} is {path}")
    for name, path in (result.models | result.nn_models).items():
        print(f"The model of {name} is {path}")
    return 0
