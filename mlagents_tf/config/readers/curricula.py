"""Curricula and samplers of every era, read into environment parameters."""

import logging
import unicodedata
from pathlib import Path
from typing import Any

from mlagents_tf.config.fields import Interval, Threshold
from mlagents_tf.config.parameters import (
    SAMPLERS,
    CompletionCriteria,
    ConstantSettings,
    Lesson,
    MultiRangeUniformSettings,
    ParameterSettings,
    SamplerSettings,
    UniformSettings,
)
from mlagents_tf.config.readers.documents import read_document
from mlagents_tf.config.readers.validation import Keys, Validator, field_names, suggestion
from mlagents_tf.core.errors import ConfigError

Parameters = dict[str, ParameterSettings]

_INTERVAL = "resampling-interval"
_OLD_CURRICULUM_KEYS = ["measure", "thresholds", "min_lesson_length", "signal_smoothing", "parameters"]
_CURRICULUM_SUFFIXES = (".json", ".yaml", ".yml")

logger = logging.getLogger(__name__)


def read_parameters(validator: Validator, at: Keys, value: Any) -> Parameters:
    """`environment_parameters`, as in 0.18 and later."""
    parameters = {}
    for name, entry in validator.block(at, value).items():
        here = (*at, name)
        if isinstance(entry, dict) and "curriculum" in entry:
            block = validator.known(here, entry, field_names(ParameterSettings))
            others = _list(validator, (*here, "overridden"), block.get("overridden", []))
            parameters[name] = ParameterSettings(
                curriculum=_lessons(validator, (*here, "curriculum"), block.get("curriculum")),
                overridden=tuple(_lessons(validator, (*here, "overridden"), other) for other in others),
            )
        elif sampler := _sampler(validator, here, entry):
            parameters[name] = ParameterSettings(curriculum=(Lesson(name=name, value=sampler),))
    return parameters


def _list(validator: Validator, at: Keys, value: Any) -> list[Any]:
    if not isinstance(value, list):
        validator.problem(at, "should be a list.")
    return value if isinstance(value, list) else []


def _lessons(validator: Validator, at: Keys, value: Any) -> tuple[Lesson, ...]:
    if not isinstance(value, list) or not value:
        validator.problem(at, "should be a list of lessons, each starting with `- name:`.")
        return ()
    lessons = []
    for number, entry in enumerate(value):
        here = (*at, str(number))
        block = validator.known(here, entry, field_names(Lesson))
        criteria_at, criteria = (*here, "completion_criteria"), block.get("completion_criteria")
        is_last = number == len(value) - 1
        if criteria is not None:
            block["completion_criteria"] = validator.build(
                CompletionCriteria, criteria_at, criteria, strict=False
            )
            if is_last:
                validator.warn(criteria_at, "the last lesson never ends, whatever its criteria.")
        elif not is_last:
            validator.problem(criteria_at, "is missing. Every lesson but the last needs it.")
        block["value"] = _sampler(validator, (*here, "value"), block.get("value")) or ConstantSettings()
        lessons.append(validator.build(Lesson, here, {"name": f"Lesson{number}", **block}))
    return tuple(lesson for lesson in lessons if lesson)


def _number(validator: Validator, at: Keys, value: Any) -> float | None:
    """Unity has only floats, and the official trainers send true and false as 1 and 0."""
    return validator.value(Threshold, at, {"true": 1, "false": 0}.get(str(value).lower(), value))


def _sampler(validator: Validator, at: Keys, value: Any) -> SamplerSettings | None:
    if not isinstance(value, dict):
        number = _number(validator, at, value)
        return None if number is None else ConstantSettings(value=number)
    block = validator.known(at, value, ["sampler_type", "sampler_parameters", "curriculum"], strict=False)
    kind = _sampler_class(validator, (*at, "sampler_type"), block.get("sampler_type"))
    if kind and "sampler_parameters" not in block:
        validator.problem((*at, "sampler_parameters"), "is missing. Add it.")
    return (
        validator.build(kind, (*at, "sampler_parameters"), block.get("sampler_parameters")) if kind else None
    )


def _sampler_class(validator: Validator, at: Keys, name: Any) -> type[SamplerSettings] | None:
    kind = SAMPLERS.get(str(name).lower().replace("_", ""))  # 0.15 wrote multirange_uniform.
    if kind is None:
        problem = "is missing." if name is None else f"{name} is not a sampler."
        validator.problem(at, f"{problem} {suggestion(str(name), SAMPLERS)}")
    return kind


