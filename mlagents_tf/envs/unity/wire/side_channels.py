"""Side channels: engine settings and environment parameters to the player, statistics back."""

import struct
from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple
from uuid import UUID

import numpy as np

from mlagents_tf.config.schema import EngineSettings
from mlagents_tf.core.types import Sampler, Statistic
from mlagents_tf.envs.unity.wire.versions import Protocol

_AGGREGATIONS: Final = ("mean", "latest", "sum", "histogram")
_SAMPLERS = ("uniform", "gaussian", "multirangeuniform")
_CONSTANT, _SAMPLED = 0, 1


class _Channel(NamedTuple):
    uuid: str
    number: int = 0
    """Its name before 0.15, if it existed."""

    def address(self, protocol: Protocol) -> bytes:
        return struct.pack("<i", self.number) if protocol.numbers_channels else UUID(self.uuid).bytes_le

    def record(self, protocol: Protocol, payload: bytes) -> bytes:
        return self.address(protocol) + _sized(payload)

    def payloads(self, protocol: Protocol, data: bytes) -> Iterator["_Cursor"]:
        """This channel's records in `data`. Other channels' are skipped."""
        address, records = self.address(protocol), _Cursor(data)
        while not records.finished:
            name, payload = records.take(len(address)), records.sized()
            if name == address:
                yield _Cursor(payload)


_ENGINE = _Channel("e951342c-4f7e-11ea-b238-784f4387d1f7", 2)
_FLOAT_PROPERTIES = _Channel("60ccf7d0-4f7e-11ea-b238-784f4387d1f7", 1)
_PARAMETERS = _Channel("534c891e-810f-11ea-a9d0-822485860400")
_STATISTICS = _Channel("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")


class _Cursor:
    """Reads little-endian values in turn. Raises ValueError past the end."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    @property
    def finished(self) -> bool:
        return self._position == len(self._data)

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self._data) - self._position:
            raise ValueError("a side channel record is cut short")
        self._position += count
        return self._data[self._position - count : self._position]

    def integer(self) -> int:
        return int.from_bytes(self.take(4), "little", signed=True)

    def floats(self, count: int) -> tuple[float, ...]:
        data = self.take(4 * count)
        return struct.unpack(f"<{count}f", data)

    def sized(self) -> bytes:
        return self.take(self.integer())

    def text(self) -> str:
        return self.sized().decode("utf-8", "replace")


def _sized(payload: bytes) -> bytes:
    return struct.pack("<i", len(payload)) + payload


def _floats(*values: float) -> bytes:
    with np.errstate(over="ignore"):  # Too large for a float32 is infinite, as it would be in C#.
        return np.array(values, "<f4").tobytes()


def write_engine(protocol: Protocol, engine: EngineSettings) -> bytes:
    settings = [
        struct.pack("<ii", engine.width, engine.height),
        struct.pack("<i", engine.quality_level),
        _floats(engine.time_scale),
        struct.pack("<i", engine.target_frame_rate),
    ]
    if protocol.is_legacy:
        return _ENGINE.record(protocol, b"".join(settings))
    settings.append(struct.pack("<i", engine.capture_frame_rate))
    return b"".join(
        _ENGINE.record(protocol, struct.pack("<i", tag) + value) for tag, value in enumerate(settings)
    )


def write_parameters(protocol: Protocol, parameters: Mapping[str, Sampler]) -> bytes:
    """Unless the protocol `has_samplers`, every parameter must be a constant."""
    channel = _FLOAT_PROPERTIES if protocol.is_legacy else _PARAMETERS
    return b"".join(
        channel.record(protocol, _sized(key.encode()) + _write_sampler(protocol, sampler))
        for key, sampler in parameters.items()
    )


def _write_sampler(protocol: Protocol, sampler: Sampler) -> bytes:
    values = _floats(*sampler.values)
    if sampler.kind == "constant":
        return values if protocol.is_legacy else struct.pack("<i", _CONSTANT) + values
    count = struct.pack("<i", len(sampler.values)) if sampler.kind == "multirangeuniform" else b""
    return struct.pack("<iii", _SAMPLED, sampler.seed % 2**31, _SAMPLERS.index(sampler.kind)) + count + values


def read_parameters(protocol: Protocol, data: bytes) -> dict[str, Sampler]:
    """Raises ValueError if `data` is malformed."""
    channel = _FLOAT_PROPERTIES if protocol.is_legacy else _PARAMETERS
    return {each.text(): _read_sampler(protocol, each) for each in channel.payloads(protocol, data)}


def _read_sampler(protocol: Protocol, payload: _Cursor) -> Sampler:
    if protocol.is_legacy or payload.integer() == _CONSTANT:
        return Sampler("constant", payload.floats(1))
    seed, kind = payload.integer() % 2**31, payload.integer()
    match kind:
        case 0:
            return Sampler("uniform", payload.floats(2), seed)
        case 1:
            return Sampler("gaussian", payload.floats(2), seed)
        case 2 if (count := payload.integer()) > 0 and count % 2 == 0:
            return Sampler("multirangeuniform", payload.floats(count), seed)
    raise ValueError(f"a sampler of type {kind} is unknown or malformed")


def write_statistics(protocol: Protocol, statistics: tuple[Statistic, ...]) -> bytes:
    """Nothing before 1.0.0. Before 1.4.0, sums and histograms go as averages."""
    if protocol.is_legacy:
        return b""
    known = _AGGREGATIONS if protocol.number >= (1, 4) else _AGGREGATIONS[:2]
    records = []
    for tag, value, aggregation in statistics:
        code = struct.pack("<i", known.index(aggregation) if aggregation in known else 0)
        records.append(_STATISTICS.record(protocol, _sized(tag.encode()) + _floats(value) + code))
    return b"".join(records)


def read_statistics(protocol: Protocol, data: bytes) -> list[Statistic]:
    """Raises ValueError if `data` is malformed. An unknown aggregation is an average."""
    if protocol.is_legacy:
        return []
    statistics = []
    for payload in _STATISTICS.payloads(protocol, data):
        tag, (value,), code = payload.text(), payload.floats(1), payload.integer()
        statistics.append(Statistic(tag, value, _AGGREGATIONS[code if 0 <= code < len(_AGGREGATIONS) else 0]))
    return statistics
