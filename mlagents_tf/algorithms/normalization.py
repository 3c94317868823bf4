"""Keeps a normaliser's variables up to date."""

import numpy as np

from mlagents_tf.config.numerics import Numerics
from mlagents_tf.core.errors import DivergedError
from mlagents_tf.data.moments import Moments, updated_moments
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.engine.runtime import Runtime
from mlagents_tf.networks.normalizer import Normalizer


def write_moments(runtime: Runtime, normalizer: Normalizer, moments: Moments) -> None:
    runtime.write(dict(zip(normalizer.names, moments)))


def update_normalizer(
    runtime: Runtime, normalizer: Normalizer, trajectories: Trajectories, numerics: Numerics
) -> tuple[Moments, Moments]:
    """Add the trajectories one at a time. Returns the moments before the last one, and after it."""
    steps, mean, squares = runtime.read(normalizer.names).values()
    before = after = Moments(int(steps), mean, squares)
    if (vectors := trajectories.columns.get("vector_obs")) is not None:
        for end, length in zip(trajectories.ends, trajectories.lengths):
            before, after = after, updated_moments(after, vectors[end - length : end], numerics)
        if not (np.isfinite(after.squares) & (after.squares > 0)).all():
            raise DivergedError(
                "The normaliser's variance is no longer a positive number, as happens in legacy arithmetic "
                "for observations far from 0. Scale them, or pass --set corrections.stable_normalizer=true."
            )
        write_moments(runtime, normalizer, after)
    return before, after
