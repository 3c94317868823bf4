"""Sparse reward: a slope that chance does not climb, with the only reward at its top."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec, SensorSpec
from mlagents_tf.envs.options import Option
from mlagents_tf.envs.tasks.task import Task, View, discrete_actions

_CELLS = 32
_CELL_VIEWS = np.eye(_CELLS, dtype=np.float32)
_WAY_UP = np.array([int(choice) for choice in "12020110212001221021012201102021"])
"""By cell. Irregular, so that no habit of favouring one choice gets far."""


class Explore(Task):
    """In each cell one of three choices climbs and the others slip back. Reaching cell `length` pays 1."""

    behavior = "Explore"
    spec = BehaviorSpec((SensorSpec((_CELLS,), "cell"),), branches=(3,))
    time_limit = 64
    options: ClassVar = {"length": Option(18, 1, _CELLS - 1)}

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.length = np.zeros(count, np.int64)
        self.cell = np.zeros(count, np.int64)
        self.highest = np.zeros(count, np.int64)

    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        self.length[areas] = options["length"]
        self.cell[areas] = self.highest[areas] = 0

    def observe(self, areas: np.ndarray, team: int) -> View:
        return View((_CELL_VIEWS[self.cell[areas]],))

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        climbs = actions[0].discrete[:, 0] == _WAY_UP[self.cell]
        self.cell = np.maximum(self.cell + 2 * climbs - 1, 0)
        self.highest = np.maximum(self.highest, self.cell)
        on_top = self.cell == self.length
        return on_top.astype(np.float32), on_top

    def scripted(self, team: int) -> Actions:
        return discrete_actions(_WAY_UP[self.cell])

    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"Highest Cell": self.highest[areas]}
