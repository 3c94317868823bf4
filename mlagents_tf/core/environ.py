"""For libraries whose only switch is an environment variable that they read at a known moment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_FLAGS_AS_GIVEN: dict[str, str] = {}


def add_flag(name: str, flag: str, value: str) -> None:
    """Add to a variable that holds flags, unless the user has given that flag."""
    flags = os.environ.get(name, "")
    if flag not in flags:
        _FLAGS_AS_GIVEN.setdefault(name, flags)
        os.environ[name] = f"{flags} {flag}={value}".strip()


def without_added_flags() -> dict[str, str]:
    """The environment for a child. An older TensorFlow aborts at a flag that it does not know."""
    return {**os.environ, **_FLAGS_AS_GIVEN}


@contextmanager
def temporary_default(name: str, value: str) -> Iterator[None]:
    """Set a variable that the user has not, and leave the environment as it was found."""
    if name in os.environ:
        yield
        return
    os.environ[name] = value
    try:
        yield
    finally:
        os.environ.pop(name, None)
