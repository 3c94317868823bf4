"""GAIL (Ho and Ermon 2016), with a gradient penalty and VAIL's optional bottleneck (Peng et al. 2019)."""

import math
from collections.abc import Mapping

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
        numerics = context.numerics
        self.is_episodic, self._mixes_raw = numerics.gail_stops_at_done, numerics.mixes_raw_observations
        length = 1 if numerics.unpadded_demonstrations else context.sequence_length
        self.demonstrations = context.demonstrations.load(
            settings.demo_path, length, needs_actions=settings.use_actions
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
        self._expert_normalizer = (
            self._body.encoder.normalizer if numerics.signals_normalize_batches else None
        )
        self.moves_policy = (
            bool(self._expert_normalizer) and self._expert_normalizer is context.policy.normalizer
        )
        width = self._body.output_size
        self._estimate = Dense(
            store / "estimate", _CODE_SIZE if settings.use_vail else width, 1, "discriminator_head"
        )

        inputs = column_placeholders(behavior, (*reward_inputs, "masks"))
        inputs |= column_placeholders(behavior, reward_inputs, "expert_")
        self._expert_names = list(under(inputs, "expert_"))
        self._mix_shapes = {"mix": (self._body.encoder.output_size + extra_size,)}
        """Of one row of each uniform draw that places a point between the expert's row and the policy's."""
        if self._mixes_raw:
            self._mix_shapes = {
                f"mix_{name}": tuple(inputs[name].shape[1:]) for name in observation_names(behavior)
            }
            self._mix_shapes |= {"mix_extra": (extra_size,)} if extra_size else {}
        inputs |= {name: placeholder(name, None, *shape) for name, shape in self._mix_shapes.items()}
        if settings.use_vail:
            self._code = Dense(store / "code", width, _CODE_SIZE, "bottleneck")
            self._sigma = store.get("sigma", (_CODE_SIZE,), filled(1))
            self._beta = store.get("beta", (), "bottleneck_penalty", "state")
            inputs |= {f"noise_{name}": placeholder(f"noise_{name}", None, _CODE_SIZE) for name in _PASSES}
        self._adam = context.adam("gail", store.prefix)
        super().__init__(
            context, store, settings, reward_inputs, inputs, numerics.rewards_before_first_update
        )

    def expert_batch(self, rows: np.ndarray) -> Columns:
        return prefixed({name: self.demonstrations[name][rows] for name in self._expert_names}, "expert_")

    def draw(self, rows: int, rng: np.random.Generator) -> Columns:
        drawn = self.expert_batch(rng.choice(self._usable_rows, rows))
        drawn |= {name: rng.random((rows, *shape), np.float32) for name, shape in self._mix_shapes.items()}
        if self._settings.use_vail:
            drawn |= {
                f"noise_{name}": rng.standard_normal((rows, _CODE_SIZE), np.float32) for name in _PASSES
            }
        return drawn

    def update(self, batch: Mapping[str, np.ndarray]) -> Columns:
        if self._expert_normalizer:
            self._normalize(self._expert_normalizer, under(batch, "expert_"))
        return super().update(batch)

    def _extra(self, batch: Batch) -> tf.Tensor | None:
        """[N, A + S + 1]: with `use_actions`, the action and `done`."""
        if not self._settings.use_actions:
            return None
        return join([action_features(batch, self._context.behavior), batch["done"][:, None]])

    def _encode(self, batch: Batch) -> Encoded:
        return self._body.encoder(batch).beside(self._extra(batch))

    def _discriminate(self, encoded: Encoded, noise: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """The [N] probability that a row is the expert's, and the [N, width] code that it was judged by."""
        code = self._body.trunk(encoded).outputs
        if self._settings.use_vail:
            code = self._code(code)
        return tf.sigmoid(self._estimate(code if noise is None else code + self._sigma * noise))[:, 0], code

    def unscaled(self, batch: Batch) -> tf.Tensor:
        return -_log_complement(self._discriminate(self._encode(batch), None)[0])

    def _mix(self, batch: Batch, expert: Encoded, policy: Encoded) -> tuple[Encoded, list[tf.Tensor]]:
        """Points between the expert's rows and the policy's, encoded; and the inputs that were mixed."""
        if not self._mixes_raw:
            features = batch["mix"] * expert.features + (1 - batch["mix"]) * policy.features
            return Encoded(features), [features]
        own, experts = ({**rows, "extra": self._extra(rows)} for rows in (batch, under(batch, "expert_")))
        mixed = {
            name: share * own[name] + (1 - share) * experts[name]
            for name, share in under(batch, "mix_").items()
        }
        ordered = [mixed[name.removeprefix("mix_")] for name in self._mix_shapes]
        return self._body.encoder(mixed).beside(mixed.get("extra")), ordered

    def _penalty(self, estimate: tf.Tensor, inputs: list[tf.Tensor]) -> tf.Tensor:
        """[N]: how far the estimate's slope is from 1 (Gulrajani et al. 2017)."""
        if self._context.numerics.full_gradient_penalty:
            slopes = [
                tf.reshape(slope, [-1, math.prod(each.shape[1:])])
                for slope, each in zip(tf.gradients(estimate, inputs), inputs)
            ]
            return _distance_from_unit(join(slopes), axis=1)
        # 1.1.0 takes only the first sensor's slope, and its norm only over a pixel's channels, or over the
        # entities (T7).
        (slope,) = tf.gradients(estimate, inputs[:1])
        distances = _distance_from_unit(slope, axis=3 if inputs[0].shape.rank == 4 else 1)
        return tf.reduce_mean(distances, axis=list(range(1, inputs[0].shape.rank - 1)))

    def _step(self, batch: Batch) -> Batch:
        as_torch = self._context.numerics.vail_beta_from_zero
        expert_rows, policy_rows = self._encode(under(batch, "expert_")), self._encode(batch)
        mixed_rows, mixed_inputs = self._mix(batch, expert_rows, policy_rows)
        (expert, expert_code), (policy, policy_code), (mixed, _) = (
            self._discriminate(rows, batch.get(f"noise_{name}"))
            for name, rows in zip(_PASSES, (expert_rows, policy_rows, mixed_rows))
        )
        mask = batch["masks"] if self._context.numerics.clean_demonstrations else tf.ones_like(policy)
        penalty = _PENALTY_WEIGHT * self._penalty(mixed, mixed_inputs)
        confusion = -tf.math.log(expert + _EPSILON) - _log_complement(policy)
        loss = mean_over_valid(confusion + penalty, mask)
        results = {
            "Policy/GAIL Policy Estimate": mean_over_valid(policy, mask),
            "Policy/GAIL Expert Estimate": mean_over_valid(expert, mask),
        }
        if self._settings.use_vail:
            kl = mean_over_valid(self._divergence(expert_code, policy_code), mask)
            # The TensorFlow trainers move beta after the step, and 1.1.0 before it.
            moved = tf.maximum(self._beta + _BETA_STEP * (kl - _KL_TARGET), 0.0 if as_torch else _EPSILON)
            loss += (tf.stop_gradient(moved) if as_torch else self._beta) * (kl - _KL_TARGET)
            results |= (
                {"Losses/GAIL KL Loss": kl, "Policy/GAIL Beta": moved} if as_torch else {"losses/gail_kl": kl}
            )
        finite = minimize([(self._adam, loss)], self._learning_rate)
        if self._settings.use_vail:
            self._beta.assign(tf.where(finite, moved, self._beta), read_value=False)
        if as_torch:
            results["Policy/GAIL Grad Mag Loss"] = mean_over_valid(penalty, mask)
        return {
            **results,
            "finite": finite,
            "Losses/GAIL Loss": mean_over_valid(confusion, mask) if as_torch else loss,
        }

    def _divergence(self, expert_code: tf.Tensor, policy_code: tf.Tensor) -> tf.Tensor:
        """[N]: of the noisy codes from a standard normal, for the expert's row and the policy's together."""
        log_variance = tf.math.log(tf.square(self._sigma) + _EPSILON)
        codes = 0.5 * (tf.square(expert_code) + tf.square(policy_code))
        return -tf.reduce_sum(1 + log_variance - codes - tf.exp(log_variance), axis=1)


def _distance_from_unit(slope: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.square(tf.sqrt(tf.reduce_sum(tf.square(slope), axis=axis) + _EPSILON) - 1)


def _log_complement(probability: tf.Tensor) -> tf.Tensor:
    # Without the maximum, XLA folds the epsilon into the 1 and loses it to rounding.
    return tf.math.log(tf.maximum(1 - probability, 0.0) + _EPSILON)
