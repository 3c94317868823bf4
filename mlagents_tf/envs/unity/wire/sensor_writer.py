"""Arrays to serialised observations, as a player or a recorder writes them."""

import math
from collections.abc import Sequence

import numpy as np

from mlagents_tf.core.types import SensorSpec, pixels
from mlagents_tf.envs.unity.wire.images import encode_pngs
from mlagents_tf.envs.unity.wire.messages import GOAL_SIGNAL, PNG, Observation, delimited, floats_head
from mlagents_tf.envs.unity.wire.sensors import CHANNELS_FIRST, CHANNELS_LAST, ENTITIES, VECTOR

_PROPERTIES = {"vector": VECTOR, "entities": ENTITIES, "image": CHANNELS_LAST}


class ObservationWriter:
    """All the sensors of one behavior. A uint8 camera is compressed, and any other is sent as floats.

    Args:
        sensors: in the agent's order.
        channels_first: the layout of Unity package 3.0 and later.
        declared_order: whether uncompressed values follow that layout too, as only after package 4.0.0.
        stacked_png: whether the reader takes images of other than 1 or 3 channels compressed.
        described: whether to send names, dimension properties and observation types.
    """

    def __init__(
        self,
        sensors: Sequence[SensorSpec],
        *,
        channels_first: bool = False,
        declared_order: bool = True,
        stacked_png: bool = True,
        described: bool = True,
    ) -> None:
        self._sensors = sensors
        self._channels_first = channels_first
        self._transposes = channels_first and declared_order
        self._stacked_png = stacked_png
        self._heads = [self._head(sensor, described) for sensor in sensors]
        self._float_heads = [
            head + floats_head(math.prod(sensor.shape)) for head, sensor in zip(self._heads, sensors)
        ]

    def write(self, observations: Sequence[np.ndarray]) -> list[tuple[bytes, ...]]:
        """Each agent's serialised observations, from an [n, ...] array for each sensor."""
        columns = [
            self._camera(index, column) if sensor.is_camera else self._floats(index, column)
            for index, (sensor, column) in enumerate(zip(self._sensors, observations))
        ]
        return list(zip(*columns))

    def _head(self, sensor: SensorSpec, described: bool) -> bytes:
        shape, properties = sensor.shape, _PROPERTIES[sensor.kind]
        if sensor.is_camera and self._channels_first:
            shape, properties = (shape[2], *shape[:2]), CHANNELS_FIRST
        observation = Observation(shape=shape)
        if described:
            observation.name, observation.dimension_properties[:] = sensor.name, properties
            if sensor.is_goal:
                observation.observation_type = GOAL_SIGNAL
        return observation.SerializeToString()

    def _floats(self, index: int, column: np.ndarray) -> list[bytes]:
        head, data = self._float_heads[index], column.astype("<f4", copy=False).tobytes()
        size = len(data) // len(column)
        return [head + data[row * size : (row + 1) * size] for row in range(len(column))]

    def _camera(self, index: int, column: np.ndarray) -> list[bytes]:
        if column.dtype == np.uint8 and (self._stacked_png or column.shape[3] in (1, 3)):
            head = self._heads[index] + Observation(compression=PNG).SerializeToString()
            return [head + delimited(3, encode_pngs(image)) for image in column]
        column = pixels(column)
        return self._floats(index, column.transpose(0, 3, 1, 2) if self._transposes else column)
