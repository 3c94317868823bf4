"""`load_config` and `make_env`."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mlagents_tf.config import load
from mlagents_tf.config.schema import Config, EngineSettings, EnvSettings
from mlagents_tf.core import arguments
from mlagents_tf.envs import make
from mlagents_tf.envs.base import Environment

AnyPath = str | os.PathLike[str]
ConfigLike = Config | Mapping[str, Any] | AnyPath | None
Overrides = Mapping[str, Any] | Iterable[str] | str


def load_config(
    path: Mapping[str, Any] | AnyPath | None = None,
    *,
    curriculum: AnyPath | None = None,
    sampler: AnyPath | None = None,
    overrides: Overrides = (),
) -> Config:
    """Read a flat or `behaviors:` config.

    Args:
        path: a file, or a dictionary with what the file would hold. With None, every setting has its default.
        curriculum: a curriculum file, or a folder of them, as up to ML-Agents 0.16.
        sampler: a sampler file of the same releases.
        overrides: as for `--set`: `{"max_steps": 1000}` or `["max_steps=1000"]`.

    Raises:
        ConfigError: for anything wrong outside the behaviors' sections. A section's own problems are
            raised by `Config.for_behavior`.
    """
    texts = override_texts("overrides", overrides)
    lessons = arguments.optional_path("curriculum", curriculum)
    samplers = arguments.optional_path("sampler", sampler)
    if isinstance(path, Mapping):
        return load.config_from_mapping(path, curriculum=lessons, sampler=samplers, overrides=texts)
    if path is not None:
        arguments.path("path", path, "the path of a config, or a dictionary")
    return load.load_config(path, curriculum=lessons, sampler=samplers, overrides=texts)


def as_config(config: ConfigLike, overrides: Overrides = ()) -> Config:
    if isinstance(config, Config):
        texts = override_texts("overrides", overrides)
        return load.with_overrides(config, texts) if texts else config
    if config is not None and not isinstance(config, Mapping):
        arguments.path("config", config, "a path, a dictionary, or what load_config returns")
    return load_config(config, overrides=overrides)


def override_texts(name: str, overrides: Overrides | None) -> list[str]:
    expected = "a dictionary of settings, or a list of 'KEY=VALUE' strings"
    if isinstance(overrides, Mapping):
        return [f"{key}={_as_yaml(f'{name}[{key!r}]', value)}" for key, value in overrides.items()]
    if overrides is None or isinstance(overrides, str):
        return [overrides] if overrides else []
    return [
        arguments.instance(name, each, str, expected) for each in arguments.items(name, overrides, expected)
    ]


def _as_yaml(name: str, value: Any) -> str:
    def plain(part: Any) -> Any:
        if isinstance(part, np.generic | np.ndarray):
            return part.tolist()
        if arguments.is_path(part):
            return os.fspath(part)
        raise arguments.wrong(name, part, "a number, string, list or dictionary")

    return (
        os.fspath(value) if arguments.is_path(value) else json.dumps(value, default=plain, ensure_ascii=False)
    )


def make_env(
    name: AnyPath | None,
    *,
    seed: int = 0,
    settings: EnvSettings | None = None,
    engine: EngineSettings | None = None,
    log_dir: AnyPath | None = None,
) -> Environment:
    """Start an environment. Close it when done.

    Args:
        name: `task:NAME?key=value&...`, `gym:ID?key=value&...`, the path of a Unity build, or None to wait
            for the Unity editor.
        seed: decides every random draw of the environment.
        settings: a config's `env_settings`: ports, copies, arguments and restart limits.
        engine: a config's `engine_settings`: a Unity player's resolution and time scale.
        log_dir: where Unity players write their logs.
    """
    if name is not None:
        arguments.path("name", name, "'task:NAME', 'gym:ID', the path of a build, or None for the editor")
    if settings is not None:
        arguments.instance("settings", settings, EnvSettings, "a config's env_settings")
    if engine is not None:
        arguments.instance("engine", engine, EngineSettings, "a config's engine_settings")
    return make.make_env(
        None if name is None else os.fspath(name),
        seed=arguments.whole("seed", seed),
        settings=settings,
        engine=engine,
        log_dir=arguments.optional_path("log_dir", log_dir),
    )
