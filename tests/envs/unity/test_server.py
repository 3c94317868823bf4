"""A port on real sockets, against gRPC's own client."""

import os
import socket
import time
from contextlib import ExitStack, closing

import grpc
import pytest

from mlagents_tf.envs.unity.transport import events as waiting
from mlagents_tf.envs.unity.transport.events import Events
from mlagents_tf.envs.unity.transport.server import Port
from mlagents_tf.envs.unity.wire.messages import METHOD
from tests.envs.unity.players import free_ports


@pytest.fixture
def served():
    with ExitStack() as stack:
        events = stack.enter_context(closing(Events(polls=True)))
        port = stack.enter_context(closing(Port(events, free_ports())))
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
        yield events, port, stack.enter_context(grpc.insecure_channel(f"127.0.0.1:{port.number}", options))


def handle_until(events, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        events.handle_next(0.01)


def test_an_answer_larger_than_every_buffer_arrives(served):
    events, port, channel = served
    request, reply = os.urandom(3_000_000), os.urandom(30_000_000)
    call = channel.unary_unary(METHOD).future(request, timeout=60)
    handle_until(events, lambda: port.calls)
    assert port.calls[0].request == request

    port.answer(port.calls.pop(), reply)
    assert port.is_answering
    handle_until(events, call.done)
    assert call.result() == reply
    assert not (port.is_answering or port.broken)


def test_a_player_connects_while_the_trainer_is_busy(served):
    _, port, channel = served
    grpc.channel_ready_future(channel).result(60)

    assert not port.broken


def test_strangers_are_turned_away_and_break_nothing(served):
    events, port, channel = served
    other = channel.unary_unary("/some.Other/Method").future(b"", timeout=60)
    handle_until(events, other.done)
    assert other.code() == grpc.StatusCode.UNIMPLEMENTED
    socket.create_connection(("127.0.0.1", port.number)).close()
    with socket.create_connection(("127.0.0.1", port.number), 60) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        while browser.recv(1000):
            pass

    call = channel.unary_unary(METHOD).future(b"hello", timeout=60)
    handle_until(events, lambda: port.calls)
    port.answer(port.calls.pop(), b"welcome")
    assert call.result() == b"welcome"
    assert not (port.calls or port.broken)


def test_a_compressed_call_is_refused_and_never_read_as_a_message(served):
    events, port, channel = served
    call = channel.unary_unary(METHOD).future(bytes(10_000), timeout=60, compression=grpc.Compression.Gzip)
    handle_until(events, call.done)

    assert call.code() == grpc.StatusCode.UNIMPLEMENTED
    assert port.broken
    assert not port.calls


@pytest.mark.skipif(not hasattr(os, "sched_yield"), reason="no polling here")
def test_a_slow_player_is_polled_for_ever_less_often(served, monkeypatch):
    events, _, _ = served
    monkeypatch.setattr(waiting, "_POLL_SECONDS", 1e-6)
    timeouts = []
    with events.lock, monkeypatch.context() as patch:
        patch.setattr(events.selector, "select", lambda seconds: timeouts.append(seconds) or [])
        polled = []
        for wait in range(40):
            timeouts.clear()
            events.handle_next(1)
            polled += [wait] if 0 in timeouts else []

    assert polled == [0, 2, 6, 14, 30]
