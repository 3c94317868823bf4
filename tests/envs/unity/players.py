"""For any test that needs a player: a launcher, free ports, and the player's own log of episodes."""

import argparse
import csv
import random
import socket
from contextlib import ExitStack
from pathlib import Path

from mlagents_tf.envs.unity.player.launcher import write_launcher
from mlagents_tf.envs.unity.player.options import add_options


def make_player(folder, task="reach", *switches):
    """The value for --env. `switches` are those of the `player` command: "--crash-after", 100."""
    parser = argparse.ArgumentParser()
    add_options(parser)
    return str(write_launcher(task, Path(folder), parser.parse_args([str(each) for each in switches])))


def free_ports(count=1):
    """The first of `count` free loopback ports in a row, below those that the system gives to clients."""
    while True:
        first = random.SystemRandom().randrange(16000, 32000)
        try:
            with ExitStack() as stack:
                for port in range(first, first + count):
                    stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
        except OSError:
            continue
        return first


def read_episodes(folder):
    """The rows of every episode log in a launcher's folder, as dicts of text."""
    rows = []
    for path in sorted(Path(folder).glob("episodes-*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            rows += csv.DictReader(file)
    return rows
