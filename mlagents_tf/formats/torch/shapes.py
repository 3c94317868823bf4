"""What the tensors of a `Policy` module tell about its network, and how sensors fit it."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, count, takewhile
from typing import NamedTuple

from mlagents_tf.core.types import ATTENTION_WIDTH, BehaviorSpec, PolicySpec, SensorKind, SensorSpec
from mlagents_tf.formats.legacy.shapes import flat_size
from mlagents_tf.formats.torch.layouts import BODY, CONTINUOUS, DISCRETE, ENCODER, TRUNK, Module
from mlagents_tf.networks.convolutions import PLAIN_LAYERS

MAX_SENSORS = 256
RESIDUAL_CONVOLUTIONS = [
    name
    for stage in (0, 4, 8)
    for name in (
        f"sequential.{stage}",
        *(f"sequential.{stage + block}.layers.{layer}" for block in (2, 3) for layer in (1, 3)),
    )
]
_KIND_OF_FILTERS = {layers[0][0]: kind for kind, layers in PLAIN_LAYERS.items() if layers}
_PROCESSOR = re.compile(re.escape(f"{BODY}{ENCODER}processors.") + r"(\d+)\.")
_KIND_NAMES = {"vector": "a vector", "image": "a camera", "entities": "a buffer sensor"}
_MOST_SEARCHED_GOALS = 12


class Processor(NamedTuple):
    """What the tensors tell of one sensor. A vector without a normaliser has no tensors."""

    kind: SensorKind
    size: int
    """Of a vector, of an entity, or of a camera's last feature map."""
    channels: int = 0
    """0 also for a camera without convolutions."""


@dataclass(frozen=True)
class NetworkShape:
    spec: PolicySpec
    """With no sensors."""
    processors: dict[int, Processor]
    """By the sensor's index."""
    vector_size: int
    goal_size: int
    """The values that feed the hypernetwork; 0 without one."""

    def count(self, kind: SensorKind) -> int:
        return sum(each.kind == kind for each in self.processors.values())

    def mismatch(self, sensors: Sequence[SensorSpec]) -> str | None:
        """Why the network cannot read `sensors`; None if it can."""
        given = BehaviorSpec(tuple(sensors))
        for kind, name in (("image", "camera(s)"), ("entities", "buffer sensor(s)")):
            if (number := len(given.shapes(kind))) != self.count(kind):  # type: ignore[arg-type]
                return f"the policy has {self.count(kind)} {name}, not {number}"  # type: ignore[arg-type]
        if given.vector_size != self.vector_size:
            return f"the policy reads {self.vector_size} vector values in all, not {given.vector_size}"
        for index, processor in self.processors.items():
            if index >= len(sensors) or sensors[index].kind != processor.kind:
                return f"its sensor {index} is {_KIND_NAMES[processor.kind]}"
            if reason := self._size_mismatch(processor, sensors[index].shape):
                return f"its sensor {index} {reason}"
        if self.with_goals(sensors) is None:
            return (
                f"its hypernetwork reads {self.goal_size} goal values. Mark the sensors that give them, "
                "as in goal:2,6"
            )
        return None

    def _size_mismatch(self, processor: Processor, shape: tuple[int, ...]) -> str | None:
        if processor.kind != "image":
            what = "values" if processor.kind == "vector" else "values for each entity"
            return None if shape[-1] == processor.size else f"has {processor.size} {what}, not {shape[-1]}"
        if processor.channels not in (0, shape[2]):
            return f"has {processor.channels} channel(s), not {shape[2]}"
        if flat_size(self.spec.vis_encode_type, *shape) != processor.size:
            return f"does not have the weights of a {shape[0]} x {shape[1]} image"
        return None

    def with_goals(self, sensors: Sequence[SensorSpec]) -> tuple[SensorSpec, ...] | None:
        """If none is marked as a goal, the only choice that has the goal's width. None if that fails."""
        if not self.goal_size:
            return tuple(sensors)
        widths = {
            index: self.spec.hidden_units if sensor.is_camera else sensor.shape[0]
            for index, sensor in enumerate(sensors)
            if sensor.kind != "entities"
        }
        choices = [tuple(index for index in widths if sensors[index].is_goal)]
        if not choices[0] and len(widths) <= _MOST_SEARCHED_GOALS:
            choices = [each for size in range(len(widths)) for each in combinations(widths, size + 1)]
        fitting = [each for each in choices if sum(widths[index] for index in each) == self.goal_size]
        if len(fitting) != 1:
            return None
        return tuple(dataclasses.replace(each, is_goal=i in fitting[0]) for i, each in enumerate(sensors))

    def example(self) -> str:
        """For --sensors, with common sizes where the tensors tell none."""
        texts = {
            index: {"vector": f"{size}", "image": f"84x84x{channels or 3}", "entities": f"20x{size}"}[kind]
            for index, (kind, size, channels) in self.processors.items()
        }
        if self.vector_size and not self.spec.normalize:
            texts[next(index for index in count() if index not in texts)] = str(self.vector_size)
            if 0 < self.goal_size < self.vector_size and len(texts) == 1:
                return f"goal:{self.goal_size},{self.vector_size - self.goal_size}"
        return ",".join(texts[index] for index in sorted(texts))


