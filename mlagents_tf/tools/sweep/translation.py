"""One config, in the form that an official trainer of a given release reads."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mlagents_tf.config.dump import as_yaml, dump_config
from mlagents_tf.config.schema import BehaviorSettings, Config
from mlagents_tf.tools.sweep.own_config import own_document
from mlagents_tf.tools.sweep.parameters import modern_parameters, old_parameter_files
from mlagents_tf.tools.sweep.sections import FIRST_NESTED, translate_section
from mlagents_tf.tools.sweep.trainers import Release

CONFIG_FILE = "config.yaml"

# The release from which each of the run's settings has a flag; None if it never had one.
_FLAGS_SINCE: dict[str, Release | None] = {
    **dict.fromkeys(("num_envs", "no_graphics", "width", "height", "quality_level"), (0, 15)),
    **dict.fromkeys(("time_scale", "target_frame_rate"), (0, 15)),
    "capture_frame_rate": (0, 16),
    **dict.fromkeys(("num_areas", "max_lifetime_restarts", "restarts_rate_limit_n"), (0, 28)),
    "restarts_rate_limit_period_s": (0, 28),
    "timeout_wait": (1, 0),
    "no_graphics_monitor": (1, 1),
    **dict.fromkeys(("asynchronous", "env_groups")),
}


class Translation(NamedTuple):
    files: dict[str, str]
    """By name, to be written into the trainer's working folder. The config is `CONFIG_FILE`."""
    flags: list[str]
    """To end the trainer's command line, since `--env-args` takes all that follows it."""
    warnings: list[str]
    """One for each setting that cannot be carried over."""


def translate(
    config: Config, release: Release | None, *, agents: int | None = None, behaviors: Sequence[str] = ()
) -> Translation:
    """The files and flags that give a trainer this config.

    Args:
        config: in the flat form or the `behaviors:` form.
        release: the official trainer's, such as (0, 15) or (1, 1). None means mlagents_tf.
        agents: of one behavior in one player, to convert SAC's update rate between 0.15 and later releases.
        behaviors: those of the scene, if known. Otherwise every section is translated.
    """
    if release is None:
        return Translation({CONFIG_FILE: _yaml(own_document(config, behaviors))}, [], [])
    per_exchange = agents and agents * config.env_settings.num_envs
    sections, warnings = _sections(config, release, per_exchange, behaviors)
    default = sections.pop(None, None)
    files: dict[str, Any] = {}
    if release < FIRST_NESTED:
        document = ({"default": default} if default else {}) | sections
        files = old_parameter_files(config, warnings)
    else:
        document = {"behaviors": sections} | modern_parameters(config, release, warnings)
        # Defaults are merged into every section, which fails if theirs is another algorithm.
        algorithms = {section["trainer_type"] for section in (default, *sections.values()) if section}
        if default and release >= (0, 21) and len(algorithms) == 1:
            document["default_settings"] = default
        elif default and config.has_defaults:
            warnings.append("the defaults are lost, unless --behavior names the scene's behaviors")
    flags = ["--train"] if release < (0, 16) else []
    flags += [word for name in files for word in (f"--{Path(name).stem}", name)]
    flags += _run_flags(config, release, warnings)
    name = f"ML-Agents {release[0]}.{release[1]}"
    return Translation(
        {file: _yaml(content) for file, content in {CONFIG_FILE: document, **files}.items()},
        flags,
        [f"For {name}, {warning}." for warning in warnings],
    )


def spelled_out(config: Config, behaviors: Sequence[str]) -> dict[str, str]:
    """This trainer's files with every default filled in, as `sweep.json` records them."""
    return {CONFIG_FILE: _yaml(dump_config(config, behaviors or None))}


def _yaml(document: dict[str, Any]) -> str:
    # Escaped, because the official trainers read their files in the locale's encoding.
    return as_yaml(_with_absolute_paths(document), unicode=False)


def _with_absolute_paths(block: dict[Any, Any]) -> dict[Any, Any]:
    """Each seed trains in a working folder of its own, where a relative path would lead nowhere."""

    def entry(key: Any, value: Any) -> Any:
        if key in ("demo_path", "init_path") and isinstance(value, str):
            return str(Path(value).absolute())
        return _with_absolute_paths(value) if isinstance(value, dict) else value

    return {key: entry(key, value) for key, value in block.items()}


def settings_in_use(config: Config, behaviors: Sequence[str]) -> dict[str | None, BehaviorSettings]:
    """By behavior. Where the scene's are unknown: every sound section, and the defaults under None."""
    if behaviors:
        return {name: config.for_behavior(name) for name in behaviors}
    config.check_usable()
    sections = [(None, config.defaults), *config.sections.items()]
    return {name: section.settings for name, section in sections if section.settings}


def _sections(
    config: Config, release: Release, agents: int | None, behaviors: Sequence[str]
) -> tuple[dict[Any, dict[str, Any]], list[str]]:
    sections: dict[Any, dict[str, Any]] = {}
    affected: dict[str, list[str]] = defaultdict(list)
    for name, settings in settings_in_use(config, behaviors).items():
        if name is None and config.sections and not config.has_defaults and release >= FIRST_NESTED:
            continue
        sections[name], warnings = translate_section(settings, release, agents)
        for key in _inherited(sections.get(None, {}), sections[name], release):
            warnings.append(f"{key} is inherited from the defaults unless --behavior is given")
        for warning in warnings:
            affected[warning].append(name or "the defaults")
    return sections, [f"{warning} ({', '.join(names)})" for warning, names in affected.items()]


def _inherited(default: Mapping[str, Any], section: Mapping[str, Any], release: Release) -> list[str]:
    """What the section lacks and the official merge would give it."""
    if release < FIRST_NESTED:
        return [key for key in ("self_play", "behavioral_cloning") if key in default and key not in section]
    return [name for name in default.get("reward_signals", {}) if name not in section["reward_signals"]]


def _run_flags(config: Config, release: Release, warnings: list[str]) -> list[str]:
    flags = []
    for block in (config.env_settings, config.engine_settings):
        for field in dataclasses.fields(block):
            value = getattr(block, field.name)
            if field.name not in _FLAGS_SINCE or value == field.default:
                continue
            since = _FLAGS_SINCE[field.name]
            flag = f"--{field.name.replace('_', '-')}"
            if since is None or release < since:
                warnings.append(f"{field.name}: {value} cannot be carried over")
            else:
                flags.append(flag if value is True else f"{flag}={value:.15g}")
    arguments = config.env_settings.env_args
    return [*flags, "--env-args", *arguments] if arguments else flags
