"""`frozen_graph_def.pb`, and the other graphs that the legacy trainers left beside a checkpoint."""

import inspect
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import refuse_lfs_pointer, write_bytes
from mlagents_tf.core.types import SavedPolicy
from mlagents_tf.formats.legacy.graph import build_legacy_graph
from mlagents_tf.formats.signatures import MAX_FILE_SIZE

FROZEN_NAME = "frozen_graph_def.pb"
RAW_NAME = "raw_graph_def.pb"
_VARIABLE = re.compile(
    r".*/(kernel|bias)|policy/log_std|log_sigma_squared|running_(mean|variance)|normalization_steps"
    r"|([^/]+/)?global_step|memory_size"
)

# Unwrapped, because its decorator prints a deprecation notice that users can do nothing about.
extract_sub_graph = inspect.unwrap(tf.compat.v1.graph_util.extract_sub_graph)


def frozen_graph(policy: SavedPolicy) -> tf.compat.v1.GraphDef:
    spec, behavior = policy.spec, policy.spec.behavior
    constants = {
        "version_number": 2,
        "memory_size": spec.memory_size,
        "is_continuous_control": int(not behavior.branches),
        "action_output_shape": behavior.continuous + sum(behavior.branches),
    }
    with tf.Graph().as_default() as graph:
        _, outputs = build_legacy_graph(policy)
        roots = [*outputs.values(), tf.constant(policy.step, tf.int64, name="global_step")]
        roots += [tf.constant(value, tf.int32, name=name) for name, value in constants.items()]
        if spec.memory_size:  # Callers feed it, though it is always 1 when acting.
            roots.append(tf.compat.v1.placeholder(tf.int32, name="sequence_length"))
    return extract_sub_graph(graph.as_graph_def(), [tensor.op.name for tensor in roots])


def write_frozen_graph(policy: SavedPolicy, path: Path) -> None:
    write_bytes(Path(path), frozen_graph(policy).SerializeToString())


def _read_graph(path: Path) -> tf.compat.v1.GraphDef:
    if path.suffix == ".meta":
        return tf.compat.v1.MetaGraphDef.FromString(path.read_bytes()).graph_def
    return tf.compat.v1.GraphDef.FromString(path.read_bytes())


class FrozenGraph(NamedTuple):
    graph: tf.compat.v1.GraphDef
    scope: str
    """What the names of one brain's nodes start with."""


def read_frozen_graph(path: Path) -> tf.compat.v1.GraphDef:
    refuse_lfs_pointer(path)
    try:
        graph = _read_graph(path)
    except DecodeError as error:
        raise InputError(f"{path} is not a TensorFlow graph, or is cut short.") from error
    # A constant may give one value for all its places, so a small file can claim any amount of memory.
    shapes = (node.attr["value"].tensor.tensor_shape.dim for node in graph.node if node.op == "Const")
    if sum(math.prod(abs(axis.size) for axis in shape) for shape in shapes) > MAX_FILE_SIZE // 4:
        raise InputError(f"{path} is damaged: its constants claim over {MAX_FILE_SIZE >> 30} GiB.")
    return graph


def constant_of(node: tf.compat.v1.NodeDef) -> np.ndarray:
    return tf.make_ndarray(node.attr["value"].tensor)


def frozen_weights(graph: tf.compat.v1.GraphDef, path: Path) -> dict[str, np.ndarray]:
    """The constants that were variables, by their names."""
    try:
        weights = {
            n.name: constant_of(n) for n in graph.node if n.op == "Const" and _VARIABLE.fullmatch(n.name)
        }
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path} is not a TensorFlow graph, or is cut short.") from error
    if not weights:
        raise InputError(f"{path} holds no weights. Give the {FROZEN_NAME} or the checkpoint of the run.")
    return weights


def read_camera_shapes(path: Path) -> list[tuple[int, ...]]:
    """(height, width, channels) of a graph's cameras. Empty if the file is missing or damaged."""
    try:
        nodes = {node.name: node for node in _read_graph(path).node if node.op == "Placeholder"}
    except (OSError, DecodeError):
        return []
    shapes: list[tuple[int, ...]] = []
    while node := nodes.get(f"visual_observation_{len(shapes)}"):
        shapes.append(tuple(dimension.size for dimension in node.attr["shape"].shape.dim[1:]))
    return shapes
