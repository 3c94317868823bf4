"""When PPO updates, and on what."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from mlagents_tf.algorithms.ppo.optimizer import PPOOptimizer
from mlagents_tf.algorithms.registry import register
from mlagents_tf.algorithms.trainer import Evaluation, Trainer
from mlagents_tf.config.schema import PPOSettings
from mlagents_tf.data.columns import Columns
from mlagents_tf.data.returns import generalized_advantages, normalize_advantages
from mlagents_tf.data.trajectories import Trajectories


@register("ppo")
class PPOTrainer(Trainer[PPOOptimizer]):
    optimizer_class = PPOOptimizer
    is_on_policy, squashes_actions, threaded_work = True, False, 2e7

    @property
    def _hyperparameters(self) -> PPOSettings:
        assert isinstance(self.settings.hyperparameters, PPOSettings)
        return self.settings.hyperparameters

    def process(self, trajectories: Trajectories) -> Evaluation:
        if self.numerics.signals_see_unclipped and self.behavior.continuous:
            columns = {**trajectories.columns, "continuous_action": trajectories.columns["pre_action"]}
            trajectories = dataclasses.replace(trajectories, columns=columns)
        return super().process(trajectories)

    def _ends_for_good(self, trajectories: Trajectories) -> np.ndarray:
        return trajectories.terminated

    def _to_store(self, trajectories: Trajectories, evaluation: Evaluation) -> Trajectories:
        columns, signals = dict(trajectories.columns), self.optimizer.signals
        for name, signal in signals.items():
            rewards, values = evaluation.rewards.scaled[name], evaluation.estimates.values[name]
            bootstrap, lambd = evaluation.estimates.bootstrap[name], self._hyperparameters.lambd
            advantage = generalized_advantages(trajectories, rewards, values, bootstrap, signal.gamma, lambd)
            columns[f"{name}_rewards"], columns[f"{name}_value_estimates"] = rewards, values
            columns[f"{name}_advantage"], columns[f"{name}_returns"] = advantage, advantage + values
        for mean, kind in (("advantages", "advantage"), ("discounted_returns", "returns")):
            columns[mean] = np.add.reduce([columns[f"{name}_{kind}"] for name in signals]) / len(signals)
        return dataclasses.replace(trajectories, columns=columns)

    def keeps_policy(self, arrived: Sequence[Trajectories]) -> bool:
        length = self.buffer.sequence_length
        most_rows = sum(int(each.lengths.sum()) + len(each.lengths) * (length - 1) for each in arrived)
        fits = len(self.buffer) + most_rows <= self._hyperparameters.buffer_size
        return fits and not self.actor.spec.normalize

    def update(self, unfinished_steps: int = 0) -> list[Columns]:
        buffer, optimizer = self.buffer, self.optimizer
        if len(buffer) <= self._hyperparameters.buffer_size:
            return []
        normalize_advantages(buffer, self.numerics)
        sequences, size = len(buffer) // buffer.sequence_length, self._sequences_per_batch
        epochs = [
            self.rng.permutation(sequences)[: sequences // size * size]
            for _ in range(self._hyperparameters.num_epoch)
        ]
        batches = buffer.sequence_starts(np.concatenate(epochs)).reshape(-1, size)
        results, capacity = [], optimizer.program.capacity
        for first in range(0, len(batches), capacity):
            starts = batches[first : first + capacity]
            batch = buffer.batch(starts.ravel(), optimizer.program.placeholders, self._sequences.burn_in)
            results += optimizer.update_each(batch, self.step, len(starts))
        # The rewards are already in the buffer, so the signals can train after the policy, not between.
        results += [
            self._update_signal(signal, starts)
            for starts in batches
            for signal in optimizer.signals.learned.values()
        ]
        if optimizer.cloning:
            results += optimizer.cloning.update(self.step, self.rng)
        buffer.keep_newest(0)
        return results
