"""One MA-POCA update: PPO's, with the team's critic and a loss for its baseline."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.optimizer import UpdateInputs
from mlagents_tf.algorithms.poca.network import BASELINE, TeamCritic, team_placeholders
from mlagents_tf.algorithms.ppo.optimizer import PPOOptimizer
from mlagents_tf.engine.initializers import filled
from mlagents_tf.engine.inputs import Batch, memory_placeholder, placeholder
from mlagents_tf.engine.parameters import Store
from mlagents_tf.engine.program import FeedDict
from mlagents_tf.networks.critics import Estimates

MAX_AGENTS = "critic/max_agents"
"""The largest group so far."""


class POCAOptimizer(PPOOptimizer):
    def _build_critic(self, store: Store) -> UpdateInputs:
        size = self.sequences.critic_memory_size
        self.critic = critic = TeamCritic(store, self.actor.spec, self.signals, size)
        self._context.root.get(MAX_AGENTS, (), filled(1), "state")
        self.critic_memory_in = memory_placeholder("recurrent_value_in", 2 * size)
        inputs = team_placeholders(self.behavior)
        if self.sequences.burn_in:
            inputs |= team_placeholders(self.behavior, "warmup_")
        inputs |= {name + BASELINE: placeholder(name + BASELINE, None) for name in self.signals}
        inputs |= {"max_agents": placeholder("max_agents"), "critic_memory": self.critic_memory_in}
        by_row = team_placeholders(self.behavior) | {"max_agents": placeholder("max_agents_by_row", None)}
        return UpdateInputs(inputs, 2 * size, by_row, normalizers=[critic.encoder.normalizer])

    def raise_max_agents(self, group_sizes: np.ndarray) -> np.ndarray:
        """The largest group so far, after each of these in turn."""
        saved = self.session.read([MAX_AGENTS])[MAX_AGENTS]
        largest = np.maximum.accumulate(np.maximum(group_sizes, saved), dtype=np.float32)
        if largest[-1] > saved:
            self.session.write({MAX_AGENTS: largest[-1]})
        return largest

    def construct_feed_dict(self, batch: Mapping[str, np.ndarray], step: int = 0, count: int = 1) -> FeedDict:
        largest = self.raise_max_agents(batch["teammates"].max(keepdims=True) + 1)
        return super().construct_feed_dict({**batch, "max_agents": largest.reshape(())}, step, count)

    def _critic_loss(self, batch: Batch, estimates: Estimates, epsilon: tf.Tensor) -> tuple[tf.Tensor, Batch]:
        value_loss, statistics = super()._critic_loss(batch, estimates, epsilon)
        baseline_loss = self._clipped_error(batch, estimates, BASELINE, BASELINE, self._reach(batch, epsilon))
        return value_loss + 0.5 * baseline_loss, {**statistics, "Losses/Baseline Loss": baseline_loss}
