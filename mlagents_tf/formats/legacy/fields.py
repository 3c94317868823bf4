"""Our columns under the buffer field names of the legacy trainers, and back."""

from collections.abc import Mapping
from itertools import accumulate, pairwise

import numpy as np

from mlagents_tf.core.types import BehaviorSpec, pixels
from mlagents_tf.data.columns import Columns, row_shapes, sensor_names

_VECTOR_FIELDS = {"": "vector_obs", "next_": "next_vector_in"}
"""By our prefix. Each holds all vector sensors, side by side."""


def camera_fields(behavior: BehaviorSpec) -> dict[str, str]:
    """Our name to theirs. Both put `next_` before that of the following observation."""
    return {name: f"visual_obs{index}" for index, name in enumerate(sensor_names(behavior, "image"))}


def _field_names(behavior: BehaviorSpec, release: str) -> dict[str, str]:
    """Our name to theirs, where the two differ."""
    names = {
        prefix + ours: prefix + theirs
        for ours, theirs in camera_fields(behavior).items()
        for prefix in _VECTOR_FIELDS
    }
    if release == "0.15":
        kind = "continuous" if behavior.continuous else "discrete"
        names |= {
            f"{kind}_action": "actions",
            f"{kind}_log_probs": "action_probs",
            "pre_action": "actions_pre",
        }
    return names


def field_name(name: str, behavior: BehaviorSpec) -> str:
    """The field that holds one of our observation columns. Any other name is returned as it is."""
    prefix, plain = "next_" if name.startswith("next_") else "", name.removeprefix("next_")
    if plain in sensor_names(behavior, "vector"):
        return _VECTOR_FIELDS[prefix]
    return prefix + camera_fields(behavior).get(plain, plain)


def to_legacy_fields(
    columns: Mapping[str, np.ndarray], behavior: BehaviorSpec, release: str = "0.15"
) -> Columns:
    """Every field is float32 there, discrete actions and pixels too."""
    names = _field_names(behavior, release)
    fields = {names.get(name, name): pixels(column).astype(np.float32) for name, column in columns.items()}
    for prefix, field in _VECTOR_FIELDS.items():
        parts = [prefix + name for name in sensor_names(behavior, "vector")]
        if parts and parts[0] in fields:
            fields[field] = np.concatenate([fields.pop(name) for name in parts], axis=1)
    return fields


def from_legacy_fields(fields: Mapping[str, np.ndarray], behavior: BehaviorSpec) -> Columns:
    """Takes either release's names. Drops fields of width 0, and those that this behavior has no use for.

    Images of bytes stay bytes. Raises ValueError if the vectors have another width than the behavior's.
    """
    names = {theirs: ours for ours, theirs in _field_names(behavior, "0.15").items()}
    shapes = row_shapes(behavior)
    columns: Columns = {}
    for field, column in fields.items():
        name = names.get(field, field)
        if 0 in column.shape[1:] or (name in ("prev_action", "action_mask") and not behavior.branches):
            continue
        dtype = shapes[name][1] if name in shapes else np.float32
        is_bytes = column.ndim == 4 and column.dtype == np.uint8
        columns[name] = column if is_bytes else column.astype(dtype, copy=False)
    for prefix, field in _VECTOR_FIELDS.items():
        if (joined := columns.pop(field, None)) is not None:
            if joined.shape[1:] != (behavior.vector_size,):
                raise ValueError(f"its {field} does not fit this behavior")
            columns |= {prefix + name: joined[:, part] for name, part in vector_slices(behavior).items()}
    return columns


def vector_slices(behavior: BehaviorSpec) -> dict[str, slice]:
    """Where each vector sensor's column lies among the V joined values."""
    sizes = [size for (size,) in behavior.shapes("vector") if size]
    bounds = pairwise(accumulate(sizes, initial=0))
    return {name: slice(*each) for name, each in zip(sensor_names(behavior, "vector"), bounds)}
