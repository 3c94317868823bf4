"""Read a config of any era, with its curricula, samplers and overrides."""

import copy
import dataclasses
import logging
from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from mlagents_tf.config.readers import curricula
from mlagents_tf.config.readers.documents import bounded_copy, read_document
from mlagents_tf.config.readers.flat import DEFAULT, flat_raw_settings, follow_aliases
from mlagents_tf.config.readers.nested import DEFAULT_SETTINGS, nested_raw_settings
from mlagents_tf.config.readers.overrides import (
    PARAMETERS,
    Override,
    apply_override,
    parse_override,
    warn_if_unused,
)
from mlagents_tf.config.readers.raw_settings import Origin, RawSettings
from mlagents_tf.config.readers.sections import resolve_behavior
from mlagents_tf.config.readers.validation import Validator, nearest, refusal, suggestion
from mlagents_tf.config.run_settings import RUN_BLOCKS
from mlagents_tf.config.schema import Config, Section
from mlagents_tf.core.errors import ConfigError

AnyPath = str | PathLike[str]

_SECTION_KEYS = ("behaviors", DEFAULT_SETTINGS)
_RUN_KEYS = (*RUN_BLOCKS, PARAMETERS, "curriculum", "parameter_randomization", "torch_settings", "debug")
_COMMAND_LINE_ONLY = {"resume": "--resume", "force": "--force", "load_model": "--resume"}

logger = logging.getLogger(__name__)


def load_config(
    path: AnyPath | None = None,
    *,
    curriculum: AnyPath | None = None,
    sampler: AnyPath | None = None,
    overrides: Iterable[str] = (),
) -> Config:
    """Read a flat or `behaviors:` config. Without a path, every setting has its default.

    Args:
        curriculum: a curriculum file, or a folder of them, as up to ML-Agents 0.16.
        sampler: a sampler file of the same releases.
        overrides: `KEY=VALUE` texts, as for `--set`.

    Raises:
        ConfigError: for anything wrong outside the behaviors' sections. A section's own problems are
            raised by `Config.for_behavior`.
    """
    if path is None:
        defaults = _resolve({}, "the default config", None, curriculum, sampler, overrides)
        return dataclasses.replace(defaults, has_file=False)
    document = read_document(Path(path))
    if not isinstance(document, dict):
        fault = "is empty" if document is None else "is not a trainer config"
        raise ConfigError(f"{path}: {fault}. It should start with `behaviors:` or `default:`.")
    return _resolve(document, str(path), Path(path).absolute().parent, curriculum, sampler, overrides)


def config_from_mapping(
    mapping: Mapping[str, Any],
    *,
    curriculum: AnyPath | None = None,
    sampler: AnyPath | None = None,
    overrides: Iterable[str] = (),
) -> Config:
    """What `load_config` makes of a file with this content."""
    return _resolve(bounded_copy(mapping, "config"), "config", None, curriculum, sampler, overrides)


def with_overrides(config: Config, overrides: Iterable[str]) -> Config:
    """As if it had been loaded with these after its own."""
    assert config.reread
    return dataclasses.replace(config.reread([*config.overrides, *overrides]), has_file=config.has_file)


def _resolve(
    document: dict[str, Any],
    source: str,
    folder: Path | None,
    curriculum: AnyPath | None,
    sampler: AnyPath | None,
    override_texts: Iterable[str],
) -> Config:
    texts, original = tuple(override_texts), document
    try:
        document = copy.deepcopy(original)  # `reread` needs it unchanged.
    except TypeError as error:  # Only a script's dictionary can hold such an object.
        raise ConfigError(
            f"{source}: may hold only numbers, strings, lists and dictionaries: {error}."
        ) from error
    overrides = [parse_override(text) for text in texts]
    flat = _is_flat(document)
    run = _run_raw_settings(document, source, flat, overrides)
    raw_sections, has_defaults = _raw_sections(document, source, flat, overrides, run.validator)
    sections = {name: _section(raw, name, overrides, folder) for name, raw in raw_sections.items()}
    blocks = _run_settings(run)
    reports = [run.validator]
    parameters = _parameters(run, curriculum, sampler, reports)
    for warning in dict.fromkeys(warning for validator in reports for warning in validator.warnings):
        logger.warning("%s", warning)
    problems = [problem for validator in reports for problem in validator.problems]
    deferred = [problem for section in sections.values() for problem in section.problems]
    if problems:
        raise refusal(problems + deferred)
    if mistyped := [problem for problem in deferred if problem.startswith("--set")]:
        raise refusal(mistyped)
    stated = frozenset(run.get(("env_settings",)) or ())
    named = {name: section for name, section in sections.items() if name is not None}
    config = Config(
        source,
        flat,
        named,
        sections[None],
        has_defaults,
        parameters,
        **blocks,
        overrides=texts,
        stated_env_settings=stated,
        reread=partial(_resolve, original, source, folder, curriculum, sampler),
    )
    _warn_of_unknown_behaviors(config)
    _require_self_play_for_elo(config)
    return config


