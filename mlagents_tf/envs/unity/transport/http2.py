"""The server's side of one HTTP/2 connection (RFC 9113), as bytes in and bytes out.

It is the part that a gRPC client needs: whole requests, each with one response. grpcio's own server passes
each exchange through three threads, which is a tenth or more of a small network's step.
"""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

import hpack

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_HEAD = struct.Struct(">IBI")
"""The length and the kind in one word, the flags, and the stream."""
_SETTING = struct.Struct(">HI")
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW_UPDATE, _CONTINUATION = 0, 1, 3, 4, 6, 8, 9
_END_STREAM, _ACK, _END_HEADERS, _PADDED, _PRIORITY = 1, 1, 4, 8, 32
_MAX_STREAMS, _INITIAL_WINDOW, _MAX_FRAME = 3, 4, 5
_DEFAULT_WINDOW, _DEFAULT_FRAME = 2**16 - 1, 2**14
_WORD = 2**31 - 1

WINDOW = 2**30
"""What a connection may send us before we renew it."""
_STREAM_WINDOW = 2**30
"""What a stream may send us. It is never renewed, so it must exceed the largest request."""
_FRAME_BYTES = 2**20
_HEADER_BYTES = 2**16
_STREAMS = 16


class WireError(Exception):
    """The client broke the protocol or a limit, and the connection must be closed."""


class Request(NamedTuple):
    stream: int
    path: bytes
    body: bytearray


@dataclass(slots=True)
class _Stream:
    path: bytes
    body: bytearray | None = field(default_factory=bytearray)
    """None once the request is whole."""
    credit: int = 0
    """What we may send, beyond the client's initial window."""


def header_block(*headers: tuple[str, str]) -> bytes:
    """Valid in any response, as it uses no table."""
    encoder = hpack.Encoder()
    encoder.header_table_size = 0
    return encoder.encode([hpack.NeverIndexedHeaderTuple(*header) for header in headers], huffman=False)


def _frame(kind: int, flags: int, stream: int, payload: bytes | memoryview = b"") -> bytes:
    return _HEAD.pack(len(payload) << 8 | kind, flags, stream) + payload


def _window_update(size: int) -> bytes:
    return _frame(_WINDOW_UPDATE, 0, 0, size.to_bytes(4))


def _unpadded(flags: int, payload: bytearray) -> bytearray:
    if not flags & _PADDED:
        return payload
    if not payload or payload[0] >= len(payload):
        raise WireError("a frame is shorter than its padding")
    return payload[1 : len(payload) - payload[0]]


class _PathReader:
    """Every call has the same headers, so a block that left the table as it was is not decoded again."""

    def __init__(self) -> None:
        self._decoder = hpack.Decoder(_HEADER_BYTES)
        self._repeatable: bytes | None = None
        self._path = b""

    def read(self, block: bytes) -> bytes:
        if block != self._repeatable:
            table = self._decoder.header_table.dynamic_entries
            before = list(table)
            try:
                headers = self._decoder.decode(block, raw=True)
            except hpack.HPACKError as error:
                raise WireError("its headers cannot be decoded") from error
            self._path = next((bytes(value) for name, value in headers if name == b":path"), b"")
            self._repeatable = block if list(table) == before else None
        return self._path


