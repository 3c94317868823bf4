"""The rules of a built-in task, for n training areas at once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from mlagents_tf.core.types import Actions, BehaviorSpec
from mlagents_tf.envs.options import Option


class View(NamedTuple):
    """What one team's agents observe in some of the areas, in fresh arrays laid out as in `Steps`."""

    observations: tuple[np.ndarray, ...]
    action_mask: np.ndarray | None = None
    """None if every choice is allowed."""


class Task(ABC):
    """A task keeps all that changes in array attributes, which is how it is saved.

    Wherever a method takes `areas`, they are row numbers of those arrays.
    """

    behavior: ClassVar[str]
    spec: ClassVar[BehaviorSpec]
    team_sizes: ClassVar[tuple[int, ...]] = (1,)
    """Agents in each area. Only a `GroupTask` has teams of more than one."""
    time_limit: ClassVar[int | None] = None
    options: ClassVar[Mapping[str, Option]] = {}
    """Each is also an environment parameter."""

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self.count = count
        self.rng = rng

    @abstractmethod
    def begin(self, areas: np.ndarray, options: Mapping[str, np.ndarray]) -> None:
        """Start an episode in each of `areas`. `options` has a value for each of them."""

    @abstractmethod
    def observe(self, areas: np.ndarray, team: int) -> View: ...

    @abstractmethod
    def act(self, actions: Sequence[Actions]) -> tuple[np.ndarray, np.ndarray]:
        """Apply each team's actions. Returns team 0's [n] reward, which team 1 loses, and [n] endings."""

    @abstractmethod
    def scripted(self, team: int) -> Actions:
        """What an expert does now. It may look at what the agents have to remember."""

    @abstractmethod
    def statistics(self, areas: np.ndarray) -> Mapping[str, np.ndarray]:
        """By name, a number for each episode that has just ended."""


def continuous_actions(values: np.ndarray) -> Actions:
    return Actions(values.astype(np.float32), np.zeros((len(values), 0), np.int32))


def discrete_actions(*branches: np.ndarray) -> Actions:
    return Actions(np.zeros((len(branches[0]), 0), np.float32), np.stack(branches, axis=1).astype(np.int32))
