"""Per-agent values for agents that come and go: ids map to reusable rows of a few arrays."""

from collections.abc import Collection, Mapping

import numpy as np

from mlagents_tf.core.types import PLAYER_SHIFT, State
from mlagents_tf.data.columns import Columns


class AgentTable:
    """`columns[name][slot]` is one agent's value. A new agent starts from `blank[name]`."""

    def __init__(self, blank: Mapping[str, np.ndarray]) -> None:
        self._blank = blank
        self.columns: Columns = {name: np.empty((0, *row.shape), row.dtype) for name, row in blank.items()}
        self.capacity = 0
        self._slots: dict[int, int] = {}
        self._free: list[int] = []

    def find(self, ids: np.ndarray) -> np.ndarray:
        """Each id's slot, or -1."""
        return np.array([self._slots.get(agent, -1) for agent in ids.tolist()], np.intp)

    def admit(self, ids: np.ndarray) -> np.ndarray:
        """Each id's slot, after giving one to each new id."""
        agents = ids.tolist()
        if newcomers := [agent for agent in agents if agent not in self._slots]:
            if len(newcomers) > len(self._free):
                self._grow(max(len(newcomers), self.capacity))
            slots = [self._free.pop() for _ in newcomers]
            self._slots.update(zip(newcomers, slots))
            for name, column in self.columns.items():
                column[slots] = self._blank[name]
        return np.array([self._slots[agent] for agent in agents], np.intp)

    def release(self, ids: np.ndarray) -> None:
        self._free += [self._slots.pop(agent) for agent in ids.tolist()]

    def ids(self, players: Collection[int] | None = None) -> np.ndarray:
        """The agents of these players, or all agents."""
        chosen = [agent for agent in self._slots if players is None or agent >> PLAYER_SHIFT in players]
        return np.array(chosen, np.int64)

    def _grow(self, extra: int) -> None:
        for name, column in self.columns.items():
            self.columns[name] = np.concatenate([column, np.zeros((extra, *column.shape[1:]), column.dtype)])
        self._free += range(self.capacity, self.capacity + extra)
        self.capacity += extra

    def state(self) -> State:
        ids = self.ids()
        return {
            "ids": ids,
            "columns": {name: column[self.find(ids)] for name, column in self.columns.items()},
        }

    def load_state(self, state: State) -> None:
        self.release(self.ids())
        slots = self.admit(state["ids"])
        for name in self.columns.keys() & state["columns"].keys():
            self.columns[name][slots] = state["columns"][name]
