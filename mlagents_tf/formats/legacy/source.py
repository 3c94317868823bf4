"""A policy of the TensorFlow family, from its variables by name, whichever file held them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, PolicySpec, SensorSpec
from mlagents_tf.formats.legacy.layouts import Weights, camera_stack, rename_joint_encoder
from mlagents_tf.formats.legacy.shapes import NetworkShape, format_sensors
from mlagents_tf.formats.source import Source

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TensorFlowSource(Source):
    shape: NetworkShape
    cameras: tuple[tuple[int, ...], ...] | None
    """Each one's (height, width, channels), as a graph declares them. The weights do not tell."""

    def spec(self, sensors: Sequence[SensorSpec]) -> PolicySpec:
        return self.shape.spec(sensors)

    def mismatch(self, sensors: Sequence[SensorSpec]) -> str | None:
        cameras = BehaviorSpec(tuple(sensors)).cameras
        if reason := self.shape.mismatch(sensors):
            return reason
        # A model's weights may fit several sizes of camera, but it runs on one.
        if self.original and cameras != self.cameras:
            return f"its cameras are {format_sensors([*map(SensorSpec, self.cameras or ())])}"
        return None

    @property
    def sensor_kinds(self) -> set[str]:
        present = {"vector": self.shape.vector_size != 0, "image": bool(self.shape.channels)}
        return {kind for kind in present if present[kind]}

    def weights_for(self, sensors: Sequence[SensorSpec]) -> Weights:
        if self.shape.is_joint and len(sensors) == 1:
            return rename_joint_encoder(self.weights, camera_stack(0))
        return self.weights

    def why_not_trainable(self, sensors: Sequence[SensorSpec]) -> str | None:
        if self.spec(()).is_before_0_4:
            return "it is from before ML-Agents 0.4, whose networks no trainer has"
        if self.shape.is_joint and (BehaviorSpec(tuple(sensors)).vector_size or self.shape.channels[1:]):
            return "it joins its sensors before the first dense layer, as only SAC up to 0.14 did"
        return None

    def likely_sensors(self) -> Sequence[SensorSpec] | None:
        return self.sensors or (None if self.cameras is None else self.shape.sensors_with(self.cameras))

    def assume_sensors(self) -> Sequence[SensorSpec]:
        shape, sensors = self.shape, self.likely_sensors()
        if sensors is None:
            example = [f"84x84x{channels or 3}" for channels in shape.channels]
            example += [str(shape.vector_size)] if shape.vector_size else []
            raise InputError(
                f"{self.path} reads {len(shape.channels)} camera(s), whose height and width its weights do "
                f"not tell. List the agent's sensors in order, such as --sensors {','.join(example)}"
            )
        if not sensors[-1].is_camera:
            logger.warning(
                "Assuming %sone vector sensor of %d values (--sensors %s). If the agent's sensors differ, "
                "list them in its order with --sensors: from package 2.0, each is an input of its own.",
                "the cameras come first, then " if shape.channels else "",
                sensors[-1].shape[0],
                format_sensors(sensors),
            )
        return sensors

    def details(self) -> dict[str, Any]:
        shape = self.shape
        details: dict[str, Any] = {"vector_size": shape.vector_size, "cameras": len(shape.channels)}
        if shape.channels and not self.sensors and (sensors := self.likely_sensors()):
            details["sensors"] = format_sensors(sensors)
        # Up to 0.14, the setting also counted the memories of SAC's critics and of continuous PPO's.
        if (configured := int(self.weights.get("memory_size", np.zeros(())))) > shape.memory_size:
            details["memory_size_with_critics"] = configured
        return details
