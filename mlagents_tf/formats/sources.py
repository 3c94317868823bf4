"""Reads a policy from a run, checkpoint or frozen graph of any TensorFlow release, with no config."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import refuse_lfs_pointer
from mlagents_tf.core.types import SavedPolicy, SensorSpec
from mlagents_tf.formats.legacy.frozen import FROZEN_NAME, RAW_NAME, read_camera_shapes, read_frozen_weights
from mlagents_tf.formats.legacy.layouts import Weights, camera_stack, current_layout, rename_joint_encoder
from mlagents_tf.formats.legacy.shapes import (
    NetworkShape,
    format_sensors,
    infer_shape,
    parse_sensors,
    trainer_of,
)
from mlagents_tf.formats.locate import Location, locate, step_in_name
from mlagents_tf.formats.policy_file import read_policy_file
from mlagents_tf.formats.saved_network import build_network
from mlagents_tf.formats.saver import bundle_files, read_tensors

logger = logging.getLogger(__name__)


class Source(NamedTuple):
    """A policy's weights, before it is known which sensors feed them."""

    path: Path
    """The checkpoint prefix or frozen graph that was read."""
    weights: Weights
    shape: NetworkShape
    step: int
    sensors: tuple[SensorSpec, ...] | None
    """As `policy.json` records them."""
    unity_package: str | None


def load_policy(
    path: str | os.PathLike[str],
    *,
    behavior: str | None = None,
    sensors: str | Sequence[SensorSpec] | None = None,
) -> SavedPolicy:
    """The policy in a run folder, checkpoint folder, checkpoint prefix or frozen graph, ours or legacy.

    Args:
        path: in a folder, the checkpoint that its `checkpoint` file names is read.
        behavior: which one, if the run has several.
        sensors: the agent's, in order, such as "105,3,84x84x3". Our own runs record them. For others, the
            default is the cameras of a graph beside the checkpoint, then one vector.
    """
    parsed = parse_sensors(sensors) if isinstance(sensors, str) else sensors
    return with_sensors(read_source(Path(path), behavior), parsed)


def read_source(path: Path, behavior: str | None = None) -> Source:
    location = locate(path, behavior)
    origin, tensors = _read_tensors(location)
    if path.suffix == ".meta":
        _warn_of_lfs_pointer(path)
    names = [*tensors, *(_indexed_names(location.prefix) if origin != location.prefix else ())]
    try:
        weights = current_layout(tensors)
        shape = infer_shape(weights, trainer_of(names))
    except (LookupError, TypeError) as error:
        raise InputError(f"{origin} is not a PPO or SAC policy of ML-Agents 0.10 to 0.23.") from error
    step = int(tensors.get("global_step", step_in_name(location.prefix) if location.prefix else 0))
    recorded, package = read_policy_file(location.folder) or (None, None)
    if recorded is None:
        return Source(origin, weights, shape, step, None, None)
    actions = recorded.behavior.continuous, recorded.behavior.branches
    if actions != (shape.continuous, shape.branches) or shape.mismatch(recorded.behavior.sensors):
        logger.warning("Ignoring the policy.json beside %s: it describes another network.", origin)
        return Source(origin, weights, shape, step, None, None)
    if not shape.continuous:  # A discrete policy's frozen graph does not show its trainer.
        shape = infer_shape(weights, recorded.trainer)
    return Source(origin, weights, shape, step, recorded.behavior.sensors, package)


def _warn_of_lfs_pointer(graph: Path) -> None:
    """Only a warning: the weights can be read without the graphs beside them."""
    try:
        refuse_lfs_pointer(graph)
    except InputError as error:
        logger.warning("%s", error)


def _read_tensors(location: Location) -> tuple[Path, Weights]:
    prefix, frozen = location.prefix, location.frozen
    if prefix:
        try:
            return prefix, read_tensors(prefix)
        except InputError as error:
            if not frozen:
                raise
            logger.warning("%s Using the weights in %s.", str(error).rstrip(".") + ".", frozen.name)
    assert frozen is not None
    return frozen, read_frozen_weights(frozen)


