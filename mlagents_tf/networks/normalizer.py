"""Applies running statistics to the vector observation. `data/moments.py` keeps them."""

import numpy as np
import tensorflow as tf

from mlagents_tf.engine.parameters import Store, filled

LIMIT = 5.0
VARIABLE_NAMES = ("normalization_steps", "running_mean", "running_variance")


class Normalizer:
    def __init__(self, store: Store, prefix: str, size: int, count_type: type = np.int32) -> None:
        self.names = tuple(prefix + name for name in VARIABLE_NAMES)
        self.count = store.get(self.names[0], (), filled(0, count_type), "state")
        self.mean = store.get(self.names[1], (size,), filled(0), "state")
        self.squares = store.get(self.names[2], (size,), filled(1), "state")  # A sum, despite its name.

    def __call__(self, vector: tf.Tensor) -> tf.Tensor:
        """[N, V] to [N, V]."""
        deviation = tf.sqrt(self.squares / (tf.cast(self.count, tf.float32) + 1))
        return tf.maximum(tf.minimum((vector - self.mean) / deviation, LIMIT), -LIMIT)
