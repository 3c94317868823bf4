"""Keeps a normaliser's parameters up to date."""

import numpy as np

from mlagents_tf.config.numerics import Numerics
from mlagents_tf.core.errors import DivergedError
from mlagents_tf.data.moments import Moments, updated_moments
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.networks.normalizer import Normalizer


def read_moments(session: GraphSession, normalizer: Normalizer) -> Moments:
    steps, mean, squares = session.read(normalizer.paths).values()
    return Moments(int(steps), mean, squares)


def write_moments(session: GraphSession, normalizer: Normalizer, moments: Moments) -> None:
    session.write(dict(zip(normalizer.paths, moments)))


def update_normalizer(
    session: GraphSession,
    normalizer: Normalizer,
    vectors: np.ndarray,
    lengths: np.ndarray,
    numerics: Numerics,
) -> tuple[Moments, Moments]:
    """Add [N, V] `vectors` a trajectory at a time. Returns the moments before the last one, and after it."""
    before = after = read_moments(session, normalizer)
    if vectors.shape[1]:
        for end, length in zip(np.cumsum(lengths), lengths):
            before, after = after, updated_moments(after, vectors[end - length : end], numerics)
        if not (np.isfinite(after.squares) & (after.squares > 0)).all():
            raise DivergedError(
                "The normaliser's variance is no longer a positive number, as happens in legacy arithmetic "
                "for observations far from 0. Scale them, or pass --set corrections.stable_normalizer=true."
            )
        write_moments(session, normalizer, after)
    return before, after
