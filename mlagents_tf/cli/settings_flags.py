"""The flags of `mlagents-learn` that stand for a setting of the config."""

import argparse
import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from mlagents_tf.core.errors import ConfigError

if TYPE_CHECKING:
    from mlagents_tf.config.schema import Config

_VALUES = {
    "env_settings": {
        "base_port": "the first build's port (default: 5005)",
        "num_envs": "builds that run at once",
        "env_groups": "groups of builds that take turns (default: from --num-envs; 1: all step together)",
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
_FRACTIONAL = ("timeout_wait", "restarts_rate_limit_period_s", "time_scale")
_TEXTS = {
    "env_settings": ("env_path", "env_args"),
    "checkpoint_settings": ("run_id", "results_dir", "initialize_from"),
}
"""Taken as typed, where an override would read `null`, or spaces at the ends, as YAML does."""


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def text(value: str) -> str:
    if not value:
        raise argparse.ArgumentTypeError("must not be empty")
    return value


def add_environment_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("environment").add_argument
    meaning = "a Unity build, task:NAME or gym:ID (default: wait for the Unity editor)"
    add("--env", dest="env_path", type=text, metavar="ENV", help=meaning)
    for block in _VALUES:
        for name, meaning in _VALUES[block].items():
            add(_flag(name), type=float if name in _FRACTIONAL else int, metavar="N", help=meaning)
        for name, meaning in _SWITCHES[block].items():
            add(_flag(name), action="store_true", default=None, help=meaning)
    add("--env-args", nargs=argparse.REMAINDER, help="everything after this goes to the build")


def load_with_flags(
    arguments: argparse.Namespace, path: str | None = None, keys: Iterable[str] = (), **files: str | None
) -> "Config":
    """The config at `path`, under the environment's flags and any `--set`.

    Args:
        keys: further settings that have a flag of their own name.
        files: `curriculum` and `sampler`.
    """
    from mlagents_tf.config.load import load_config

    given = {name: value for name, value in vars(arguments).items() if value is not None}
    keys = [*keys, *(f"{block}.{name}" for block in _VALUES for name in _VALUES[block] | _SWITCHES[block])]
    names = {key: name for key in keys if (name := key.rpartition(".")[2]) in given}
    overrides = [*(f"{key}={given[name]}" for key, name in names.items()), *given.get("set", ())]
    try:
        config = load_config(path, overrides=overrides, **files)
    except ConfigError as error:
        message = str(error)
        for key, name in names.items():
            message = message.replace(f"--set {key}:", f"{_flag(name)}:")
        raise ConfigError(message) from error
    blocks: dict[str, Any] = {
        block: dataclasses.replace(
            getattr(config, block), **{name: given[name] for name in texts if name in given}
        )
        for block, texts in _TEXTS.items()
    }
    return dataclasses.replace(config, **blocks)
