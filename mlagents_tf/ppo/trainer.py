"""When PPO updates, and on what."""

import dataclasses

import numpy as np

from mlagents_tf.config.schema import PPOSettings
from mlagents_tf.data.columns import Columns
from mlagents_tf.data.returns import generalized_advantages, standardize
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.learner.trainer import Evaluation, Trainer
from mlagents_tf.ppo.optimizer import PPOOptimizer


class PPOTrainer(Trainer[PPOOptimizer]):
    optimizer_class = PPOOptimizer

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

    def normalize_advantages(self) -> None:
        steps = self.buffer.steps
        rows = np.arange(steps.start, steps.end)
        counted = steps.read("masks", rows) > 0 if self.numerics.normalize_real_advantages else None
        steps.write("advantages", rows, standardize(steps.read("advantages", rows), counted))

    def update(self, unfinished_steps: int = 0) -> list[Columns]:
        buffer, optimizer = self.buffer, self.optimizer
        if len(buffer) <= self._hyperparameters.buffer_size:
            return []
        self.normalize_advantages()
        signals = optimizer.learned_signals.values()
        names = set(optimizer.program.placeholders).union(*(each.program.placeholders for each in signals))
        sequences, size, results = len(buffer) // buffer.sequence_length, self._sequences_per_batch, []
        for _ in range(self._hyperparameters.num_epoch):
            order = self.rng.permutation(sequences)[: sequences // size * size]
            for starts in buffer.sequence_starts(order).reshape(-1, size):
                batch = buffer.batch(starts, names, optimizer.memory.burn_in)
                results.append(optimizer.update(batch, self.step))
                results += [each.update(batch | each.draw(len(batch["masks"]), self.rng)) for each in signals]
        if optimizer.cloning:
            results += optimizer.cloning.update(self.step, self.rng)
        buffer.keep_newest(0)
        return results
