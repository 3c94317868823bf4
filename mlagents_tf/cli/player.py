"""`mlagents-tf player`: write a launcher that any trainer can start like a Unity build."""

import argparse
from pathlib import Path

from mlagents_tf.envs.unity.player.options import add_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "task", metavar="TASK", help="NAME, task:NAME or gym:ID, with any ?key=value&... options"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the launcher")
    add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from mlagents_tf.envs.unity.player.launcher import write_launcher

    print(write_launcher(arguments.task, arguments.out, arguments))
    return 0