def _indexed_names(prefix: Path | None) -> list[str]:
    """The variable names in a checkpoint's index, which can be read without its data file."""
    if prefix is None or not bundle_files(prefix)[1].is_file():
        return []
    try:
        return list(tf.compat.v1.train.NewCheckpointReader(str(prefix)).get_variable_to_shape_map())
    except (tf.errors.OpError, RuntimeError, ValueError, IndexError):
        return []


def with_sensors(source: Source, sensors: Sequence[SensorSpec] | None) -> SavedPolicy:
    if sensors is None:
        sensors = source.sensors or _assume_sensors(source)
    if reason := source.shape.mismatch(sensors):
        raise InputError(f"The sensors {format_sensors(sensors)} do not fit {source.path}: {reason}.")
    weights = source.weights
    if source.shape.is_joint and len(sensors) == 1:
        weights = rename_joint_encoder(weights, camera_stack(0))
    policy = SavedPolicy(source.shape.spec(sensors), weights, source.step, source.unity_package)
    try:
        with tf.Graph().as_default():
            build_network(policy)
    except InputError as error:
        raise InputError(f"{source.path} is not a policy of ML-Agents 0.10 to 0.23. {error}") from error
    return policy


def _graphs_beside(path: Path) -> list[Path]:
    return [path.with_name(f"{path.name}.meta"), path, *map(path.with_name, (FROZEN_NAME, RAW_NAME))]


def _sensors_from_graphs(source: Source) -> list[SensorSpec] | None:
    """The cameras of a graph beside the weights, then one vector. None if no graph there fits them."""
    shape = source.shape
    for graph in _graphs_beside(source.path):
        cameras = read_camera_shapes(graph) if shape.channels else []
        if any(len(camera) != 3 for camera in cameras):
            continue
        size = shape.vector_size
        size = shape.input_sizes[0] - sum(shape.flat_sizes(cameras)) if size is None else size
        sensors = [*map(SensorSpec, cameras), *([SensorSpec((size,))] if size > 0 else [])]
        if not shape.mismatch(sensors):
            return sensors
    return None


def _assume_sensors(source: Source) -> list[SensorSpec]:
    shape, sensors = source.shape, _sensors_from_graphs(source)
    if sensors is None:
        for graph in _graphs_beside(source.path):  # One of them might have told the cameras' sizes.
            _warn_of_lfs_pointer(graph)
        example = [f"84x84x{channels or 3}" for channels in shape.channels]
        example += [str(shape.vector_size)] if shape.vector_size else []
        raise InputError(
            f"{source.path} reads {len(shape.channels)} camera(s), whose height and width its weights do "
            f"not tell. List the agent's sensors in order, such as --sensors {','.join(example)}"
        )
    if not sensors[-1].is_camera:
        logger.warning(
            "Assuming %sone vector sensor of %d values (--sensors %s). If the agent's sensors differ, list "
            "them in its order with --sensors: from package 2.0, each is an input of its own.",
            "the cameras come first, then " if shape.channels else "",
            sensors[-1].shape[0],
            format_sensors(sensors),
        )
    return sensors


def describe_source(source: Source) -> dict[str, Any]:
    shape = source.shape
    sensors = source.sensors or (_sensors_from_graphs(source) if shape.channels else None)
    details = {
        "cell": shape.cell if shape.memory_size else None,
        "vector_size": shape.vector_size,
        "cameras": len(shape.channels),
        "vis_encode_type": shape.vis_encode_type if shape.channels else None,
        "sensors": format_sensors(sensors) if sensors else None,
        "unity_package": source.unity_package,
    }
    # Up to 0.14, the setting also counted the memories of SAC's critics and of continuous PPO's.
    if (configured := int(source.weights.get("memory_size", np.zeros(())))) > shape.memory_size:
        details["memory_size_with_critics"] = configured
    return {
        "kind": "checkpoint",
        "path": str(source.path),
        "step": source.step,
        "trainer": shape.trainer,
        "memory_size": shape.memory_size,
        "continuous": shape.continuous,
        "branches": list(shape.branches),
        "hidden_units": shape.hidden_units,
        "num_layers": shape.num_layers,
        "normalize": shape.normalize,
        **{key: value for key, value in details.items() if value is not None},
    }
