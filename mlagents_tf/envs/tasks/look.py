"""Vision: walk to the green cell of a small grid, seen through a camera."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec, SensorSpec
from mlagents_tf.envs.tasks.task import Task, View, discrete_actions

_ROWS, _COLUMNS = 3, 4
_CELLS = _ROWS * _COLUMNS
_AGENT_COLOUR, _GOAL_COLOUR = (255, 0, 64), (0, 255, 0)
_SHIFT = np.array([0, -1, 1, 0])
"""By choice, in either branch: stay, up or left, down or right, and a choice that is never allowed."""


@cache
def _pictures(height: int, width: int) -> np.ndarray:
    """[agent's cell, goal's cell, height, width, 3] every picture there is."""
    cells = np.arange(_CELLS)
    colours = np.zeros((_CELLS, _CELLS, _CELLS, 3), np.uint8)
    colours[:, cells, cells] = _GOAL_COLOUR
    colours[cells, :, cells] = _AGENT_COLOUR
    grids = colours.reshape(_CELLS, _CELLS, _ROWS, _COLUMNS, 3)
    return grids.repeat(height // _ROWS, axis=2).repeat(width // _COLUMNS, axis=3)


def _masks() -> np.ndarray:
    """[agent's cell, 7] 1 for the moves that stay on the grid."""
    row, column = np.divmod(np.arange(_CELLS), _COLUMNS)
    always = np.ones(_CELLS, bool)
    allowed = (always, row > 0, row < _ROWS - 1, always, column > 0, column < _COLUMNS - 1, ~always)
    return np.stack(allowed, axis=1).astype(np.float32)


_MASKS = _masks()


class Look(Task):
    """Arriving pays 1 and any other step costs 0.05. Branch 0 changes the row, branch 1 the column."""

    behavior = "Look"
    spec = BehaviorSpec((SensorSpec((24, 32, 3), "camera"),), branches=(3, 4))
    time_limit = 12

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.cell = np.zeros(count, np.int64)
        self.goal = np.zeros(count, np.int64)
        self.masked_actions = np.zeros(count, np.int64)

    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        self.cell[areas] = self.rng.integers(_CELLS, size=len(areas))
        self.goal[areas] = (self.cell[areas] + self.rng.integers(1, _CELLS, size=len(areas))) % _CELLS
        self.masked_actions[areas] = 0

    def observe(self, areas: np.ndarray, team: int) -> View:
        cell, pictures = self.cell[areas], _pictures(*self.spec.sensors[0].shape[:2])
        return View((pictures[cell, self.goal[areas]],), _MASKS[cell])

    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        vertical, horizontal = actions[0].discrete.T
        row_allowed = _MASKS[self.cell, vertical] > 0
        column_allowed = _MASKS[self.cell, self.spec.branches[0] + horizontal] > 0
        self.masked_actions += ~(row_allowed & column_allowed)
        self.cell += row_allowed * _SHIFT[vertical] * _COLUMNS + column_allowed * _SHIFT[horizontal]
        arrived = self.cell == self.goal
        return np.where(arrived, 1, -0.05), arrived

    def scripted(self, team: int) -> Actions:
        gaps = np.subtract(np.divmod(self.goal, _COLUMNS), np.divmod(self.cell, _COLUMNS))
        return discrete_actions(*((gaps < 0) + 2 * (gaps > 0)))

    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"Success": self.cell[areas] == self.goal[areas], "Masked Actions": self.masked_actions[areas]}


class LargeLook(Look):
    """As `Look`, through a camera of the size that Unity's visual examples use."""

    behavior = "View"
    spec = BehaviorSpec((SensorSpec((84, 84, 3), "camera"),), branches=Look.spec.branches)
