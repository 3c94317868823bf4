"""When PPO updates, and on what."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mlagents_tf.algorithms.ppo.optimizer import PPOOptimizer
from mlagents_tf.algorithms.registry import register
from mlagents_tf.algorithms.trainer import Evaluation, Trainer
from mlagents_tf.config.schema import PPOSettings
from mlagents_tf.data.columns import Columns
from mlagents_tf.data.returns import generalized_advantages, normalize_advantages
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.engine.session import Threads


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
        return fits and not (self.actor.spec.normalize and len(arrived) > 1)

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
        # The rewards are already in the buffer, so the signals need not train between the policy's steps.
        if self._trains_signals_alongside():
            with ThreadPoolExecutor(1, "signals") as thread:
                of_signals = thread.submit(self._update_signals, batches)
                results = self._update_policy(batches) + of_signals.result()
        else:
            results = self._update_policy(batches) + self._update_signals(batches)
        if optimizer.cloning:
            results += optimizer.cloning.update(self.step, self.rng)
        buffer.keep_newest(0)
        return results

    def _trains_signals_alongside(self) -> bool:
        """Two updates at once use the cores better than threads that share each op. The results are equal."""
        signals = self.optimizer.signals.learned.values()
        if not signals or self.session.threads == Threads():
            return False
        # A program's first run adds to the graph, which only one thread may do.
        programs = [self.optimizer.program, *(signal.program for signal in signals)]
        return all(each.has_run for each in programs) and not any(each.moves_policy for each in signals)

    def _update_policy(self, batches: np.ndarray) -> list[Columns]:
        """`batches` is [updates, B]: the first rows of each mini-batch's sequences."""
        results, program = [], self.optimizer.program
        for first in range(0, len(batches), program.capacity):
            starts = batches[first : first + program.capacity]
            batch = self.buffer.batch(starts.ravel(), program.placeholders, self._sequences.burn_in)
            results += self.optimizer.update_each(batch, self.step, len(starts))
        return results

    def _update_signals(self, batches: np.ndarray) -> list[Columns]:
        signals = self.optimizer.signals.learned.values()
        return [self._update_signal(signal, starts) for starts in batches for signal in signals]
