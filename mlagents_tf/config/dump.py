"""Settings as plain data in the `behaviors:` form, which loads again with the same meaning."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import yaml

from mlagents_tf.config.behavior_settings import MONITORING_KEYS, BehaviorSettings
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.config.parameters import (
    ConstantSettings,
    Lesson,
    ParameterSettings,
    SamplerSettings,
    sampler_type,
)
from mlagents_tf.config.readers.nested import DEFAULT_SETTINGS, INHERITS
from mlagents_tf.config.readers.overrides import PARAMETERS
from mlagents_tf.config.run_settings import RUN_BLOCKS
from mlagents_tf.config.schema import Config


def dump_config(config: Config, behaviors: Iterable[str] | None = None) -> dict[str, Any]:
    """The named behaviors; or else the file's defaults and every section, except those that are broken."""
    document: dict[str, Any] = {}
    if behaviors is not None:
        sections = {name: config.for_late_behavior(name) for name in behaviors}
    else:
        sections = {name: section.settings for name, section in config.sections.items() if section.settings}
        if config.defaults.settings and (config.has_defaults or not config.sections):
            document[DEFAULT_SETTINGS] = dump_behavior(config.defaults.settings)
    document["behaviors"] = {name: dump_behavior(settings) for name, settings in sections.items()}
    if DEFAULT_SETTINGS in document:
        _stop_unwanted_inheritance(document, sections)
    if config.environment_parameters:
        document[PARAMETERS] = {
            name: _dump_parameter(name, parameter)
            for name, parameter in config.environment_parameters.items()
        }
    for key, kind in RUN_BLOCKS.items():
        if getattr(config, key) != kind():
            document[key] = _plain(getattr(config, key))
    return document


def dump_behavior(settings: BehaviorSettings) -> dict[str, Any]:
    block = _plain(settings)
    block["hyperparameters"] = _without_empty(block["hyperparameters"])
    if settings.family is None:
        del block["family"]
    for key in MONITORING_KEYS:  # Unless they are used, a dump stays the one that older sweeps recorded.
        if block[key] == getattr(BehaviorSettings, key):
            del block[key]
    return block


def as_yaml(document: dict[str, Any], *, unicode: bool = True) -> str:
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=unicode)


def _stop_unwanted_inheritance(document: dict[str, Any], sections: dict[str, BehaviorSettings]) -> None:
    """Merging with the defaults would restore what the section dropped, or reorder its reward signals."""
    only_sections = {key: document[key] for key in (DEFAULT_SETTINGS, "behaviors")}
    for name, section in config_from_mapping(only_sections).sections.items():
        merged, meant = section.settings, sections[name]
        if merged is None or merged != meant or list(merged.reward_signals) != list(meant.reward_signals):
            document["behaviors"][name][INHERITS] = False


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, float) and math.isinf(value):  # JSON has no such number.
        return "Infinity" if value > 0 else "-Infinity"
    return value


def _without_empty(block: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in block.items() if value is not None}


def _dump_sampler(sampler: SamplerSettings) -> Any:
    if sampler == ConstantSettings(value=sampler.values[0]):
        return _plain(sampler.values[0])
    return {"sampler_type": sampler_type(sampler), "sampler_parameters": _without_empty(_plain(sampler))}


def _dump_lessons(lessons: tuple[Lesson, ...]) -> list[dict[str, Any]]:
    blocks = [_without_empty(_plain(lesson) | {"value": _dump_sampler(lesson.value)}) for lesson in lessons]
    for criteria in (block.get("completion_criteria", {}) for block in blocks):
        if criteria.get("rules") == "0.18":  # Left out, so that 1.1 reads these lessons as they are.
            del criteria["rules"]
    return blocks


def _dump_parameter(name: str, parameter: ParameterSettings) -> Any:
    first = parameter.curriculum[0]
    if parameter == ParameterSettings(curriculum=(Lesson(name=name, value=first.value),)):
        return _dump_sampler(first.value)
    block: dict[str, Any] = {"curriculum": _dump_lessons(parameter.curriculum)}
    if parameter.overridden:
        block["overridden"] = [_dump_lessons(lessons) for lessons in parameter.overridden]
    return block
