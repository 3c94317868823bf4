"""The records of a `.nn` file of format 16, which every trainer wrote, to and from bytes."""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from mlagents_tf.core.errors import InputError

FORMAT = 16
MAX_ENTRIES = 20_000
"""In any list. The largest stock network has a few hundred layers."""

T = TypeVar("T")


class Op(IntEnum):
    """A layer's type."""

    DENSE = 1
    CONVOLUTION = 20
    MAX_POOL = 25
    ACTIVATION = 50
    NORMAL_NOISE = 64
    ONE_HOT = 67
    ADD = 100
    SUBTRACT = 101
    MULTIPLY = 102
    DIVIDE = 103
    POWER = 104
    MINIMUM = 110
    MAXIMUM = 111
    SUM = 128
    FLATTEN = 200
    RESHAPE = 201
    CONCATENATE = 210
    SLICE = 211
    CONSTANT = 255


class Activation(IntEnum):
    IDENTITY = 0
    RELU = 1
    SOFTMAX = 2
    TANH = 3
    SIGMOID = 4
    ELU = 5
    SWISH = 9
    SQRT = 111
    EXP = 113
    LOG = 114


class Tensor(NamedTuple):
    name: str
    values: np.ndarray
    """float32, with four axes."""


@dataclass(frozen=True)
class Layer:
    """Its one result bears its name, and has the axes batch, height, width and channels."""

    name: str
    op: int
    inputs: tuple[str, ...] = ()
    tensors: tuple[Tensor, ...] = ()
    activation: int = Activation.IDENTITY
    pad: tuple[int, ...] = (0, 0, 0, 0)
    stride: tuple[int, ...] = ()
    pool: tuple[int, ...] = ()
    axis: int = -1
    alpha: float = 1.0
    beta: float = 0.0


class Memory(NamedTuple):
    """Unity feeds each agent's `output` back as its next `input`."""

    shape: tuple[int, ...]
    input: str
    output: str


@dataclass(frozen=True)
class NnModel:
    inputs: dict[str, tuple[int, ...]]
    outputs: tuple[str, ...]
    memories: tuple[Memory, ...]
    layers: tuple[Layer, ...]

    @property
    def constants(self) -> dict[str, np.ndarray]:
        """The tensors of the constant layers, which Unity finds by their own names."""
        return dict(tensor for layer in self.layers if layer.op == Op.CONSTANT for tensor in layer.tensors)

    def integer(self, constant: str) -> int | None:
        values = self.constants.get(constant, np.zeros(0)).ravel()
        return int(values[0]) if values.size and np.isfinite(values[0]) else None


class _DamageError(Exception):
    pass


class _Cursor:
    def __init__(self, content: bytes) -> None:
        self._content, self.position = content, 0

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._content) - self.position:
            raise _DamageError("its list of layers runs past its end")
        self.position += size
        return self._content[self.position - size : self.position]

    def numbers(self, layout: str) -> tuple:
        return struct.unpack("<" + layout, self._take(struct.calcsize("<" + layout)))

    def several(self, read: Callable[[], T]) -> tuple[T, ...]:
        (count,) = self.numbers("i")
        if not 0 <= count <= MAX_ENTRIES:
            raise _DamageError(f"a list claims {count} entries, and the limit is {MAX_ENTRIES}")
        return tuple(read() for _ in range(count))

    def ints(self) -> tuple[int, ...]:
        return self.several(lambda: self.numbers("i")[0])

    def text(self) -> str:
        text = self._take(self.numbers("i")[0]).decode("utf-8", "replace")
        if not text.isprintable():
            raise _DamageError("a name is not text")
        return text


