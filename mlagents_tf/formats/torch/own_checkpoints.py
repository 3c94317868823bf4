"""A policy from one of our own checkpoints of the torch family, which name each tensor by its path."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, PolicySpec, SensorSpec
from mlagents_tf.formats import policy_file
from mlagents_tf.formats.checkpoint import FORMAT_NAME, FORMAT_VERSION, STEP_NAME
from mlagents_tf.formats.legacy.shapes import format_sensors
from mlagents_tf.formats.source import Source


@dataclass(frozen=True, kw_only=True)
class OwnSource(Source):
    recorded: PolicySpec

    def spec(self, sensors: Sequence[SensorSpec]) -> PolicySpec:
        behavior = self.recorded.behavior
        if not self._are_recorded(sensors):
            behavior = dataclasses.replace(behavior, sensors=tuple(sensors))
        return dataclasses.replace(self.recorded, behavior=behavior)

    def _are_recorded(self, sensors: Sequence[SensorSpec]) -> bool:
        """Goals need not be marked again."""
        saved, goals = self.recorded.behavior.sensors, [each.is_goal for each in sensors]
        has_same_goals = not any(goals) or goals == [each.is_goal for each in saved]
        return has_same_goals and [each.shape for each in sensors] == [each.shape for each in saved]

    def mismatch(self, sensors: Sequence[SensorSpec]) -> str | None:
        saved, given = self.recorded.behavior, BehaviorSpec(tuple(sensors))
        are_plain = all(each.kind == "vector" and not each.is_goal for each in (*saved.sensors, *sensors))
        if self._are_recorded(sensors) or (are_plain and saved.vector_size == given.vector_size):
            return None
        return f"the policy reads {format_sensors(saved.sensors)}"

    def assume_sensors(self) -> Sequence[SensorSpec]:
        return self.recorded.behavior.sensors

    @property
    def sensor_kinds(self) -> set[str]:
        return {sensor.kind for sensor in self.recorded.behavior.sensors}


def is_own_torch_checkpoint(tensors: dict[str, np.ndarray]) -> bool:
    return bool(np.all(tensors.get(FORMAT_NAME, 0) >= 2))


def own_source(prefix: Path, tensors: dict[str, np.ndarray]) -> OwnSource:
    if tensors[FORMAT_NAME] > FORMAT_VERSION:
        raise InputError(f"{prefix} has format version {tensors[FORMAT_NAME]}. Upgrade mlagents-tf.")
    fix = "Copy it from the run's folder, or --resume the run, which writes it anew."
    spec, package = policy_file.read_policy_file(prefix.parent, fix) or (None, None)
    if spec is None or spec.family != "torch":
        raise InputError(f"{prefix} needs its {policy_file.FILE_NAME} beside it. {fix}")
    return OwnSource(
        path=prefix,
        format="TensorFlow checkpoint",
        weights=tensors,
        step=int(tensors.get(STEP_NAME, 0)),
        sensors=spec.behavior.sensors,
        unity_package=package,
        recorded=spec,
    )
