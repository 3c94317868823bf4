"""Serialised observations to arrays, one sensor at a time, for all agents at once."""

import math
from collections.abc import Sequence

import numpy as np
from google.protobuf.message import DecodeError

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import SensorSpec
from mlagents_tf.envs.unity.wire import images
from mlagents_tf.envs.unity.wire.messages import (
    GOAL_SIGNAL,
    PNG,
    UNCOMPRESSED,
    Message,
    Observation,
    floats_head,
)

MAX_OBSERVATION_VALUES = 2**26
"""A 4096 x 4096 image of four channels."""
MAX_CHANNELS = 4096
MAX_COLUMN_VALUES = 2**32
"""One sensor over a whole message or demonstration. A few bytes of PNG can stand for a huge image."""
_BATCH_BYTES = 2**20
VECTOR, ENTITIES, CHANNELS_LAST, CHANNELS_FIRST = [1], [4, 1], [2, 2, 1], [1, 2, 2]
"""Values of `dimension_properties`."""
_STACKING_BUG = (
    ". This is a bug of Unity's before package 4.1.0: a stacked sensor of more than 3 channels pads its "
    "empty frames with too few PNG files. Set the sensor's Compression to None or its Observation Stacks to "
    "1, or update the package"
)


class SensorError(Exception):
    """An observation cannot be read. The caller knows whose row it is."""

    def __init__(self, row: int, sensor: str, problem: object) -> None:
        super().__init__(f"{sensor}: {problem}")
        self.row = row


def open_sensor(
    owner: str, index: int, first: bytes, *, channels_first: bool, declared_order: bool, exact: bool
) -> "FloatReader | PngReader":
    """A reader for the observations that are like `first`.

    Args:
        owner: the behavior or file, for messages.
        index: the sensor's place in its agent.
        first: a serialised Observation.
        channels_first: the layout to assume where the observation does not tell.
        declared_order: uncompressed values follow their shape. If not, they are channels last.
        exact: keep means of compressed channels as float32, rather than round them.
    """
    label = f"sensor {index}"
    try:
        observation = Observation.FromString(first)
        label += f" ({observation.name})" if observation.name else ""
        shape = tuple(observation.shape)
        if len(shape) == 2 and observation.dimension_properties[:] != ENTITIES:
            raise InputError(
                f"{owner}: {label} has shape {shape}, but is not a BufferSensor: its dimension properties "
                f"are {observation.dimension_properties[:]}, not {ENTITIES}. "
                "Replace it with a vector, ray, grid, camera or buffer sensor."
            )
        _check_shape(shape)
        if observation.compression == UNCOMPRESSED:
            return FloatReader(label, observation, first, channels_first, declared_order)
        if observation.compression == PNG and len(shape) == 3:
            return PngReader(label, observation, channels_first, exact)
        raise ValueError(f"compression type {observation.compression} is unknown for shape {shape}")
    except (ValueError, DecodeError) as problem:
        raise SensorError(0, label, problem) from None


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) not in (1, 2, 3) or min(shape) < (1 if len(shape) == 3 else 0):
        raise ValueError(f"its shape {shape} is not that of a vector, a buffer sensor or an image")
    if math.prod(shape) > MAX_OBSERVATION_VALUES:
        raise ValueError(f"its shape {shape} is past the limit of {MAX_OBSERVATION_VALUES:,} values")


def _is_channels_first(observation: Message, default: bool) -> bool:
    shape = tuple(observation.shape)
    if len(shape) != 3:
        return False
    if observation.compression == PNG:
        size = images.png_size(observation.png)
        if (size == shape[1:]) != (size == shape[:2]):
            return size == shape[1:]
    properties = list(observation.dimension_properties)
    return properties == CHANNELS_FIRST if properties in (CHANNELS_FIRST, CHANNELS_LAST) else default


class _Reader:
    def __init__(self, label: str, observation: Message, channels_first: bool) -> None:
        self._label = label
        self._wire_shape = shape = list(observation.shape)
        self._compression = observation.compression
        self._channels_first = _is_channels_first(observation, channels_first)
        self.spec = SensorSpec(
            tuple(shape[1:] + shape[:1] if self._channels_first else shape),
            observation.name,
            uncompressed=len(shape) == 3 and self._compression == UNCOMPRESSED,
            is_goal=observation.observation_type == GOAL_SIGNAL,
        )

    def _parse(self, blob: bytes) -> Message:
        observation = Observation.FromString(blob)
        if observation.shape[:] != self._wire_shape:
            raise ValueError(
                f"its shape changed from {tuple(self._wire_shape)} to {tuple(observation.shape)}"
            )
        if observation.compression != self._compression:
            raise ValueError("its compression type changed")
        return observation


