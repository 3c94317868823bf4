"""The rules of self-play: who learns, which past policy each opponent plays, and the Elo ratings."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mlagents_tf.config.schema import Config, SelfPlaySettings
from mlagents_tf.core.types import State, Statistic, Steps

Weights = dict[str, np.ndarray]

_LATEST = -1
"""In place of a snapshot's index: the opponent is a copy of the policy as it was at the last swap."""

logger = logging.getLogger(__name__)


def elo_change(rating: float, opponent: float, final_reward: float) -> float:
    """With a K-factor of 1. The sign of an episode's last reward says win, draw or loss."""
    result = 0.5 + 0.5 * float(np.sign(final_reward))
    return result - 1 / (1 + 10 ** ((opponent - rating) / 400))


class SelfPlayChange(NamedTuple):
    swapped: tuple[tuple[str, int], ...] = ()
    """Each (behavior, team) that now plays with other weights: see `SelfPlay.opponent_weights`."""
    reset: bool = False
    """Another team learns now. Reset the environment, and drop the unfinished episodes."""


@dataclass
class _SnapshotPool:
    """One behavior's policy snapshots, with their Elo ratings, its teams and its step counters."""

    rating: float
    latest_rating: float
    """Under the rules of 0.15, the copy of the latest policy has a rating of its own."""
    teams: list[int] = field(default_factory=list)
    snapshots: list[Weights] = field(default_factory=list)
    snapshot_ratings: list[float] = field(default_factory=list)
    next_slot: int = 0
    opponent: int = 0
    opponent_weights: dict[str, Weights] = field(default_factory=dict)
    """By team, as text so that it can be saved."""
    opponent_steps: int = 0
    last_save: int = 0
    last_swap: int = 0
    last_team_change: int = 0

    def save(self, weights: Weights, window: int) -> None:
        slot = self.next_slot
        self.snapshots[slot : slot + 1] = [weights]
        self.snapshot_ratings[slot : slot + 1] = [self.rating]
        self.next_slot = (slot + 1) % window

    def fit(self, window: int) -> None:
        """A resumed run may have a smaller window."""
        del self.snapshots[window:], self.snapshot_ratings[window:]
        self.next_slot %= window
        self.opponent = min(self.opponent, window - 1)