def infer_shape(policy: Module, trainer: str) -> NetworkShape:
    """Raises LookupError, TypeError or ValueError if `policy` is not one."""
    has_hypernetwork = any(key.startswith(f"{BODY}{TRUNK}layers.") for key in policy)
    stack = f"{BODY}{TRUNK}{'layers' if has_hypernetwork else 'seq_layers'}."
    layers = list(takewhile(lambda key: f"{key}bias" in policy, (f"{stack}{2 * i}." for i in count())))
    units = len(policy[f"{stack}0.bias"])
    if f"{stack}0.weight" in policy:
        _, encoded = policy[f"{stack}0.weight"].shape
    else:
        encoded = len(policy[f"{stack}0.hypernet.5.weight"]) // max(units, 1)
    attention = len(policy.get(f"{BODY}{ENCODER}rsa.fc_q.bias", ()))
    own = encoded - attention

    indices = sorted({int(found[1]) for found in map(_PROCESSOR.match, policy) if found})
    found = {index: _processor(policy, index, attention if own else 0) for index in indices}
    processors = {index: processor for index, (processor, _) in found.items()}
    encoders = [encoder for _, encoder in found.values() if encoder]
    heads = takewhile(policy.__contains__, (f"{DISCRETE}branches.{k}.weight" for k in count()))
    behavior = BehaviorSpec(
        (), len(policy.get(f"{CONTINUOUS}mu.weight", ())), tuple(len(policy[key]) for key in heads)
    )
    vector_size = own - units * len(encoders)
    sizes = [units, encoded, *behavior.branches, *(each.size for each in processors.values())]
    if min(sizes) <= 0 or vector_size < 0 or max(indices, default=0) >= MAX_SENSORS:
        raise ValueError("A size is out of range.")
    if not (behavior.continuous or behavior.branches):
        raise KeyError(f"{CONTINUOUS}mu.weight")
    squashed = f"{CONTINUOUS}log_sigma.weight" in policy if behavior.continuous else trainer == "sac"
    spec = PolicySpec(
        behavior,
        "sac" if squashed else trainer,
        units,
        len(layers),
        normalize=any(each.kind == "vector" for each in processors.values()),
        vis_encode_type=encoders[0] if encoders else "simple",
        memory_size=2 * (len(policy.get(f"{BODY}lstm.lstm.bias_ih_l0", ())) // 4),
        squashed=squashed,
        family="torch",
        goal_conditioning="hyper" if has_hypernetwork else "none",
        attention_units=attention or ATTENTION_WIDTH,
    )
    goal_size = policy[f"{layers[-1]}hypernet.0.weight"].shape[1] if has_hypernetwork else 0
    return NetworkShape(spec, processors, vector_size, goal_size)


def _processor(policy: Module, index: int, summary_size: int) -> tuple[Processor, str | None]:
    """With a camera's `vis_encode_type`. An entity is embedded with `summary_size` values about the agent."""
    key = f"{BODY}{ENCODER}processors.{index}."
    if (mean := policy.get(f"{key}normalizer.running_mean")) is not None:
        return Processor("vector", len(mean)), None
    if (weight := policy.get(f"{key}self_ent_encoder.seq_layers.0.weight")) is not None:
        return Processor("entities", weight.shape[1] - summary_size), None
    if (weight := policy.get(f"{key}sequential.0.weight")) is not None:
        return Processor("image", policy[f"{key}dense.weight"].shape[1], weight.shape[1]), "resnet"
    size = policy[f"{key}dense.0.weight"].shape[1]
    if (weight := policy.get(f"{key}conv_layers.0.weight")) is None:
        return Processor("image", size), "fully_connected"
    if len(weight) not in _KIND_OF_FILTERS:
        raise KeyError(f"{key}conv_layers.0.weight")
    return Processor("image", size, weight.shape[1]), _KIND_OF_FILTERS[len(weight)]