class _TensorRecord(NamedTuple):
    name: str
    shape: tuple[int, ...]
    offset: int
    """In values, from the first weight."""
    value_size: int
    length: int

    def load(self, weights: np.ndarray) -> Tensor:
        if len(self.shape) != 4 or min(self.shape) < 0 or self.value_size != 4:
            raise _DamageError(f"the tensor {self.name} is not float32 with four axes")
        if math.prod(self.shape) != self.length or max(self.shape) > max(len(weights), 1):
            raise _DamageError(f"the tensor {self.name} has the shape {self.shape} but {self.length} values")
        if not 0 <= self.offset <= len(weights) - self.length:
            raise _DamageError(f"the tensor {self.name} lies past its end")
        return Tensor(self.name, weights[self.offset : self.offset + self.length].reshape(self.shape))


def _layer_record(cursor: _Cursor) -> tuple[dict, tuple[_TensorRecord, ...]]:
    fields: dict = {"name": cursor.text()}
    fields["op"], fields["activation"] = cursor.numbers("ii")
    _, _, fields["pad"], fields["stride"], fields["pool"] = (cursor.ints() for _ in range(5))
    fields["axis"], fields["alpha"], fields["beta"] = cursor.numbers("iff")
    cursor.ints()
    fields["inputs"] = cursor.several(cursor.text)
    return fields, cursor.several(lambda: _TensorRecord(cursor.text(), cursor.ints(), *cursor.numbers("qii")))


def read_nn(path: Path) -> NnModel:
    """The file has no checksum, so only its counts, offsets and shapes can show damage."""
    content = path.read_bytes()
    cursor = _Cursor(content)
    try:
        if (number := cursor.numbers("q")[0]) != FORMAT:
            origin = " Unity makes those when it imports an ONNX model: give that model." * (number > FORMAT)
            raise InputError(f"{path} is a .nn file of format {number}, not the trainers' {FORMAT}.{origin}")
        inputs = dict(cursor.several(lambda: (cursor.text(), cursor.ints())))
        outputs = cursor.several(cursor.text)
        memories = cursor.several(lambda: Memory(cursor.ints(), cursor.text(), cursor.text()))
        records = cursor.several(lambda: _layer_record(cursor))
        weights = np.frombuffer(content, "<f4", (len(content) - cursor.position) // 4, cursor.position)
        layers = [Layer(**fields, tensors=tuple(t.load(weights) for t in own)) for fields, own in records]
        end = 0
        for tensor in (tensor for _, own in records for tensor in own):
            if tensor.offset != end:
                raise _DamageError(f"the tensor {tensor.name} does not start where the one before it ends")
            end += tensor.length
    except _DamageError as error:
        raise InputError(f"{path} is a damaged .nn file, or is cut short: {error}.") from error
    return NnModel(inputs, outputs, memories, tuple(layers))


def _ints(values: Sequence[int]) -> bytes:
    return struct.pack(f"<i{len(values)}i", len(values), *values)


def _text(text: str) -> bytes:
    return struct.pack("<i", len(text)) + text.encode("ascii")


def _several(entries: Iterable[bytes]) -> bytes:
    entries = list(entries)
    return struct.pack("<i", len(entries)) + b"".join(entries)


def to_bytes(model: NnModel) -> bytes:
    weights, layers = bytearray(), []
    for layer in model.layers:
        tensors = []
        for name, values in layer.tensors:
            place = struct.pack("<qii", len(weights) // 4, 4, values.size)
            tensors.append(_text(name) + _ints(values.shape) + place)
            weights += values.astype("<f4").tobytes()
        layers.append(
            _text(layer.name)
            + struct.pack("<ii", layer.op, layer.activation)
            + b"".join(map(_ints, ((), (), layer.pad, layer.stride, layer.pool)))
            + struct.pack("<iff", layer.axis, layer.alpha, layer.beta)
            + _ints(())
            + _several(map(_text, layer.inputs))
            + _several(tensors)
        )
    return (
        struct.pack("<q", FORMAT)
        + _several(_text(name) + _ints(shape) for name, shape in model.inputs.items())
        + _several(map(_text, model.outputs))
        + _several(_ints(shape) + _text(first) + _text(second) for shape, first, second in model.memories)
        + _several(layers)
        + weights
    )
