"""Checks of what a script passes to the public API. Each returns the value as its plain Python type."""

import numbers
import os
import reprlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from mlagents_tf.core.errors import InputError

T = TypeVar("T")

_LARGEST = 2**62
"""As in a config."""


def describe(value: Any) -> str:
    if value is None or isinstance(value, str | bytes | numbers.Number):
        return reprlib.repr(value)
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return f"of type {type(value).__name__}"


def wrong(name: str, value: Any, expected: str) -> InputError:
    return InputError(f"`{name}` is {describe(value)}, but must be {expected}.")


def instance(name: str, value: Any, kind: type[T], expected: str) -> T:
    if not isinstance(value, kind):
        raise wrong(name, value, expected)
    return value


def flag(name: str, value: Any) -> bool:
    import numpy as np  # Not above: `config` imports this module, and must start at once.

    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise wrong(name, value, "True or False")
    return bool(value)


def whole(name: str, value: Any, least: int = 0) -> int:
    """`1e4` passes, as in a config."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if is_number and value > _LARGEST:
        raise wrong(name, value, f"at most {_LARGEST:,}")
    if not is_number or not value >= least or value != int(value):
        raise wrong(name, value, f"a whole number of {least} or more")
    return int(value)


def optional_whole(name: str, value: Any, least: int = 0) -> int | None:
    return None if value is None else whole(name, value, least)


def number(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise wrong(name, value, "a number")
    return float(value)


def optional_text(name: str, value: Any) -> str | None:
    return None if value is None else instance(name, value, str, "a string")


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and isinstance(os.fspath(value), str)


def path(name: str, value: Any, expected: str = "a path") -> Path:
    if not is_path(value) or not os.fspath(value) or "\0" in os.fspath(value):
        raise wrong(name, value, expected)
    return Path(value)


def optional_path(name: str, value: Any) -> Path | None:
    return None if value is None else path(name, value)


def items(name: str, value: Any, expected: str) -> list[Any]:
    """Of a list, or any other iterable but a string or a dictionary."""
    import numpy as np

    is_scalar = isinstance(value, np.ndarray) and not value.ndim
    if is_scalar or not isinstance(value, Iterable) or isinstance(value, str | bytes | Mapping):
        raise wrong(name, value, expected)
    return list(value)
