"""One behavior in a run: its collector acts, its learner trains, and its statistics follow both."""

from collections.abc import Callable, Collection, Iterable
from functools import partial

import numpy as np

from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.core.errors import DivergedError
from mlagents_tf.core.types import Actions, SavedPolicy, State, Statistic, Steps
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.envs.base import PlayerInfo
from mlagents_tf.metrics.summaries import Summary
from mlagents_tf.run.behaviors.collector import Collector, Team
from mlagents_tf.run.behaviors.learner import Learner
from mlagents_tf.run.behaviors.statistics import Statistics


class Behavior:
    """It writes no file: that is up to the callbacks.

    Args:
        trainer: with its weights, step and buffer already restored.
        state: a checkpoint's `state()`, for all that is not the trainer's.
        rng: for sampling actions.
        trains: False in inference.
    """

    def __init__(
        self,
        name: str,
        trainer: Trainer,
        state: State | None,
        player: PlayerInfo,
        rng: np.random.Generator,
        trains: bool,
        on_summary: Callable[["Behavior", Summary], None],
    ) -> None:
        self.name, self.spec, self.settings = name, trainer.behavior, trainer.settings
        self.unity_package = player.unity_package
        overlap = self.settings.overlap_updates
        self.overlaps_updates = trainer.numerics.overlaps_updates if overlap is None else overlap
        self.has_diverged = False
        labels = {key: signal.label for key, signal in trainer.optimizer.signals.items()}
        self.statistics = Statistics(self.settings, labels, state, partial(on_summary, self))
        self.collector = Collector(trainer, rng, state)
        self.learner = Learner(
            trainer, self.statistics, self.collector.unfinished_steps, trains, player.counts_scene_steps
        )

    @property
    def trainer(self) -> Trainer:
        return self.learner.trainer

    @property
    def step(self) -> int:
        return self.learner.step

    @property
    def finished(self) -> bool:
        return self.learner.finished

    def policy(self) -> SavedPolicy:
        actor = self.trainer.actor
        return SavedPolicy(actor.spec, actor.weights(), self.step, self.unity_package)

    def observe(self, team: Team, steps: Steps) -> Trajectories | None:
        """Returns the trajectories that these steps finish, if the team learns from them."""
        trajectories = team.rollout.observe(steps)
        if not trajectories or not team.learns:
            return None
        self.learner.add(trajectories)
        return trajectories

    def defer_learning(self) -> bool:
        try:
            return self.learner.defer()
        except DivergedError as error:
            raise self._diverged(error) from error

    def learn(self, players: int) -> None:
        try:
            self.learner.learn(players)
        except DivergedError as error:
            raise self._diverged(error) from error

    def act(self, team: Team) -> Actions:
        try:
            return self.collector.act(team)
        except DivergedError as error:
            raise self._diverged(error) from error

    def record_decisions(self) -> None:
        """The rest of `act`, which can wait until the player has its actions."""
        for decisions in self.collector.record_decisions():
            self.statistics.aggregator.add("Policy/Entropy", decisions["entropy"])

    def add_statistics(self, statistics: Iterable[Statistic]) -> None:
        if not self.finished:
            for statistic in statistics:
                self.statistics.aggregator.add(*statistic)

    def drop_episodes(self, players: Collection[int] | None = None) -> None:
        """Forget the unfinished episodes of these players, or of all."""
        self.collector.drop_episodes(players)
        self.learner.drop_episodes(players)

    def state(self, with_episodes: bool) -> State:
        """Unfinished episodes are of use only beside the environment's own state."""
        return {
            "trainer": self.trainer.state(),
            **self.collector.state(with_episodes),
            **self.statistics.state(),
        }

    def _diverged(self, error: DivergedError) -> DivergedError:
        self.has_diverged = True
        return DivergedError(f"{self.name}, at step {self.step:,}: {error}")
