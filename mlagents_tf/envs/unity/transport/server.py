"""A gRPC server on loopback, with the one method that players call."""

import selectors
import socket
import time
from collections import deque
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from mlagents_tf.core.errors import PlayerError
from mlagents_tf.envs.unity.transport.event_loop import EventLoop
from mlagents_tf.envs.unity.transport.http2 import Request, ServerSide, WireError, header_block
from mlagents_tf.envs.unity.wire.messages import MAX_MESSAGE_BYTES, METHOD

_METHOD = METHOD.encode()
_PREFIX_BYTES = 5
"""Before a message: 0 for "not compressed", and its length."""
_HEADERS = header_block((":status", "200"), ("content-type", "application/grpc"))
_OK = header_block(("grpc-status", "0"))
_UNIMPLEMENTED = header_block(("grpc-status", "12"), ("grpc-message", "This is an ML-Agents trainer."))
_READ_BYTES = 2**18


class Call(NamedTuple):
    """A request whose sender is waiting for the answer."""

    client: socket.socket
    stream: int
    request: bytes


def _prefix(size: int) -> bytes:
    return size.to_bytes(_PREFIX_BYTES)


class Server:
    """For one player. Its `calls` fill up as the event loop runs."""

    def __init__(self, events: EventLoop, port: int) -> None:
        self.port = port
        self.calls: deque[Call] = deque()
        self.broken = False
        """A request or an answer did not get through."""
        self.last_active = time.monotonic()
        self._events = events
        self._listeners: list[socket.socket] = []
        self._clients: dict[socket.socket, ServerSide] = {}
        self._buffer = memoryview(bytearray(_READ_BYTES))
        try:
            for family, host in _loopbacks():
                self._listen(socket.create_server((host, port), family=family))
        except OSError:
            self.close()
            raise PlayerError(
                f"Port {port} is already in use, or not open to this user. "
                "Stop the trainer that holds it or, with a build, choose another with --base-port."
            ) from None

    @property
    def is_answering(self) -> bool:
        with self._events.lock:
            return any(side.is_responding or side.outgoing for side in self._clients.values())

    def answer(self, call: Call, reply: bytes) -> None:
        with self._events.lock:
            side = self._clients.get(call.client)
            is_open = side is not None and side.respond(
                call.stream, _HEADERS, _prefix(len(reply)) + reply, _OK
            )
            self.broken |= not (is_open and self._write(call.client))
            self.last_active = time.monotonic()

    def close(self) -> None:
        with self._events.lock:
            self.calls.clear()
            for each in (*self._listeners, *self._clients):
                self._discard(each)
            self._listeners.clear()
            self._clients.clear()

    def _listen(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        with self._events.lock:
            self._listeners.append(listener)
            self._events.selector.register(listener, selectors.EVENT_READ, partial(self._accept, listener))

    def _accept(self, listener: socket.socket, events: int) -> None:
        with suppress(OSError):  # The client has already disconnected.
            client, _ = listener.accept()
            self._clients[client] = ServerSide(_PREFIX_BYTES + MAX_MESSAGE_BYTES)
            client.setblocking(False)
            self._events.selector.register(client, selectors.EVENT_READ, partial(self._serve, client))
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._write(client)

    def _serve(self, client: socket.socket, events: int) -> None:
        side = self._clients[client]
        try:
            if not (size := client.recv_into(self._buffer)):
                raise ConnectionResetError
            for request in side.receive(self._buffer[:size]):
                self._take(client, request)
        except BlockingIOError:
            pass
        except (OSError, WireError):
            self._hang_up(client)
            return
        if side.is_receiving:
            self.last_active = time.monotonic()
        self.broken |= side.has_lost_request
        self._write(client)

    def _take(self, client: socket.socket, request: Request) -> None:
        body = memoryview(request.body)
        message = body[_PREFIX_BYTES:]
        if request.path == _METHOD and body[:_PREFIX_BYTES] == _prefix(len(message)):
            self.last_active = time.monotonic()
            self.calls.append(Call(client, request.stream, bytes(message)))
        else:
            self.broken |= request.path == _METHOD
            self._clients[client].respond(request.stream, _HEADERS, b"", _UNIMPLEMENTED)

    def _write(self, client: socket.socket) -> bool:
        """Send what the socket takes, and the rest when it has room. False if the client has gone."""
        outgoing = self._clients[client].outgoing
        try:
            if outgoing:
                del outgoing[: client.send(outgoing)]
        except BlockingIOError:
            pass
        except OSError:
            self._hang_up(client)
            return False
        selector = self._events.selector
        wanted = selectors.EVENT_READ | (selectors.EVENT_WRITE if outgoing else 0)
        if (key := selector.get_key(client)).events != wanted:
            selector.modify(client, wanted, key.data)
        return True

    def _hang_up(self, client: socket.socket) -> None:
        """Only a client lost in mid-call is a fault. Another may be a port scan, or a refused player."""
        self._discard(client)
        side = self._clients.pop(client)
        self.broken |= side.is_receiving or side.is_responding or side.has_lost_request

    def _discard(self, each: socket.socket) -> None:
        with suppress(KeyError, ValueError):  # Ctrl-C can come between any two lines.
            self._events.selector.unregister(each)
        each.close()


def _loopbacks() -> list[tuple[socket.AddressFamily, str]]:
    """A player dials `localhost`, which can be either address."""
    hosts = [(socket.AF_INET, "127.0.0.1")]
    with suppress(OSError), socket.socket(socket.AF_INET6) as probe:
        probe.bind(("::1", 0))
        hosts.append((socket.AF_INET6, "::1"))
    return hosts
