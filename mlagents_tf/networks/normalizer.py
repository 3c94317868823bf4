"""Applies running statistics to the vector sensors. `data/moments.py` keeps them."""

import numpy as np
import tensorflow as tf

from mlagents_tf.engine.initializers import filled
from mlagents_tf.engine.parameters import Store

LIMIT = 5.0


class Normalizer:
    """Over all of a behavior's vector sensors, joined in order."""

    def __init__(self, store: Store, size: int, count_type: type = np.int32, first_count: int = 0) -> None:
        """The sum of squares starts at 1, as if of one sample, which a `first_count` of 1 counts."""
        self.uncounted = 1 - first_count
        store = store / "normalizer"
        self.paths = tuple(store.prefix + name for name in ("count", "mean", "squares"))
        self.count = store.get("count", (), filled(first_count, count_type), "state")
        self.mean = store.get("mean", (size,), filled(0), "state")
        self.squares = store.get("squares", (size,), filled(1), "state")

    def deviation(self) -> tf.Tensor:
        """[V]."""
        return tf.sqrt(self.squares / (tf.cast(self.count, tf.float32) + self.uncounted))

    def __call__(self, vector: tf.Tensor) -> tf.Tensor:
        """[N, V] to [N, V]."""
        return tf.maximum(tf.minimum((vector - self.mean) / self.deviation(), LIMIT), -LIMIT)
