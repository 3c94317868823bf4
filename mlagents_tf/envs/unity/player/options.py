"""The switches that the `player` command writes into a launcher, and that the launched player reads."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _number(kind: Callable[[str], float], low: float, high: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise argparse.ArgumentTypeError(f"must be {bounds}")
        return value

    return number


def _absolute(text: str) -> Path:
    return Path(text).expanduser().absolute()


def _after(event: str) -> dict[str, Any]:
    return {"type": _number(int, 0), "metavar": "N", "help": event}


_GROUPS: dict[str, dict[str, dict[str, Any]]] = {
    "the player": {
        "protocol": {
            "default": "1.5.0",
            "metavar": "VERSION",
            "help": "API-13, API-14, 0.15.0 or 1.x (1.5.0)",
        },
        "package-version": {
            "metavar": "VERSION",
            "help": "the Unity package to claim; from 3.0, which 1.5.0 claims, images are channels first",
        },
        "behavior": {"metavar": "NAME", "help": "a name other than the task's own"},
        "seed": {"type": _number(int, 0), "help": "use this, not the seed that the trainer sends"},
        "episode-log": {
            "type": _absolute,
            "metavar": "FILE",
            "help": "a CSV file of finished episodes; {port} is replaced (DIR/episodes-{port}.csv)",
        },
        "decision-period": {
            "type": _number(int, 1, 1000),
            "default": 1,
            "metavar": "N",
            "help": "spread the agents' decisions over N requests, and send endings by themselves",
        },
        "frame-ms": {
            "type": _number(float, 0, 1e6),
            "default": 0.0,
            "metavar": "MS",
            "help": "sleep this long in each frame, as a game that is busy on a core of its own",
        },
        "churn": {
            "type": _number(float, 0, 1),
            "default": 0.0,
            "metavar": "P",
            "help": "chance per decision that an agent vanishes, to come back later with a new id",
        },
    },
    "faults (N counts agents' decisions)": {
        "crash-after": _after("die at once, as in a crash"),
        "quit-after": _after("say goodbye and exit"),
        "hang-after": _after("go silent for --hang-seconds"),
        "hang-seconds": {"type": _number(float, 0, 1e6), "default": 3600.0, "metavar": "S"},
        "nan-obs-after": _after("send a NaN in an uncompressed observation"),
        "nan-reward-after": _after("send a NaN reward"),
        "resize-obs-after": _after("send a vector observation with one more value"),
        "late-behavior-after": _after("add a second copy of the task, under the behavior name Late"),
        "fault-once": {
            "type": _absolute,
            "metavar": "FILE",
            "help": "create FILE at a fault, and skip faults while it exists",
        },
    },
}


def add_options(parser: argparse.ArgumentParser) -> None:
    for title, options in _GROUPS.items():
        group = parser.add_argument_group(title)
        for name, details in options.items():
            group.add_argument(f"--{name}", **details)


def as_arguments(options: argparse.Namespace) -> list[str]:
    """The command line that gives `options` again."""
    return [
        f"--{name}={value}"
        for group in _GROUPS.values()
        for name, details in group.items()
        if (value := getattr(options, name.replace("-", "_"))) != details.get("default")
    ]
