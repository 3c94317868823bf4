"""A model file's nodes as a `Source`, or the layer at which they stop being a stock policy."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import SensorSpec
from mlagents_tf.formats.legacy.layouts import JOINT_ENCODER
from mlagents_tf.formats.legacy.names import LegacyNames
from mlagents_tf.formats.legacy.shapes import infer_shape
from mlagents_tf.formats.legacy.source import TensorFlowSource
from mlagents_tf.formats.tracing.body import Body
from mlagents_tf.formats.tracing.heads import continuous_heads, discrete_heads, is_discrete
from mlagents_tf.formats.tracing.nodes import Node, NotStockError, Record, link
from mlagents_tf.networks.layers import DENSE_ACTIVATIONS
from mlagents_tf.networks.policy import POLICY

_OBSERVATION = re.compile(r"obs_\d+|(visual_)?observation_\d+|vector_observation|state")


def input_record(name: str, shape: tuple[int, ...]) -> Record:
    """For a model's input. `shape` is one agent's, channels last."""
    if _OBSERVATION.fullmatch(name):
        if len(shape) not in (1, 3) or min(shape) < 1:
            raise NotStockError(f"its input {name} is neither a vector nor an image")
        return Record("observation", fields={"shape": shape})
    return Record("noise" if name == "epsilon" else "input")


def trace_policy(
    path: Path,
    format: str,
    record_of: Callable[[str], Record | None],
    actions: list[str],
    is_early: bool = False,
) -> TensorFlowSource:
    """`actions` name the action outputs: one, or a continuous and a discrete one.

    With `is_early`, the networks from before ML-Agents 0.4 count as stock too.
    """
    try:
        with np.errstate(all="ignore"):
            return _trace(path, format, link(record_of, actions), is_early)
    except NotStockError as error:
        raise InputError(f"{path} is not a stock ML-Agents policy: {error}.") from error
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:  # NumPy's, and failed unpackings.
        raise InputError(f"{path} is damaged: its layers and weights do not fit together.") from error


def _trace(path: Path, format: str, actions: list[Node], is_early: bool) -> TensorFlowSource:
    heads = [
        discrete_heads(action) if is_discrete(action) else continuous_heads(action, is_early)
        for action in actions
    ]
    first, *others = (layer for head in heads for layer in head.layers)
    for layer in others:
        if layer.inputs[0].parts != first.inputs[0].parts:
            raise NotStockError(f"its layer {layer.name} reads other features than {first.name}")
    values = {name: value for head in heads for name, value in head.weights.items()}
    choices = sum(value.shape[1] for name, value in values.items() if name.startswith("logits_"))
    body = Body(first.inputs[0].parts, choices, list(DENSE_ACTIVATIONS) if is_early else ["swish"])
    name_of = LegacyNames(())
    weights = {
        name_of(f"{POLICY}/{name}"): np.array(value, np.int64 if name.endswith("count") else np.float32)
        for name, value in (values | body.weights).items()
    }
    # A discrete policy does not show its trainer, except by the names of SAC's layers up to 0.14.
    is_sac = any(head.squashed for head in heads) or JOINT_ENCODER in first.inputs[0].name
    shape = infer_shape(weights, "sac" if is_sac else "ppo")
    inputs = {node.name: SensorSpec(node.shape) for node in (*body.cameras, *body.vectors)}
    by_sensor = [inputs.get(f"obs_{index}") for index in range(len(inputs))]
    return TensorFlowSource(
        path=path,
        format=format,
        weights=weights,
        sensors=tuple(filter(None, by_sensor)) if all(by_sensor) else None,
        stand_ins=("policy/log_std",) if any(head.lacks_noise for head in heads) else (),
        shape=replace(shape, activation=body.activation, clips_actions=all(head.clips for head in heads)),
        cameras=tuple(camera.shape for camera in body.cameras),
    )
