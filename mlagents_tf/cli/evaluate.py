"""`mlagents-tf evaluate`: play a checkpoint or a model and report its mean return."""

import argparse
import json
from contextlib import closing
from pathlib import Path

from mlagents_tf.cli.settings_flags import add_environment_flags, load_with_flags
from mlagents_tf.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        type=Path,
        metavar="PATH",
        help="a run folder, a checkpoint, or a .onnx, .nn, .pt, .bytes or .pb file",
    )
    parser.add_argument(
        "--episodes", type=int, default=100, metavar="N", help="how many to play (default: 100)"
    )
    parser.add_argument("--deterministic", action="store_true", help="take the likeliest actions")
    parser.add_argument(
        "--behavior", metavar="NAME", help="which behavior, if the run or the scene has several"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the environment and the actions (default: 0)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_environment_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.episodes < 1 or arguments.seed < 0:
        raise InputError("--episodes must be 1 or more, and --seed 0 or more.")

    from mlagents_tf.core.seeds import generator
    from mlagents_tf.envs.make import make_env
    from mlagents_tf.inference.episodes import CONFIDENCE, play
    from mlagents_tf.tools.evaluation import open_policy

    config = load_with_flags(arguments)
    settings, engine = config.env_settings, config.engine_settings
    policy = open_policy(arguments.path, arguments.behavior)
    rng = None if arguments.deterministic else generator(arguments.seed, "evaluation")
    with closing(make_env(settings.env_path, seed=arguments.seed, settings=settings, engine=engine)) as env:
        result = play(env, policy, arguments.behavior, arguments.episodes, rng).to_dict()
    if arguments.json:
        print(json.dumps(result))
        return 0
    line = (
        f"{result['behavior']}: mean return {result['mean_return']:.4g} over {result['episodes']} episode(s)"
    )
    if interval := result["interval"]:
        line += f", {CONFIDENCE:.0%} interval {interval[0]:.4g} to {interval[1]:.4g}"
    if "mean_group_return" in result:
        line += f"; mean group return {result['mean_group_return']:.4g}"
    print(line)
    return 0
