"""Tasks whose teams are groups of agents, with a shared reward and members that can leave early."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from mlagents_tf.core.types import Actions, Steps
from mlagents_tf.envs.base import Report
from mlagents_tf.envs.rows import idle_actions, join_steps
from mlagents_tf.envs.tasks.environment import TaskEnvironment
from mlagents_tf.envs.tasks.task import Task


class GroupTask(Task):
    """`act` returns the group's reward, and must end an episode that has lost a whole team.

    Views and actions have a row for every member, present or not, area by area.
    """

    leaving_reward: ClassVar[float] = 0.0
    """An agent's own reward for the step in which it leaves."""

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, rng)
        self.present = np.ones((count, sum(self.team_sizes)), bool)
        """[n, agents] for each area, team after team. `act` clears it for those that leave."""

    def members(self, team: int) -> slice:
        """The team's columns of `present`."""
        return slice(sum(self.team_sizes[:team]), sum(self.team_sizes[: team + 1]))


class GroupEnvironment(TaskEnvironment):
    """An agent that leaves ends its own episode, and is silent until its area starts the next."""

    _task: GroupTask

    def reset(self) -> Report:
        self._begin(self._areas)
        return Report(self._deciding(np.zeros(self._task.count, np.float32)))

    def receive(self) -> Report:
        task = self._task
        was_present = task.present.copy()
        reward, terminated = task.act([self._answer(team, name) for team, name in enumerate(self.specs)])
        reward, done = reward.astype(np.float32), self._advance(terminated)
        ending = was_present & (~task.present | done[:, None])
        last = self._member_rows(ending, reward, terminated, done)
        (ended,) = done.nonzero()
        statistics = self._statistics(ended)
        self._begin(ended)
        reward[ended] = 0
        running = self._deciding(reward)
        return Report({name: join_steps(last[name], running[name]) for name in self.specs}, statistics)

    def scripted_actions(self) -> dict[str, Actions]:
        return {
            name: Actions(*(column[self._present(team)] for column in self._task.scripted(team)))
            for team, name in enumerate(self.specs)
        }

    def _present(self, team: int) -> np.ndarray:
        return self._task.present[:, self._task.members(team)].ravel()

    def _answer(self, team: int, name: str) -> Actions:
        """With zeros for the members that have left."""
        present = self._present(team)
        answer = idle_actions(self._task.spec, len(present))
        for column, sent in zip(answer, self._actions.get(name, ())):
            column[present] = sent
        return answer

    def _begin(self, areas: np.ndarray) -> None:
        self._task.present[areas] = True
        super()._begin(areas)

    def _deciding(self, reward: np.ndarray) -> dict[str, Steps]:
        never = np.zeros(self._task.count, bool)
        return self._member_rows(self._task.present, reward, never, never)

    def _member_rows(
        self, chosen: np.ndarray, reward: np.ndarray, terminated: np.ndarray, done: np.ndarray
    ) -> dict[str, Steps]:
        """Of the `chosen` [n, agents]. The other arguments are [n], by area."""
        task, rows = self._task, {}
        for team, name in enumerate(self.specs):
            members = task.members(team)
            areas, places = chosen[:, members].nonzero()
            observations, mask = task.observe(self._areas, team)
            picked = chosen[:, members].ravel()
            left = ~self._present(team)[picked]
            is_over = left | terminated[areas]
            rows[name] = Steps(
                areas * chosen.shape[1] + members.start + places,
                tuple(each[picked] for each in observations),
                np.where(left, task.leaving_reward, 0).astype(np.float32),
                is_over,
                done[areas] & ~is_over,
                np.ones((len(areas), sum(task.spec.branches)), np.float32) if mask is None else mask[picked],
                group_id=1 + areas + team * task.count,
                group_reward=(-reward if team else reward)[areas],
            )
        return rows


def task_environment(task: Task, behavior: str, options: Mapping[str, float]) -> TaskEnvironment:
    return (GroupEnvironment if isinstance(task, GroupTask) else TaskEnvironment)(task, behavior, options)
