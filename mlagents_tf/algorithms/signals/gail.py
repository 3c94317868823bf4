"""GAIL (Ho and Ermon 2016), with a gradient penalty and VAIL's optional bottleneck (Peng et al. 2019)."""

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.reductions import mean_over_valid
from mlagents_tf.algorithms.signals.base import LearnedSignal, Workbench, action_features
from mlagents_tf.config.schema import GAILSettings
from mlagents_tf.data.columns import ACTIONS, Columns, observation_names, prefixed, under
from mlagents_tf.engine.adam import Adam, minimize
from mlagents_tf.engine.inputs import Batch, column_placeholders, placeholder
from mlagents_tf.engine.parameters import filled, variance_scaling
from mlagents_tf.networks.encoders import CameraEncoder, join
from mlagents_tf.networks.layers import Dense, swish

_HIDDEN_UNITS = 128
_EPSILON = 1e-7
_PENALTY_WEIGHT = 10.0
_KL_TARGET, _BETA_STEP = 0.5, 0.0005
_PASSES = ("expert", "policy", "mixed")


class GAIL(LearnedSignal):
    label = "GAIL"

    def __init__(self, bench: Workbench, settings: GAILSettings) -> None:
        super().__init__(bench, settings)
        store, scope, behavior = bench.runtime.variables, bench.names.scope, bench.behavior
        self._settings = settings
        self.demonstrations = bench.load_demonstrations(
            settings.demo_path, needs_actions=settings.use_actions
        )
        masks = self.demonstrations["masks"]
        self._usable_rows = (
            np.flatnonzero(masks) if bench.numerics.clean_demonstrations else np.arange(len(masks))
        )

        width = settings.encoding_size
        self._cameras = [
            CameraEncoder(
                store,
                scope,
                f"gail_stream_{i}_visual_obs_encoder",
                shape,
                bench.camera_encoder(shape, settings),
                width,
                1,
            )
            for i, shape in enumerate(behavior.cameras)
        ]
        self._input_size = behavior.vector_size + width * len(self._cameras)
        self.reward_inputs = observation_names(behavior)
        if settings.use_actions:
            self._input_size += behavior.continuous + sum(behavior.branches) + 1
            self.reward_inputs += (*ACTIONS, "done")
        model = f"{scope}GAIL_model/gail"
        self._hidden = [
            Dense(store, f"{model}_d_hidden_1", self._input_size, _HIDDEN_UNITS),
            Dense(store, f"{model}_d_hidden_2", _HIDDEN_UNITS, _HIDDEN_UNITS),
        ]
        self._estimate = Dense(store, f"{model}_d_estimate", _HIDDEN_UNITS, 1)

        inputs = column_placeholders(behavior, (*self.reward_inputs, "masks"))
        inputs |= column_placeholders(behavior, self.reward_inputs, "expert_")
        self._expert_names = list(under(inputs, "expert_"))
        inputs["mix"] = placeholder("mix", None, self._input_size)
        if settings.use_vail:
            self._code = Dense(store, f"{model}_z_mean", _HIDDEN_UNITS, _HIDDEN_UNITS, variance_scaling(0.01))
            self._sigma = store.get(f"{scope}gail_sigma_vail", (_HIDDEN_UNITS,), filled(1))
            self._beta = store.get(f"{scope}gail_beta", (), filled(1), "state")
            inputs |= {f"noise_{name}": placeholder(f"noise_{name}", None, _HIDDEN_UNITS) for name in _PASSES}
        self._adam = Adam(store, bench.names, store.weights(f"{scope}gail_", f"{scope}GAIL_model/"))
        self._prepare_updates(inputs)

    def expert_batch(self, rows: np.ndarray) -> Columns:
        return prefixed({name: self.demonstrations[name][rows] for name in self._expert_names}, "expert_")

    def draw(self, rows: int, rng: np.random.Generator) -> Columns:
        drawn = self.expert_batch(rng.choice(self._usable_rows, rows))
        drawn["mix"] = rng.random((rows, self._input_size), np.float32)
        if self._settings.use_vail:
            drawn |= {
                f"noise_{name}": rng.standard_normal((rows, _HIDDEN_UNITS), np.float32) for name in _PASSES
            }
        return drawn

    def _features(self, batch: Batch) -> tf.Tensor:
        """[N, input size]: the vector first, unlike every other encoder."""
        parts = [camera(batch[f"visual_obs{i}"]) for i, camera in enumerate(self._cameras)]
        if (vector := batch.get("vector_obs")) is not None:
            normalizer = self._bench.policy.normalizer
            parts.insert(0, normalizer(vector) if normalizer else vector)
        if self._settings.use_actions:
            parts += [action_features(batch, self._bench.behavior), batch["done"][:, None]]
        return join(parts)

    def _discriminate(self, features: tf.Tensor, noise: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """The [N] probability that a row is the expert's, and the [N, 128] code that it was judged by."""
        code = swish(self._hidden[1](swish(self._hidden[0](features))))
        if self._settings.use_vail:
            code = self._code(code)
        return tf.sigmoid(self._estimate(code if noise is None else code + self._sigma * noise))[:, 0], code

    def unscaled(self, batch: Batch) -> tf.Tensor:
        return -_log_complement(self._discriminate(self._features(batch), None)[0])

    def _step(self, batch: Batch) -> Batch:
        expert_features, policy_features = self._features(under(batch, "expert_")), self._features(batch)
        mixed_features = batch["mix"] * expert_features + (1 - batch["mix"]) * policy_features
        (expert, expert_code), (policy, policy_code), (mixed, _) = (
            self._discriminate(features, batch.get(f"noise_{name}"))
            for name, features in zip(_PASSES, (expert_features, policy_features, mixed_features))
        )
        mask = batch["masks"] if self._bench.numerics.clean_demonstrations else tf.ones_like(policy)
        slope = tf.gradients(mixed, mixed_features)[0]
        penalty = tf.square(tf.sqrt(tf.reduce_sum(tf.square(slope), axis=1) + _EPSILON) - 1)
        confusion = -tf.math.log(expert + _EPSILON) - _log_complement(policy)
        loss = mean_over_valid(confusion + _PENALTY_WEIGHT * penalty, mask)
        results = {
            "Policy/GAIL Policy Estimate": mean_over_valid(policy, mask),
            "Policy/GAIL Expert Estimate": mean_over_valid(expert, mask),
        }
        if self._settings.use_vail:
            log_variance = tf.math.log(tf.square(self._sigma) + _EPSILON)
            codes = 0.5 * (tf.square(expert_code) + tf.square(policy_code))
            kl = mean_over_valid(
                -tf.reduce_sum(1 + log_variance - codes - tf.exp(log_variance), axis=1), mask
            )
            loss += self._beta * (kl - _KL_TARGET)
            results["losses/gail_kl"] = kl
        finite = minimize([(self._adam, loss)], self._settings.learning_rate)
        if self._settings.use_vail:
            change = tf.where(finite, _BETA_STEP * (kl - _KL_TARGET), 0.0)
            self._beta.assign(tf.maximum(self._beta + change, _EPSILON), read_value=False)
        return {**results, "finite": finite, "Losses/GAIL Loss": loss}


def _log_complement(probability: tf.Tensor) -> tf.Tensor:
    # Without the maximum, XLA folds the epsilon into the 1 and loses it to rounding.
    return tf.math.log(tf.maximum(1 - probability, 0.0) + _EPSILON)
