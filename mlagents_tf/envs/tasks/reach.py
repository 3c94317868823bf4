"""Continuous control: steer to a target and stay on it."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec, SensorSpec
from mlagents_tf.envs.options import Option
from mlagents_tf.envs.tasks.task import Task, View, continuous_actions, discrete_actions

_EDGE = 2.0
_RESPONSE = 0.3
"""The share of the gap between velocity and action that one step closes."""
_STEP_SECONDS = 0.2
_SIGNALS = np.eye(3, dtype=np.float32)


class Reach(Task):
    """Each step pays up to 0.1, less with distance. Leaving the arena costs 1 and ends the episode."""

    behavior = "Reach"
    spec = BehaviorSpec((SensorSpec((8,), "state"),), continuous=2)
    time_limit = 100
    options: ClassVar = {"spread": Option(1.0, 0.0, _EDGE, whole=False)}

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.position = np.zeros((count, 2), np.float32)
        self.velocity = np.zeros((count, 2), np.float32)
        self.target = np.zeros((count, 2), np.float32)

    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        places = self.rng.uniform(-1, 1, (2, len(areas), 2)) * options["spread"][:, None]
        self.position[areas], self.target[areas] = places
        self.velocity[areas] = 0

    def observe(self, areas: np.ndarray, team: int) -> View:
        columns = (self.position, self.velocity, self.target, self.target - self.position)
        return View((np.concatenate(columns, axis=1)[areas],))

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        self.velocity += _RESPONSE * (actions[0].continuous.clip(-1, 1) - self.velocity)
        self.position += _STEP_SECONDS * self.velocity
        outside = np.abs(self.position).max(axis=1) > _EDGE
        return np.where(outside, -1, np.maximum(0.1 - 0.05 * self._distance(), 0)), outside

    def scripted(self, team: int) -> Actions:
        return continuous_actions((3 * (self.target - self.position) - self.velocity).clip(-1, 1))

    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"Final Distance": self._distance()[areas]}

    def _distance(self) -> np.ndarray:
        return np.hypot(*(self.target - self.position).T)


class HybridReach(Reach):
    """As `Reach`, but a step pays only if the discrete action names the signal, which changes every step."""

    spec = BehaviorSpec((*Reach.spec.sensors, SensorSpec((3,), "signal")), continuous=2, branches=(3,))

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.signal = rng.integers(3, size=count)

    def observe(self, areas: np.ndarray, team: int) -> View:
        return View((*super().observe(areas, team).observations, _SIGNALS[self.signal[areas]]))

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        reward, outside = super().act(actions)
        named = actions[0].discrete[:, 0] == self.signal
        self.signal = self.rng.integers(3, size=self.count)
        return reward * (named | outside), outside

    def scripted(self, team: int) -> Actions:
        return Actions(super().scripted(team).continuous, discrete_actions(self.signal).discrete)


class WideReach(Reach):
    """As `Reach`, with as many observations and actions as Unity's Walker. Only two actions steer."""

    behavior = "Wide"
    spec = BehaviorSpec((SensorSpec((243,), "state"),), continuous=39)
    _FREQUENCIES = np.linspace(0.5, 4, 235, dtype=np.float32)

    def observe(self, areas: np.ndarray, team: int) -> View:
        (state,) = super().observe(areas, team).observations
        waves = np.sin(self._FREQUENCIES * state[:, np.arange(235) % 8])
        return View((np.concatenate([state, waves], axis=1),))

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        return super().act([continuous_actions(actions[0].continuous[:, :2])])

    def scripted(self, team: int) -> Actions:
        return continuous_actions(np.pad(super().scripted(team).continuous, [(0, 0), (0, 37)]))
