"""TensorFlow 1's Adam, under the legacy trainer's slot names, and a step that never writes a NaN."""

from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from mlagents_tf.core.errors import DivergedError
from mlagents_tf.data.columns import Columns
from mlagents_tf.graph.legacy_names import LegacyNames
from mlagents_tf.graph.variables import Store, filled

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    def __init__(
        self, store: Store, names: LegacyNames, weights: Mapping[str, tf.Variable], slot: str = "Adam"
    ) -> None:
        self.weights = list(weights.values())
        self._powers = [
            store.get(names.next_scalar(name), (), filled(beta), "state")
            for name, beta in (("beta1_power", BETA1), ("beta2_power", BETA2))
        ]
        self._moments = [
            [
                store.get(f"{names.scope}{name}/{slot}{suffix}", tuple(weight.shape), filled(0), "state")
                for suffix in ("", "_1")
            ]
            for name, weight in weights.items()
        ]

    def apply(self, gradients: Sequence[tf.Tensor], learning_rate: tf.Tensor, enabled: tf.Tensor) -> None:
        """One step; or, where `enabled` is false, no change to any variable."""
        powers = [power.read_value() for power in self._powers]
        rate = tf.where(enabled, learning_rate, 0.0)
        betas = [tf.where(enabled, beta, 1.0) for beta in (BETA1, BETA2)]
        for weight, (mean, square), gradient in zip(self.weights, self._moments, gradients):
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=powers[0],
                beta2_power=powers[1],
                lr=rate,
                beta1=betas[0],
                beta2=betas[1],
                epsilon=EPSILON,
                grad=tf.where(enabled, gradient, 0.0),
            )
        for variable, power, beta in zip(self._powers, powers, betas):
            variable.assign(power * beta, read_value=False)


def minimize(objectives: Sequence[tuple[Adam, tf.Tensor]], learning_rate: tf.Tensor | float) -> tf.Tensor:
    """Step each Adam down its own loss, all from the same weights. Returns whether the step was taken.

    It is not taken if any loss or gradient is not finite, so the weights stay fit to save.
    """
    gradients = [tf.gradients(loss, adam.weights, unconnected_gradients="zero") for adam, loss in objectives]
    # One sum for all of them, since each of XLA's kernels takes time to compile.
    flat = tf.concat([tf.reshape(gradient, [-1]) for group in gradients for gradient in group], axis=0)
    finite = tf.math.is_finite(tf.tensordot(flat, flat, 1) + tf.add_n([loss for _, loss in objectives]))
    for (adam, _), group in zip(objectives, gradients):
        adam.apply(group, tf.convert_to_tensor(learning_rate, tf.float32), finite)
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
