"""Self-play: a tug of war between two teams."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec, SensorSpec
from mlagents_tf.envs.options import Option
from mlagents_tf.envs.tasks.task import Task, View, discrete_actions

_HINTS = 3
_HINT_VIEWS = np.eye(_HINTS, _HINTS + 1, dtype=np.float32)


class Duel(Task):
    """Each side sees a hint of its own and pulls by naming it. Getting `lead` pulls ahead wins: +1 and -1."""

    behavior = "Duel"
    spec = BehaviorSpec((SensorSpec((_HINTS + 1,), "hint and rope"),), branches=(_HINTS,))
    team_sizes = (1, 1)
    time_limit = 20
    options: ClassVar = {"lead": Option(3, 1, 20)}

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.hints = rng.integers(_HINTS, size=(len(self.team_sizes), count))
        self.lead = np.zeros(count, np.int64)
        self.rope = np.zeros(count, np.int64)
        """Pulls by which team 0 is ahead."""

    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        self.lead[areas] = options["lead"]
        self.rope[areas] = 0

    def observe(self, areas: np.ndarray, team: int) -> View:
        vector = _HINT_VIEWS[self.hints[team, areas]]
        vector[:, -1] = ((-self.rope if team else self.rope) / self.lead)[areas]
        return View((vector,))

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        self.rope += actions[0].discrete[:, 0] == self.hints[0]
        self.rope -= actions[1].discrete[:, 0] == self.hints[1]
        self.hints = self.rng.integers(_HINTS, size=self.hints.shape)
        won = np.abs(self.rope) >= self.lead
        return won * np.sign(self.rope), won

    def scripted(self, team: int) -> Actions:
        # Two experts would always draw, so team 1 ignores its hint.
        return discrete_actions(np.zeros(self.count) if team else self.hints[0])

    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"Draw": np.abs(self.rope[areas]) < self.lead[areas]}
