"""One SAC update. Discrete choices are averaged over exactly, and continuous actions are sampled."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.normalization import read_moments, write_moments
from mlagents_tf.algorithms.optimizer import Optimizer, UpdateInputs
from mlagents_tf.algorithms.placement import work
from mlagents_tf.algorithms.reductions import (
    mean_of_all,
    mean_over_valid,
    mean_scaled_by_valid,
    mean_with_zeros,
)
from mlagents_tf.algorithms.sac.losses import (
    all_pairs_value_loss,
    soft_q_loss,
    soft_value_loss,
    temperature_loss,
)
from mlagents_tf.algorithms.sac.network import (
    Q_NETWORKS,
    TARGET,
    VALUE,
    Encodings,
    SACPolicyNetwork,
    SACTargetNetwork,
)
from mlagents_tf.config.schema import BehaviorSettings, SACSettings
from mlagents_tf.data.columns import ACTIONS, Columns, observation_names, under
from mlagents_tf.data.moments import Moments
from mlagents_tf.engine.adam import minimize
from mlagents_tf.engine.initializers import filled
from mlagents_tf.engine.inputs import Batch, column_placeholders
from mlagents_tf.engine.program import Engine
from mlagents_tf.inference.actor import Actor
from mlagents_tf.networks.critics import Estimates
from mlagents_tf.networks.distributions import branch_sums, one_hot
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.policy import POLICY, PolicyOutput
from mlagents_tf.networks.recurrent import Length, memories_before

THREADED_WORK = 5e6
"""A quarter of PPO's, since an update runs five networks and not two."""
_DISCRETE_ENTROPY_SHARE = 0.2  # Of a uniform choice's entropy.
LOG_OF_ZERO = -1e9
"""Finite, unlike ln 0, so that losses are too. Its exponential is 0, and Adam's steps round away."""


class _Proposal(NamedTuple):
    """What the policy would do now. Each is None where the behavior has no such actions."""

    action: tf.Tensor | None
    """[N, A] freshly sampled."""
    log_prob: tf.Tensor | None
    """[N] of `action`."""
    probs: tf.Tensor | None
    """[N, S]."""
    branch_log_prob: tf.Tensor | None
    """[N, K] expected: each branch's entropy, negated."""


def _mean(tensors: list[tf.Tensor]) -> tf.Tensor:
    return tf.add_n(tensors) / len(tensors)


