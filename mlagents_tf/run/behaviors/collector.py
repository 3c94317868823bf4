"""Acting for a behavior's agents, and collecting their steps into trajectories."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.core.errors import DivergedError
from mlagents_tf.core.types import Actions, SavedPolicy, State
from mlagents_tf.data.columns import Columns
from mlagents_tf.data.rollout import Rollout
from mlagents_tf.inference.actor import Actor


class Team:
    """The agents of one behavior on one side."""

    def __init__(self, number: int, rollout: Rollout, learning_actor: Actor) -> None:
        self.number, self.rollout = number, rollout
        self.actor = self._learning_actor = learning_actor
        self.learns = True
        self._opponent: Actor | None = None

    def play_with(self, weights: Mapping[str, np.ndarray] | None) -> None:
        """Play as an opponent with these fixed weights; or, with None, learn."""
        self.learns = weights is None
        if weights is None:
            self.actor = self._learning_actor
            return
        if self._opponent is None:
            self._opponent = Actor.restore(SavedPolicy(self._learning_actor.spec, dict(weights)))
        else:
            self._opponent.load_weights(weights)
        self.actor = self._opponent

    def close(self) -> None:
        if self._opponent:
            self._opponent.session.close()


class Collector:
    def __init__(self, trainer: Trainer, rng: np.random.Generator, state: State | None) -> None:
        self._actor, self._make_rollout, self._rng = trainer.actor, trainer.make_rollout, rng
        self._is_deterministic = trainer.settings.network_settings.deterministic
        self._teams: dict[int, Team] = {}
        self._unrecorded: list[tuple[Team, Columns]] = []
        if state:
            rng.bit_generator.state = state["rng"]
            for number, rollout in state["rollouts"].items():
                self.team(int(number)).rollout.load_state(rollout)

    def unfinished_steps(self) -> int:
        """Steps of the learning teams that are not yet in a trajectory."""
        return sum(team.rollout.unfinished_steps for team in self._teams.values() if team.learns)

    def team(self, number: int) -> Team:
        if number not in self._teams:
            self._teams[number] = Team(number, self._make_rollout(), self._actor)
        return self._teams[number]

    def act(self, team: Team) -> Actions:
        """For the team's agents that wait for a decision."""
        actor, waiting = team.actor, team.rollout.waiting
        agents = len(next(iter(waiting.values())))
        decisions = actor.act(
            waiting | actor.draw_noise(agents, None if self._is_deterministic else self._rng)
        )
        continuous = decisions.get("continuous_action", np.empty((agents, 0), np.float32))
        if not math.isfinite(decisions["entropy"].sum() + continuous.sum()):
            raise DivergedError(
                "The policy computed an action that is not finite, which was not sent. "
                "Scale the observations down, or lower learning_rate."
            )
        self._unrecorded.append((team, decisions))
        return Actions(continuous, decisions.get("discrete_action", np.empty((agents, 0), np.int32)))

    def record_decisions(self) -> list[Columns]:
        """Add what `act` decided to the rollouts. Returns the learning teams' decisions."""
        recorded, self._unrecorded = self._unrecorded, []
        for team, decisions in recorded:
            team.rollout.record(decisions)
        return [decisions for team, decisions in recorded if team.learns]

    def drop_episodes(self, players: Collection[int] | None) -> None:
        for team in self._teams.values():
            team.rollout.drop(players)

    def state(self, with_episodes: bool) -> State:
        teams = self._teams if with_episodes else {}
        return {
            "rng": self._rng.bit_generator.state,
            "rollouts": {str(number): team.rollout.state() for number, team in teams.items()},
        }

    def close(self) -> None:
        for team in self._teams.values():
            team.close()
