"""A scripted player, and messages spelled by field number, so that no test trusts the package's own table."""

import io
import struct
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
from PIL import Image


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value // 128)


def message(*fields):
    """From (number, value) pairs: an int is a varint, a float is a float32, the rest has a length."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, float):
            encoded += varint(number * 8 + 5) + struct.pack("<f", value)
        elif isinstance(value, int):
            encoded += varint(number * 8) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            encoded += varint(number * 8 + 2) + varint(len(value)) + value
    return encoded


def read_varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + 128 * read_varint(stream)


def find(data, *path):
    """Every value at a path of field numbers."""
    stream, values = io.BytesIO(data), []
    while stream.tell() < len(data):
        number, kind = divmod(read_varint(stream), 8)
        value = read_varint(stream) if kind == 0 else stream.read(4 if kind == 5 else read_varint(stream))
        if number == path[0]:
            values += find(value, *path[1:]) if path[1:] else [value]
    return values


def packed(values):
    return b"".join(map(varint, values))


def floats(values):
    return np.asarray(values, "<f4").tobytes()


def float_observation(values, *extra):
    return message((1, packed(np.shape(values))), (4, message((1, floats(values)))), *extra)


def png(image, mode="RGB"):
    """Pillow chooses a filter for each line, as Unity's encoder does."""
    file = io.BytesIO()
    Image.fromarray(image).convert(mode).save(file, "PNG")
    return file.getvalue()


def png_observation(shape, data, *extra):
    return message((1, packed(shape)), (2, 1), (3, data), *extra)


def agent(number, *observations, reward=0.0, done=False, limit=False, extra=()):
    observations = observations or [float_observation([1.0, 2.0])]
    fields = [(7, reward), (8, done), (9, limit), (10, number), *extra]
    return message(*fields, *((13, each) for each in observations))


def brain(name, continuous=0, branches=(), *, old=False):
    if old:
        return message((3, packed(branches or [continuous])), (6, bool(continuous)), (7, name))
    return message((7, name), (9, message((1, continuous), (2, len(branches)), (3, packed(branches)))))


def request(*output):
    return message((1, message((1, 200))), (2, message(*output)))


def hello(protocol="1.5.0", package="2.3.0"):
    return request((2, message((1, "AcademySingleton"), (2, protocol), (7, package))))


def step(agents, brains=(), side_channel=b""):
    """`agents` maps a behavior's name to its entries."""
    lists = [
        (2, message((1, name), (2, message(*((1, each) for each in entries)))))
        for name, entries in agents.items()
    ]
    described = [(2, message(*((5, each) for each in brains)))] if brains else []
    return request((1, message(*lists, (3, side_channel))), *described)


GOODBYE = message((1, message((1, 400))))


def actions(reply):
    """Each behavior's serialised actions."""
    return {find(entry, 1)[0].decode(): find(entry, 2, 1) for entry in find(reply, 3, 1, 1)}


def side_channel(reply):
    return b"".join(find(reply, 3, 1, 5))


class ScriptedPlayer:
    """Makes its calls in turn on a thread, and keeps the replies."""

    def __init__(self, port, requests, host="127.0.0.1"):
        self.channel = grpc.insecure_channel(f"{host}:{port}", [("grpc.enable_http_proxy", 0)])
        self._exchange = self.channel.unary_unary("/communicator_objects.UnityToExternalProto/Exchange")
        self._thread = ThreadPoolExecutor(1)
        self._replies = [self._thread.submit(self._call, each) for each in requests]

    def _call(self, request):
        try:
            return self._exchange(request, timeout=60)
        except grpc.RpcError:
            self.channel.close()  # Like Unity, it makes no call after one that failed.
            raise

    def reply(self, index):
        return self._replies[index].result(60)

    def close(self):
        self.channel.close()
        self._thread.shutdown(cancel_futures=True)


def demo_file(brain, records, closed=True):
    """As Unity's recorder leaves it, with a stray copy of the header at the end if it was closed."""
    header = message((1, 1), (2, "Demo"), (3, len(records) if closed else 0))
    body = b"".join(varint(len(each)) + each for each in (brain, *records))
    return (varint(len(header)) + header).ljust(33, b"\0") + body + (header if closed else b"")
