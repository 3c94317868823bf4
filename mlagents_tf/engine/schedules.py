"""Settings that change as training goes on."""

import tensorflow as tf

from mlagents_tf.engine.parameters import Store, filled
from mlagents_tf.formats.legacy.names import LegacyNames


class Schedule:
    """Falls in a line from `initial` to `final` over `steps`; or, with 0 steps, stays at `initial`.

    A constant is a variable because the legacy trainer's checkpoints hold it as one.
    """

    def __init__(self, store: Store, names: LegacyNames, initial: float, final: float, steps: int) -> None:
        self._initial, self._final, self._steps = initial, final, steps
        self._constant = (
            None if steps else store.get(names.next_scalar("Variable"), (), filled(initial), "setting")
        )

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        if self._constant is not None:
            return tf.identity(self._constant)
        # Counting the steps left ends at exactly 0, however XLA rounds the division.
        return (self._initial - self._final) * (
            tf.maximum(self._steps - step, 0.0) / self._steps
        ) + self._final
