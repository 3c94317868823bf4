"""Describes whatever a path holds. TensorFlow is imported only to rebuild a policy."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlagents_tf.core.errors import InputError
from mlagents_tf.export.unity.checker import describe_model_file, describe_nn
from mlagents_tf.export.unity.packages import PACKAGES
from mlagents_tf.formats.barracuda.records import read_nn
from mlagents_tf.formats.signatures import format_of, is_onnx

Description = dict[str, Any]

_PACKAGE_KEYS = ("runs_on", "fails_on")

logger = logging.getLogger(__name__)


def describe(path: Path, behavior: str | None = None) -> Description:
    paragraph = None
    if (path / "run_logs").is_dir():
        from mlagents_tf.tools.methods import methods

        try:
            paragraph = methods(path)
        except InputError as error:
            logger.warning("%s", error)
    return _describe(path, behavior) | ({"methods": paragraph} if paragraph else {})


def _describe(path: Path, behavior: str | None) -> Description:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if is_onnx(path):
        return describe_model_file(path)
    if suffix == ".demo" or (_files(path, ".demo") and not _files(path, ".index", ".pb")):
        from mlagents_tf.envs.unity.demos.reader import describe_demonstration

        return {"kind": "demonstration", **describe_demonstration(path)}

    from mlagents_tf.formats.legacy.graph_reader import brains_in
    from mlagents_tf.formats.sources import describe_source, policies_in, read_checked_source, read_source

    policies = policies_in(path) if path.is_dir() else {}
    if (models := _files(path, ".onnx")) and set(policies.values()) <= set(models):
        return {"kind": "run", "models": {model.name: describe_model_file(model) for model in models}}
    if len(policies) > 1 and behavior is None:
        return {"kind": "run", "behaviors": {n: describe_source(read_source(p)) for n, p in policies.items()}}
    if behavior is None and not policies and format_of(path) == "graph" and (brains := brains_in(path)):
        return {"kind": "run", "behaviors": {n: describe_source(read_source(path, n)) for n in brains}}
    source = read_checked_source(path, behavior)
    return describe_source(source) | (
        describe_nn(read_nn(source.path)) if format_of(source.path) == "nn" else {}
    )


def _files(folder: Path, *suffixes: str) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix.lower() in suffixes)


def as_lines(description: Description, indent: str = "") -> Iterator[str]:
    """A description for people: a line per fact, with a model's verdicts last."""
    for key, value in description.items():
        if key in _PACKAGE_KEYS or value is None:
            continue
        if key in ("silent_failures", "cautions"):
            yield from (f"{indent}{key[:-1].replace('_', ' ')}: {reason}" for reason in value)
        elif key in ("inputs", "outputs"):
            yield f"{indent}{key}:"
            for name, port in value.items():
                yield f"{indent}  {name}: {port['type']} [{', '.join(map(str, port['shape']))}]"
        elif isinstance(value, dict):
            yield f"{indent}{key}:"
            yield from as_lines(value, indent + "  ")
        else:
            yield f"{indent}{key}: {' '.join(value) if key == 'ops' else value}"
    if "fails_on" in description:
        yield f"{indent}Unity packages:"
        for name, package in PACKAGES.items():
            reasons = description["fails_on"].get(name, [])
            yield f"{indent}  {package.releases} ({package.runtime}): {'no' if reasons else 'yes'}"
            yield from (f"{indent}    {reason}" for reason in reasons)