class SACOptimizer(Optimizer):
    usual_warmup_updates = 1000

    def __init__(self, actor: Actor, settings: BehaviorSettings, engine: Engine = "compiled") -> None:
        super().__init__(actor, settings, engine)
        if self.numerics.copy_target_at_start:
            self._copy_to_target(list(self._followed))

    def _build_networks(self) -> UpdateInputs:
        context, behavior, hyperparameters = self._context, self.behavior, self.settings.hyperparameters
        assert isinstance(hyperparameters, SACSettings)
        self._hyperparameters = hyperparameters
        masked = self.numerics.mask_critic_losses
        self._alpha_mean = mean_over_valid if masked else mean_scaled_by_valid
        self._critic_mean = self._alpha_mean if self.numerics.mask_q_and_value_losses else mean_of_all
        self._policy_mean = mean_over_valid if masked else mean_with_zeros

        is_hybrid = bool(behavior.continuous and behavior.branches)
        self._has_hybrid_defect = is_hybrid and not self.numerics.consistent_hybrid_losses
        """The value's target has the continuous entropy's sign wrong, and Q counts twice (T6)."""

        store, size, normalizer = context.root, self.sequences.critic_memory_size, self.policy.normalizer
        self.policy_network = SACPolicyNetwork(store, context.spec, self.signals, size, normalizer)
        count_type = normalizer.count.dtype.as_numpy_dtype if normalizer else np.int32
        self.target_network = SACTargetNetwork(store, context.spec, self.signals, size, count_type)
        self._followed = {
            path: TARGET + path.removeprefix(VALUE) for path in self.session.parameters.weights(f"{VALUE}/")
        }
        """The target's path for each weight of the value network."""

        critics = (*self.policy_network.q_networks, self.target_network.value)
        own = [each.encoder.normalizer for each in critics if each.encoder.normalizer is not normalizer]
        self._following_normalizers = [each for each in own if each and normalizer]
        """They take the policy's statistics."""
        value_normalizer = self.policy_network.normalizer
        self._value_normalizer = None if value_normalizer is normalizer else value_normalizer
        self._has_loaded_normalizers = False

        # One coefficient per branch, then one for all the continuous actions.
        shape = (len(behavior.branches) + bool(behavior.continuous),) if behavior.branches else ()
        alpha = hyperparameters.init_entcoef
        self._log_alpha = store.get("log_alpha", shape, filled(math.log(alpha) if alpha else LOG_OF_ZERO))
        self._learning_rate = self._learning_rate_schedule()
        self._adams = [
            context.adam("policy", f"{POLICY}/"),
            context.adam("critic", *(f"{name}/" for name in (VALUE, *Q_NETWORKS))),
            context.adam("alpha", "log_alpha"),
        ]

        following = [f"next_{name}" for name in observation_names(behavior)]
        inputs = column_placeholders(behavior, (*following, *ACTIONS, "environment_rewards", "done", "noise"))
        inputs["critic_memory"] = self.policy_network.memory_in
        inputs["target_memory"] = self.target_network.memory_in
        inputs["target_length"] = self.target_network.sequence_length
        action = column_placeholders(behavior, ["continuous_action"])
        return UpdateInputs(
            inputs, 3 * size, action, [*following, "continuous_action"], [self._value_normalizer]
        )

    def _most_due(self) -> int | None:
        if self.signals.change_with_use:
            return 1
        if self._hyperparameters.train_interval is not None:
            return self._hyperparameters.num_update or 1
        # Spread evenly, about one is due at a time. For a large network the call is a small part of its cost.
        is_large = work(self.actor.spec, self.settings) >= THREADED_WORK
        return 1 if self.numerics.even_updates and is_large else None

    def _copy_to_target(self, paths: Sequence[str]) -> None:
        self.session.write({self._followed[path]: value for path, value in self.session.read(paths).items()})

    def follow_loaded(self, paths: Sequence[str]) -> None:
        """The target follows the value network and the normaliser, so it must not start unrelated to them."""
        self._copy_to_target(
            [path for path, own in self._followed.items() if path in paths and own not in paths]
        )
        others = [*self._following_normalizers, self._value_normalizer]
        self._copy_normalizer([each for each in others if each and each.paths[0] not in paths])
        self._has_loaded_normalizers = self._value_normalizer is not None
        # The legacy trainer saved ln 0 for `init_entcoef: 0`.
        self.session.write(
            {"log_alpha": np.maximum(self.session.read(["log_alpha"])["log_alpha"], LOG_OF_ZERO)}
        )

    def _copy_normalizer(self, others: Sequence[Normalizer]) -> None:
        for other in others:
            assert self.policy.normalizer is not None
            write_moments(self.session, other, read_moments(self.session, self.policy.normalizer))

    def _follow_normalizer(self, before: Moments, after: Moments) -> None:
        moments = after if self.numerics.fresh_target_normalizer else before
        for other in self._following_normalizers:
            write_moments(self.session, other, moments)

    def update_each(self, batch: Mapping[str, np.ndarray], step: int, count: int) -> list[Columns]:
        # 1.1.0 gives every critic the policy's normaliser before each update. They differ only when loaded.
        if self._has_loaded_normalizers and self._value_normalizer:
            self._copy_normalizer([*self._following_normalizers, self._value_normalizer])
            self._has_loaded_normalizers = False
        results = super().update_each(batch, step, count)
        self.signals.note_use(batch)
        return results

    def _critic_pass(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        network = self.policy_network
        if self.sequences.initial_state == "all":
            return network(batch, memory, length)
        values = network.value(batch, network.split_memory(memory)[0], length)
        if memory is None:
            return values
        return Estimates(values.by_signal, tf.pad(values.memories, [[0, 0], [0, 2 * network.memory_size]]))

    def _critic_memories(self, batch: Mapping[str, np.ndarray], sequences: int) -> Columns:
        size = self.sequences.critic_memory_size
        critic, target = self._make_zero_mem(sequences, self.m_size), self._make_zero_mem(sequences, size)
        if self.sequences.stores_critic_memory and "critic_memory" in batch:
            stored = self.m_size if self.sequences.initial_state == "all" else size
            critic[:, :stored] = batch["critic_memory"][:, :stored]
            # With sequences of one step, the PyTorch build gives the target the memory from before that step.
            skips_a_step = self.sequences.length == 1 and self.sequences.initial_state == "value"
            is_earlier = skips_a_step or self.sequences.has_coarse_memory
            target[:] = batch["critic_memory" if is_earlier else "next_critic_memory"][:, :size]
        length = np.array(self.sequences.length, np.int32)
        return {"critic_memory": critic, "target_memory": target, "target_length": length}

    def _propose(self, policy: PolicyOutput, batch: Batch) -> _Proposal:
        action = log_prob = probs = branch_log_prob = None
        if policy.continuous:
            sample = policy.continuous.sample(batch["noise"])
            action = self.policy.finish(sample)
            log_prob = tf.reduce_sum(policy.continuous.squashed_log_probs(sample), axis=1)
        if policy.discrete:
            probs = tf.exp(policy.discrete.log_probs)
            branch_log_prob = branch_sums(probs * policy.discrete.log_probs, self.behavior.branches)
        return _Proposal(action, log_prob, probs, branch_log_prob)

    def _weighted(self, q: tf.Tensor, weights: tf.Tensor | None) -> tf.Tensor:
        """[N]: a Q head's [N, S] outputs under `weights`, averaged over branches; or its only output."""
        return (
            q[:, 0] if weights is None else tf.reduce_sum(q * weights, axis=1) / len(self.behavior.branches)
        )

    def _score_action(
        self, encoded: Encodings, action: tf.Tensor, memory: tf.Tensor | None, taken: list[Estimates]
    ) -> list[Estimates]:
        """Q1 and Q2 of a fresh continuous `action`, given their run over the actions `taken`."""
        network, length = self.policy_network, self.sequences.length
        memories = network.split_memory(memory)[1:]
        if memory is not None and self.numerics.branch_q_history:
            # Every step branches off the real history, as a sequence of one step.
            memories = [memories_before(first, q.memories, length) for first, q in zip(memories, taken)]
            length = 1
        return network.q_values(encoded, action, memories, length)

    def _next_values(self, batch: Batch, values: Estimates) -> dict[str, tf.Tensor]:
        def run(columns: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
            return self.target_network(under(columns, "next_"), memory, length)

        if self.sequences.has_coarse_memory and self.sequences.length > 1:
            assert values.memories is not None
            memory = tf.stop_gradient(values.memories)[:: self.sequences.length]
        else:
            memory = self.sequences.start(batch, "target_memory", run)
        return run(batch, memory, batch.get("target_length", 1)).by_signal

    def _q_losses(
        self, batch: Batch, values: Estimates, taken: list[Estimates], rewards: Batch
    ) -> list[tf.Tensor]:
        chosen = one_hot(batch["discrete_action"], self.behavior.branches) if self.behavior.branches else None
        next_values, losses = self._next_values(batch, values), []
        for estimates in taken:
            errors = []
            for name, signal in self.signals.items():
                endless = not signal.is_episodic and self.numerics.intrinsic_ignores_done
                discount = signal.gamma * (tf.ones_like(batch["done"]) if endless else 1 - batch["done"])
                q = self._weighted(estimates.by_signal[name], chosen)
                errors.append(soft_q_loss(q, rewards[name], discount, next_values[name][:, 0]))
            losses.append(self._critic_mean(_mean(errors), batch["masks"]))
        return losses

    def _entropy_costs(
        self, proposal: _Proposal, alpha: tf.Tensor, zero: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """[N] alpha times the log-probability: of the continuous action, and averaged over the branches."""
        continuous = discrete = zero
        if proposal.log_prob is not None:
            continuous = alpha[-1] * proposal.log_prob
        if proposal.branch_log_prob is not None:
            discrete = tf.reduce_mean(alpha[: len(self.behavior.branches)] * proposal.branch_log_prob, axis=1)
        return continuous, discrete

    def _value_loss(
        self,
        values: Estimates,
        fresh: list[Estimates],
        proposal: _Proposal,
        costs: tuple[tf.Tensor, tf.Tensor],
        mask: tf.Tensor,
    ) -> tf.Tensor:
        errors = []
        continuous_cost = -costs[0] if self._has_hybrid_defect else costs[0]
        for name, value in values.by_signal.items():
            q = (
                tf.minimum(*(self._weighted(each.by_signal[name], proposal.probs) for each in fresh))
                - costs[1]
            )
            if self.numerics.rowwise_value_backup or not self.behavior.continuous:
                errors.append(soft_value_loss(value[:, 0], q, continuous_cost))
            else:
                errors.append(all_pairs_value_loss(value[:, 0], q, continuous_cost, mask))
        return self._critic_mean(_mean(errors), mask)

    def _policy_loss(
        self, fresh: list[Estimates], proposal: _Proposal, costs: tuple[tf.Tensor, tf.Tensor], mask: tf.Tensor
    ) -> tf.Tensor:
        q1, q2 = (each.by_signal for each in fresh)
        both = self.numerics.policy_uses_both_q
        q = _mean([tf.minimum(q1[name], q2[name]) if both else q1[name] for name in self.signals])
        dimensions = 1 if self.numerics.summed_policy_entropy else max(self.behavior.continuous, 1)
        branches = max(len(self.behavior.branches), 1) if self.numerics.sums_branch_losses else 1
        q_weight = branches * (2 if self._has_hybrid_defect else 1)
        loss = costs[0] / dimensions + branches * costs[1] - q_weight * self._weighted(q, proposal.probs)
        return self._policy_mean(loss, mask)

    def _alpha_loss(self, proposal: _Proposal, log_alpha: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        size, branches, losses = self.behavior.continuous, self.behavior.branches, []
        if proposal.log_prob is not None:
            target = -size if self.numerics.single_entropy_target else -size * size
            errors = temperature_loss(
                log_alpha[-1:], proposal.log_prob[:, None], tf.constant([float(target)])
            )
            losses.append(self._alpha_mean(errors, mask))
        if branches:
            targets = tf.constant([_DISCRETE_ENTROPY_SHARE * math.log(choices) for choices in branches])
            errors = temperature_loss(log_alpha[: len(branches)], proposal.branch_log_prob, targets)
            losses.append(self._policy_mean(errors, mask))
        return tf.add_n(losses)

    def _move_target(self, enabled: tf.Tensor) -> None:
        tau, variables = tf.where(enabled, self._hyperparameters.tau, 0.0), self.session.parameters.variables
        for path, own in self._followed.items():
            variables[own].assign((1 - tau) * variables[own] + tau * variables[path], read_value=False)

    def _statistics_by_release(
        self, critic_loss: tf.Tensor, value_loss: tf.Tensor, alpha: tf.Tensor
    ) -> Batch:
        """1.1.0 reports the value's loss without the Q losses, and the coefficients after the step."""
        if self.numerics.release != "1.1":
            return {
                "Losses/Value Loss": critic_loss,
                "Policy/Entropy Coeff": tf.reshape(alpha, self._log_alpha.shape),
            }
        alpha, branches = tf.exp(tf.reshape(self._log_alpha, [-1])), len(self.behavior.branches)
        statistics = {"Losses/Value Loss": value_loss}
        if self.behavior.continuous:
            statistics["Policy/Continuous Entropy Coeff"] = alpha[-1]
        if branches:
            statistics["Policy/Discrete Entropy Coeff"] = tf.reduce_mean(alpha[:branches])
        return statistics

    def step(self, batch: Batch) -> Batch:
        network, mask = self.policy_network, batch["masks"]
        rewards = {name: signal.scale(signal.unscaled(batch)) for name, signal in self.signals.items()}
        proposal = self._propose(self._run_policy(batch), batch)
        encoded, memory = network.encode(batch), self.sequences.start(batch, "critic_memory", network)
        values, *taken = network.towers(
            encoded, batch.get("continuous_action"), memory, self.sequences.length
        )
        fresh = (
            taken if proposal.action is None else self._score_action(encoded, proposal.action, memory, taken)
        )

        log_alpha = tf.reshape(self._log_alpha, [-1])
        alpha = tf.exp(log_alpha)
        costs = self._entropy_costs(proposal, alpha, tf.zeros_like(mask))
        q1_loss, q2_loss = self._q_losses(batch, values, taken, rewards)
        value_loss = self._value_loss(values, fresh, proposal, costs, mask)
        critic_loss = q1_loss + q2_loss + value_loss
        policy_loss = self._policy_loss(fresh, proposal, costs, mask)
        alpha_loss = self._alpha_loss(proposal, log_alpha, mask)

        rate = self._learning_rate(batch["step"])
        # While the policy cannot answer it, the entropy coefficient would only run away.
        shares = dict.fromkeys((POLICY, "log_alpha"), batch["policy_share"][0])
        finite = minimize(list(zip(self._adams, (policy_loss, critic_loss, alpha_loss))), rate, shares)
        self._move_target(finite)
        return {
            "finite": finite,
            "Losses/Policy Loss": policy_loss,
            "Losses/Q1 Loss": q1_loss,
            "Losses/Q2 Loss": q2_loss,
            **self._statistics_by_release(critic_loss, value_loss, alpha),
            "Policy/Learning Rate": rate,
            "losses/v": value_loss,
            "losses/entropy_coef": alpha_loss,
            **{f"rewards/{name}": reward for name, reward in rewards.items()},
        }
