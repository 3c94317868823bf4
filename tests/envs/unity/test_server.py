"""The server on real sockets, against gRPC's own client."""

import os
import socket
import time
from contextlib import ExitStack, closing

import grpc
import pytest

from mlagents_tf.envs.unity.transport import event_loop
from mlagents_tf.envs.unity.transport.event_loop import EventLoop
from mlagents_tf.envs.unity.transport.server import Server
from mlagents_tf.envs.unity.wire.messages import METHOD
from tests.envs.unity.players import free_ports


@pytest.fixture
def served():
    with ExitStack() as stack:
        events = stack.enter_context(closing(EventLoop(polls=True)))
        server = stack.enter_context(closing(Server(events, free_ports())))
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
        yield events, server, stack.enter_context(grpc.insecure_channel(f"127.0.0.1:{server.port}", options))


def handle_until(events, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        events.handle_next(0.01)


def test_an_answer_larger_than_every_buffer_arrives(served):
    events, server, channel = served
    request, reply = os.urandom(3_000_000), os.urandom(30_000_000)
    call = channel.unary_unary(METHOD).future(request, timeout=60)
    handle_until(events, lambda: server.calls)
    assert server.calls[0].request == request

    server.answer(server.calls.pop(), reply)
    assert server.is_answering
    handle_until(events, call.done)
    assert call.result() == reply
    assert not (server.is_answering or server.broken)


def test_a_player_connects_while_the_trainer_is_busy(served):
    _, server, channel = served
    grpc.channel_ready_future(channel).result(60)

    assert not server.broken


def test_strangers_are_turned_away_and_break_nothing(served):
    events, server, channel = served
    other = channel.unary_unary("/some.Other/Method").future(b"", timeout=60)
    handle_until(events, other.done)
    assert other.code() == grpc.StatusCode.UNIMPLEMENTED
    socket.create_connection(("127.0.0.1", server.port)).close()
    with socket.create_connection(("127.0.0.1", server.port), 60) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        while browser.recv(1000):
            pass

    call = channel.unary_unary(METHOD).future(b"hello", timeout=60)
    handle_until(events, lambda: server.calls)
    server.answer(server.calls.pop(), b"welcome")
    assert call.result() == b"welcome"
    assert not (server.calls or server.broken)


def test_a_compressed_call_is_refused_and_never_read_as_a_message(served):
    events, server, channel = served
    call = channel.unary_unary(METHOD).future(bytes(10_000), timeout=60, compression=grpc.Compression.Gzip)
    handle_until(events, call.done)

    assert call.code() == grpc.StatusCode.UNIMPLEMENTED
    assert server.broken
    assert not server.calls


@pytest.mark.skipif(not hasattr(os, "sched_yield"), reason="no polling here")
def test_a_slow_player_is_polled_for_ever_less_often(served, monkeypatch):
    events, _, _ = served
    monkeypatch.setattr(event_loop, "_POLL_SECONDS", 1e-6)
    timeouts = []
    with events.lock, monkeypatch.context() as patch:
        patch.setattr(events.selector, "select", lambda seconds: timeouts.append(seconds) or [])
        polled = []
        for wait in range(40):
            timeouts.clear()
            events.handle_next(1)
            polled += [wait] if 0 in timeouts else []

    assert polled == [0, 2, 6, 14, 30]
