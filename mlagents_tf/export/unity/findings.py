"""What the checker can say about a model."""

from collections.abc import Iterator
from typing import NamedTuple


class Finding(NamedTuple):
    packages: tuple[str, ...]
    """The packages that cannot run the model because of this. Empty for a caution."""
    reason: str
    silent: bool = False
    """Unity reports nothing, and computes wrong numbers."""


Findings = Iterator[Finding]
