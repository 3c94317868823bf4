"""The flags of `mlagents-learn` that stand for a setting of the config."""

import argparse
import json
from collections.abc import Iterable

_VALUES = {
    "env_settings": {
        "base_port": "the first build's port (default: 5005)",
        "num_envs": "builds that run at once",
        "num_areas": "training areas in each build",
        "timeout_wait": "seconds to wait for a player to answer (default: 60)",
        "max_lifetime_restarts": "restarts of failed players in a run (default: 10; -1: no limit)",
        "restarts_rate_limit_n": "restarts within the period below (default: 1; -1: no limit)",
        "restarts_rate_limit_period_s": "that period, in seconds (default: 60)",
    },
    "engine_settings": {
        "width": "of the window, in pixels",
        "height": "of the window, in pixels",
        "quality_level": "Unity's quality level",
        "time_scale": "simulated seconds per second (default: 20)",
        "target_frame_rate": "frames a second to aim for",
        "capture_frame_rate": "frames per simulated second",
    },
}
_SWITCHES = {
    "env_settings": {
        "asynchronous": "do not wait for the slowest build; a seed then no longer fixes the run"
    },
    "engine_settings": {"no_graphics": "start builds without rendering"},
}


def add_environment_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("environment")
    group.add_argument(
        "--env", help="a Unity build, task:NAME or gym:ID (default: wait for the Unity editor)"
    )
    for block in _VALUES:
        for name, meaning in _VALUES[block].items():
            group.add_argument(f"--{name.replace('_', '-')}", metavar="N", help=meaning)
        for name, meaning in _SWITCHES[block].items():
            group.add_argument(f"--{name.replace('_', '-')}", action="store_true", default=None, help=meaning)
    group.add_argument("--env-args", nargs=argparse.REMAINDER, help="everything after this goes to the build")


def overrides_from(arguments: argparse.Namespace, block: str, names: Iterable[str]) -> list[str]:
    """`--set` texts for those of the flags `names` that were given."""
    given = vars(arguments)
    return [f"{block}.{name}={given[name]}" for name in names if given[name] is not None]


def environment_overrides(arguments: argparse.Namespace) -> list[str]:
    overrides = [
        override
        for block in _VALUES
        for override in overrides_from(arguments, block, (*_VALUES[block], *_SWITCHES[block]))
    ]
    if arguments.env is not None:
        overrides.append(f"env_settings.env_path={arguments.env}")
    if arguments.env_args is not None:
        overrides.append(f"env_settings.env_args={json.dumps(arguments.env_args, ensure_ascii=False)}")
    return overrides
