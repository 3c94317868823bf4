"""The running statistics behind `normalize: true`."""

from typing import NamedTuple

import numpy as np

from mlagents_tf.config.numerics import Numerics


class Moments(NamedTuple):
    steps: int
    mean: np.ndarray
    """[V]."""
    squares: np.ndarray
    """[V] sum of squared deviations."""


def updated_moments(moments: Moments, rows: np.ndarray, numerics: Numerics) -> Moments:
    """`moments` after one more trajectory's [T, V] observations."""
    seen = moments.steps - (numerics.family == "torch")  # That family stores a count that starts at 1.
    before = seen + numerics.normalizer_counts_from_one
    count, steps = before + len(rows), moments.steps + len(rows)
    if numerics.stable_normalizer:
        rows = rows.astype(np.float64)
    if numerics.normalizer_starts_from_data and not before:
        return Moments(steps, rows.mean(axis=0), (rows.var(axis=0) + 1e-7) * count)
    if numerics.stable_normalizer:  # Chan et al. 1979: both terms are sums of squares, so nothing cancels.
        shift = rows.mean(axis=0) - moments.mean
        added = len(rows) * (rows.var(axis=0) + np.square(shift) * before / count)
        return Moments(steps, moments.mean + shift * len(rows) / count, moments.squares + added)
    deviations = rows - moments.mean
    mean = moments.mean + (deviations / np.float32(count)).sum(axis=0)
    return Moments(steps, mean, moments.squares + ((rows - mean) * deviations).sum(axis=0))