def _warn_of_unknown_behaviors(config: Config) -> None:
    """Lessons that measure a behavior with no section. With shared settings, any name may be valid."""
    if config.has_defaults or not config.sections:
        return
    measured = {
        lesson.completion_criteria.behavior: name
        for name, parameter in config.environment_parameters.items()
        for lessons in (*parameter.overridden, parameter.curriculum)
        for lesson in lessons
        if lesson.completion_criteria
    }
    for behavior, name in measured.items():
        if not config.has_section(behavior):
            logger.warning(
                "%s: a lesson of %s measures the behavior %s, which matches no section. %s",
                config.source,
                name,
                behavior,
                suggestion(behavior, config.sections),
            )


def _require_self_play_for_elo(config: Config) -> None:
    for name, parameter in config.environment_parameters.items():
        for lesson in (lesson for each in (*parameter.overridden, parameter.curriculum) for lesson in each):
            if (criteria := lesson.completion_criteria) and criteria.measure == "elo":
                settings = config.section(criteria.behavior).settings
                if settings and not settings.self_play and (config.sections or config.has_defaults):
                    raise ConfigError(
                        f"{config.source}: {PARAMETERS}.{name}: the lesson {lesson.name} has `measure: elo`, "
                        f"but {criteria.behavior} has no rating. Give it `self_play`, or measure `reward`."
                    )


def _is_flat(document: dict[str, Any]) -> bool:
    if any(key in document for key in _SECTION_KEYS):
        return False
    sections = {key: value for key, value in document.items() if key not in _RUN_KEYS}
    if DEFAULT in sections or any(
        isinstance(value, dict) and "trainer" in value for value in sections.values()
    ):
        return True
    return bool(sections) and not any(nearest(key, _SECTION_KEYS, cutoff=0.8) for key in sections)


def _raw_sections(
    document: dict[str, Any], source: str, flat: bool, overrides: list[Override], validator: Validator
) -> tuple[dict[str | None, RawSettings], bool]:
    """Raw settings by section, with the defaults under None, and whether the file has its own defaults."""
    if flat:
        sections = {key: value for key, value in document.items() if key not in _RUN_KEYS}
        has_defaults = DEFAULT in sections
        names = [name for name in sections if name != DEFAULT]
    else:
        sections = validator.block(("behaviors",), document.get("behaviors"))
        has_defaults = document.get(DEFAULT_SETTINGS) is not None
        names = list(sections)
    for name in dict.fromkeys(override.behavior for override in overrides):
        if name is not None and name not in names:
            if names and not has_defaults:
                raise ConfigError(f"--set: {source} has no behavior {name}. {suggestion(name, names)}")
            names.append(name)
    defaults = sections.get(follow_aliases(sections, DEFAULT)) if flat else document.get(DEFAULT_SETTINGS)
    bounded_copy([(defaults, sections.get(follow_aliases(sections, name))) for name in names], source)
    raw_sections: dict[str | None, RawSettings]
    if flat:
        raw_sections = {name: flat_raw_settings(sections, name, source) for name in names}
        raw_sections[None] = flat_raw_settings(sections if has_defaults else {}, DEFAULT, source)
    else:
        raw_sections = {
            name: nested_raw_settings(sections.get(name), defaults, f"behaviors.{name}", source)
            for name in names
        }
        raw_sections[None] = nested_raw_settings(defaults, None, DEFAULT_SETTINGS, source)
    return raw_sections, has_defaults


