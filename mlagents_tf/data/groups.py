"""Collecting, beside each agent's steps, what the rest of its group observed and did."""

import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np

from mlagents_tf.core.types import State, Steps
from mlagents_tf.data.agents import AgentTable
from mlagents_tf.data.columns import TEAMMATE, Columns, observation_columns, prefixed, under, widened
from mlagents_tf.data.rollout import SCRATCH_ROW, Rollout
from mlagents_tf.data.trajectories import Trajectories

_ACTIONS = ("pre_action", "discrete_action")


class GroupRollout(Rollout):
    """As a report closes an agent's step, the agent posts that step to its group.

    A step's teammates are the other agents' posts. They fill the first of G places in the columns
    `teammate_obs_0`, ..., `teammate_pre_action`, `teammate_discrete_action`, `teammate_rewards` and
    `teammate_done`, and `teammates` counts them. G is the largest count so far, and at least 1. A
    trajectory's `final` has the teammates' latest observations.

    Args:
        posts_first: the whole report is posted before any step is closed, and a reward is passed on once.
            Otherwise, as in 1.1.0, an agent that ends alone sees its teammates' previous step (T4).
    """

    _counters = (*Rollout._counters, "group_return")

    def __init__(self, *arguments: Any, posts_first: bool) -> None:
        super().__init__(*arguments)
        self._posts_first, self._places = posts_first, 1
        self._posts: AgentTable | None = None  # Made with the first post, which shows the columns' types.

    def observe(self, steps: Steps) -> Trajectories | None:
        if self._posts_first:
            # Endings come first, and only an agent's first row can close a step.
            order = np.argsort(~steps.done, kind="stable")
            rows = steps.select(order[np.unique(steps.agent_id[order], return_index=True)[1]])
            slots = self._agents.find(rows.agent_id)
            self._post(rows.select(np.flatnonzero(slots >= 0)), slots[slots >= 0])
        trajectories = super().observe(steps)
        if posts := self._posts:
            if self._posts_first:
                posts.columns["step_rewards"][:] = 0
            if steps.done.any():
                posts.release(np.intersect1d(steps.agent_id[steps.done], posts.ids()))
        return trajectories

    def _post(self, steps: Steps, slots: np.ndarray) -> None:
        rows = self._agents.columns["last_row"][slots]
        closing = np.flatnonzero(rows != SCRATCH_ROW)
        if not len(closing):
            return
        steps, rows = steps.select(closing), rows[closing]
        latest = observation_columns(steps.observations)
        step = {name: self._pool[name][rows] for name in (*latest, *_ACTIONS) if name in self._pool}
        step |= {"rewards": steps.reward, "done": steps.done.astype(np.float32)}
        post = prefixed(step, "step_") | prefixed(latest, "latest_") | {"group": _groups(steps)}
        posts = self._posts = self._posts or _table_like(post)
        places = posts.admit(steps.agent_id)
        for name, column in post.items():
            posts.columns[name][places] = column

    def _close_steps(self, steps: Steps, slots: np.ndarray) -> None:
        super()._close_steps(steps, slots)
        if not self._posts_first:
            self._post(steps, slots)
        rows = self._agents.columns["last_row"][slots]
        if steps.group_reward is not None:
            self._agents.columns["group_return"][slots] += steps.group_reward * (rows != SCRATCH_ROW)
        if not len(rows) or self._posts is None:
            return
        size = len(self._pool["environment_rewards"])
        for name, column in self._teammates(steps, "step_").items():
            if name not in self._pool:
                self._pool[name] = np.zeros((size, *column.shape[1:]), column.dtype)
            elif name.startswith(TEAMMATE):
                self._pool[name] = widened(self._pool[name], self._places)
            self._pool[name][rows] = column

    def _teammates(self, steps: Steps, part: str) -> Columns:
        """For each of n agents, the count [n] of its teammates, and one part of their posts, [n, G, ...]."""
        posts = self._posts
        assert posts is not None
        ids, groups = np.sort(posts.ids()), _groups(steps)[:, None]
        slots = posts.find(ids)
        matches = (posts.columns["group"][slots] == groups) & (groups != 0) & (ids != steps.agent_id[:, None])
        counts = matches.sum(axis=1)
        self._places = max(self._places, int(counts.max()))
        agents, others = np.nonzero(matches)
        places = np.arange(len(agents)) - (np.cumsum(counts) - counts)[agents]
        columns = {"teammates": counts.astype(np.float32)}
        for name, column in under(posts.columns, part).items():
            columns[TEAMMATE + name] = np.zeros((len(counts), self._places, *column.shape[1:]), column.dtype)
            columns[TEAMMATE + name][agents, places] = column[slots[others]]
        return columns

    def _cut(self, steps: Steps, slots: np.ndarray) -> Trajectories:
        cut = super()._cut(steps, slots)
        return dataclasses.replace(
            cut,
            final=cut.final | self._teammates(steps, "latest_"),
            episode_group_returns=self._agents.columns["group_return"][slots],
        )

    def drop(self, players: Collection[int] | None = None) -> None:
        super().drop(players)
        if self._posts:
            self._posts.release(self._posts.ids(players))

    def state(self) -> State:
        posts = self._posts.state() if self._posts else None
        return {**super().state(), "places": self._places, "posts": posts}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self._places = state["places"]
        if posts := state["posts"]:
            self._posts = _table_like(posts["columns"])
            self._posts.load_state(posts)


def _groups(steps: Steps) -> np.ndarray:
    return np.zeros_like(steps.agent_id) if steps.group_id is None else steps.group_id


def _table_like(columns: Columns) -> AgentTable:
    return AgentTable({name: np.zeros(column.shape[1:], column.dtype) for name, column in columns.items()})