class FloatReader(_Reader):
    """Every observation of a sensor has the same bytes around its values, so they are sliced, not parsed."""

    def __init__(
        self, label: str, observation: Message, first: bytes, channels_first: bool, declared_order: bool
    ) -> None:
        super().__init__(label, observation, channels_first)
        self._transposes = self._channels_first and declared_order
        self._count = math.prod(self._wire_shape)
        self._frame = self._find_frame(first, self._values(first))

    def read(self, blobs: Sequence[bytes]) -> np.ndarray:
        """[n, *spec.shape] float32."""
        payloads = self._slice(blobs)
        if len(payloads) != len(blobs):
            payloads = [self._row(row, blob) for row, blob in enumerate(blobs)]
        column = np.frombuffer(bytearray().join(payloads), "<f4")
        if self._transposes:
            return np.ascontiguousarray(column.reshape(len(blobs), *self._wire_shape).transpose(0, 2, 3, 1))
        return column.reshape(len(blobs), *self.spec.shape)

    def _slice(self, blobs: Sequence[bytes]) -> list[bytes]:
        if self._frame is None:
            return []
        head, tail = self._frame
        start, stop = len(head), len(head) + 4 * self._count
        size = stop + len(tail)
        return [b[start:stop] for b in blobs if len(b) == size and b[:start] == head and b[stop:] == tail]

    def _row(self, row: int, blob: bytes) -> bytes:
        try:
            return self._values(blob)
        except (ValueError, DecodeError) as problem:
            raise SensorError(row, self._label, problem) from None

    def _values(self, blob: bytes) -> bytes:
        values = self._parse(blob).floats.items
        if len(values) != self._count:
            raise ValueError(f"it holds {len(values)} values, but its shape is {tuple(self._wire_shape)}")
        return np.array(values[:], "<f4").tobytes()

    def _find_frame(self, blob: bytes, values: bytes) -> tuple[bytes, bytes] | None:
        """The bytes before and after the values, if they are packed in one run."""
        if not values:
            return blob, b""
        head, marker, rest = blob.partition(floats_head(self._count))
        head, tail = head + marker, rest[len(values) :]
        probe = np.where(np.frombuffer(values, "<f4") == 1, 2, 1).astype("<f4").tobytes()  # All differ.
        try:  # The marker could also be part of another field, so the parser has the last word.
            return (head, tail) if marker and self._values(head + probe + tail) == probe else None
        except (ValueError, DecodeError):
            return None


class PngReader(_Reader):
    def __init__(self, label: str, observation: Message, channels_first: bool, exact: bool) -> None:
        super().__init__(label, observation, channels_first)
        self._mapping = list(observation.channel_mapping)
        if max(self.spec.shape[2], len(self._mapping)) > MAX_CHANNELS:
            raise ValueError(f"it is past the limit of {MAX_CHANNELS} channels")
        self._sources = images.channel_sources(self.spec.shape[2], self._mapping)
        self._files = max(max(group) for group in self._sources) // 3 + 1
        self._exact = exact

    def read(self, blobs: Sequence[bytes]) -> np.ndarray:
        """[n, height, width, channels] uint8, or float32 for exact means."""
        height, width, _ = self.spec.shape
        if len(blobs) * self._files * height * width * 3 > MAX_COLUMN_VALUES:
            problem = f"its {len(blobs):,} images are past the limit of {MAX_COLUMN_VALUES:,} values"
            raise SensorError(0, self._label, problem)
        files = np.empty((len(blobs), self._files, height, width, 3), np.uint8)
        batch = 1 + _BATCH_BYTES // files[0].nbytes
        for first in range(0, len(blobs), batch):
            rows = range(first, min(first + batch, len(blobs)))
            pictures = [picture for row in rows for picture in self._inflate(row, blobs[row])]
            files[first : rows.stop] = images.unfilter(pictures, height, width).reshape(-1, *files.shape[1:])
        decoded = files.transpose(0, 2, 3, 1, 4).reshape(len(blobs), height, width, 3 * self._files)
        return images.mix_channels(decoded, self._sources, self._exact)

    def _inflate(self, row: int, blob: bytes) -> list[bytes]:
        height, width, _ = self.spec.shape
        try:
            return [images.inflate_png(file, stream, height, width) for file, stream in self._pngs(blob)]
        except (ValueError, DecodeError) as problem:
            raise SensorError(row, self._label, problem) from None

    def _pngs(self, blob: bytes) -> list[tuple[bytes, bytes]]:
        observation = self._parse(blob)
        if observation.channel_mapping[:] != self._mapping:
            raise ValueError("its channel mapping changed")
        pngs = list(images.split_pngs(observation.png))
        if len(pngs) < self._files:
            problem = f"it holds {len(pngs)} PNG files, but its channels need {self._files}"
            # An empty frame is one file, where a real one is two or more: so two files of four, at the least.
            raise ValueError(problem + (_STACKING_BUG if len(pngs) >= 2 and self._files >= 4 else ""))
        return pngs[: self._files]


class ObservationReader:
    """All the sensors of one behavior."""

    def __init__(
        self,
        owner: str,
        first: Sequence[bytes],
        *,
        channels_first: bool,
        declared_order: bool = True,
        exact: bool = False,
    ) -> None:
        self._readers = [
            open_sensor(
                owner, index, blob, channels_first=channels_first, declared_order=declared_order, exact=exact
            )
            for index, blob in enumerate(first)
        ]
        self.sensors = tuple(reader.spec for reader in self._readers)

    def read(self, agents: Sequence[Sequence[bytes]]) -> tuple[np.ndarray, ...]:
        """[n, *shape] for each sensor, from each agent's serialised observations."""
        expected = len(self._readers)
        for row, blobs in enumerate(agents):
            if len(blobs) != expected:
                raise SensorError(row, "sensors", f"their number changed from {expected} to {len(blobs)}")
        return tuple(reader.read(blobs) for reader, blobs in zip(self._readers, zip(*agents)))
