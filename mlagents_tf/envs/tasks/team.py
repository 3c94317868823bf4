"""Cooperation: groups that share a reward, alone or against another group."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec, SensorSpec
from mlagents_tf.envs.options import Option
from mlagents_tf.envs.tasks.groups import GroupTask
from mlagents_tf.envs.tasks.task import View, discrete_actions

_HINTS = 3
_LEAVE = _HINTS
_STEPS = 6


def _views(hints: np.ndarray, *extras: np.ndarray) -> View:
    """From [n, members] hints, one-hot, and further floats that broadcast to that shape."""
    columns = np.broadcast_arrays(*(hints == hint for hint in range(_HINTS)), *extras)
    return View((np.stack(columns, axis=-1).reshape(-1, len(columns)).astype(np.float32),))


class Team(GroupTask):
    """After the first step, one of three agents finds a key. It alone may leave, which opens a gate.

    From then on, the group is paid for each member that names its own hint. So all that the key's holder
    earns for its group comes after its own episode has ended.
    """

    behavior = "Team"
    spec = BehaviorSpec((SensorSpec((_HINTS + 3,), "hint, key, gate and time"),), branches=(_HINTS + 1,))
    team_sizes = (3,)
    leaving_reward = -0.05

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.hints = rng.integers(_HINTS, size=self.present.shape)
        self.key = np.zeros_like(self.present)
        self.clock = np.zeros(count, np.int64)
        self.earned = np.zeros(count)

    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        (size,) = self.team_sizes
        self.key[areas] = np.arange(size) == self.rng.integers(size, size=(len(areas), 1))
        self.clock[areas] = self.earned[areas] = 0

    def observe(self, areas: np.ndarray, team: int) -> View:
        may_leave, time = self._may_leave()[areas], self.clock[areas, None] / _STEPS
        mask = np.ones((may_leave.size, _HINTS + 1), np.float32)
        mask[:, _LEAVE] = may_leave.ravel()
        view = _views(self.hints[areas], may_leave, self._is_open()[areas, None], time)
        return View(view.observations, mask)

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        choices = actions[0].discrete.reshape(self.present.shape)
        most = (self.team_sizes[0] - 1) * (_STEPS - 2)
        reward = self._is_open() * (self.present & (choices == self.hints)).sum(axis=1) / most
        self.present &= ~(self._may_leave() & (choices == _LEAVE))
        self.hints = self.rng.integers(_HINTS, size=self.hints.shape)
        self.clock += 1
        self.earned += reward
        return reward, self.clock == _STEPS

    def scripted(self, team: int) -> Actions:
        return discrete_actions(np.where(self._may_leave(), _LEAVE, self.hints).ravel())

    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"Group Return": self.earned[areas]}

    def _may_leave(self) -> np.ndarray:
        # Not in the first step: ML-Agents 1.1.0 credits an agent that ends there with nothing (T4).
        return self.key & self.present & (self.clock[:, None] > 0)

    def _is_open(self) -> np.ndarray:
        return np.any(self.key & ~self.present, axis=1)


class TeamDuel(GroupTask):
    """A tug of war of two against one. A team pulls by the share of its members that name their own hints.

    Getting `lead` whole pulls ahead wins: +1 and -1, as group rewards.
    """

    behavior = "TeamDuel"
    spec = BehaviorSpec((SensorSpec((_HINTS + 1,), "hint and rope"),), branches=(_HINTS,))
    team_sizes = (2, 1)
    time_limit = 20
    options: ClassVar = {"lead": Option(3, 1, 20)}

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.hints = rng.integers(_HINTS, size=self.present.shape)
        self.lead = np.zeros(count, np.int64)
        self.rope = np.zeros(count)
        """Pulls by which team 0 is ahead."""

    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        self.lead[areas] = options["lead"]
        self.rope[areas] = 0

    def observe(self, areas: np.ndarray, team: int) -> View:
        ahead = (-self.rope if team else self.rope) / self.lead
        return _views(self.hints[areas, self.members(team)], ahead[areas, None])

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        ours, theirs = (
            (each.discrete.reshape(self.count, -1) == self.hints[:, self.members(team)]).mean(axis=1)
            for team, each in enumerate(actions)
        )
        self.rope += ours - theirs
        self.hints = self.rng.integers(_HINTS, size=self.hints.shape)
        won = np.abs(self.rope) >= self.lead
        return won * np.sign(self.rope), won

    def scripted(self, team: int) -> Actions:
        # Two experts would always draw, so team 1 ignores its hint.
        hints = self.hints[:, self.members(team)].ravel()
        return discrete_actions(np.zeros_like(hints) if team else hints)

    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"Draw": np.abs(self.rope[areas]) < self.lead[areas]}
