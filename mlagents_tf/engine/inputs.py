"""Placeholders for the columns that `data/columns.py` names."""

from collections.abc import Iterable, Mapping

import tensorflow as tf

from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.data.columns import observation_names, row_shapes

Batch = Mapping[str, tf.Tensor]
"""Columns inside the graph. Rows are B sequences of T steps, one after another: N = B * T."""


def placeholder(name: str, *shape: int | None, dtype: tf.DType = tf.float32) -> tf.Tensor:
    return tf.compat.v1.placeholder(dtype, shape, name)


def column_placeholders(
    behavior: BehaviorSpec, names: Iterable[str], prefix: str = ""
) -> dict[str, tf.Tensor]:
    """An [N, ...] placeholder, keyed `prefix + name`, for each of `names` that this behavior has."""
    shapes = row_shapes(behavior)
    shapes |= {f"next_{name}": shapes[name] for name in observation_names(behavior)}
    return {
        prefix + name: placeholder(prefix + name, None, *shapes[name][0], dtype=tf.as_dtype(shapes[name][1]))
        for name in names
        if name in shapes
    }


def memory_placeholder(name: str, size: int) -> tf.Tensor | None:
    """[B, size], a row per sequence; None for a feed-forward network."""
    return placeholder(name, None, size) if size else None
