"""Brings the modules of a `.pt` file of any release, 0.20 to 1.1, into the layout of 1.1.0."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from mlagents_tf.core.types import SensorSpec

Module = dict[str, np.ndarray]
Modules = dict[str, Module]

POLICY = "Policy"
BODY = "network_body."
ENCODER = "observation_encoder."
TRUNK = "_body_endoder."  # So spelled in the files.
CONTINUOUS = "action_model._continuous_distribution."
DISCRETE = "action_model._discrete_distribution."

_BODIES = r"((?:^|\.)network_body\.|^_state_encoder\.|^encoder\.|^_encoder\.)"
_JOINED = re.compile(r"(vector|visual)_processors\.(\d+)\.")
_RENAMED = [
    (re.compile(rf"{_BODIES}(processors|rsa|x_self_encoder)\."), rf"\1{ENCODER}\2."),
    (re.compile(r"^distribution\.(?=branches)"), DISCRETE),
    (re.compile(r"^distribution\."), CONTINUOUS),
]
_OLD_TRUNK = re.compile(rf"{_BODIES}linear_encoder\.")
_ACTION_LIMIT = 3


def saved_step(root: Mapping[str, Any]) -> np.ndarray:
    """A scalar, of float32 before 0.22. 0 if the file has none."""
    module = root.get("global_step")
    step = module.get("_GlobalSteps__global_step") if isinstance(module, dict) else None
    is_sound = isinstance(step, np.ndarray) and step.size == 1 and 0 <= step.item() < 2**62
    return np.reshape(step, ()) if is_sound else np.zeros((), np.int64)  # type: ignore[arg-type]


def networks_in(root: Mapping[str, Any]) -> Modules:
    """The modules that hold only tensors, which leaves out the Adams."""
    return {
        name: module
        for name, module in root.items()
        if name != "global_step"
        and isinstance(module, dict)
        and all(isinstance(key, str) and isinstance(value, np.ndarray) for key, value in module.items())
    }


def joins_vectors(policy: Module) -> bool:
    """Up to 0.23 the vector sensors were joined, and came before the cameras whatever the agent's order."""
    return any(map(_JOINED.search, policy))


def is_before_0_26(policy: Module) -> bool:
    return any(key.startswith(f"{BODY}linear_encoder.") for key in policy)


def current_layout(root: Mapping[str, Any]) -> Modules:
    """The networks under the names of 1.1.0. If the file `joins_vectors`, that vector is sensor 0."""
    modules = networks_in(root)
    policy = modules[POLICY]
    if "Optimizer" in root or any(key.startswith("critic.") for key in policy):
        modules = _with_critics_apart(modules)
    first_camera = int(joins_vectors(policy) and _joined_size(policy) > 0)
    modules = {name: _with_one_count(_renamed(module, first_camera)) for name, module in modules.items()}
    if saved_step(root).dtype.kind == "f":
        modules[POLICY] = with_scaled_actions(modules[POLICY])
    return modules


def _with_critics_apart(modules: Modules) -> Modules:
    """Up to 0.24 the value network lay inside `Policy`, and SAC's Q networks had its later name."""
    modules = dict(modules)
    critic = {key[7:]: value for key, value in modules[POLICY].items() if key.startswith("critic.")}
    modules[POLICY] = {key: value for key, value in modules[POLICY].items() if not key.startswith("critic.")}
    if "Optimizer:value_network" in modules:
        modules["Optimizer:q_network"] = modules["Optimizer:value_network"]
        modules["Optimizer:value_network"] = critic
    else:
        modules["Optimizer:critic"] = critic or modules[POLICY]
    return modules


def _joined_size(policy: Module) -> int:
    """What is left of the first layer's inputs beside each camera's encoding."""
    units, inputs = policy[f"{BODY}linear_encoder.seq_layers.0.weight"].shape
    cameras = {found[2] for found in map(_JOINED.search, policy) if found and found[1] == "visual"}
    return inputs - units * len(cameras)


