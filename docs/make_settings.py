"""Write settings.md from the schema's docstrings and defaults: `python docs/make_settings.py`."""

import ast
import dataclasses
import inspect
import itertools
import json
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from mlagents_tf.config import behavior_settings as behavior
from mlagents_tf.config import parameters
from mlagents_tf.config.numerics import CORRECTIONS, PRESETS, SWITCHES, resolve_numerics
from mlagents_tf.config.readers.flat import FLAT_KEYS
from mlagents_tf.config.run_settings import RUN_BLOCKS
from mlagents_tf.core.files import write_text

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """# Settings

Every key of a `behaviors:` file. [Configs](configs.md) says how files are merged and overridden.
`python docs/make_settings.py` writes this page from the schema.
"""
BLOCKS: dict[str, type] = {
    "A section of `behaviors`, or `default_settings`": behavior.BehaviorSettings,
    "`hyperparameters` of `ppo` and `poca`": behavior.PPOSettings,
    "`hyperparameters` of `sac`": behavior.SACSettings,
    "`network_settings`": behavior.NetworkSettings,
    "`network_settings.memory`": behavior.MemorySettings,
    **{f"`reward_signals.{name}`": kind for name, kind in behavior.SIGNALS.items()},
    "`behavioral_cloning`": behavior.BehavioralCloningSettings,
    "`self_play`": behavior.SelfPlaySettings,
    "An entry of `environment_parameters`": parameters.ParameterSettings,
    "A lesson": parameters.Lesson,
    "`completion_criteria`": parameters.CompletionCriteria,
    "`sampler_parameters`": parameters.SamplerSettings,
    **{f"`sampler_parameters` of `{name}`": kind for name, kind in parameters.SAMPLERS.items()},
    **{f"`{name}`": kind for name, kind in RUN_BLOCKS.items()},
}


def docstrings(kind: type) -> dict[str, str]:
    """The text under each field, inherited ones included."""
    found = {}
    for base in reversed(kind.__mro__[:-1]):
        (definition,) = ast.parse(inspect.getsource(base)).body
        for field, text in itertools.pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                found[field.target.id] = " ".join(text.value.value.split())
    return found


def choices(annotation: Any) -> list[str]:
    if typing.get_origin(annotation) is Literal:
        return list(typing.get_args(annotation))
    return [choice for part in typing.get_args(annotation) for choice in choices(part)]


def default(field: dataclasses.Field) -> str:
    if field.default is dataclasses.MISSING:
        return "required" if field.default_factory is dataclasses.MISSING else ""
    if field.default is None or field.name == "numerics":
        return ""
    return "`" + json.dumps(field.default).strip('"') + "`"


def block_table(kind: type) -> Iterator[str]:
    texts = docstrings(kind)
    shared = () if kind not in parameters.SAMPLERS.values() else docstrings(parameters.SamplerSettings)
    yield "| Key | Default | Meaning |\n| --- | --- | --- |"
    for field in dataclasses.fields(kind):
        if field.name in shared:
            continue
        words = ", ".join(f"`{choice}`" for choice in choices(field.type))
        parts = (
            "Accepted, with no effect." if field.metadata.get("no_effect") else "",
            f"One of {words}." if words else "",
            texts[field.name],
        )
        yield f"| `{field.name}` | {default(field)} | {' '.join(filter(None, parts))} |"


def corrections_table() -> Iterator[str]:
    yield "| Switch | Defect | On in | When on |\n| --- | --- | --- | --- |"
    for name, about in SWITCHES.items():
        presets = ", ".join(f"`{each}`" for each in PRESETS if getattr(resolve_numerics(each, {}), name))
        if name in CORRECTIONS and not getattr(resolve_numerics("corrected", {}, "torch"), name):
            presets += " without `family: torch`"
        yield f"| `{name}` | {about['defect']} | {presets} | {about['meaning']}. |"


def flat_table() -> Iterator[str]:
    yield "| In a flat file | In a `behaviors:` file |\n| --- | --- |"
    yield "| `use_recurrent: true` | a `network_settings.memory` block |"
    for key, path in FLAT_KEYS.items():
        if key != path[-1]:
            yield f"| `{key}` | `{'.'.join(path)}` |"
    yield "| `self_play.play_against_current_self_ratio` | `self_play.play_against_latest_model_ratio` |"


def page() -> str:
    lines = [INTRODUCTION]
    for title, kind in BLOCKS.items():
        lines += [f"## {title}\n", f"{inspect.getdoc(kind)}\n", *block_table(kind), ""]
    lines += ["## `corrections`\n", "A defect's number stands for each of its switches."]
    lines += [
        "D is a [legacy defect](corrections.md#defects-of-the-legacy-trainer), "
        "and T [one of 1.1.0](corrections.md#defects-of-the-pytorch-build).\n"
    ]
    lines += [*corrections_table(), "", "## Flat names\n"]
    lines += ["A flat section holds the keys of `hyperparameters`, `network_settings` and `memory` directly."]
    lines += ["These have other names:\n", *flat_table(), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    write_text(PAGE, page())
