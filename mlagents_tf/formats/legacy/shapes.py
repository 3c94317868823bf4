"""What the weights tell about a policy's network, and how sensors fit it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Literal

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, PolicySpec, SensorSpec
from mlagents_tf.formats.legacy.layouts import (
    JOINT_ENCODER,
    POLICY_LSTM,
    VECTOR_ENCODER,
    Weights,
    camera_scope,
    camera_stack,
)
from mlagents_tf.formats.legacy.names import numbered
from mlagents_tf.networks.convolutions import PLAIN_LAYERS, RESIDUAL_FILTERS

_GOAL = "goal:"
_GRU_CANDIDATE = "lstm_policy/rnn/gru_cell/candidate/bias"


@dataclass(frozen=True)
class NetworkShape:
    """All of a `PolicySpec` but the sensors, of which the weights give only totals."""

    trainer: str
    hidden_units: int
    num_layers: int
    normalize: bool
    vis_encode_type: str
    memory_size: int
    cell: Literal["lstm", "gru"]
    continuous: int
    branches: tuple[int, ...]
    channels: tuple[int, ...]
    """Each camera's channel count; 0 if its encoder has no convolution to read that from."""
    input_sizes: tuple[int, ...]
    """The input width of each camera's dense stack, then the vector's; or of the joint stack alone."""
    is_joint: bool
    """Whether one dense stack reads all sensors together, as in SAC up to 0.14."""
    vector_size: int | None
    """The vector sensors' total width; None if a joint stack hides it."""
    activation: str = "swish"
    clips_actions: bool = True

    def spec(self, sensors: Sequence[SensorSpec]) -> PolicySpec:
        return PolicySpec(
            BehaviorSpec(tuple(sensors), self.continuous, self.branches),
            self.trainer,
            self.hidden_units,
            self.num_layers,
            self.normalize,
            self.vis_encode_type,
            self.memory_size,
            self.cell,
            squashed=self.trainer == "sac",
            activation=self.activation,
            clips_actions=self.clips_actions,
        )

    def flat_sizes(self, cameras: Sequence[tuple[int, ...]]) -> list[int]:
        return [flat_size(self.vis_encode_type, *shape) for shape in cameras]

    def sensors_with(self, cameras: Sequence[tuple[int, ...]]) -> list[SensorSpec] | None:
        """These cameras, then one vector. None if they do not fit."""
        if any(len(camera) != 3 for camera in cameras):
            return None
        size = self.vector_size
        size = self.input_sizes[0] - sum(self.flat_sizes(cameras)) if size is None else size
        sensors = [*map(SensorSpec, cameras), *([SensorSpec((size,))] if size > 0 else [])]
        return None if self.mismatch(sensors) else sensors

    def mismatch(self, sensors: Sequence[SensorSpec]) -> str | None:
        """Why the network cannot read `sensors`; None if it can."""
        given = BehaviorSpec(tuple(sensors))
        if given.shapes("entities"):
            return "the policy has no buffer sensor, and a camera is HEIGHTxWIDTHxCHANNELS"
        if len(given.cameras) != len(self.channels):
            return f"the policy has {len(self.channels)} camera(s), not {len(given.cameras)}"
        if self.vector_size not in (None, given.vector_size):
            return f"the policy reads {self.vector_size} vector values in all, not {given.vector_size}"
        flat_sizes = self.flat_sizes(given.cameras)
        for index, (shape, size) in enumerate(zip(given.cameras, flat_sizes)):
            if self.channels[index] not in (0, shape[2]):
                return f"camera {index} has {self.channels[index]} channel(s), not {shape[2]}"
            if not size or not (self.is_joint or size == self.input_sizes[index]):
                return f"the weights of camera {index} are not those of a {shape[0]} x {shape[1]} image"
        if self.is_joint and (total := sum(flat_sizes) + given.vector_size) != self.input_sizes[0]:
            return f"the policy's first layer reads {self.input_sizes[0]} values, and these give {total}"
        return None


