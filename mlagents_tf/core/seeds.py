"""Named random generators, all derived from the run's one seed."""

import zlib

import numpy as np


def generator(seed: int, *names: str) -> np.random.Generator:
    """A stream of its own for each name, so that one consumer's draws never shift another's."""
    return np.random.default_rng([seed, *(zlib.crc32(name.encode("utf-8")) for name in names)])