class ServerSide:
    """Feed it to `receive`, and write out whatever `outgoing` holds, deleting what was written."""

    def __init__(self, max_body_bytes: int) -> None:
        settings = (_MAX_STREAMS, _STREAMS), (_INITIAL_WINDOW, _STREAM_WINDOW), (_MAX_FRAME, _FRAME_BYTES)
        self.outgoing = bytearray(_frame(_SETTINGS, 0, 0, b"".join(_SETTING.pack(*s) for s in settings)))
        self.outgoing += _window_update(WINDOW - _DEFAULT_WINDOW)
        self.has_lost_request = False
        """The client gave up a request before it was whole."""
        self._max_body_bytes = max_body_bytes
        self._incoming, self._has_preface = bytearray(), False
        self._paths = _PathReader()
        self._block: tuple[int, int, bytearray] | None = None  # The stream, flags and bytes of open headers.
        self._streams: dict[int, _Stream] = {}
        self._last_stream = self._received = 0
        self._unsent: dict[int, tuple[memoryview, bytes]] = {}  # The rest of a body, and its trailers.
        self._window = self._initial_window = _DEFAULT_WINDOW

    @property
    def is_receiving(self) -> bool:
        return any(stream.body is not None for stream in self._streams.values())

    @property
    def is_responding(self) -> bool:
        """A response waits for the client to widen its window."""
        return bool(self._unsent)

    def receive(self, data: bytes | memoryview) -> list[Request]:
        """The requests that `data` completes."""
        incoming, start, requests = self._incoming, 0, []
        incoming += data
        if not self._has_preface:
            if not _PREFACE.startswith(incoming[: len(_PREFACE)]):
                raise WireError("it does not speak HTTP/2")
            if len(incoming) < len(_PREFACE):
                return []
            start, self._has_preface = len(_PREFACE), True
        while start + _HEAD.size <= len(incoming):
            word, flags, stream = _HEAD.unpack_from(incoming, start)
            if word >> 8 > _FRAME_BYTES:
                raise WireError("a frame is too long")
            if (end := start + _HEAD.size + (word >> 8)) > len(incoming):
                break
            if request := self._take(word & 0xFF, flags, stream & _WORD, incoming[start + _HEAD.size : end]):
                requests.append(request)
            start = end
        del incoming[:start]
        if self._unsent:
            self._send_bodies()
        return requests

    def respond(self, stream: int, headers: bytes, body: bytes, trailers: bytes) -> bool:
        """False if the client has given up the request. Both blocks come from `header_block`."""
        if stream not in self._streams:
            return False
        self.outgoing += _frame(_HEADERS, _END_HEADERS, stream, headers)
        self._unsent[stream] = memoryview(body), trailers
        self._send_bodies()
        return True

    def _take(self, kind: int, flags: int, stream: int, payload: bytearray) -> Request | None:
        if (kind == _CONTINUATION) != (self._block is not None):
            raise WireError("a block of headers is broken up")
        if kind == _DATA:
            return self._take_data(flags, stream, payload)
        if kind in (_HEADERS, _CONTINUATION):
            return self._take_headers(flags, stream, payload)
        if kind == _WINDOW_UPDATE:
            size = int.from_bytes(payload) & _WORD
            if not stream:
                self._window += size
            elif stream in self._streams:
                self._streams[stream].credit += size
        elif kind == _PING and not flags & _ACK:
            self.outgoing += _frame(_PING, _ACK, 0, bytes(payload))
        elif kind == _SETTINGS and not flags & _ACK:
            if len(payload) % _SETTING.size:
                raise WireError("its settings are cut short")
            settings = dict(_SETTING.iter_unpack(payload))
            self._initial_window = settings.get(_INITIAL_WINDOW, self._initial_window)
            self.outgoing += _frame(_SETTINGS, _ACK, 0)
        elif kind == _RESET and stream in self._streams:
            self.has_lost_request |= self._streams.pop(stream).body is not None
            self._unsent.pop(stream, None)
        return None

    def _take_headers(self, flags: int, stream: int, payload: bytearray) -> Request | None:
        if self._block:
            self._block[2].extend(payload)
        else:
            self._block = stream, flags, _unpadded(flags, payload)[5 if flags & _PRIORITY else 0 :]
        stream, first_flags, block = self._block
        if len(block) > _HEADER_BYTES:
            raise WireError("its headers are too long")
        if not flags & _END_HEADERS:
            return None
        self._block, path = None, self._paths.read(bytes(block))
        if stream > self._last_stream:  # Otherwise they are trailers.
            if len(self._streams) >= _STREAMS:
                raise WireError("it has too many calls open")
            self._last_stream, self._streams[stream] = stream, _Stream(path)
        return self._add(stream, first_flags, bytearray())

    def _take_data(self, flags: int, stream: int, payload: bytearray) -> Request | None:
        self._received += len(payload)
        if self._received > WINDOW // 2:
            self.outgoing += _window_update(self._received)
            self._received = 0
        return self._add(stream, flags, _unpadded(flags, payload))

    def _add(self, number: int, flags: int, data: bytearray) -> Request | None:
        stream = self._streams.get(number)
        if stream is None or (body := stream.body) is None:
            return None
        body += data
        if len(body) > self._max_body_bytes:
            raise WireError("a request is too long")
        if not flags & _END_STREAM:
            return None
        stream.body = None
        return Request(number, stream.path, body)

    def _send_bodies(self) -> None:
        """As far as the client's windows allow."""
        for number, (body, trailers) in list(self._unsent.items()):
            stream = self._streams[number]
            while (
                size := min(len(body), _DEFAULT_FRAME, self._window, self._initial_window + stream.credit)
            ) > 0:
                self.outgoing += _frame(_DATA, 0, number, body[:size])
                body = body[size:]
                self._window -= size
                stream.credit -= size
            if body:
                self._unsent[number] = body, trailers
            else:
                self.outgoing += _frame(_HEADERS, _END_HEADERS | _END_STREAM, number, trailers)
                del self._unsent[number], self._streams[number]
