"""Settings that change as training goes on."""

import tensorflow as tf

from mlagents_tf.engine.initializers import filled
from mlagents_tf.engine.parameters import Parameters


class Schedule:
    """Falls in a line from `initial` to `final` over `steps`; or, with 0 steps, stays at `initial`.

    A constant is the parameter `constants/NAME`, because a legacy checkpoint's value wins on resuming (D15).
    """

    def __init__(self, parameters: Parameters, name: str, initial: float, final: float, steps: int) -> None:
        self._initial, self._final, self._steps = initial, final, steps
        self._constant = (
            None if steps else parameters.get(f"constants/{name}", (), filled(initial), "setting")
        )

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        if self._constant is not None:
            return tf.identity(self._constant)
        # Counting the steps left ends at exactly 0, however XLA rounds the division.
        return (self._initial - self._final) * (
            tf.maximum(self._steps - step, 0.0) / self._steps
        ) + self._final
