"""When SAC updates, and on what."""

import copy
import dataclasses
from functools import cached_property

import numpy as np

from mlagents_tf.algorithms.registry import register
from mlagents_tf.algorithms.sac.cadence import Cadence
from mlagents_tf.algorithms.sac.optimizer import THREADED_WORK, SACOptimizer
from mlagents_tf.algorithms.trainer import Evaluation, Trainer
from mlagents_tf.config.schema import SACSettings
from mlagents_tf.core.types import State
from mlagents_tf.data.columns import Columns, sensor_names
from mlagents_tf.data.trajectories import Trajectories

_KEPT_WHEN_FULL = 0.8


@register("sac")
class SACTrainer(Trainer[SACOptimizer]):
    optimizer_class = SACOptimizer
    is_on_policy, squashes_actions, threaded_work = False, True, THREADED_WORK

    @property
    def _hyperparameters(self) -> SACSettings:
        assert isinstance(self.settings.hyperparameters, SACSettings)
        return self.settings.hyperparameters

    @property
    def saves_replay_buffer(self) -> bool:
        return self._hyperparameters.save_replay_buffer

    @cached_property
    def _cadence(self) -> Cadence:
        return Cadence(self._hyperparameters, self.numerics.even_updates)

    def _ends_for_good(self, trajectories: Trajectories) -> np.ndarray:
        return trajectories.done

    def _to_store(self, trajectories: Trajectories, evaluation: Evaluation) -> Trajectories:
        timed_out = trajectories.truncated
        if not timed_out.any():
            return trajectories
        columns = {**trajectories.columns, "done": trajectories.at_last_rows(trajectories.terminated)}
        final = dict(trajectories.final)
        if not self.numerics.keep_timeout_observation:
            # At a time limit, the official trainers use the last observation as its own successor (D5). The
            # TensorFlow ones spare the vectors if those are one number in all.
            spares = self.behavior.vector_size == 1 and self.numerics.release != "1.1"
            spared = sensor_names(self.behavior, "vector") if spares else ()
            for name in final.keys() - spared:
                final[name] = final[name].copy()
                final[name][timed_out] = columns[name][trajectories.ends[timed_out] - 1]
        return dataclasses.replace(trajectories, columns=columns, final=final)

    def _sample_starts(self, batches: int) -> np.ndarray:
        stored = len(self.buffer) // self.buffer.sequence_length
        return self.buffer.sequence_starts(
            self.rng.integers(stored, size=batches * self._sequences_per_batch)
        )

    def _update_networks(self, count: int) -> list[Columns]:
        optimizer = self.optimizer
        batch = self.buffer.batch(
            self._sample_starts(count), optimizer.program.placeholders, self._sequences.burn_in
        )
        if self.behavior.continuous:
            batch["noise"] = self.rng.standard_normal(
                (len(batch["masks"]), self.behavior.continuous), np.float32
            )
        return optimizer.update_each(batch, self.step, count)

    def _truncate(self) -> None:
        if len(self.buffer) > self._hyperparameters.buffer_size:
            length = self.buffer.sequence_length
            kept = int(_KEPT_WHEN_FULL * self._hyperparameters.buffer_size)
            if self.numerics.truncate_whole_sequences:
                kept -= kept % length
            self.buffer.keep_newest(max(kept, length))

    def can_update_early(self, unfinished_steps: int) -> bool:
        if not self._hyperparameters.batch_size <= len(self.buffer) <= self._hyperparameters.buffer_size:
            return False
        due = copy.copy(self._cadence).take_due(self.step, unfinished_steps)
        return due is not None and due.updates > 0

    def update(self, unfinished_steps: int = 0) -> list[Columns]:
        if len(self.buffer) < self._hyperparameters.batch_size:
            return []
        due = self._cadence.take_due(self.step, unfinished_steps)
        if due is None:
            return []
        cloning, results = self.optimizer.cloning, []
        clones_each_time = cloning is not None and self._hyperparameters.steps_per_update is not None
        at_once = 1 if clones_each_time else self.optimizer.program.capacity
        for left in range(due.updates, 0, -at_once):
            results += self._update_networks(min(left, at_once))
            if cloning and (clones_each_time or left <= at_once):
                results += cloning.update(self.step, self.rng)
        self._truncate()
        for _ in range(due.signal_updates):
            starts = None
            for signal in self.optimizer.signals.learned.values():
                if starts is None or not self.numerics.signals_share_batch:
                    starts = self._sample_starts(1)
                results.append(self._update_signal(signal, starts))
        return results

    def state(self) -> State:
        return {**super().state(), "cadence": self._cadence.state()}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self._cadence.load_state(state["cadence"], self.step)

    def continue_from(self, step: int) -> None:
        super().continue_from(step)
        self._cadence.continue_from(step)
