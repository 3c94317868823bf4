"""A built-in task as an environment: episodes, time limits, parameters and saving."""

import logging
from collections.abc import Mapping

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import Actions, Sampler, State, Statistic, Steps
from mlagents_tf.envs.base import PlayerInfo, Report
from mlagents_tf.envs.rows import idle_actions, join_steps
from mlagents_tf.envs.tasks.task import Task

logger = logging.getLogger(__name__)


class TaskEnvironment:
    """Every agent decides at every step. A report holds the ended episodes, then all agents in order."""

    player = PlayerInfo()

    def __init__(self, task: Task, behavior: str, options: Mapping[str, float]) -> None:
        self._task = task
        self._options = options
        self.specs = {f"{behavior}?team={team}": task.spec for team in range(len(task.team_sizes))}
        self._parameters: dict[str, Sampler] = {}
        self._areas = np.arange(task.count)
        self._elapsed = np.zeros(task.count, np.int64)
        self._idle = idle_actions(task.spec, task.count)
        self._actions: Mapping[str, Actions] = {}

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        for key in sorted(parameters.keys() - self._parameters.keys() - self._task.options.keys()):
            known = ", ".join(self._task.options) or "none"
            logger.warning("This task ignores the environment parameter %r. It reads: %s.", key, known)
        self._parameters.update(parameters)

    def reset(self) -> Report:
        self._begin(self._areas)
        return self._running(np.zeros(self._task.count, np.float32))

    def send(self, actions: Mapping[str, Actions]) -> None:
        self._actions = actions

    def receive(self) -> Report:
        task = self._task
        reward, terminated = task.act([self._actions.get(name, self._idle) for name in self.specs])
        reward = reward.astype(np.float32)
        done = self._advance(terminated)
        if not done.any():
            return self._running(reward)

        (ended,) = done.nonzero()
        statistics = self._statistics(ended)
        last = self._rows(ended, reward[ended], terminated[ended], ~terminated[ended])
        self._begin(ended)
        reward[ended] = 0
        running = self._running(reward).steps
        return Report({name: join_steps(last[name], running[name]) for name in self.specs}, statistics)

    def close(self) -> None:
        """There is nothing to release."""

    def scripted_actions(self) -> dict[str, Actions]:
        """An expert's answer to the last report."""
        return {name: self._task.scripted(team) for team, name in enumerate(self.specs)}

    def state(self) -> State:
        return {
            "world": {name: array.copy() for name, array in self._world().items()},
            "elapsed": self._elapsed.copy(),
            "rng": self._task.rng.bit_generator.state,
            "parameters": {
                key: {"kind": sampler.kind, "values": list(sampler.values)}
                for key, sampler in self._parameters.items()
            },
        }

    def load_state(self, state: State) -> None:
        world = self._world()
        if _shapes(world) != _shapes(state["world"]):
            raise InputError(
                "The run was saved on another task, or with another number of agents. "
                "Resume with the --env and --num-envs that it was started with."
            )
        for name, array in world.items():
            array[...] = state["world"][name]
        self._elapsed[...] = state["elapsed"]
        self._task.rng.bit_generator.state = state["rng"]
        self._parameters = {
            key: Sampler(saved["kind"], tuple(saved["values"])) for key, saved in state["parameters"].items()
        }

    def _world(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self._task).items() if isinstance(value, np.ndarray)}

    def _advance(self, terminated: np.ndarray) -> np.ndarray:
        """Count a step. Returns [n] whether each area's episode is over, by the time limit too."""
        self._elapsed += 1
        limit = self._task.time_limit
        return terminated if limit is None else terminated | (self._elapsed >= limit)

    def _statistics(self, ended: np.ndarray) -> tuple[Statistic, ...]:
        return tuple(
            Statistic(f"{self._task.behavior}/{name}", float(value))
            for name, values in self._task.statistics(ended).items()
            for value in values.tolist()
        )

    def _begin(self, areas: np.ndarray) -> None:
        self._elapsed[areas] = 0
        self._task.begin(areas, {key: self._draw(key, len(areas)) for key in self._options})

    def _draw(self, key: str, count: int) -> np.ndarray:
        option, sampler = self._task.options[key], self._parameters.get(key)
        if sampler is None:
            values = np.full(count, self._options[key])
        else:
            values = np.clip([sampler.draw(self._task.rng) for _ in range(count)], option.low, option.high)
        return np.rint(values).astype(np.int64) if option.whole else values

    def _running(self, reward: np.ndarray) -> Report:
        count = self._task.count
        return Report(self._rows(self._areas, reward, np.zeros(count, bool), np.zeros(count, bool)))

    def _rows(
        self, areas: np.ndarray, reward: np.ndarray, terminated: np.ndarray, truncated: np.ndarray
    ) -> dict[str, Steps]:
        task, rows = self._task, {}
        for team, name in enumerate(self.specs):
            observations, mask = task.observe(areas, team)
            if mask is None:
                mask = np.ones((len(areas), sum(task.spec.branches)), np.float32)
            ids = areas + team * task.count
            rows[name] = Steps(ids, observations, -reward if team else reward, terminated, truncated, mask)
        return rows


def _shapes(arrays: Mapping[str, np.ndarray]) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in arrays.items()}
