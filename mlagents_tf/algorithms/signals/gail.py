"""GAIL (Ho and Ermon 2016), with a gradient penalty and VAIL's optional bottleneck (Peng et al. 2019)."""

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.reductions import mean_over_valid
from mlagents_tf.algorithms.signals.base import LearnedSignal, action_features
from mlagents_tf.algorithms.signals.context import BuildContext
from mlagents_tf.config.schema import GAILSettings
from mlagents_tf.data.columns import ACTIONS, Columns, observation_names, prefixed, under
from mlagents_tf.engine.adam import minimize
from mlagents_tf.engine.initializers import filled
from mlagents_tf.engine.inputs import Batch, column_placeholders, placeholder
from mlagents_tf.networks.body import Encoded
from mlagents_tf.networks.layers import Dense, join

_CODE_SIZE = 128
_EPSILON = 1e-7
_PENALTY_WEIGHT = 10.0
_KL_TARGET, _BETA_STEP = 0.5, 0.0005
_PASSES = ("expert", "policy", "mixed")


class GAIL(LearnedSignal):
    label = "GAIL"

    def __init__(self, context: BuildContext, settings: GAILSettings) -> None:
        store, behavior, self._settings = context.root / "gail", context.behavior, settings
        self.demonstrations = context.demonstrations.load(
            settings.demo_path, context.sequence_length, needs_actions=settings.use_actions
        )
        masks = self.demonstrations["masks"]
        self._usable_rows = (
            np.flatnonzero(masks) if context.numerics.clean_demonstrations else np.arange(len(masks))
        )

        reward_inputs = (*observation_names(behavior), *((*ACTIONS, "done") if settings.use_actions else ()))
        extra_size = behavior.continuous + sum(behavior.branches) + 1 if settings.use_actions else 0
        self._body = context.family.discriminator(
            store, context.spec, settings.network_settings, extra_size, context.policy.normalizer
        )
        self._input_size, width = self._body.encoder.output_size + extra_size, self._body.output_size
        self._estimate = Dense(store / "estimate", _CODE_SIZE if settings.use_vail else width, 1)

        inputs = column_placeholders(behavior, (*reward_inputs, "masks"))
        inputs |= column_placeholders(behavior, reward_inputs, "expert_")
        self._expert_names = list(under(inputs, "expert_"))
        inputs["mix"] = placeholder("mix", None, self._input_size)
        if settings.use_vail:
            self._code = Dense(store / "code", width, _CODE_SIZE, "bottleneck")
            self._sigma = store.get("sigma", (_CODE_SIZE,), filled(1))
            self._beta = store.get("beta", (), filled(1), "state")
            inputs |= {f"noise_{name}": placeholder(f"noise_{name}", None, _CODE_SIZE) for name in _PASSES}
        self._adam = context.adam("gail", store.prefix)
        super().__init__(context, store, settings, reward_inputs, inputs)

    def expert_batch(self, rows: np.ndarray) -> Columns:
        return prefixed({name: self.demonstrations[name][rows] for name in self._expert_names}, "expert_")

    def draw(self, rows: int, rng: np.random.Generator) -> Columns:
        drawn = self.expert_batch(rng.choice(self._usable_rows, rows))
        drawn["mix"] = rng.random((rows, self._input_size), np.float32)
        if self._settings.use_vail:
            drawn |= {
                f"noise_{name}": rng.standard_normal((rows, _CODE_SIZE), np.float32) for name in _PASSES
            }
        return drawn

    def _features(self, batch: Batch) -> tf.Tensor:
        """[N, input size]: the encoded observation, then with `use_actions` the action and `done`."""
        parts = [self._body.encoder(batch).features]
        if self._settings.use_actions:
            parts += [action_features(batch, self._context.behavior), batch["done"][:, None]]
        return join(parts)

    def _discriminate(self, features: tf.Tensor, noise: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """The [N] probability that a row is the expert's, and the [N, 128] code that it was judged by."""
        code = self._body.trunk(Encoded(features)).outputs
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
        mask = batch["masks"] if self._context.numerics.clean_demonstrations else tf.ones_like(policy)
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
        finite = minimize([(self._adam, loss)], self._learning_rate)
        if self._settings.use_vail:
            change = tf.where(finite, _BETA_STEP * (kl - _KL_TARGET), 0.0)
            self._beta.assign(tf.maximum(self._beta + change, _EPSILON), read_value=False)
        return {**results, "finite": finite, "Losses/GAIL Loss": loss}


def _log_complement(probability: tf.Tensor) -> tf.Tensor:
    # Without the maximum, XLA folds the epsilon into the 1 and loses it to rounding.
    return tf.math.log(tf.maximum(1 - probability, 0.0) + _EPSILON)
