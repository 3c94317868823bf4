"""Memory and walking: read the sign at the start of a corridor, and take the matching door at its end."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec, SensorSpec
from mlagents_tf.envs.options import Option
from mlagents_tf.envs.tasks.task import Task, View, discrete_actions

_FORWARD, _BACK, _LEFT, _RIGHT = 1, 2, 3, 4
_WALL, _SIGN_O, _SIGN_X, _DOOR_O, _DOOR_X, _MISS, _DISTANCE = range(7)
"""The floats of a ray, as Unity lays them out: a flag per tag, one for a miss, and the hit's distance."""
_RAY_DEGREES = (0, -30, 30, -90, 90)
_RAY_LENGTH = 4
_STEP_COST = 0.01


def _cast(degrees: int, beside: int, cells_left: int) -> np.ndarray:
    """[7] one ray from the middle of a cell whose side walls carry the tag `beside`."""
    across, along = abs(np.sin(np.radians(degrees))), np.cos(np.radians(degrees))
    distance, tag = (cells_left + 0.5) / along, _WALL
    if across * distance > 0.5:
        distance = 0.5 / across
        cells_ahead = round(along * distance)
        if cells_ahead == cells_left:
            tag = _DOOR_O if degrees < 0 else _DOOR_X
        elif cells_ahead == 0:
            tag = beside
    ray = np.zeros(_DISTANCE + 1, np.float32)
    ray[tag if distance <= _RAY_LENGTH else _MISS] = 1
    ray[_DISTANCE] = min(distance / _RAY_LENGTH, 1)
    return ray


_RAYS = np.array(
    [
        [np.concatenate([_cast(d, beside, left) for d in _RAY_DEGREES]) for left in range(_RAY_LENGTH + 1)]
        for beside in (_WALL, _SIGN_O, _SIGN_X)
    ]
)
"""[tag beside the agent, cells left (the last is out of sight), 35] every view there is."""


class Hallway(Task):
    """The matching door pays 1 and the other -0.1. The corridor is one cell wide and the agent has no clock,
    so that neither where it walks nor when can stand in for memory.
    """

    behavior = "Hallway"
    spec = BehaviorSpec((SensorSpec((35,), "rays"), SensorSpec((2,), "progress")), branches=(5,))
    time_limit = 64
    options: ClassVar = {"length": Option(5, 1, 32)}

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.sign = np.zeros(count, np.int64)
        self.length = np.zeros(count, np.int64)
        self.cell = np.zeros(count, np.int64)
        self.matched = np.zeros(count, bool)

    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        self.sign[areas] = self.rng.integers(2, size=len(areas))
        self.length[areas] = options["length"]
        self.cell[areas] = 0

    def observe(self, areas: np.ndarray, team: int) -> View:
        cell, length = self.cell[areas], self.length[areas]
        beside = np.where(cell == 0, _SIGN_O + self.sign[areas], _WALL)
        progress = np.empty((len(areas), 2), np.float32)
        progress[:, 0] = cell / length
        progress[:, 1] = cell == length
        return View((_RAYS[beside, np.minimum(length - cell, _RAY_LENGTH)], progress))

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        move = actions[0].discrete[:, 0]
        left_by_a_door = (self.cell == self.length) & (move >= _LEFT)
        self.matched = left_by_a_door & (move == _LEFT + self.sign)
        self.cell = np.clip(self.cell + (move == _FORWARD) - (move == _BACK), 0, self.length)
        return np.where(self.matched, 1, np.where(left_by_a_door, -0.1, -_STEP_COST)), left_by_a_door

    def scripted(self, team: int) -> Actions:
        return discrete_actions(
            np.where(self.cell < self.length, _FORWARD, np.where(self.sign, _RIGHT, _LEFT))
        )

    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"Success": self.matched[areas], "Length": self.length[areas]}
