"""TensorFlow 1's Adam, under the legacy trainer's slot names, and a step that never writes a NaN."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from mlagents_tf.core.errors import DivergedError
from mlagents_tf.data.columns import Columns
from mlagents_tf.engine.parameters import Variables, filled
from mlagents_tf.formats.legacy.names import LegacyNames

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    def __init__(
        self, store: Variables, names: LegacyNames, weights: Mapping[str, tf.Variable], slot: str = "Adam"
    ) -> None:
        self.weights = list(weights.values())
        self._powers = [
            store.get(names.next_scalar(name), (), filled(beta), "state")
            for name, beta in (("beta1_power", BETA1), ("beta2_power", BETA2))
        ]
        shapes = {f"{names.scope}{name}/{slot}": tuple(weight.shape) for name, weight in weights.items()}
        self._mean = store.get_flat(shapes)
        self._square = store.get_flat({f"{name}_1": shape for name, shape in shapes.items()})
        self._sizes = [math.prod(shape) for shape in shapes.values()]

    def gradient(self, loss: tf.Tensor) -> tf.Tensor:
        """Of all the weights, as one vector."""
        gradients = tf.gradients(loss, self.weights, unconnected_gradients="zero")
        return tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], axis=0)

    def apply(self, gradient: tf.Tensor, learning_rate: tf.Tensor, enabled: tf.Tensor) -> None:
        """One step; or, where `enabled` is false, no change to any variable."""
        powers = [power.read_value() for power in self._powers]
        betas = [tf.where(enabled, beta, 1.0) for beta in (BETA1, BETA2)]
        rate = tf.where(enabled, learning_rate, 0.0) * tf.sqrt(1 - powers[1]) / (1 - powers[0])
        gradient = tf.where(enabled, gradient, 0.0)
        mean, square = self._mean.read_value(), self._square.read_value()
        mean += (gradient - mean) * (1 - betas[0])
        square += (tf.square(gradient) - square) * (1 - betas[1])
        steps = tf.split(mean * rate / (tf.sqrt(square) + EPSILON), self._sizes)
        for weight, step in zip(self.weights, steps):
            weight.assign_sub(tf.reshape(step, weight.shape), read_value=False)
        self._mean.assign(mean, read_value=False)
        self._square.assign(square, read_value=False)
        for variable, power, beta in zip(self._powers, powers, betas):
            variable.assign(power * beta, read_value=False)


def minimize(objectives: Sequence[tuple[Adam, tf.Tensor]], learning_rate: tf.Tensor | float) -> tf.Tensor:
    """Step each Adam down its own loss, all from the same weights. Returns whether the step was taken.

    It is not taken if any loss or gradient is not finite, so the weights stay fit to save.
    """
    gradients = [adam.gradient(loss) for adam, loss in objectives]
    norms = [tf.tensordot(gradient, gradient, 1) for gradient in gradients]
    finite = tf.math.is_finite(tf.add_n([*norms, *(loss for _, loss in objectives)]))
    for (adam, _), gradient in zip(objectives, gradients):
        adam.apply(gradient, tf.convert_to_tensor(learning_rate, tf.float32), finite)
    return finite


def require_finite(results: Columns, owner: str) -> Columns:
    """An update's results without its `finite` flag, which must be set."""
    if not results.pop("finite"):
        losses = ", ".join(
            f"{tag} {value:g}" for tag, value in results.items() if "Loss" in tag and not np.ndim(value)
        )
        raise DivergedError(
            f"The {owner} loss or its gradient is no longer finite ({losses}), "
            "so that update was not applied. Lower learning_rate, or scale the rewards and observations down."
        )
    return results
