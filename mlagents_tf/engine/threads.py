"""Keeps one call's ops on the calling thread, in a session whose other calls use several."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import tensorflow as tf

Result = TypeVar("Result")

_UNLIMITED = 1_000_000
# `SetPerThreadMaxParallelism(int)` has no Python name. Windows has no such library, and uses every thread.
_LIBRARY = next(Path(tf.sysconfig.get_lib()).glob("libtensorflow_framework.*"), None)
_limit = _LIBRARY and getattr(
    ctypes.PyDLL(str(_LIBRARY)), "_ZN10tensorflow26SetPerThreadMaxParallelismEi", None
)


def on_one_thread(call: Callable[..., Result], *arguments: object) -> Result:
    if not _limit:
        return call(*arguments)
    _limit(1)
    try:
        return call(*arguments)
    finally:
        _limit(_UNLIMITED)
