"""gRPC servers on loopback, driven by the thread that trains.

`grpc.server` passes each call between a polling thread and a pool, and its reply cannot leave until one of
them wins the interpreter lock from the trainer. This module uses the layer beneath it, grpcio's completion
queue: no Python thread runs, and a reply is on its way when `answer` returns. Only this file touches it.
"""

import socket
import time
from collections import deque
from functools import partial
from typing import Any, NamedTuple

from grpc._cython import cygrpc

from mlagents_tf.core.errors import PlayerError
from mlagents_tf.envs.unity.messages import MAX_MESSAGE_BYTES, METHOD

_OPTIONS = (
    (b"grpc.so_reuseport", 0),  # Otherwise two trainers share a port, and get each other's players.
    (b"grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    (b"grpc.optimization_target", b"latency"),
    (b"grpc.enable_channelz", 0),
    # A fixed window that fits a scene's cameras, in place of probing for one with pings.
    (b"grpc.http2.bdp_probe", 0),
    (b"grpc.http2.lookahead_bytes", 16 * 2**20),
)
_METHOD = METHOD.encode()
_NO_FLAGS = 0
_STOP_SECONDS = 0.5


class Call(NamedTuple):
    """A request whose sender is waiting for the answer."""

    handle: Any
    request: bytes


class Events:
    """The queue that any number of ports share, so that one wait serves them all."""

    def __init__(self) -> None:
        self.queue = cygrpc.CompletionQueue()

    def handle_next(self, seconds: float) -> bool:
        """Wait for one event and handle it. False if none came in time."""
        event = self.queue.poll(time.time() + seconds)
        if event.completion_type == cygrpc.CompletionType.queue_timeout:
            return False
        event.tag(event)
        return True


class Port:
    """One server. Its `calls` fill up while someone runs `Events.handle_next`."""

    def __init__(self, events: Events, number: int) -> None:
        self.number = number
        self.calls: deque[Call] = deque()
        self.broken = False
        """A request or an answer did not get through."""
        self.answers_in_flight = 0
        self.last_active = time.monotonic()
        self._events = events
        self._open, self._stopped = True, False
        self._server = cygrpc.Server(_OPTIONS, False)
        self._server.register_completion_queue(events.queue)
        bound = all(self._server.add_http2_port(f"{host}:{number}".encode()) for host in _loopbacks())
        self._server.start()
        if not bound:
            self.close()
            raise PlayerError(
                f"Port {number} is already in use, or not open to this user. "
                "Stop the trainer that holds it or, with a build, choose another with --base-port."
            )
        self._accept()

    def answer(self, call: Call, reply: bytes) -> None:
        operations = (
            cygrpc.ReceiveCloseOnServerOperation(_NO_FLAGS),
            cygrpc.SendInitialMetadataOperation(None, _NO_FLAGS),
            cygrpc.SendMessageOperation(reply, _NO_FLAGS),
            cygrpc.SendStatusFromServerOperation(None, cygrpc.StatusCode.ok, b"", _NO_FLAGS),
        )
        call.handle.start_server_batch(operations, self._on_answered)
        self.answers_in_flight += 1
        self.last_active = time.monotonic()

    def close(self) -> None:
        if not self._open:
            return
        self._open = False
        self.calls.clear()
        self._server.shutdown(self._events.queue, self._on_stopped)
        self._server.cancel_all_calls()
        # Bounded, because the traceback of an interrupt can keep a call alive. The port is free regardless.
        deadline = time.monotonic() + _STOP_SECONDS
        while not self._stopped and time.monotonic() < deadline:
            self._events.handle_next(0.02)

    def _accept(self) -> None:
        self._server.request_call(self._events.queue, self._events.queue, self._on_call)

    def _on_call(self, event: Any) -> None:
        if not (event.success and self._open):
            return
        if event.call_details.method == _METHOD:
            self.last_active = time.monotonic()
            receive = cygrpc.ReceiveMessageOperation(_NO_FLAGS)
            event.call.start_server_batch((receive,), partial(self._on_request, event.call))
        else:
            event.call.cancel(cygrpc.StatusCode.unimplemented, b"This is an ML-Agents trainer.")
        self._accept()

    def _on_request(self, handle: Any, event: Any) -> None:
        request = event.batch_operations[0].message()
        if request is None:
            self.broken = True
        elif self._open:
            self.calls.append(Call(handle, request))

    def _on_answered(self, event: Any) -> None:
        self.answers_in_flight -= 1
        if not event.success or event.batch_operations[0].cancelled():
            self.broken = True

    def _on_stopped(self, event: Any) -> None:
        self._stopped = True
        self._server.destroy()


def _loopbacks() -> list[str]:
    """A player dials `localhost`, which can be either address."""
    try:
        with socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::1", 0))
    except OSError:
        return ["127.0.0.1"]
    return ["127.0.0.1", "[::1]"]
