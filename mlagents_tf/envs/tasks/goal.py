"""A goal sensor: the goal decides what the right answer to an observation is."""

from collections.abc import Mapping, Sequence

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec, SensorSpec
from mlagents_tf.envs.tasks.task import Task, View, continuous_actions

_TURNS = 4
_STEPS = 8
_GOALS = np.eye(_TURNS, dtype=np.float32)


class Goal(Task):
    """Each step shows an arrow. The episode's goal is to point 0, 1, 2 or 3 quarter turns to the left of it.

    A step pays an eighth of the cosine between the action and that direction.
    """

    behavior = "Goal"
    spec = BehaviorSpec(
        (SensorSpec((2,), "arrow"), SensorSpec((_TURNS,), "turns", is_goal=True)), continuous=2
    )
    time_limit = _STEPS

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.arrow = rng.uniform(0, 2 * np.pi, count)
        self.turns = np.zeros(count, np.int64)
        self.cosine = np.zeros(count)

    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        self.turns[areas] = self.rng.integers(_TURNS, size=len(areas))

    def observe(self, areas: np.ndarray, team: int) -> View:
        return View((_direction(self.arrow[areas]), _GOALS[self.turns[areas]]))

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        pointed = actions[0].continuous.clip(-1, 1)
        self.cosine[:] = (pointed * self._wanted()).sum(axis=1) / np.maximum(np.hypot(*pointed.T), 1e-6)
        self.arrow = self.rng.uniform(0, 2 * np.pi, self.count)
        return self.cosine / _STEPS, np.zeros(self.count, bool)

    def scripted(self, team: int) -> Actions:
        return continuous_actions(self._wanted())

    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"Final Cosine": self.cosine[areas]}

    def _wanted(self) -> np.ndarray:
        return _direction(self.arrow + self.turns * np.pi / 2)


def _direction(angles: np.ndarray) -> np.ndarray:
    return np.stack((np.cos(angles), np.sin(angles)), axis=1).astype(np.float32)
