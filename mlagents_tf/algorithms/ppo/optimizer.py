"""One PPO update."""

import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.optimizer import Optimizer, UpdateInputs
from mlagents_tf.algorithms.ppo.losses import clipped_policy_loss, clipped_value_loss
from mlagents_tf.algorithms.reductions import mean_over_valid
from mlagents_tf.config.schema import PPOSettings
from mlagents_tf.data.columns import Columns
from mlagents_tf.engine.adam import minimize
from mlagents_tf.engine.inputs import Batch, column_placeholders, memory_placeholder, placeholder
from mlagents_tf.networks.critics import Critic, Estimates
from mlagents_tf.networks.distributions import Categorical, split_branches
from mlagents_tf.networks.layers import join
from mlagents_tf.networks.policy import POLICY, PolicyOutput
from mlagents_tf.networks.recurrent import Length

_FINAL_EPSILON, _FINAL_BETA = 0.1, 1e-5
_ACTION_INPUTS = ("pre_action", "continuous_log_probs", "discrete_action", "discrete_log_probs")


class PPOOptimizer(Optimizer):
    def _build_networks(self) -> UpdateInputs:
        context, hyperparameters = self._context, self.settings.hyperparameters
        assert isinstance(hyperparameters, PPOSettings)
        # In the legacy trainer, curiosity overwrites the masks that `burn_in_ratio` made (D19).
        if "curiosity" in self.signals and not self.numerics.curiosity_keeps_burn_in:
            self.sequences.untrained_rows = 0

        store, size = context.root / "critic", self.sequences.critic_memory_size
        body = context.family.critic(store, context.spec, size, self.policy.normalizer)
        self.critic = Critic(store, body, self.signals)
        self.critic_memory_in = memory_placeholder("recurrent_value_in", size)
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
        return UpdateInputs({**inputs, "critic_memory": self.critic_memory_in}, size)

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
            acting = Categorical(batch["discrete_log_probs"], self.behavior.branches)
            if not self.numerics.single_masking:  # Legacy takes the stored log-probabilities for logits.
                acting = Categorical.masked(split_branches(*acting), batch["action_mask"])
            new.append(policy.discrete.chosen_log_probs(batch["discrete_action"]))
            old.append(acting.chosen_log_probs(batch["discrete_action"]))

        def joined(parts: list[tf.Tensor]) -> tf.Tensor:
            # A padding row's ratio could overflow, and infinity times a mask of 0 is NaN.
            masked = join(parts) * batch["masks"][:, None]
            return masked if self.numerics.clip_each_action else tf.reduce_sum(masked, axis=1, keepdims=True)

        return joined(new), joined(old)

    def step(self, batch: Batch) -> Batch:
        mask = batch["masks"]
        rate, epsilon, beta = (
            each(batch["step"]) for each in (self._learning_rate, self._epsilon, self._beta)
        )
        policy = self._run_policy(batch)
        values = self.critic(
            batch, self.sequences.start(batch, "critic_memory", self.critic), self.sequences.length
        )

        surrogate = clipped_policy_loss(*self._log_probs(policy, batch), batch["advantages"], epsilon)
        policy_loss = mean_over_valid(surrogate, mask)
        reach = math.inf if self.numerics.unclipped_value_loss else epsilon
        errors = [
            clipped_value_loss(value[:, 0], batch[f"{name}_value_estimates"], batch[f"{name}_returns"], reach)
            for name, value in values.by_signal.items()
        ]
        value_loss = mean_over_valid(tf.add_n(errors) / len(errors), mask)
        loss = policy_loss + 0.5 * value_loss - beta * mean_over_valid(policy.entropy(), mask)

        schedules = (
            {"Policy/Epsilon": epsilon, "Policy/Beta": beta} if self.numerics.release == "0.23" else {}
        )
        return {
            "finite": minimize([(self._adam, loss)], rate),
            "Losses/Policy Loss": tf.abs(policy_loss),
            "Losses/Value Loss": value_loss,
            "Policy/Learning Rate": rate,
            "losses/policy": policy_loss,
            "losses/total": loss,
            **schedules,
        }