class SelfPlay:
    """Self-play for all of a run's behaviors. Those without `self_play` settings always learn.

    `join` each team when it first appears, lowest first. For each step of the environment, `observe` every
    team's rows, train only on the teams for which `learns` holds, and then call `step`.
    """

    def __init__(
        self,
        config: Config,
        weights_of: Callable[[str], Weights],
        rng: np.random.Generator,
        first_ratings: Mapping[str, float] | None = None,
    ) -> None:
        """`weights_of(behavior)` must return a fresh copy of that policy's weights, normaliser included.

        `first_ratings`, by behavior, take the place of `initial_elo`.
        """
        self._first_ratings = first_ratings or {}
        self._config = config
        self._weights_of = weights_of
        self._rng = rng
        self._settings: dict[str, SelfPlaySettings] = {}
        self._pools: dict[str, _SnapshotPool] = {}
        self._turns: list[int] = []
        """The teams under the rules of 0.16, in the order in which they will learn."""
        self._joined: set[tuple[str, int]] = set()
        """Each (behavior, team) in this scene. A saved one that is absent keeps its place, but is skipped."""
        self._joined_turns: list[int] = []
        """Those of `_turns` that are in this scene. The first learns now."""

    def join(self, behavior: str, team: int) -> None:
        """A team that `load_state` brought keeps its turn and its weights."""
        settings = self._config.for_late_behavior(behavior).self_play
        if settings is None:
            return
        if behavior not in self._pools:
            self._settings[behavior] = settings
            rating = self._first_ratings.get(behavior, settings.initial_elo)
            self._pools[behavior] = _SnapshotPool(rating, rating)
            self._pools[behavior].save(self._weights_of(behavior), settings.window)
        pool = self._pools[behavior]
        if team not in pool.teams:
            pool.teams.append(team)
            pool.opponent_weights[str(team)] = self._weights_of(behavior)
        if self._takes_turns(behavior) and team not in self._turns:
            self._turns.append(team)
        self._joined.add((behavior, team))
        self._skip_absent_teams()

    def learns(self, behavior: str, team: int) -> bool:
        if behavior not in self._pools:
            return True
        return (
            team == (self._joined_turns if self._takes_turns(behavior) else self._joined_teams(behavior))[0]
        )

    def opponent_weights(self, behavior: str, team: int) -> Weights | None:
        """What this team plays with, or None if it learns and so plays with the live policy."""
        return None if self.learns(behavior, team) else self._pools[behavior].opponent_weights[str(team)]

    def rating(self, behavior: str) -> float | None:
        return self._pools[behavior].rating if behavior in self._pools else None

    def observe(self, behavior: str, team: int, steps: Steps) -> list[Statistic]:
        """Rate the learner's finished games, and count an opponent's steps. Returns the new ratings."""
        pool = self._pools.get(behavior)
        if pool is None:
            return []
        if not self.learns(behavior, team):
            pool.opponent_steps += int(np.count_nonzero(~steps.done))
            return []
        if self._takes_turns(behavior):  # A time limit counts as a result, as up to 0.23.
            rewards = steps.reward[steps.done]
            return [Statistic("Self-play/ELO", self._rate_against_teams(pool, each)) for each in rewards]
        rewards = steps.reward[steps.terminated]
        return [Statistic("ELO", self._rate_against_self(pool, each), "latest") for each in rewards]

    def step(self, trained: Mapping[str, int], finished: Collection[str] = ()) -> SelfPlayChange:
        """Take the snapshots, swaps and team changes that are due.

        Args:
            trained: for each behavior seen so far, its trainer's step.
            finished: behaviors that have reached `max_steps`. They give up their team's turn.
        """
        present = [behavior for behavior in self._pools if behavior in trained]
        learner = self._joined_turns[:1]
        reset = self._is_team_change_due(present, trained, finished)
        if reset:
            self._turns.remove(learner[0])
            self._turns.append(learner[0])
            self._skip_absent_teams()
            logger.info("Team %d learns now.", self._joined_turns[0])
        has_new_learner = learner != self._joined_turns[:1]
        swapped: list[tuple[str, int]] = []
        for behavior in present:
            pool, settings = self._pools[behavior], self._settings[behavior]
            if trained[behavior] - pool.last_save > settings.save_steps:
                pool.save(self._weights_of(behavior), settings.window)
                pool.last_save = trained[behavior]
            takes_turns = self._takes_turns(behavior)
            clock = pool.opponent_steps if takes_turns else trained[behavior]
            if clock - pool.last_swap > settings.swap_steps or (takes_turns and has_new_learner):
                pool.last_swap = clock
                swapped += [(behavior, team) for team in self._swap(behavior)]
        return SelfPlayChange(tuple(swapped), reset)

    def state(self) -> State:
        pools = {behavior: _copy_containers(vars(pool)) for behavior, pool in self._pools.items()}
        return {"turns": list(self._turns), "leagues": pools, "rng": dict(self._rng.bit_generator.state)}

    def load_state(self, state: State) -> None:
        """Before or after `join`. Afterwards, load every opponent's weights anew."""
        self._rng.bit_generator.state = state["rng"]
        for behavior, saved in state["leagues"].items():
            if settings := self._config.for_late_behavior(behavior).self_play:
                self._settings[behavior] = settings
                self._pools[behavior] = _SnapshotPool(**_copy_containers(saved))
                self._pools[behavior].fit(settings.window)
        teams = [team for name, each in self._pools.items() if self._takes_turns(name) for team in each.teams]
        self._turns = [team for team in dict.fromkeys([*state["turns"], *teams]) if team in teams]
        for behavior, team in sorted(self._joined):
            self.join(behavior, team)

    def _joined_teams(self, behavior: str) -> list[int]:
        return [team for team in self._pools[behavior].teams if (behavior, team) in self._joined]

    def _skip_absent_teams(self) -> None:
        """An absent team takes no steps, so its turn would never end."""
        joined = {team for behavior, team in self._joined if self._takes_turns(behavior)}
        self._joined_turns = [team for team in self._turns if team in joined]

    def _takes_turns(self, behavior: str) -> bool:
        return self._settings[behavior].rules != "0.15"

    def _is_team_change_due(
        self, present: list[str], trained: Mapping[str, int], finished: Collection[str]
    ) -> bool:
        due = False
        waiting: set[int] = set()
        for behavior in filter(self._takes_turns, present):
            pool = self._pools[behavior]
            if behavior in finished:
                continue
            waiting.update(self._joined_teams(behavior))
            if trained[behavior] - pool.last_team_change > self._settings[behavior].team_change:
                pool.last_team_change = trained[behavior]
                due = True
        return due or (bool(finished) and bool(waiting) and self._joined_turns[0] not in waiting)

    def _swap(self, behavior: str) -> list[int]:
        pool = self._pools[behavior]
        opponents = [team for team in self._joined_teams(behavior) if not self.learns(behavior, team)]
        for team in opponents:
            if self._rng.random() < self._settings[behavior].play_against_latest_model_ratio:
                pool.opponent, pool.latest_rating = _LATEST, pool.rating
                pool.opponent_weights[str(team)] = self._weights_of(behavior)
            else:
                pool.opponent = int(self._rng.integers(len(pool.snapshots)))
                pool.opponent_weights[str(team)] = pool.snapshots[pool.opponent]
        return opponents

    @staticmethod
    def _rate_against_self(pool: _SnapshotPool, final_reward: float) -> float:
        if pool.opponent == _LATEST:
            change = elo_change(pool.rating, pool.latest_rating, final_reward)
            pool.latest_rating -= change
        else:
            change = elo_change(pool.rating, pool.snapshot_ratings[pool.opponent], final_reward)
            pool.snapshot_ratings[pool.opponent] -= change
        pool.rating += change
        return pool.rating

    def _rate_against_teams(self, pool: _SnapshotPool, final_reward: float) -> float:
        """Against its own latest copy, a policy's gain and loss cancel, so its rating is unchanged."""
        behaviors = list(filter(self._takes_turns, self._pools))
        opponent_pools = [
            next(self._pools[name] for name in behaviors if (name, team) in self._joined)
            for team in sorted(self._joined_turns[1:])
        ]
        opponent = 0.0
        for other in opponent_pools[-1:]:
            opponent = other.rating if other.opponent == _LATEST else other.snapshot_ratings[other.opponent]
        change = elo_change(pool.rating, opponent, final_reward)
        for other in opponent_pools:
            if other.opponent == _LATEST:
                other.rating -= change
            else:
                other.snapshot_ratings[other.opponent] -= change
        pool.rating += change
        return pool.rating


def _copy_containers(fields: State) -> State:
    """Weights are never changed in place, so they are shared."""
    return {name: value.copy() if isinstance(value, list | dict) else value for name, value in fields.items()}
