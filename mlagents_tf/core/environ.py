"""For libraries whose only switch is an environment variable that they read at a known moment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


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
