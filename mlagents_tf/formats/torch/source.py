"""A policy of the PyTorch build, from its modules in the layout of 1.1.0, whichever file held them."""

import dataclasses
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, PolicySpec, SensorSpec
from mlagents_tf.engine.initializers import Initializer, Shape, WeightKind
from mlagents_tf.engine.parameters import Role, Store
from mlagents_tf.families.catalog import family_of
from mlagents_tf.formats.legacy.shapes import format_sensors
from mlagents_tf.formats.source import Source
from mlagents_tf.formats.torch.layouts import POLICY, Modules, rearranged
from mlagents_tf.formats.torch.names import TorchLayout
from mlagents_tf.formats.torch.shapes import NetworkShape
from mlagents_tf.networks import policy as policy_network

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TorchSource(Source):
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    """Empty: which parameter a tensor belongs to depends on the sensors."""
    modules: Modules
    shape: NetworkShape
    joins_vectors: bool = False
    """The network reads one vector and then the cameras, however the agent splits and orders them."""
    cameras: tuple[tuple[int, ...], ...] | None = None
    """Each one's (height, width, channels), if a model declares them. The weights do not tell."""

    def spec(self, sensors: Sequence[SensorSpec]) -> PolicySpec:
        spec = self.shape.spec
        behavior = dataclasses.replace(spec.behavior, sensors=self._with_goals(sensors))
        return dataclasses.replace(spec, behavior=behavior)

    def _with_goals(self, sensors: Sequence[SensorSpec]) -> tuple[SensorSpec, ...]:
        if self._are_recorded(sensors) and not any(sensor.is_goal for sensor in sensors):
            pairs = zip(sensors, self.sensors or ())
            return tuple(dataclasses.replace(given, is_goal=saved.is_goal) for given, saved in pairs)
        return self.shape.with_goals(sensors) or tuple(sensors)

    def _are_recorded(self, sensors: Sequence[SensorSpec]) -> bool:
        return [each.shape for each in sensors] == [each.shape for each in self.sensors or ()]

    def _as_read(self, sensors: Sequence[SensorSpec]) -> tuple[SensorSpec, ...]:
        """The sensors as the saved network reads them."""
        if not self.joins_vectors:
            return self._with_goals(sensors)
        size = BehaviorSpec(tuple(sensors)).vector_size
        others = [sensor for sensor in sensors if sensor.kind != "vector"]
        return (*([SensorSpec((size,))] if size else []), *others)

    def mismatch(self, sensors: Sequence[SensorSpec]) -> str | None:
        if reason := self.shape.mismatch(self._as_read(sensors)):
            return reason
        if self.original and self.sensors and not self._are_recorded(sensors):
            return f"the model's are {format_sensors(self.sensors)}"
        if self.original and self.cameras not in (None, BehaviorSpec(tuple(sensors)).cameras):
            return f"the model's cameras are {format_sensors([*map(SensorSpec, self.cameras or ())])}"
        return None

    @property
    def sensor_kinds(self) -> set[str]:
        kinds = {processor.kind for processor in self.shape.processors.values()}
        return {*kinds, *(["vector"] if self.shape.vector_size else [])}

    def likely_sensors(self) -> Sequence[SensorSpec] | None:
        vector = [SensorSpec((self.shape.vector_size,))] if self.shape.vector_size else []
        sensors = self.sensors or [*map(SensorSpec, self.cameras or ()), *vector]
        return None if self.mismatch(sensors) else sensors

    def assume_sensors(self) -> Sequence[SensorSpec]:
        shape, sensors = self.shape, self.likely_sensors()
        if sensors is None:
            raise InputError(
                f"The weights in {self.path} do not tell all about the agent's sensors. List them in order, "
                f"such as --sensors {shape.example()}, or keep the run's .onnx file beside it."
            )
        if shape.vector_size:
            logger.warning(
                "Assuming %sone vector sensor of %d values (--sensors %s). If the agent's sensors differ, "
                "list them in its order with --sensors: from package 2.0, each is an input of its own.",
                "the cameras come first, then " if self.cameras else "",
                shape.vector_size,
                format_sensors(sensors),
            )
        return sensors

    def details(self) -> dict[str, Any]:
        shape = self.shape
        optional = {"buffer_sensors": shape.count("entities"), "goal_size": shape.goal_size}
        details = {"vector_size": shape.vector_size, "cameras": shape.count("image")}
        return details | {key: value for key, value in optional.items() if value}

    def weights_for(self, sensors: Sequence[SensorSpec]) -> dict[str, np.ndarray]:
        """The policy's only. Refuses a tensor that the stock network lacks, or shapes otherwise."""
        spec, policy = self.spec(sensors), self._modules_for(sensors)[POLICY]
        recorder = _ShapeRecorder(limit=2 * sum(tensor.size for tensor in policy.values()))
        with tf.Graph().as_default():
            try:
                family_of(spec).policy(Store(recorder) / policy_network.POLICY, spec, np.int64)
            except (InputError, ValueError) as error:
                raise self._refusal(str(error).splitlines()[0].rstrip(".")) from error
        layout = TorchLayout(spec.behavior, recorder.shapes)
        weights = layout.from_torch({POLICY: policy})
        for (_, key), pieces in layout.pieces.items():
            if key not in policy:
                raise self._refusal(f"it has no {key}")
            if (
                policy[key].shape != pieces[0].places.shape
                and not policy[key].size == pieces[0].places.size == 1
            ):
                raise self._refusal(f"its {key} has the shape {list(policy[key].shape)}")
        for key in policy:
            if "." in key and not key.startswith("value_heads.") and (POLICY, key) not in layout.pieces:
                raise self._refusal(f"it has the extra layer {key!r:.120}")
        if not all(np.isfinite(value).all() for value in weights.values()):
            raise InputError(f"The weights in {self.path} are not all finite. Use an earlier checkpoint.")
        return {path: value.astype(recorder.types[path]) for path, value in weights.items()}

    def weights_like(self, spec: PolicySpec, shapes: Mapping[str, Shape]) -> dict[str, np.ndarray]:
        sensors = spec.behavior.sensors
        modules = self.modules if self.mismatch(sensors) else self._modules_for(sensors)
        return TorchLayout(spec.behavior, shapes).from_torch(modules)

    def _modules_for(self, sensors: Sequence[SensorSpec]) -> Modules:
        if not self.joins_vectors:
            return self.modules
        saved = self._as_read(sensors)
        return {name: rearranged(module, saved, sensors) for name, module in self.modules.items()}

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{self.path} is not a stock ML-Agents policy: {reason}.")


class _ShapeRecorder:
    """Stands in for a network's parameters, to learn their shapes without allocating them."""

    uses_onednn = False

    def __init__(self, limit: int) -> None:
        self.shapes: dict[str, Shape] = {}
        self.types: dict[str, type] = {}
        self._room = limit

    def get(self, path: str, shape: Shape, initializer: Initializer | WeightKind, role: Role) -> tf.Tensor:
        self._room -= math.prod(shape)
        if self._room < 0:
            raise InputError(f"its tensors are too small for a {path} of the shape {list(shape)}")
        self.shapes[path], self.types[path] = shape, np.int64 if path.endswith("/count") else np.float32
        return tf.compat.v1.placeholder(self.types[path], shape)
