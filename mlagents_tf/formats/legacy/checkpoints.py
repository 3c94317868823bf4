"""Reads a TensorFlow checkpoint or frozen graph, ours or legacy."""

import logging
from dataclasses import replace
from pathlib import Path

import tensorflow as tf

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import refuse_lfs_pointer
from mlagents_tf.formats.legacy.frozen import (
    FROZEN_NAME,
    RAW_NAME,
    frozen_weights,
    read_camera_shapes,
    read_frozen_graph,
)
from mlagents_tf.formats.legacy.layouts import Weights, current_layout
from mlagents_tf.formats.legacy.shapes import NetworkShape, infer_shape, trainer_of
from mlagents_tf.formats.legacy.source import TensorFlowSource
from mlagents_tf.formats.locate import Location, step_in_name
from mlagents_tf.formats.policy_file import read_policy_file
from mlagents_tf.formats.saver import bundle_files, read_tensors
from mlagents_tf.formats.source import Source
from mlagents_tf.formats.torch.own_checkpoints import is_own_torch_checkpoint, own_source

logger = logging.getLogger(__name__)


def read_checkpoint(location: Location) -> Source:
    origin, tensors = _read_tensors(location)
    if is_own_torch_checkpoint(tensors):
        return own_source(origin, tensors)
    names = [*tensors, *(_indexed_names(location.prefix) if origin != location.prefix else ())]
    try:
        weights = current_layout(tensors)
        shape = infer_shape(weights, trainer_of(names))
    except (LookupError, TypeError) as error:
        raise InputError(f"{origin} is not a PPO or SAC policy of ML-Agents 0.10 to 0.23.") from error
    source = TensorFlowSource(
        path=origin,
        format="TensorFlow checkpoint" if origin == location.prefix else "frozen graph",
        weights=weights,
        step=int(tensors.get("global_step", step_in_name(location.prefix) if location.prefix else 0)),
        shape=shape,
        cameras=None,
    )
    source = with_policy_file(source)
    return source if source.sensors else replace(source, cameras=_cameras_beside(origin, shape))


def with_policy_file(source: TensorFlowSource) -> TensorFlowSource:
    """With what the `policy.json` beside it records, if that is about the same network."""
    recorded, package = read_policy_file(source.path.parent) or (None, None)
    if recorded is None:
        return source
    behavior, shape = recorded.behavior, source.shape
    if (behavior.continuous, behavior.branches) != (shape.continuous, shape.branches) or shape.mismatch(
        behavior.sensors
    ):
        logger.warning("Ignoring the policy.json beside %s: it describes another network.", source.path)
        return source
    if not shape.continuous:  # A discrete policy's frozen graph does not show its trainer.
        shape = replace(shape, trainer=recorded.trainer)
    return replace(
        source, sensors=behavior.sensors, cameras=behavior.cameras, unity_package=package, shape=shape
    )


def _cameras_beside(path: Path, shape: NetworkShape) -> tuple[tuple[int, ...], ...] | None:
    """The cameras of a graph beside the weights. None if no graph there fits them."""
    if not shape.channels:
        return ()
    graphs = [path.with_name(f"{path.name}.meta"), path, *map(path.with_name, (FROZEN_NAME, RAW_NAME))]
    for graph in graphs:
        if shape.sensors_with(cameras := read_camera_shapes(graph)):
            return tuple(cameras)
    for graph in graphs:  # One of them might have told the cameras' sizes.
        warn_of_lfs_pointer(graph)
    return None


def warn_of_lfs_pointer(graph: Path) -> None:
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
    return frozen, frozen_weights(read_frozen_graph(frozen), frozen)


def _indexed_names(prefix: Path | None) -> list[str]:
    """The variable names in a checkpoint's index, which can be read without its data file."""
    if prefix is None or not bundle_files(prefix)[1].is_file():
        return []
    try:
        return list(tf.compat.v1.train.NewCheckpointReader(str(prefix)).get_variable_to_shape_map())
    except (tf.errors.OpError, RuntimeError, ValueError, IndexError):
        return []
