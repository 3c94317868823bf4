"""The transport's server on grpcio: what `benchmarks.latency` measures our own HTTP/2 server against."""

import selectors
import socket
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, NamedTuple

import grpc

from mlagents_tf.envs.unity.transport.event_loop import EventLoop
from mlagents_tf.envs.unity.wire.messages import MAX_MESSAGE_BYTES, METHOD


class Call(NamedTuple):
    request: bytes
    reply: SimpleQueue[bytes]


class GrpcioServer:
    """Has the interface of `transport.server.Server`. It does not notice a broken connection."""

    broken = is_answering = False

    def __init__(self, events: EventLoop, port: int) -> None:
        self.port = port
        self.calls: deque[Call] = deque()
        self.last_active = time.monotonic()
        self._events = events
        # grpcio's thread wakes the training thread through this pair.
        self._reader, self._writer = socket.socketpair()
        with events.lock:
            events.selector.register(self._reader, selectors.EVENT_READ, lambda _: self._reader.recv(64))
        _, service, method = METHOD.split("/")
        handlers = {method: grpc.unary_unary_rpc_method_handler(self._exchange)}
        self._server = grpc.server(
            ThreadPoolExecutor(1),
            [grpc.method_handlers_generic_handler(service, handlers)],
            options=[("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)],
        )
        self._server.add_insecure_port(f"localhost:{port}")
        self._server.start()

    def answer(self, call: Call, reply: bytes) -> None:
        self.last_active = time.monotonic()
        call.reply.put(reply)

    def close(self) -> None:
        while self.calls:
            self.answer(self.calls.popleft(), b"")
        self._server.stop(0)
        with self._events.lock:
            self._events.selector.unregister(self._reader)
        self._reader.close()
        self._writer.close()

    def _exchange(self, request: bytes, context: Any) -> bytes:
        call = Call(request, SimpleQueue())
        self.calls.append(call)
        self._writer.send(b"\0")
        return call.reply.get()
