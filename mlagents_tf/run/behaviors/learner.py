"""Giving a behavior's trajectories to its trainer, counting their steps, and running its updates."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.run.behaviors.speculation import SpeculativeUpdates
from mlagents_tf.run.behaviors.statistics import Samples, Statistics


class Learner:
    """In inference, when it does not train, it only counts steps and episodes.

    Args:
        unfinished_steps: gives the steps that agents have taken, but that are not yet in a trajectory.
        counts_scene_steps: a step is one of the whole scene, as up to ML-Agents 0.13, and not of an agent.
    """

    def __init__(
        self,
        trainer: Trainer,
        statistics: Statistics,
        unfinished_steps: Callable[[], int],
        trains: bool,
        counts_scene_steps: bool,
    ) -> None:
        self._updates, self._keeps_policy = SpeculativeUpdates(trainer), trainer.keeps_policy
        self._statistics, self._unfinished_steps = statistics, unfinished_steps
        self._trains, self._counts_scene_steps = trains, counts_scene_steps
        self._queue: list[Trajectories] = []
        self.step = trainer.step
        self.last_step = trainer.settings.max_steps + (0 if trains else trainer.step)

    @property
    def trainer(self) -> Trainer:
        """Free of any speculative update. Ask again in each step, and do not keep it."""
        return self._updates.trainer

    @property
    def finished(self) -> bool:
        return self.step > self.last_step

    def add(self, trajectories: Trajectories) -> None:
        self._queue.append(trajectories)

    def defer(self) -> bool:
        """True only if the next `learn` cannot change any action. The part that could is then done now."""
        if not self._keeps_policy(self._queue):
            return False
        if self._queue and self._trains and not self.finished:
            self.trainer.observe_early(self._queue[0])
        return True

    def learn(self, players: int) -> None:
        """Process the queue, and run the updates that are due. `players` is how many have just stepped."""
        queue, self._queue = self._queue, []
        self._updates.note_step(has_trajectories=bool(queue))
        if self.finished:  # It plays on for the other behaviors' sake, and keeps nothing.
            if queue:
                self.drop_episodes(None)
            return
        for trajectories in queue:
            self._process(trajectories)
        if self._counts_scene_steps:
            self._count(np.array([players]), [])
        if self._trains:
            unfinished = 0 if self._counts_scene_steps else self._unfinished_steps()
            if results := self._updates.update(unfinished):
                self._statistics.add_updates(results)

    def speculate(self) -> None:
        """Run the next `learn`'s updates now, if that is likely to save time."""
        if self._trains and not (self.finished or self._counts_scene_steps):
            self._updates.speculate(self._unfinished_steps())

    def note_wait(self, seconds: float) -> None:
        self._updates.note_wait(seconds)

    def drop_episodes(self, players: Collection[int] | None) -> None:
        """These players' next trajectories, or everyone's, do not continue those processed so far."""
        self.trainer.drop(players)
        self._statistics.drop(players)

    def _process(self, trajectories: Trajectories) -> None:
        samples = self._statistics.add_episodes(trajectories)
        if self._trains:
            samples += self._statistics.evaluated(trajectories, self.trainer.process(trajectories))
        self._count(trajectories.lengths[:0] if self._counts_scene_steps else trajectories.lengths, samples)

    def _count(self, lengths: np.ndarray, samples: Sequence[Samples]) -> None:
        """Advance by the [J] `lengths`."""
        self._statistics.advance(self.step, lengths, samples)
        self.step = self.trainer.step = self.step + sum(lengths.tolist())
