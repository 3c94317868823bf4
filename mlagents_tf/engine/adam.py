"""Adam (Kingma and Ba 2015), and a step that never writes a NaN."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np
import tensorflow as tf

from mlagents_tf.core.errors import DivergedError
from mlagents_tf.data.columns import Columns
from mlagents_tf.engine.initializers import filled
from mlagents_tf.engine.parameters import Parameters

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

Shares = Mapping[str, tf.Tensor]
"""By the first part of a path: the scalar share of the learning rate that those weights get, if not all."""
_NO_SHARES: Shares = MappingProxyType({})


class Adam:
    """TensorFlow 1's form. Under `adam/NAME/` are both powers, `mean/PATH` and `square/PATH`."""

    def __init__(self, parameters: Parameters, name: str, weights: Mapping[str, tf.Variable]) -> None:
        self.weights, self._paths = list(weights.values()), list(weights)
        self._powers = [
            parameters.get(f"adam/{name}/{power}", (), filled(beta), "state")
            for power, beta in (("beta1_power", BETA1), ("beta2_power", BETA2))
        ]
        shapes = {path: tuple(weight.shape) for path, weight in weights.items()}
        self._mean = parameters.get_flat(f"adam/{name}/mean", shapes)
        self._square = parameters.get_flat(f"adam/{name}/square", shapes)
        self._sizes = [math.prod(shape) for shape in shapes.values()]

    def _epsilon(self, beta2_power: tf.Tensor) -> tf.Tensor | float:
        """What is added to the root of the mean square, before that is corrected for its start at zero."""
        return EPSILON

    def gradient(self, loss: tf.Tensor) -> tf.Tensor:
        """Of all the weights, as one vector."""
        gradients = tf.gradients(loss, self.weights, unconnected_gradients="zero")
        return tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], axis=0)

    def apply(
        self, gradient: tf.Tensor, learning_rate: tf.Tensor, enabled: tf.Tensor, shares: Shares = _NO_SHARES
    ) -> None:
        """One step; or, where `enabled` is false, no change to any variable."""
        powers = [power.read_value() for power in self._powers]
        betas = [tf.where(enabled, beta, 1.0) for beta in (BETA1, BETA2)]
        rate = tf.where(enabled, learning_rate, 0.0) * tf.sqrt(1 - powers[1]) / (1 - powers[0])
        gradient = tf.where(enabled, gradient, 0.0)
        mean, square = self._mean.read_value(), self._square.read_value()
        mean += (gradient - mean) * (1 - betas[0])
        square += (tf.square(gradient) - square) * (1 - betas[1])
        steps = tf.split(mean * rate / (tf.sqrt(square) + self._epsilon(powers[1])), self._sizes)
        for path, weight, step in zip(self._paths, self.weights, steps):
            if (share := shares.get(path.partition("/")[0])) is not None:
                step *= share
            weight.assign_sub(tf.reshape(step, weight.shape), read_value=False)
        self._mean.assign(mean, read_value=False)
        self._square.assign(square, read_value=False)
        for variable, power, beta in zip(self._powers, powers, betas):
            variable.assign(power * beta, read_value=False)


class CorrectedEpsilonAdam(Adam):
    """PyTorch's form, which adds epsilon after that correction: up to 32 times less of it, at first."""

    def _epsilon(self, beta2_power: tf.Tensor) -> tf.Tensor:
        return EPSILON * tf.sqrt(1 - beta2_power)


def minimize(
    objectives: Sequence[tuple[Adam, tf.Tensor]],
    learning_rate: tf.Tensor | float,
    shares: Shares = _NO_SHARES,
) -> tf.Tensor:
    """Step each Adam down its own loss, all from the same weights. Returns whether the step was taken.

    It is not taken if any loss or gradient is not finite, so the weights stay fit to save.
    """
    gradients = [adam.gradient(loss) for adam, loss in objectives]
    norms = [tf.tensordot(gradient, gradient, 1) for gradient in gradients]
    finite = tf.math.is_finite(tf.add_n([*norms, *(loss for _, loss in objectives)]))
    for (adam, _), gradient in zip(objectives, gradients):
        adam.apply(gradient, tf.convert_to_tensor(learning_rate, tf.float32), finite, shares)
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
