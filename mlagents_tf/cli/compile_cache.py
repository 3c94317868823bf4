"""Compiled updates on disk. XLA keys each by its computation, and compares that before it loads one."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from mlagents_tf.core.environ import add_flag, temporary_default
from mlagents_tf.core.machine import core_count, processor_name

_FLAG = "--tf_xla_persistent_cache_directory"


def use_compile_cache() -> None:
    """Keep compilations in the folder that MLAGENTS_TF_CACHE names, if any. Call before TensorFlow loads."""
    if root := os.environ.get("MLAGENTS_TF_CACHE"):
        add_flag("TF_XLA_FLAGS", _FLAG, _quoted(Path(root).expanduser().absolute() / _key()))


@contextmanager
def shared_compilations() -> Iterator[None]:
    """Trainers started within compile each update once among them."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        temporary_default("TF_XLA_FLAGS", f"{_FLAG}={_quoted(Path(folder))}"),
    ):
        yield


def _key() -> str:
    """Of all else that decides the machine code, which XLA does not check."""
    from numpy._core._multiarray_umath import __cpu_features__  # Here, to keep --help quick.

    facts = version("tensorflow"), processor_name(), __cpu_features__, core_count(), os.getenv("XLA_FLAGS")
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _quoted(folder: Path) -> str:
    escaped = re.sub(r'(["\\])', r"\\\1", str(folder))  # Within quotes, XLA reads a backslash as an escape.
    return f'"{escaped}"'
