"""A buffer sensor: name the numbers on a few tiles in order."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec, SensorSpec
from mlagents_tf.envs.options import Option
from mlagents_tf.envs.tasks.task import Task, View, discrete_actions

_NUMBERS = 6
_ONE_HOT = np.eye(_NUMBERS + 1, _NUMBERS, dtype=np.float32)
"""The last row, of zeros, is an absent entity."""


class Sort(Task):
    """Two to `tiles` tiles are listed in any order, and a vector says whether to sort them up or down.

    Naming the next number removes its tile, and pays that tile's share of 1. A mistake ends the episode.
    """

    behavior = "Sort"
    spec = BehaviorSpec(
        (SensorSpec((2,), "direction"), SensorSpec((_NUMBERS, _NUMBERS), "tiles")), branches=(_NUMBERS,)
    )
    options: ClassVar = {"tiles": Option(4, 2, _NUMBERS)}

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.tiles = np.zeros((count, _NUMBERS), np.int64)
        """Each place's number, or `_NUMBERS` where it is empty."""
        self.dealt = np.zeros(count, np.int64)
        self.descends = np.zeros(count, bool)

    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        self.dealt[areas] = self.rng.integers(2, options["tiles"] + 1)
        shuffled = self.rng.random((len(areas), _NUMBERS)).argsort(axis=1)
        self.tiles[areas] = np.where(np.arange(_NUMBERS) < self.dealt[areas, None], shuffled, _NUMBERS)
        self.descends[areas] = self.rng.integers(2, size=len(areas))

    def observe(self, areas: np.ndarray, team: int) -> View:
        tiles, descends = self.tiles[areas], self.descends[areas]
        # As in Unity, the entities come first and the padding last.
        tiles = np.take_along_axis(tiles, np.argsort(tiles == _NUMBERS, axis=1, kind="stable"), axis=1)
        return View((np.stack((~descends, descends), axis=1).astype(np.float32), _ONE_HOT[tiles]))

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        named = actions[0].discrete
        is_right = named[:, 0] == self._next()
        self.tiles[is_right[:, None] & (self.tiles == named)] = _NUMBERS
        return is_right / self.dealt, ~is_right | self._is_sorted()

    def scripted(self, team: int) -> Actions:
        return discrete_actions(self._next())

    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"Success": self._is_sorted()[areas]}

    def _next(self) -> np.ndarray:
        largest = self.tiles.max(axis=1, where=self.tiles < _NUMBERS, initial=0)
        return np.where(self.descends, largest, self.tiles.min(axis=1))

    def _is_sorted(self) -> np.ndarray:
        return self.tiles.min(axis=1) == _NUMBERS
