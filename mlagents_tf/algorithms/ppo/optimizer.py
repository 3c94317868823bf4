"""One PPO update."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.optimizer import Optimizer, UpdateInputs
from mlagents_tf.algorithms.ppo.losses import clipped_policy_loss, clipped_value_loss
from mlagents_tf.algorithms.reductions import mean_over_valid
from mlagents_tf.config.schema import PPOSettings
from mlagents_tf.data.columns import Columns
from mlagents_tf.engine.adam import minimize
from mlagents_tf.engine.inputs import Batch, column_placeholders, memory_placeholder, placeholder
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.critics import Critic, Estimates
from mlagents_tf.networks.distributions import split_branches
from mlagents_tf.networks.layers import join
from mlagents_tf.networks.policy import POLICY, PolicyOutput
from mlagents_tf.networks.recurrent import Length

_FINAL_EPSILON, _FINAL_BETA = 0.1, 1e-5
_FAR = 1e30
_ACTION_INPUTS = ("pre_action", "continuous_log_probs", "discrete_action", "discrete_log_probs")


class PPOOptimizer(Optimizer):
    usual_warmup_updates = 300
    critic: Callable[[Batch, tf.Tensor | None, Length], Estimates]

    def _build_networks(self) -> UpdateInputs:
        context, hyperparameters = self._context, self.settings.hyperparameters
        assert isinstance(hyperparameters, PPOSettings)
        # In the legacy trainer, curiosity overwrites the masks that `burn_in_ratio` made (D19).
        if "curiosity" in self.signals and not self.numerics.curiosity_keeps_burn_in:
            self.sequences.untrained_rows = 0

        store = context.root / "critic"
        critic_inputs = self._build_critic(store)
        self._adam = context.adam("main", f"{POLICY}/", store.prefix)

        scheduled = self.numerics.scheduled_epsilon_beta
        self._learning_rate = self._learning_rate_schedule()
        self._epsilon = self._schedule(
            "epsilon",
            hyperparameters.epsilon,
            _FINAL_EPSILON,
            hyperparameters.epsilon_schedule if scheduled else "linear",
        )
        self._beta = self._schedule(
            "beta",
            hyperparameters.beta,
            _FINAL_BETA,
            hyperparameters.beta_schedule if scheduled else "linear",
        )

        targets = [f"{signal}_{kind}" for signal in self.signals for kind in ("value_estimates", "returns")]
        inputs = column_placeholders(self.behavior, _ACTION_INPUTS)
        inputs |= {name: placeholder(name, None) for name in (*targets, "advantages")}
        return critic_inputs._replace(placeholders={**inputs, **critic_inputs.placeholders})

    def _build_critic(self, store: Store) -> UpdateInputs:
        context, hyperparameters, normalizer = (
            self._context,
            self.settings.hyperparameters,
            self.policy.normalizer,
        )
        assert isinstance(hyperparameters, PPOSettings)
        # The TensorFlow trainers have no shared critic.
        is_shared = hyperparameters.shared_critic and self.numerics.release == "1.1"
        size = context.spec.memory_size if is_shared else self.sequences.critic_memory_size
        body = self.policy.body if is_shared else context.family.critic(store, context.spec, size, normalizer)
        self.critic = Critic(store, body, self.signals)
        self.critic_memory_in = memory_placeholder("recurrent_value_in", size)
        # 1.1.0 updates the critic's normaliser after the policy's, even where the two are one (T3).
        is_updated = body.encoder.normalizer is not normalizer or (
            is_shared and not self.numerics.single_normalizer_update
        )
        normalizers = [body.encoder.normalizer] if is_updated else []
        return UpdateInputs({"critic_memory": self.critic_memory_in}, size, normalizers=normalizers)

    def _critic_pass(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        return self.critic(batch, memory, length)

    def _critic_memories(self, batch: Mapping[str, np.ndarray], sequences: int) -> Columns:
        stored = batch.get("critic_memory") if self.sequences.stores_critic_memory else None
        return {"critic_memory": self._stored_or_zero(stored, sequences, self.m_size)}

    def _log_probs(self, policy: PolicyOutput, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        """[N, 1] of the action taken, or [N, A + K] of its parts: now, and when it was taken."""
        new, old = [], []
        if policy.continuous:
            new.append(policy.continuous.log_probs(batch["pre_action"]))
            old.append(batch["continuous_log_probs"])
        if policy.discrete:
            stored, branches, categorical = (
                batch["discrete_log_probs"],
                self.behavior.branches,
                type(policy.discrete),
            )
            acting = categorical(stored, branches)
            if not self.numerics.single_masking:  # Legacy takes the stored log-probabilities for logits.
                acting = categorical.masked(split_branches(stored, branches), batch["action_mask"])
            new.append(policy.discrete.chosen_log_probs(batch["discrete_action"]))
            old.append(acting.chosen_log_probs(batch["discrete_action"]))

        def joined(parts: list[tf.Tensor]) -> tf.Tensor:
            # A padding row's ratio could overflow, and infinity times a mask of 0 is NaN.
            masked = join(parts) * batch["masks"][:, None]
            return masked if self.numerics.clip_each_action else tf.reduce_sum(masked, axis=1, keepdims=True)

        return joined(new), joined(old)

    def _clipped_error(
        self, batch: Batch, estimates: Estimates, estimate: str, old: str, reach: tf.Tensor | float
    ) -> tf.Tensor:
        """The mean over signals and valid rows. `estimate` and `old` follow a signal's name in the keys."""
        errors = [
            clipped_value_loss(
                estimates.by_signal[name + estimate][:, 0], batch[name + old], batch[f"{name}_returns"], reach
            )
            for name in self.signals
        ]
        return mean_over_valid(tf.add_n(errors) / len(errors), batch["masks"])

    @staticmethod
    def _reach(batch: Batch, epsilon: tf.Tensor) -> tf.Tensor:
        """How far a round may move an estimate. A critic that warms up has far to go, and is not held."""
        return tf.where(batch["policy_share"][0] < 1, _FAR, epsilon)

    def _critic_loss(self, batch: Batch, estimates: Estimates, epsilon: tf.Tensor) -> tuple[tf.Tensor, Batch]:
        """The loss, and its statistics."""
        # 1.1.0 overwrites the old values with the returns, so its clip never acts (T1).
        clips = self.numerics.clip_around_old_value and not self.numerics.unclipped_value_loss
        reach = self._reach(batch, epsilon) if clips else math.inf
        loss = self._clipped_error(batch, estimates, "", "_value_estimates", reach)
        return loss, {"Losses/Value Loss": loss}

    def step(self, batch: Batch) -> Batch:
        mask = batch["masks"]
        rate, epsilon, beta = (
            each(batch["step"]) for each in (self._learning_rate, self._epsilon, self._beta)
        )
        policy = self._run_policy(batch)
        values = self.critic(
            batch, self.sequences.start(batch, "critic_memory", self.critic), self.sequences.length
        )

        surrogate = clipped_policy_loss(
            *self._log_probs(policy, batch),
            batch["advantages"],
            epsilon,
            self.numerics.averages_action_ratios,
        )
        policy_loss = mean_over_valid(surrogate, mask)
        critic_loss, statistics = self._critic_loss(batch, values, epsilon)
        loss = policy_loss + 0.5 * critic_loss - beta * mean_over_valid(policy.entropy(), mask)

        schedules = (
            {"Policy/Epsilon": epsilon, "Policy/Beta": beta} if self.numerics.release != "0.15" else {}
        )
        return {
            "finite": minimize([(self._adam, loss)], rate, {POLICY: batch["policy_share"][0]}),
            "Losses/Policy Loss": tf.abs(policy_loss),
            **statistics,
            "Policy/Learning Rate": rate,
            "losses/policy": policy_loss,
            "losses/total": loss,
            **schedules,
        }