def read_old_samplers(validator: Validator, at: Keys, value: Any) -> Parameters:
    """A sampler file, or the `parameter_randomization` of 0.17."""
    block = validator.block(at, value)
    interval = block.pop(_INTERVAL, None)
    if interval is not None:
        interval = validator.value(Interval, (*at, _INTERVAL), interval)
    elif any(isinstance(entry, dict) and "sampler-type" in entry for entry in block.values()):
        validator.problem((*at, _INTERVAL), "is missing. Add the steps between draws, such as 5000.")
    parameters = {}
    for name, entry in block.items():
        here = (*at, name)
        if isinstance(entry, dict) and "sampler_parameters" in entry:
            sampler = _sampler(validator, here, entry)
        else:
            keys = validator.block(here, entry)
            kind = _sampler_class(validator, (*here, "sampler-type"), keys.pop("sampler-type", None))
            keys["resampling_interval"] = interval
            sampler = validator.build(kind, here, keys, strict=False) if kind else None
            if _has_reversed_range(sampler):
                validator.warn(
                    here, "has a range that ends below its start. Values are drawn between its ends."
                )
        if sampler:
            parameters[name] = ParameterSettings(curriculum=(Lesson(name=name, value=sampler),))
    return parameters


def _has_reversed_range(sampler: SamplerSettings | None) -> bool:
    if isinstance(sampler, MultiRangeUniformSettings):
        return any(low > high for low, high in sampler.intervals)
    return isinstance(sampler, UniformSettings) and sampler.min_value > sampler.max_value


def read_old_curriculum(validator: Validator, at: Keys, behavior: str, value: Any) -> Parameters:
    """One behavior's curriculum, as up to 0.17: thresholds, and one value more for each parameter."""
    problems = len(validator.problems)
    block = validator.known(at, value, _OLD_CURRICULUM_KEYS, strict=False)
    if "parameters" not in block:
        validator.problem((*at, "parameters"), "is missing. Add it.")
    thresholds = validator.value(tuple[Threshold, ...], (*at, "thresholds"), block.pop("thresholds", []))
    columns = validator.block((*at, "parameters"), block.pop("parameters", None))
    shared = {**block, "behavior": behavior, "rules": "0.15", "require_reset": True}
    criteria = [validator.build(CompletionCriteria, at, shared | {"threshold": t}) for t in thresholds or ()]
    if len(validator.problems) > problems:
        return {}
    if any(each and each.measure == "reward" and not each.min_lesson_length for each in criteria):
        validator.warn((*at, "min_lesson_length"), "is 0, so as in 0.15 no lesson will end. Use 1 or more.")
    return {
        name: ParameterSettings(
            curriculum=_old_lessons(validator, (*at, "parameters", name), column, criteria)
        )
        for name, column in columns.items()
    }


def _old_lessons(validator: Validator, at: Keys, column: Any, criteria: list[Any]) -> tuple[Lesson, ...]:
    if not isinstance(column, list) or len(column) != len(criteria) + 1:
        validator.problem(
            at, f"should be a list of {len(criteria) + 1} values: one more than the thresholds."
        )
        return ()
    values = [_number(validator, (*at, str(number)), value) or 0.0 for number, value in enumerate(column)]
    return tuple(
        Lesson(name=f"Lesson{number}", value=ConstantSettings(value=value), completion_criteria=ending)
        for number, (value, ending) in enumerate(zip(values, [*criteria, None]))
    )


def curricula_at(path: Path) -> list[tuple[Path, Keys, str, Any]]:
    """The file, place, behavior and content of each curriculum in a folder or a file."""
    files = [path]
    if path.is_dir():  # Unity's .meta files, and the hidden files of macOS, lie beside the real ones.
        files = sorted(
            file
            for file in path.iterdir()
            if file.suffix.lower() in _CURRICULUM_SUFFIXES and not file.name.startswith(".")
        )
        if not files:
            raise ConfigError(f"{path}: holds no curriculum. Name the folder that has BEHAVIOR.json in it.")
    found: list[tuple[Path, Keys, str, Any]] = []
    for file in files:
        document = read_document(file)
        if not isinstance(document, dict) or not document:
            raise ConfigError(f"{file}: is not a curriculum. It needs measure, thresholds and parameters.")
        if any(key in document for key in _OLD_CURRICULUM_KEYS):
            found.append((file, (), unicodedata.normalize("NFC", file.stem), document))
        else:
            found.extend((file, (name,), name, entry) for name, entry in document.items())
    return found


def add_parameters(parameters: Parameters, later: Parameters, source: str) -> None:
    """As in 0.15, whatever names a parameter last sets it."""
    for name, new in later.items():
        if old := parameters.get(name):
            logger.warning("%s: the parameter %s is set more than once. The last one counts.", source, name)
            kept = [lessons for lessons in (*old.overridden, old.curriculum) if _outlives(lessons, new)]
            new = ParameterSettings(curriculum=new.curriculum, overridden=(*kept, *new.overridden))
        parameters[name] = new


def _outlives(lessons: tuple[Lesson, ...], new: ParameterSettings) -> bool:
    mine, theirs = (each[0].completion_criteria if each else None for each in (lessons, new.curriculum))
    return bool(mine and theirs and mine.rules == "0.15" and mine.behavior != theirs.behavior)