def _renamed(module: Module, first_camera: int) -> Module:
    def sensor(found: re.Match[str]) -> str:
        return f"processors.{int(found[2]) + (first_camera if found[1] == 'visual' else 0)}."

    is_team_critic = any(".self_attn." in key for key in module)  # Its mlp has kept the old name.
    renamed = {}
    for key, value in module.items():
        key = _JOINED.sub(sensor, key)
        key = key if is_team_critic else _OLD_TRUNK.sub(rf"\1{TRUNK}", key)
        for pattern, replacement in _RENAMED:
            key = pattern.sub(replacement, key)
        renamed[key] = value
    return renamed


def _with_one_count(module: Module) -> Module:
    """We count once for all sensors. Their counts differ if a run began from one with other sensors."""
    counts = {key: value for key, value in module.items() if key.endswith(".normalization_steps")}
    largest, result = max(counts.values(), key=np.sum, default=None), dict(module)
    for key, count in counts.items():
        squares = key.replace("normalization_steps", "running_variance")
        if largest is not None and count != largest:
            result[key], result[squares] = largest, (module[squares] * (largest / count)).astype(np.float32)
    return result


def with_scaled_actions(policy: Module) -> Module:
    """Before 0.22, PPO sent its sample as it was. Tripled, it survives today's division by 3, up to 1."""
    if f"{CONTINUOUS}log_sigma" not in policy:
        return policy
    tripled = {key: policy[key] * np.float32(_ACTION_LIMIT) for key in policy if f"{CONTINUOUS}mu." in key}
    log_sigma = policy[f"{CONTINUOUS}log_sigma"] + np.float32(math.log(_ACTION_LIMIT))
    return policy | tripled | {f"{CONTINUOUS}log_sigma": log_sigma}


def rearranged(module: Module, saved: Sequence[SensorSpec], sensors: Sequence[SensorSpec]) -> Module:
    """For the same vector values and cameras, split and ordered as `sensors` instead of as `saved`.

    Neither may have a buffer sensor, and no body may have a hypernetwork.
    """
    result = {key: value for key, value in module.items() if f"{ENCODER}processors." not in key}
    first_layer = f"{TRUNK}seq_layers.0.weight"
    for body in [key.removesuffix(first_layer) for key in module if key.endswith(first_layer)]:
        weight = module[body + first_layer]
        old, new = _columns(saved, len(weight)), _columns(sensors, len(weight))
        if weight.ndim != 2 or weight.shape[1] < len(old):
            del result[body + first_layer]  # It fits nothing, and so starts afresh.
            continue
        order = np.arange(weight.shape[1])  # Further inputs, such as a Q network's action, stay last.
        order[new] = old
        result[body + first_layer] = weight[:, order]
        result |= _moved_processors(module, f"{body}{ENCODER}processors.", saved, sensors)
    return result


def _columns(sensors: Sequence[SensorSpec], camera_width: int) -> np.ndarray:
    """Where the first layer reads each vector value, and then each value of the cameras' encodings."""
    is_camera = [sensor.is_camera for sensor in sensors]
    widths = [camera_width if sensor.is_camera else sensor.shape[0] for sensor in sensors]
    return np.argsort(np.repeat(is_camera, widths), kind="stable")


def _moved_processors(
    module: Module, prefix: str, saved: Sequence[SensorSpec], sensors: Sequence[SensorSpec]
) -> Module:
    def places(sensors: Sequence[SensorSpec], is_camera: bool) -> list[str]:
        return [f"{prefix}{index}." for index, sensor in enumerate(sensors) if sensor.is_camera == is_camera]

    moved: Module = {}
    for old, new in zip(places(saved, True), places(sensors, True)):
        moved |= {new + key.removeprefix(old): value for key, value in module.items() if key.startswith(old)}
    ends = list(accumulate(sensor.shape[0] for sensor in sensors if not sensor.is_camera))
    for name in ("normalization_steps", "running_mean", "running_variance"):
        keys = [f"{place}normalizer.{name}" for place in places(saved, False)]
        if keys and all(key in module for key in keys):
            joined = np.concatenate([module[key].ravel() for key in keys])
            parts = [module[keys[0]]] * len(ends) if name.endswith("steps") else np.split(joined, ends[:-1])
            moved |= {f"{place}normalizer.{name}": part for place, part in zip(places(sensors, False), parts)}
    return moved
