"""Reads a `.pt` file without PyTorch, and without running anything in it.

The file is a zip of one pickle and of the raw storages that its tensors view. A pickle is a program, so it is
never given to `pickle`: the interpreter here knows only how to make plain containers and tensors.
"""

import math
import pickletools
import warnings
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import refuse_lfs_pointer

MAX_BYTES = 2 * 2**30
"""Of the file, of its unpacked members, and of its tensors with each view counted in full."""
MAX_PICKLE_BYTES = 4 * 2**20
MAX_VALUES = 200_000
"""Containers, tensors and numbers, counted at each place where they appear."""
MAX_DEPTH = 16
MAX_RANK = 8
MAX_REUSE = 16
"""How many times larger than their storages the tensors may be. With `shared_critic`, aliases make it 4."""

_ZIP_START = b"PK\x03\x04"
_PLAIN_PICKLE_START = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"  # PyTorch's magic number.
_DICTIONARY, _TENSOR = "collections.OrderedDict", "torch._utils._rebuild_tensor_v2"
_STORAGES: dict[str, np.dtype] = {"torch.FloatStorage": np.dtype("<f4"), "torch.LongStorage": np.dtype("<i8")}
_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "NONE"}
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
# What zipfile and pickletools raise on damaged input, and what a malformed program does to the stack.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OverflowError, RuntimeError, ValueError)


class _RefusedError(Exception):
    """Its message continues a sentence that starts with the file's name."""


@dataclass(frozen=True)
class _Name:
    """A class or function that the pickle names. It is never imported."""

    dotted: str


@dataclass(frozen=True)
class _Storage:
    values: np.ndarray


def read_pt(path: Path) -> dict[str, Any]:
    """The root dictionary, in the file's key order. Tensors are read-only arrays, and may share memory."""
    refuse_lfs_pointer(path)
    try:
        with path.open("rb") as file:
            _check_start(file.read(len(_PLAIN_PICKLE_START)))
            if path.stat().st_size > MAX_BYTES:
                raise _RefusedError(f"is larger than the limit of {MAX_BYTES >> 30} GiB.")
            try:
                with zipfile.ZipFile(file) as archive:
                    return _read_root(_Members(archive))
            except (*_DAMAGE, OSError) as error:  # A wrong offset in the zip ends in a failed seek.
                raise _RefusedError(
                    "is damaged or cut short. Copy it again, or use another checkpoint."
                ) from error
    except _RefusedError as error:
        raise InputError(f"{path} {error}") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _check_start(start: bytes) -> None:
    if start == _PLAIN_PICKLE_START:
        raise _RefusedError(
            "is in the format of PyTorch 1.5 and earlier, which is not read. Use the run's .onnx file."
        )
    if not start.startswith(_ZIP_START):
        raise _RefusedError("is not a PyTorch checkpoint." if start else "is empty.")


