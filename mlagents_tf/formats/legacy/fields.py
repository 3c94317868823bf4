"""Our columns under the buffer field names of the legacy trainers, and back."""

from collections.abc import Mapping

import numpy as np

from mlagents_tf.core.types import BehaviorSpec, pixels
from mlagents_tf.data.columns import Columns, row_shapes


def _field_names(behavior: BehaviorSpec, release: str) -> dict[str, str]:
    """Our name to theirs, where the two differ."""
    names = {"next_vector_obs": "next_vector_in"}
    if release == "0.15":
        kind = "continuous" if behavior.continuous else "discrete"
        names |= {
            f"{kind}_action": "actions",
            f"{kind}_log_probs": "action_probs",
            "pre_action": "actions_pre",
        }
    return names


def to_legacy_fields(
    columns: Mapping[str, np.ndarray], behavior: BehaviorSpec, release: str = "0.15"
) -> Columns:
    """Every field is float32 there, discrete actions and pixels too."""
    names = _field_names(behavior, release)
    return {names.get(name, name): pixels(column).astype(np.float32) for name, column in columns.items()}


def from_legacy_fields(fields: Mapping[str, np.ndarray], behavior: BehaviorSpec) -> Columns:
    """Takes either release's names. Drops fields of width 0, and those that this behavior has no use for."""
    names = {theirs: ours for ours, theirs in _field_names(behavior, "0.15").items()}
    shapes = row_shapes(behavior)
    columns: Columns = {}
    for field, column in fields.items():
        name = names.get(field, field)
        if 0 in column.shape[1:] or (name in ("prev_action", "action_mask") and not behavior.branches):
            continue
        columns[name] = column.astype(shapes[name][1] if name in shapes else np.float32, copy=False)
    return columns