def flat_size(kind: str, height: int, width: int, channels: int) -> int:
    """The values in the last feature map; 0 if the image is too small."""
    sides = [height, width]
    if kind == "resnet":
        for _ in RESIDUAL_FILTERS:
            sides = [math.ceil((side - 2) / 2) for side in sides]
        channels = RESIDUAL_FILTERS[-1]
    else:
        for filters, size, stride in PLAIN_LAYERS[kind]:
            sides, channels = [(side - size) // stride + 1 for side in sides], filters
    return math.prod(max(side, 0) for side in sides) * channels


def _camera_kinds(weights: Weights) -> list[tuple[str, int]]:
    """Each camera's encoder and number of channels."""
    by_filters = {layers[0][0]: kind for kind, layers in PLAIN_LAYERS.items() if layers}
    cameras: list[tuple[str, int]] = []
    while True:
        scope = camera_scope(len(cameras))
        if (kernel := weights.get(f"{scope}/layer0conv_1/kernel")) is not None:
            cameras.append(("resnet", kernel.shape[2]))
        elif (kernel := weights.get(f"{scope}/conv_1/kernel")) is not None:
            cameras.append((by_filters[kernel.shape[3]], kernel.shape[2]))
        elif f"{camera_stack(len(cameras))}/hidden_0/kernel" in weights:
            cameras.append(("fully_connected", 0))
        else:
            return cameras


def trainer_of(names: Sequence[str]) -> Literal["ppo", "sac"]:
    """The algorithm, judged by variable names. A discrete SAC policy without its critic passes as PPO."""
    signs = ("log_ent_coef", "policy/log_std/kernel", f"{JOINT_ENCODER}/hidden_0/kernel")
    return "sac" if any(name in names for name in signs) else "ppo"


def infer_shape(weights: Weights, trainer: str) -> NetworkShape:
    """Raises LookupError if `weights` are not those of a policy."""
    cameras = _camera_kinds(weights)
    is_joint = f"{JOINT_ENCODER}/hidden_0/kernel" in weights
    has_vector = f"{VECTOR_ENCODER}/hidden_0/kernel" in weights
    stacks = [JOINT_ENCODER] if is_joint else [camera_stack(index) for index in range(len(cameras))]
    stacks += [VECTOR_ENCODER] if has_vector else []
    first_kernels = [weights[f"{stack}/hidden_0/kernel"] for stack in stacks]
    vector_size: int | None = len(first_kernels[-1]) if has_vector else 0
    if is_joint:
        vector_size = len(weights["running_mean"]) if "running_mean" in weights else None
    heads = takewhile(weights.__contains__, (f"{numbered('policy/dense', i)}/kernel" for i in count()))
    branches = tuple(weights[name].shape[1] for name in heads)
    if not branches and "policy/mu/bias" not in weights:
        raise KeyError("policy/mu/bias")
    return NetworkShape(
        trainer=trainer,
        hidden_units=first_kernels[0].shape[1],
        num_layers=next(i for i in count() if f"{stacks[0]}/hidden_{i}/kernel" not in weights),
        normalize=vector_size != 0 and len(weights.get("running_mean", ())) > 0,
        vis_encode_type=cameras[0][0] if cameras else "simple",
        memory_size=len(weights.get(_GRU_CANDIDATE, ())) or len(weights.get(f"{POLICY_LSTM}/bias", ())) // 2,
        cell="gru" if _GRU_CANDIDATE in weights else "lstm",
        continuous=len(weights.get("policy/mu/bias", ())),
        branches=branches,
        channels=tuple(channels for _, channels in cameras),
        input_sizes=tuple(len(kernel) for kernel in first_kernels),
        is_joint=is_joint,
        vector_size=vector_size,
    )


def parse_sensors(text: str) -> tuple[SensorSpec, ...]:
    """`105,goal:3,20x6,84x84x3`: a vector, a goal, a buffer of up to 20 entities, and a camera."""
    sensors = []
    for part in text.split(","):
        is_goal = part.strip().startswith(_GOAL)
        sizes = re.split(r"[xX\N{MULTIPLICATION SIGN}]", part.strip().removeprefix(_GOAL))
        if len(sizes) > 3 or not all(re.fullmatch(r"\s*0*[1-9][0-9]{0,8}\s*", n) for n in sizes):
            raise InputError(
                f"--sensors: {part.strip()!r} is not a vector's size, a buffer sensor's ENTITIESxSIZE or a "
                "camera's HEIGHTxWIDTHxCHANNELS. List the agent's sensors in order, such as 105,3,84x84x3."
            )
        sensors.append(SensorSpec(tuple(int(size) for size in sizes), is_goal=is_goal))
    return tuple(sensors)


def format_sensors(sensors: Sequence[SensorSpec]) -> str:
    return ",".join(_GOAL * sensor.is_goal + "x".join(map(str, sensor.shape)) for sensor in sensors)
