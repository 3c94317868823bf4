"""Writes `.pt` files as `torch.save` lays them out, without PyTorch."""

import io
import pickle
import struct
import zipfile
from typing import NamedTuple

import numpy as np


class View(NamedTuple):
    """A tensor given by its storage, with an offset and strides in elements."""

    storage: np.ndarray
    offset: int
    shape: tuple
    strides: tuple


class Raw(bytes):
    """Pickle instructions, written as they are."""


def encode(value, storages):
    """The instructions that make `value`. Its storages are appended to `storages`."""

    def each(values):
        return b"".join(encode(item, storages) for item in values)

    if isinstance(value, Raw):
        return bytes(value)
    if isinstance(value, np.ndarray | np.generic):
        array = np.array(value, order="C")
        value = View(array.ravel(), 0, array.shape, tuple(step // array.itemsize for step in array.strides))
    if isinstance(value, View):
        if not any(value.storage is storage for storage in storages):
            storages.append(value.storage)
        key = [value.storage is storage for storage in storages].index(True)
        kind = Raw(b"ctorch\n%sStorage\n" % {"float32": b"Float", "int64": b"Long"}[value.storage.dtype.name])
        storage = Raw(encode(("storage", kind, str(key), "cpu", value.storage.size), storages) + b"Q")
        return (
            b"ctorch._utils\n_rebuild_tensor_v2\n" + encode((storage, *value[1:], False, {}), storages) + b"R"
        )
    if isinstance(value, dict):
        return (
            b"ccollections\nOrderedDict\n)R(" + each(item for pair in value.items() for item in pair) + b"u"
        )
    if isinstance(value, list | tuple):
        return b"](" + each(value) + b"e" if isinstance(value, list) else b"(" + each(value) + b"t"
    if isinstance(value, str):
        return b"X" + struct.pack("<I", len(value.encode())) + value.encode()
    return pickle.dumps(value, 2)[2:-1]


def members_of(root):
    storages = []
    members = {"data.pkl": b"\x80\x02" + encode(root, storages) + b".", "version": b"3\n"}
    return members | {f"data/{key}": storage.tobytes() for key, storage in enumerate(storages)}


def zipped(members, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(f"checkpoint/{name}", data)
    return content.getvalue()


def write_pt(path, root):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(zipped(members_of(root)))
    return path
