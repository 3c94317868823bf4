"""One behavior in a run: its trainer, its teams' agents, and its statistics."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from mlagents_tf.algorithms.registry import trainer_class
from mlagents_tf.config.dump import dump_behavior
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core.errors import DivergedError
from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import Actions, BehaviorSpec, SavedPolicy, State, Statistic
from mlagents_tf.data.columns import Columns
from mlagents_tf.data.rollout import Rollout
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.envs.base import PlayerInfo
from mlagents_tf.inference.actor import Actor
from mlagents_tf.metrics.progress import Progress
from mlagents_tf.metrics.summaries import REWARD_TAG, Summaries
from mlagents_tf.run.options import RunOptions
from mlagents_tf.run.speculation import Foresight
from mlagents_tf.run.statistics import Samples, Statistics, summaries_due


class Team:
    """The agents of one behavior on one side."""

    def __init__(self, rollout: Rollout) -> None:
        self.rollout = rollout
        self.learns = True
        self.opponent: Actor | None = None
        """Plays while the team does not learn."""


class Behavior:
    """Writes nothing until `open`, so that a run that cannot start leaves its folder as it was."""

    def __init__(
        self,
        name: str,
        spec: BehaviorSpec,
        settings: BehaviorSettings,
        player: PlayerInfo,
        seed: int,
        options: RunOptions,
        progress: Progress,
    ) -> None:
        self.name, self.spec, self.settings = name, spec, settings
        self.unity_package, self._counts_scene_steps = player.unity_package, player.counts_scene_steps
        own_seed = int(generator(seed, "behavior", name).integers(2**63))
        self.trainer = trainer_class(settings.trainer_type)(
            spec, settings, own_seed, options.engine, not options.cpu
        )
        overlap = settings.overlap_updates
        self.overlaps = self.trainer.numerics.overlaps_updates if overlap is None else overlap
        self.foresight = Foresight(self.trainer)
        self.teams: dict[int, Team] = {}
        self.trains = True
        """False in inference."""
        self.last_step = settings.max_steps
        self.arrived: list[Trajectories] = []
        """Finished, and not yet learned from."""
        self._unrecorded: list[tuple[Team, Columns]] = []
        self._rng = generator(own_seed, "actions")
        labels = {key: signal.label for key, signal in self.trainer.optimizer.signals.items()}
        self._statistics = Statistics(settings, labels)
        self.summaries, self._progress = Summaries(None), progress
        self.is_open = False
        self.is_awaited = True
        """The run goes on until it has finished."""
        self.has_diverged = False
        self.saved_step = 0

    @property
    def step(self) -> int:
        return self.trainer.step

    @property
    def finished(self) -> bool:
        return self.trainer.step > self.last_step

    def policy(self) -> SavedPolicy:
        actor = self.trainer.actor
        return SavedPolicy(actor.spec, actor.weights(), self.step, self.unity_package)

    def open(self, folder: Path | None) -> None:
        """Begin to write summaries in `folder`, and to show progress."""
        unwritten = self.summaries.state()
        self.summaries = Summaries(folder, step=self.step, hyperparameters=dump_behavior(self.settings))
        self.summaries.load_state(unwritten)
        self.is_open, self.saved_step = True, self.step
        self._progress.add(self.name, self.last_step, self.step)

    def team(self, number: int) -> Team:
        if number not in self.teams:
            self.teams[number] = Team(self.trainer.make_rollout())
        return self.teams[number]

    def set_opponent(self, number: int, weights: Mapping[str, np.ndarray] | None) -> None:
        """Have a team play with these weights; or, with None, learn."""
        team = self.team(number)
        team.learns = weights is None
        if weights is not None:
            if team.opponent is None:
                team.opponent = Actor.restore(SavedPolicy(self.trainer.actor.spec, dict(weights)))
            else:
                team.opponent.load_weights(weights)

    def act(self, team: Team) -> Actions:
        actor, waiting = self.trainer.actor if team.learns else team.opponent, team.rollout.waiting
        assert actor is not None
        agents = len(next(iter(waiting.values())))
        rng = None if self.settings.network_settings.deterministic else self._rng
        decisions = actor.act(waiting | actor.draw_noise(agents, rng))
        continuous = decisions.get("continuous_action", np.empty((agents, 0), np.float32))
        if not math.isfinite(decisions["entropy"].sum() + continuous.sum()):
            raise self._diverged(
                "The policy computed an action that is not finite, which was not sent. "
                "Scale the observations down, or lower learning_rate."
            )
        self._unrecorded.append((team, decisions))
        return Actions(continuous, decisions.get("discrete_action", np.empty((agents, 0), np.int32)))

    def record(self) -> None:
        """Log what `act` decided. It is apart so that it can run while the player simulates."""
        for team, decisions in self._unrecorded:
            team.rollout.record(decisions)
            if team.learns:
                self.summaries.add("Policy/Entropy", decisions["entropy"])
        self._unrecorded.clear()

    def learn(self, scene_steps: int, lessons: Callable[[], Iterable[Statistic]]) -> None:
        """Take in the trajectories that have arrived, and run the updates that are due.

        Args:
            scene_steps: how many players have just stepped.
            lessons: gives the lesson numbers, if a summary is written.
        """
        arrived, self.arrived = self.arrived, []
        self.foresight.note_arrivals(bool(arrived))
        if self.finished:  # It plays on for the other behaviors' sake, and keeps nothing.
            if arrived:
                self._unlink()
            return
        try:
            for trajectories in arrived:
                self._take_in(trajectories, lessons)
            if self._counts_scene_steps:
                self._count(np.array([scene_steps]), [], lessons)
            if self.trains and (updates := self.foresight.update(self._unfinished_steps())):
                self._statistics.add_round(self.summaries, updates)
        except DivergedError as error:
            raise self._diverged(str(error)) from error

    def learn_early(self) -> None:
        """While the player simulates, run the next `learn`'s updates if that is likely to save time."""
        if self.trains and not (self.finished or self._counts_scene_steps):
            self.foresight.guess(self._unfinished_steps())

    def _take_in(self, trajectories: Trajectories, lessons: Callable[[], Iterable[Statistic]]) -> None:
        samples = self._statistics.add_episodes(self.summaries, trajectories)
        if self.trains:
            samples += self._statistics.evaluated(trajectories, self.trainer.process(trajectories))
        self._count(
            trajectories.lengths[:0] if self._counts_scene_steps else trajectories.lengths, samples, lessons
        )

    def _count(
        self, lengths: np.ndarray, samples: Sequence[Samples], lessons: Callable[[], Iterable[Statistic]]
    ) -> None:
        """Advance by the [J] `lengths`. A summary among them holds the samples that come before it."""
        first = 0
        for index, at in summaries_due(self.step, lengths, self.settings.summary_freq):
            for each in samples:
                each.add_to(self.summaries, slice(first, index))
            self.add_statistics(lessons())
            self._progress.summary(self.name, at, self.summaries.write(at))
            first = index
        for each in samples:
            each.add_to(self.summaries, slice(first, None))
        self.trainer.step += sum(lengths.tolist())
        self._progress.advance(self.name, self.step, self.summaries.so_far(REWARD_TAG))

    def _unfinished_steps(self) -> int:
        if self._counts_scene_steps:
            return 0
        return sum(team.rollout.unfinished_steps for team in self.teams.values() if team.learns)

    def _diverged(self, reason: str) -> DivergedError:
        self.has_diverged = True
        return DivergedError(f"{self.name}, at step {self.step:,}: {reason}")

    def add_statistics(self, statistics: Iterable[Statistic]) -> None:
        if not self.finished:
            for statistic in statistics:
                self.summaries.add(*statistic)

    def drop(self, players: Collection[int] | None = None) -> None:
        """Forget the unfinished episodes of these players, or of all."""
        for team in self.teams.values():
            team.rollout.drop(players)
        self._unlink(players)

    def _unlink(self, players: Collection[int] | None = None) -> None:
        """These players' next trajectories, or everyone's, do not continue those taken in so far."""
        self.foresight.take_back()
        self.trainer.drop(players)
        self._statistics.drop(players)

    def state(self, with_episodes: bool) -> State:
        """Unfinished episodes are of use only beside the environment's own state."""
        teams = self.teams if with_episodes else {}
        return {
            "trainer": self.trainer.state(),
            "rng": self._rng.bit_generator.state,
            "rollouts": {str(number): team.rollout.state() for number, team in teams.items()},
            "statistics": self._statistics.state(),
            "summaries": self.summaries.state(),
        }

    def load_state(self, state: State) -> None:
        self.trainer.load_state(state["trainer"])
        self._rng.bit_generator.state = state["rng"]
        for number, rollout in state["rollouts"].items():
            self.team(int(number)).rollout.load_state(rollout)
        self._statistics.load_state(state["statistics"])
        self.summaries.load_state(state["summaries"])

    def close(self) -> None:
        self.summaries.close()
        self.trainer.close()
        for team in self.teams.values():
            if team.opponent:
                team.opponent.session.close()