def _section(raw: RawSettings, name: str | None, overrides: list[Override], folder: Path | None) -> Section:
    """An override that names the behavior beats one that does not, whatever their order."""
    mine = [each for each in overrides if each.behavior in (None, name) and not each.is_for_the_run]
    for override in sorted(mine, key=lambda each: each.behavior is not None):
        apply_override(raw, override)
    warn_if_unused(raw, mine)
    return resolve_behavior(raw, folder)


def _run_raw_settings(
    document: dict[str, Any], source: str, flat: bool, overrides: list[Override]
) -> RawSettings:
    """Everything that is not a behavior's section."""
    raw = RawSettings(source, flat=False)
    for key, value in document.items():
        raw.note_origin((key,), Origin(f"{source}: {key}"))
        if key in _RUN_KEYS:
            raw.put((key,), value, Origin(f"{source}: {key}"))
        elif not flat and key not in _SECTION_KEYS:
            known = (*_SECTION_KEYS, *_RUN_KEYS)
            is_section = isinstance(value, dict) and ("trainer_type" in value or "trainer" in value)
            hint = "Indent it under `behaviors:`." if is_section else suggestion(key, known)
            raw.validator.unknown((key,), f"Did you mean {DEFAULT_SETTINGS}?" if key == DEFAULT else hint)
    for override in overrides:
        if override.is_for_the_run:
            raw.put(override.keys, override.value, override.origin)
    return raw


def _run_settings(run: RawSettings) -> dict[str, Any]:
    validator = run.validator
    blocks = {key: validator.block((key,), run.get((key,))) for key in RUN_BLOCKS}
    blocks["checkpoint_settings"].pop("train_model", None)
    for key, flag in _COMMAND_LINE_ONLY.items():
        at = ("checkpoint_settings", key)
        if validator.value(bool, at, blocks["checkpoint_settings"].pop(key, None) or False):
            validator.warn(at, f"is never obeyed in a file. Pass {flag} if you mean it.")
    if validator.known(("torch_settings",), run.get(("torch_settings",)), ["device"], strict=False):
        validator.warn(("torch_settings", "device"), "has no effect in this trainer.")
    if validator.value(bool, ("debug",), run.get(("debug",)) or False):
        validator.warn(("debug",), "has no effect in a file. Pass --debug.")
    return {key: validator.build(kind, (key,), blocks[key]) for key, kind in RUN_BLOCKS.items()}


def _parameters(
    run: RawSettings, curriculum: AnyPath | None, sampler: AnyPath | None, reports: list[Validator]
) -> curricula.Parameters:
    """In rising order of precedence, which puts a curriculum over a sampler as 0.15 did."""
    source = run.origin(()).place
    at = ("parameter_randomization",)
    parameters = curricula.read_old_samplers(run.validator, at, run.get(at))
    for name, entry in run.validator.block(("curriculum",), run.get(("curriculum",))).items():
        lessons = curricula.read_old_curriculum(run.validator, ("curriculum", name), name, entry)
        curricula.add_parameters(parameters, lessons, source)
    current = curricula.read_parameters(run.validator, (PARAMETERS,), run.get((PARAMETERS,)))
    pinned = {name: current.pop(name) for name in list(current) if run.origin((PARAMETERS, name)).shared}
    curricula.add_parameters(parameters, current, source)
    if sampler is not None:
        reports.append(validator := Validator.of_file(str(sampler)))
        samplers = curricula.read_old_samplers(validator, (), read_document(Path(sampler)))
        if not samplers and not validator.problems:
            validator.problem((), "names no parameter to sample.")
        curricula.add_parameters(parameters, samplers, str(sampler))
    for file, place, name, entry in (
        curricula.curricula_at(Path(curriculum)) if curriculum is not None else ()
    ):
        reports.append(validator := Validator.of_file(str(file), strict=False))
        curricula.add_parameters(
            parameters, curricula.read_old_curriculum(validator, place, name, entry), str(file)
        )
    return parameters | pinned
