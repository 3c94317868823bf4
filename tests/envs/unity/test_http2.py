"""The server's side of HTTP/2, against the strict client of the `h2` library."""

import random
from collections import Counter

import pytest
from h2 import events
from h2.connection import H2Connection
from h2.settings import SettingCodes
from hyperframe.frame import ContinuationFrame, DataFrame, HeadersFrame

from mlagents_tf.envs.unity.transport import http2
from mlagents_tf.envs.unity.transport.http2 import ServerSide, WireError, header_block

HEADERS, TRAILERS = header_block((":status", "200")), header_block(("result", "fine"))


class Pair:
    """Both ends, with their bytes passed in pieces of random sizes."""

    def __init__(self, seed=0, limit=10**6):
        self.rng, self.server, self.client = random.Random(seed), ServerSide(limit), H2Connection()
        self.requests, self.events, self.sent = [], [], b""
        self.client.initiate_connection()
        self.exchange()

    def exchange(self):
        while (data := self.client.data_to_send()) or self.server.outgoing:
            self.sent += data
            while data:
                size = self.rng.choice([1, 7, 100, 50_000])
                self.requests += self.server.receive(data[:size])
                data = data[size:]
            for event in self.client.receive_data(bytes(self.server.outgoing)):
                self.events.append(event)
                if isinstance(event, events.DataReceived):
                    self.client.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            self.server.outgoing.clear()

    def open(self, path="/a", extra=(), **options):
        stream = self.client.get_next_available_stream_id()
        headers = [(":method", "POST"), (":scheme", "http"), (":authority", "localhost"), (":path", path)]
        self.client.send_headers(stream, [*headers, *extra], **options)
        return stream

    def call(self, body, padding=None, **options):
        stream = self.open(**options)
        for start in range(0, len(body), 9000):
            self.client.send_data(stream, body[start : start + 9000], pad_length=padding)
        self.client.end_stream(stream)
        self.exchange()
        return stream

    def seen(self, kind, stream):
        return [event for event in self.events if isinstance(event, kind) and event.stream_id == stream]

    def response(self, stream):
        assert [each.headers for each in self.seen(events.TrailersReceived, stream)] == [
            [(b"result", b"fine")]
        ]
        assert self.seen(events.StreamEnded, stream)
        return b"".join(event.data for event in self.seen(events.DataReceived, stream))


@pytest.mark.parametrize("seed", range(8))
def test_any_calls_arrive_and_are_answered_whole(seed):
    pair = Pair(seed)
    rng = pair.rng
    for _ in range(30):
        window = rng.choice([300, 65_535, 10**6])
        pair.client.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: window})
        body, reply = (rng.randbytes(rng.choice([0, 1, 500, 16_384, 70_000])) for _ in range(2))
        path = rng.choice(["/a", "/a", "/b", f"/{rng.random()}"])
        extra = [("filler", rng.randbytes(rng.choice([1, 2000])).hex())] if rng.random() < 0.2 else []
        priority = {"priority_weight": 3} if rng.random() < 0.3 else {}

        stream = pair.call(body, rng.choice([None, 0, 9]), path=path, extra=extra, **priority)
        assert pair.requests.pop() == (stream, path.encode(), body)
        assert pair.server.respond(stream, HEADERS, reply, TRAILERS)
        pair.exchange()

        assert pair.response(stream) == reply
        assert not (pair.requests or pair.server.is_receiving or pair.server.is_responding)


def test_the_same_block_is_decoded_again_if_it_changed_the_table():
    pair = Pair()
    add_a, add_b, name_second = b"\x44\x02/a", b"\x44\x02/b", b"\xbf"
    for stream, block in zip(range(1, 99, 2), [add_b, add_a, name_second, add_a, add_a, name_second]):
        frame = HeadersFrame(stream, block, flags=["END_HEADERS", "END_STREAM"])
        pair.requests += pair.server.receive(frame.serialize())

    assert [request.path for request in pair.requests] == [b"/b", b"/a", b"/b", b"/a", b"/a", b"/a"]


def test_headers_may_go_on_in_further_frames():
    frames = (
        HeadersFrame(1, b"\x44\x02", flags=["END_STREAM"]),
        ContinuationFrame(1, b"/a", flags=["END_HEADERS"]),
    )

    assert Pair().server.receive(b"".join(frame.serialize() for frame in frames)) == [(1, b"/a", b"")]


def test_a_long_run_never_uses_up_the_window(monkeypatch):
    monkeypatch.setattr(http2, "WINDOW", 100_000)
    pair = Pair()
    for _ in range(20):
        pair.server.respond(pair.call(bytes(40_000)), HEADERS, b"", TRAILERS)

    assert [len(request.body) for request in pair.requests] == [40_000] * 20


def test_a_ping_is_echoed():
    pair = Pair()
    pair.client.ping(b"12345678")
    pair.exchange()

    assert pair.events[-1].ping_data == b"12345678"


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_cancelled_call_cannot_be_answered(is_whole):
    pair = Pair()
    stream = pair.call(b"x") if is_whole else pair.open()
    pair.client.reset_stream(stream)
    pair.exchange()

    assert not pair.server.respond(stream, HEADERS, b"", TRAILERS)
    assert pair.server.has_lost_request != is_whole


def test_limits_bound_what_is_held():
    Pair(limit=100).call(bytes(100))
    with pytest.raises(WireError, match="request is too long"):
        Pair(limit=100).call(bytes(101))
    with pytest.raises(WireError, match="frame is too long"):
        Pair().server.receive(DataFrame(1, bytes(2**20 + 1)).serialize()[:9])
    with pytest.raises(WireError, match="headers are too long"):
        Pair().server.receive(HeadersFrame(1, bytes(2**16 + 1)).serialize())
    with pytest.raises(WireError, match="too many calls"):
        Pair().server.receive(
            b"".join(HeadersFrame(stream, flags=["END_HEADERS"]).serialize() for stream in range(1, 35, 2))
        )


def test_damaged_bytes_give_requests_or_our_own_error():
    pair, rng, outcomes = Pair(), random.Random(0), Counter()
    for body in (b"first", b"second"):
        pair.call(body, padding=2, priority_weight=1)
    for _ in range(3000):
        data = bytearray(pair.sent)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 4, 8, 9, 255, rng.randrange(256)])
        try:
            outcomes[len(ServerSide(100).receive(data))] += 1
        except WireError:
            outcomes["refused"] += 1

    assert min(outcomes[key] for key in (0, 1, 2, "refused")) > 20
