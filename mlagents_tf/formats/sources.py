"""Reads a policy, with no config, from whatever a project kept. A file's content tells its format."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import refuse_lfs_pointer
from mlagents_tf.core.names import file_name, folder_name, split_team
from mlagents_tf.core.types import SavedPolicy, SensorSpec
from mlagents_tf.formats.barracuda.reader import read_nn_policy
from mlagents_tf.formats.legacy.checkpoints import read_checkpoint, warn_of_lfs_pointer
from mlagents_tf.formats.legacy.graph_reader import brains_in, read_graph_policy
from mlagents_tf.formats.legacy.shapes import format_sensors, parse_sensors
from mlagents_tf.formats.locate import checkpoint_folder, locate
from mlagents_tf.formats.onnx.model import read_model
from mlagents_tf.formats.onnx.reader import read_onnx_policy
from mlagents_tf.formats.saved_network import build_network
from mlagents_tf.formats.side_by_side import disagreement
from mlagents_tf.formats.signatures import MODEL_SUFFIXES, format_of
from mlagents_tf.formats.source import Source
from mlagents_tf.formats.torch.readers import read_torch_checkpoint, read_torch_model
from mlagents_tf.formats.torch.runs import latest_torch_checkpoint


def _read_onnx(path: Path) -> Source:
    model = read_model(path)
    return (read_torch_model if model.family == "torch" else read_onnx_policy)(path, model)


_READERS: dict[str, Callable[[Path], Source]] = {
    "onnx": _read_onnx,
    "nn": read_nn_policy,
    "pt": read_torch_checkpoint,
}
"""By `format_of`, but for a graph, which may hold several policies."""
_CHECKPOINT_FINDERS: list[Callable[[Path], Path | None]] = [
    checkpoint_folder,
    latest_torch_checkpoint,
]
"""Given one behavior's folder, each returns the path of its latest checkpoint, or None."""


def load_policy(
    path: str | os.PathLike[str],
    *,
    behavior: str | None = None,
    sensors: str | Sequence[SensorSpec] | None = None,
) -> SavedPolicy:
    """The public `load_policy` describes the arguments, and has checked their types."""
    parsed = parse_sensors(sensors) if isinstance(sensors, str) else sensors
    return with_sensors(read_source(Path(path), behavior), parsed)


def read_source(path: Path, behavior: str | None = None) -> Source:
    path = chosen_policy(path, behavior)
    if location := locate(path):
        if path.suffix == ".meta":
            warn_of_lfs_pointer(path)
        return read_checkpoint(location)
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    refuse_lfs_pointer(path)
    if (kind := format_of(path)) == "graph":
        return read_graph_policy(path, behavior)
    if kind not in _READERS:
        raise InputError(
            f"{path} is not a model or checkpoint of ML-Agents. Give a run's folder, a checkpoint such as "
            f"model-50000.ckpt, or a file that a trainer wrote: {', '.join(MODEL_SUFFIXES)}."
        )
    return _READERS[kind](path)


def latest_checkpoint(folder: Path) -> Path | None:
    return next(filter(None, (find(folder) for find in _CHECKPOINT_FINDERS)), None)


def policies_in(folder: Path) -> dict[str, Path]:
    """By behavior: the folder's own checkpoint, or else those of the folders in it and its model files."""
    if own := latest_checkpoint(folder):
        return {folder.name: own}
    children = sorted(folder.iterdir())
    models = {child.stem: child for child in children if child.is_file() and is_model_name(child)}
    checkpoints = {child.name: latest_checkpoint(child) for child in children if child.is_dir()}
    return {name: path for name, path in checkpoints.items() if path} or models


def is_model_name(path: Path) -> bool:
    return path.suffix.lower() in MODEL_SUFFIXES and not path.name.startswith(".")


def holds_several(path: Path) -> bool:
    """Whether a behavior's name is needed to choose a policy."""
    if path.is_dir():
        return len(policies_in(path)) > 1
    return format_of(path) == "graph" and not locate(path) and bool(brains_in(path))


def chosen_policy(path: Path, behavior: str | None) -> Path:
    """In a folder, the behavior's checkpoint or model file. Any other path stays."""
    return _choose(path, behavior) if path.is_dir() else path


def _choose(folder: Path, behavior: str | None) -> Path:
    policies = policies_in(folder)
    if not policies:
        raise InputError(f"{folder} holds no checkpoint and no model file ({', '.join(MODEL_SUFFIXES)}).")
    if len(policies) == 1 and (behavior is None or latest_checkpoint(folder)):
        return next(iter(policies.values()))
    names = ", ".join(policies)
    if behavior is None:
        raise InputError(f"{folder} holds several policies: {names}. Choose one with --behavior.")
    for wanted in (behavior, file_name(behavior), folder_name(split_team(behavior)[0], policies)):
        for name, path in policies.items():
            if wanted in (name, split_team(name)[0]):
                return path
    raise InputError(f"{folder} has no behavior {behavior}. It holds: {names}.")


def with_sensors(source: Source, sensors: Sequence[SensorSpec] | None) -> SavedPolicy:
    if sensors is None:
        sensors = source.sensors or source.assume_sensors()
    if reason := source.mismatch(sensors):
        raise InputError(f"The sensors {format_sensors(sensors)} do not fit {source.path}: {reason}.")
    policy = SavedPolicy(source.spec(sensors), source.weights_for(sensors), source.step, source.unity_package)
    try:
        with tf.Graph().as_default():
            build_network(policy)
    except InputError as error:
        raise InputError(f"{source.path} is not a stock ML-Agents policy. {error}") from error
    if source.original and (reason := disagreement(source.original, policy)):
        raise InputError(f"{source.path} is damaged, or is not a stock ML-Agents policy: {reason}.")
    return policy


def read_checked_source(path: Path, behavior: str | None = None) -> Source:
    """For a caller that gets its sensors from a build, and must not launch one for a file that is refused."""
    source = read_source(path, behavior)
    if (sensors := source.likely_sensors()) and not source.mismatch(sensors):
        with_sensors(source, sensors)
    return source


def describe_source(source: Source) -> dict[str, Any]:
    spec = source.spec(source.sensors or ())
    details = {
        "cell": spec.cell if spec.memory_size else None,
        "vis_encode_type": spec.vis_encode_type if "image" in source.sensor_kinds else None,
        "sensors": format_sensors(source.sensors) if source.sensors else None,
        "unity_package": source.unity_package,
        **source.details(),
    }
    return {
        "kind": "checkpoint",
        "path": str(source.path),
        "format": source.format,
        "family": spec.family,
        "step": source.step,
        "trainer": spec.trainer,
        "memory_size": spec.memory_size,
        "continuous": spec.behavior.continuous,
        "branches": list(spec.behavior.branches),
        "hidden_units": spec.hidden_units,
        "num_layers": spec.num_layers,
        "normalize": spec.normalize,
        **{key: value for key, value in details.items() if value is not None},
    }
