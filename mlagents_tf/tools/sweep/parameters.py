"""Environment parameters, as an official trainer's curricula and samplers."""

from typing import Any

from mlagents_tf.config.dump import dump_config
from mlagents_tf.config.parameters import ConstantSettings, Lesson, SamplerSettings, sampler_type
from mlagents_tf.config.schema import Config
from mlagents_tf.tools.sweep.trainers import Release

_DEFAULT_RESAMPLING_INTERVAL = 5000
_NO_RESAMPLING = 2**31 - 1


def modern_parameters(config: Config, release: Release, warnings: list[str]) -> dict[str, Any]:
    """The `environment_parameters` block, if there is one."""
    if not config.environment_parameters:
        return {}
    if release < (0, 18):
        warnings.append("environment_parameters cannot be carried over")
        return {}
    parameters = dump_config(config, ())["environment_parameters"]
    for name, block in parameters.items():
        if not isinstance(block, dict):
            continue
        if block.pop("overridden", None):
            warnings.append(f"only the last of the curricula for {name} can be carried over")
        lessons = block.get("curriculum", [{"value": block}])
        for lesson in lessons:
            lesson.get("completion_criteria", {}).pop("rules", None)
        samplers = [
            each["value"]["sampler_parameters"] for each in lessons if isinstance(each["value"], dict)
        ]
        if {sampler.pop("resampling_interval", None) for sampler in samplers} - {None}:
            warnings.append(f"the resampling interval of {name} cannot be carried over")
    return {"environment_parameters": parameters}


def old_parameter_files(config: Config, warnings: list[str]) -> dict[str, Any]:
    """By file name, what `--curriculum` and `--sampler` read up to 0.16."""
    curricula: dict[str, Any] = {}
    samplers: dict[str, SamplerSettings] = {}
    for name, parameter in config.environment_parameters.items():
        if len(parameter.curriculum) == 1:
            samplers[name] = parameter.curriculum[0].value
            continue
        for lessons in (*parameter.overridden, parameter.curriculum):
            if not _add_curriculum(curricula, name, lessons):
                warnings.append(
                    f"the curriculum of {name} cannot be carried over, since a behavior's parameters must "
                    "be constants that change at the same thresholds of one measure"
                )
    files = {"curriculum.yaml": curricula, "sampler.yaml": _sampler_file(samplers, warnings)}
    return {name: content for name, content in files.items() if content}


def _add_curriculum(curricula: dict[str, Any], name: str, lessons: tuple[Lesson, ...]) -> bool:
    """Whether the old form can hold these lessons."""
    criteria = [lesson.completion_criteria for lesson in lessons[:-1] if lesson.completion_criteria]
    rules = {(c.behavior, c.measure, c.min_lesson_length, c.signal_smoothing) for c in criteria}
    if len(rules) != 1 or not all(isinstance(lesson.value, ConstantSettings) for lesson in lessons):
        return False
    behavior, *rule = rules.pop()
    shared: dict[str, Any] = dict(zip(("measure", "min_lesson_length", "signal_smoothing"), rule))
    shared["thresholds"] = [each.threshold for each in criteria]
    curriculum = curricula.setdefault(behavior, shared | {"parameters": {}})
    if any(curriculum[key] != value for key, value in shared.items()):
        return False
    curriculum["parameters"][name] = [lesson.value.values[0] for lesson in lessons]
    return True


def _sampler_file(samplers: dict[str, SamplerSettings], warnings: list[str]) -> dict[str, Any]:
    if not samplers:
        return {}
    varying = {name: s for name, s in samplers.items() if not isinstance(s, ConstantSettings)}
    interval = min(
        (s.resampling_interval or _DEFAULT_RESAMPLING_INTERVAL for s in varying.values()),
        default=_NO_RESAMPLING,
    )
    for name, sampler in varying.items():
        if sampler.resampling_interval != interval:
            warnings.append(f"{name} is drawn once for the whole scene, every {interval} steps")
    return {"resampling-interval": interval} | {name: _old_sampler(s) for name, s in samplers.items()}


def _old_sampler(sampler: SamplerSettings) -> dict[str, Any]:
    kind, values = sampler_type(sampler), sampler.values
    if kind == "gaussian":
        return {"sampler-type": kind, "mean": values[0], "st_dev": values[1]}
    if kind == "multirangeuniform":
        intervals = [list(pair) for pair in zip(values[::2], values[1::2])]
        return {"sampler-type": "multirange_uniform", "intervals": intervals}
    return {"sampler-type": "uniform", "min_value": values[0], "max_value": values[-1]}