class _Members:
    """The zip's files. Each storage is read once, however many tensors view it."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._storages: dict[str, bytes] = {}
        pickles = [name for name in archive.namelist() if name.split("/")[1:] == ["data.pkl"]]
        if len(pickles) != 1:
            raise _RefusedError("is a zip file, but not a PyTorch checkpoint. If it holds one, unpack it.")
        self._folder = pickles[0].removesuffix("data.pkl")
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise _RefusedError(f"unpacks to more than the limit of {MAX_BYTES >> 30} GiB.")
        if f"{self._folder}byteorder" in archive.namelist() and self.read("byteorder", 16) != b"little":
            raise _RefusedError("was saved on a big-endian machine, whose checkpoints are not read.")

    def read(self, name: str, limit: int) -> bytes:
        member = self._archive.getinfo(self._folder + name)
        if member.file_size > limit:
            raise _RefusedError(f"has a {name!r:.40} of more than the limit of {limit:,} bytes.")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("Other methods do not bound what they unpack.")
        with self._archive.open(member) as file:
            return file.read(member.file_size)

    def storage(self, identifier: object) -> _Storage:
        match identifier:
            case ("storage", _Name(kind), str(key), str(), int(count)) if kind in _STORAGES:
                if key not in self._storages:
                    self._storages[key] = self.read(f"data/{key}", MAX_BYTES)
                values = np.frombuffer(self._storages[key], _STORAGES[kind])
                if values.size == count:
                    return _Storage(values)
        raise ValueError("A storage is not what the pickle says.")

    @property
    def stored_bytes(self) -> int:
        return sum(map(len, self._storages.values()))


def _read_root(members: _Members) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pickletools warns of bad escapes in text that is then refused.
        root = _Interpreter(members).run(members.read("data.pkl", MAX_PICKLE_BYTES))
    _check_tree(root, min(MAX_BYTES, MAX_REUSE * members.stored_bytes))
    if not isinstance(root, dict) or not all(isinstance(key, str) for key in root):
        raise _RefusedError("is not a checkpoint of ML-Agents: it holds no dictionary of modules.")
    return root


class _Interpreter:
    """The part of pickle protocol 2 that `torch.save` uses for dictionaries of tensors."""

    def __init__(self, members: _Members) -> None:
        self._members = members
        self._stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def run(self, program: bytes) -> Any:
        for opcode, argument, _ in pickletools.genops(program):
            self._execute(opcode.name, argument)
            if len(self._stack) > 2 * MAX_VALUES or len(self._below_marks) > 2 * MAX_DEPTH:
                raise _RefusedError("holds too many values, or nests them too deeply.")
        (root,) = self._stack
        return root

    def _execute(self, opcode: str, argument: Any) -> None:
        match opcode:
            case "PROTO" | "STOP":
                pass
            case "MARK":
                self._below_marks.append(self._stack)
                self._stack = []
            case "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = self._stack[-1]
            case "APPEND" | "APPENDS":
                items = self._pop(1) if opcode == "APPEND" else self._pop_to_mark()
                self._top(list).extend(items)
            case "SETITEM" | "SETITEMS":
                items = self._pop(2) if opcode == "SETITEM" else self._pop_to_mark()
                if not all(isinstance(key, str | int) for key in items[::2]):
                    raise ValueError("A key is neither text nor a whole number.")
                self._top(dict).update(zip(items[::2], items[1::2], strict=True))
            case "BUILD":  # Sets a module's `_metadata` attribute, which nothing here needs.
                self._pop(1)
                self._top(dict)
            case _:
                value = self._make(opcode, argument)  # It may replace the stack.
                self._stack.append(value)

    def _make(self, opcode: str, argument: Any) -> Any:
        if opcode in _LITERALS:
            return argument
        if opcode in _TUPLE_SIZES:
            return tuple(self._pop(_TUPLE_SIZES[opcode]))
        match opcode:
            case "NEWTRUE" | "NEWFALSE":
                return opcode == "NEWTRUE"
            case "EMPTY_DICT":
                return {}
            case "EMPTY_LIST":
                return []
            case "TUPLE":
                return tuple(self._pop_to_mark())
            case "BINGET" | "LONG_BINGET":
                return self._memo[argument]
            case "GLOBAL":
                return _known_name(argument.replace(" ", "."))
            case "BINPERSID":
                return self._members.storage(self._stack.pop())
            case "REDUCE":
                return _construct(*self._pop(2))
        raise _RefusedError(f"uses the pickle instruction {opcode}, which no checkpoint of ML-Agents does.")

    def _pop(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _pop_to_mark(self) -> list[Any]:
        items, self._stack = self._stack, self._below_marks.pop()
        return items

    def _top(self, kind: type) -> Any:
        if not isinstance(self._stack[-1], kind):
            raise ValueError(f"Expected a {kind.__name__}.")
        return self._stack[-1]


def _known_name(dotted: str) -> _Name:
    if dotted not in (_DICTIONARY, _TENSOR, *_STORAGES):
        raise _RefusedError(
            f"refers to {dotted[:80]!a}, which no checkpoint of ML-Agents does. Only dictionaries of tensors "
            "are read; nothing in the file was run."
        )
    return _Name(dotted)


def _construct(function: object, arguments: object) -> Any:
    match function, arguments:
        case _Name(name), () if name == _DICTIONARY:
            return {}
        case _Name(name), (_Storage(values), offset, tuple(shape), tuple(strides), *_) if name == _TENSOR:
            return _view(values, offset, shape, strides)
    raise ValueError("A call makes neither a dictionary nor a tensor.")


def _view(values: np.ndarray, offset: Any, shape: tuple[Any, ...], strides: tuple[Any, ...]) -> np.ndarray:
    """A tensor, without a copy. `offset` and `strides` count elements."""
    if len(shape) > MAX_RANK or len(shape) != len(strides):
        raise ValueError("A tensor has too many axes, or not one stride for each.")
    if not all(type(number) is int and 0 <= number <= MAX_BYTES for number in (offset, *shape, *strides)):
        raise ValueError("A tensor's offset, shape or strides are out of range.")
    if math.prod(shape) == 0:
        return np.lib.stride_tricks.as_strided(values[:0], shape, [0] * len(shape), writeable=False)
    if offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) >= values.size:
        raise ValueError("A tensor reaches past the end of its storage.")
    in_bytes = [stride * values.itemsize for stride in strides]
    return np.lib.stride_tricks.as_strided(values[offset:], shape, in_bytes, writeable=False)


def _check_tree(root: Any, max_tensor_bytes: int) -> None:
    """Count as a caller would walk it: a small pickle can use one value many times, or inside itself."""
    pending, count, tensor_bytes = [(root, 0)], 1, 0
    while pending:
        value, depth = pending.pop()
        if isinstance(value, _Name | _Storage):
            raise ValueError("A class or a storage stands where a value should.")
        if isinstance(value, np.ndarray):
            tensor_bytes += value.nbytes
        elif isinstance(value, dict | list | tuple):
            count += len(value)
            pending += [
                (child, depth + 1) for child in (value.values() if isinstance(value, dict) else value)
            ]
        if depth > MAX_DEPTH:
            raise _RefusedError(f"nests containers deeper than the limit of {MAX_DEPTH}.")
        if count > MAX_VALUES:
            raise _RefusedError(f"holds more than the limit of {MAX_VALUES:,} values.")
        if tensor_bytes > max_tensor_bytes:
            raise _RefusedError(
                f"describes tensors far larger than its data: over {max_tensor_bytes:,} bytes."
            )
