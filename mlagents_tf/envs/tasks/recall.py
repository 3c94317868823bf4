"""Memory: see a cue, wait through noise, and repeat the cue when asked."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec, SensorSpec
from mlagents_tf.envs.options import Option
from mlagents_tf.envs.tasks.task import Task, View, continuous_actions, discrete_actions

_SIZE = 36
_NOISE = np.float32(0.1)


class Recall(Task):
    """Floats 0 and 1 show the cue at the first step, float 2 asks for it, and the rest are noise.

    Choices 1 and 2 are the answers: +1 for the right one and -1 for the wrong one. The others earn 0.
    """

    behavior = "Recall"
    spec = BehaviorSpec((SensorSpec((_SIZE,), "signals"),), branches=(5,))
    options: ClassVar = {"delay": Option(7, 1, 10_000), "jitter": Option(0, 0, 10_000)}

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.cue = np.zeros(count, np.int64)
        self.delay = np.zeros(count, np.int64)
        self.clock = np.zeros(count, np.int64)

    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        self.cue[areas] = self.rng.integers(2, size=len(areas))
        self.delay[areas] = options["delay"] + self.rng.integers(options["jitter"] + 1)
        self.clock[areas] = 0

    def observe(self, areas: np.ndarray, team: int) -> View:
        vector = self.rng.random((len(areas), _SIZE), np.float32) * (2 * _NOISE) - _NOISE
        clock = self.clock[areas]
        shown = np.where(clock == 0, self.cue[areas], -1)
        vector[:, 0] = shown == 0
        vector[:, 1] = shown == 1
        vector[:, 2] = clock == self.delay[areas]
        return View((vector,))

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        asked = self.clock == self.delay
        self.clock += 1
        return asked * self._answer(actions[0]) * (2 * self.cue - 1), asked

    def scripted(self, team: int) -> Actions:
        return discrete_actions(self.cue + 1)

    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"Delay": self.delay[areas]}

    def _answer(self, actions: Actions) -> np.ndarray:
        """[n] -1 for the first cue, +1 for the second and 0 for neither."""
        return np.array([0, -1, 1, 0, 0])[actions.discrete[:, 0]]


class ContinuousRecall(Recall):
    """The sign of the first action answers, so a policy cannot pass the cue along in its previous action."""

    spec = BehaviorSpec(Recall.spec.sensors, continuous=2)

    def scripted(self, team: int) -> Actions:
        return continuous_actions(np.stack((self.cue - 0.5, np.zeros(self.count)), axis=1))

    def _answer(self, actions: Actions) -> np.ndarray:
        return np.where(actions.continuous[:, 0] > 0, 1, -1)
