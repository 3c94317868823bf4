"""Turns the environment's reports and the policy's decisions into trajectories."""

from collections.abc import Collection

import numpy as np

from mlagents_tf.core.types import PLAYER_SHIFT, BehaviorSpec, State, Steps
from mlagents_tf.data.agents import AgentTable
from mlagents_tf.data.columns import Columns, observation_columns, take
from mlagents_tf.data.trajectories import Trajectories, spread

_NOT_LOGGED = ("entropy", "recurrent_out")
SCRATCH_ROW = 0
"""Takes the reward of an episode's first report, which pays for no action."""


class Rollout:
    """The unfinished trajectories of one team. Call `observe`, act on `waiting`, then `record`.

    Agents decide at their own pace, so steps go into a pool of rows, and a table lists each agent's.
    """

    _counters: tuple[str, ...] = ("episode_return",)
    """Sums over each agent's episode."""

    def __init__(
        self,
        behavior: BehaviorSpec,
        time_horizon: int,
        memory_size: int = 0,
        store_input_memory: bool = True,
        own_previous_action: bool = True,
    ) -> None:
        self._horizon = time_horizon
        self._store_input_memory, self._own_previous_action = store_input_memory, own_previous_action
        carried = {}
        if memory_size:
            carried["memory"] = np.zeros(memory_size, np.float32)
            if behavior.branches:
                carried["prev_action"] = np.zeros(len(behavior.branches), np.int32)
        self._carried = tuple(carried)
        counters = {"length": np.array(0), "episode_steps": np.array(0)}
        counters |= dict.fromkeys(self._counters, np.array(0.0))
        self._agents = AgentTable({**carried, **counters, "last_row": np.array(SCRATCH_ROW)})
        self._pool: Columns = {
            name: np.zeros(1, np.float32) for name in ("environment_rewards", "group_rewards")
        }
        self._free_rows: list[int] = []
        self._rows_of = np.zeros((0, 0), np.intp)  # [slots, steps] rows of the pool
        self._ids, self._slots = np.zeros(0, np.int64), np.zeros(0, np.intp)
        self.waiting: Columns = {}
        """The policy's inputs for the agents that want a decision; empty if none does."""

    @property
    def unfinished_steps(self) -> int:
        return len(self._pool["environment_rewards"]) - 1 - len(self._free_rows)

    def observe(self, steps: Steps) -> Trajectories | None:
        """Take in a report. Returns the trajectories that it completes."""
        done, ended = steps.done, None
        if done.any():  # Endings first: the same id may begin a new episode in this report.
            ended = self._end_episodes(steps.select(np.flatnonzero(done)))
            steps = steps.select(np.flatnonzero(~done))
        self._ids, self._slots = steps.agent_id, self._agents.admit(steps.agent_id)
        agents = self._agents.columns
        self._close_steps(steps, self._slots)
        self.waiting = self._policy_inputs(steps) if len(self._slots) else {}
        full = agents["length"][self._slots] >= self._horizon
        if not full.any():
            return ended
        cut = self._cut(steps.select(np.flatnonzero(full)), self._slots[full])
        return ended + cut if ended else cut

    def record(self, decisions: Columns) -> None:
        """Log what `Actor.act` made of `waiting`."""
        agents, slots = self._agents.columns, self._slots
        step = {**self.waiting, **{name: decisions[name] for name in decisions if name not in _NOT_LOGGED}}
        if "memory" in agents:
            agents["memory"][slots] = decisions["recurrent_out"]
            if not self._store_input_memory:
                step["memory"] = decisions["recurrent_out"]
        if "prev_action" in agents:
            actions = decisions["discrete_action"]
            agents["prev_action"][slots] = (
                actions if self._own_previous_action else actions[_leaders(self._ids)]
            )
        lengths = agents["length"][slots]
        rows = self._log(step, slots, lengths)
        agents["last_row"][slots], agents["length"][slots] = rows, lengths + 1

    def drop(self, players: Collection[int] | None = None) -> None:
        """Forget the unfinished episodes of these players, or of all."""
        ids = self._agents.ids(players)
        self._free_rows += self._logged_rows(self._agents.find(ids)).tolist()
        self._agents.release(ids)

    def _policy_inputs(self, steps: Steps) -> Columns:
        inputs = observation_columns(steps.observations)
        if steps.action_mask.shape[1]:
            inputs["action_mask"] = steps.action_mask
        for name in self._carried:
            inputs[name] = self._agents.columns[name][self._slots]
        return inputs

    def _end_episodes(self, steps: Steps) -> Trajectories | None:
        slots = self._agents.find(steps.agent_id)
        # An ending can come twice, or for an agent that never asked for a decision.
        first = np.sort(np.unique(slots, return_index=True)[1])
        known = first[slots[first] >= 0]
        if not len(known):
            return None
        steps, slots = steps.select(known), slots[known]
        self._close_steps(steps, slots)
        ended = self._cut(steps, slots)
        self._agents.release(steps.agent_id)
        return ended

    def _close_steps(self, steps: Steps, slots: np.ndarray) -> None:
        """Give these agents' last steps their rewards."""
        rows = self._agents.columns["last_row"][slots]
        self._pool["environment_rewards"][rows] = steps.reward
        if steps.group_reward is not None:
            self._pool["group_rewards"][rows] = steps.group_reward

    def _cut(self, steps: Steps, slots: np.ndarray) -> Trajectories:
        agents = self._agents.columns
        rows, lengths = self._logged_rows(slots), agents["length"][slots]
        columns = take(self._pool, rows)
        self._free_rows += rows.tolist()
        starts = np.cumsum(lengths) - lengths
        agents["episode_return"][slots] += np.add.reduceat(
            columns["environment_rewards"], starts, dtype=float
        )
        # As in ML-Agents 1.1.0, PPO and SAC train on the group's reward, but the return leaves it out.
        columns["environment_rewards"] += columns.pop("group_rewards")
        agents["episode_steps"][slots] += lengths
        agents["length"][slots] = 0
        return Trajectories(
            columns,
            lengths,
            observation_columns(steps.observations),
            steps.agent_id,
            steps.terminated,
            steps.truncated,
            agents["episode_steps"][slots],
            agents["episode_return"][slots],
        )

    def _logged_rows(self, slots: np.ndarray) -> np.ndarray:
        lengths = self._agents.columns["length"][slots]
        return self._rows_of[np.repeat(slots, lengths), spread(lengths, np.zeros_like(lengths))]

    def _log(self, columns: Columns, slots: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Store one row for each of `slots`, as the step at its position in that agent's trajectory."""
        count = len(slots)
        if count > len(self._free_rows):
            self._grow_pool(columns, count)
        rows = np.array(self._free_rows[-count:], np.intp)
        del self._free_rows[-count:]
        for name, column in columns.items():
            self._pool[name][rows] = column
        height, width = self._rows_of.shape
        longest = int(positions.max())
        if self._agents.capacity > height or longest >= width:
            wider = 2 * longest + 1 - width if longest >= width else 0
            self._rows_of = np.pad(self._rows_of, ((0, self._agents.capacity - height), (0, wider)))
        self._rows_of[slots, positions] = rows
        return rows

    def _grow_pool(self, columns: Columns, needed: int) -> None:
        old = len(self._pool["environment_rewards"])
        new = old + max(needed, old // 2)
        for name, example in {**columns, **self._pool}.items():
            grown = np.zeros((new, *example.shape[1:]), example.dtype)
            grown[:old] = self._pool.get(name, 0)
            self._pool[name] = grown
        self._free_rows += range(old, new)

    def state(self) -> State:
        rows = self._logged_rows(self._agents.find(self._agents.ids()))
        return {"agents": self._agents.state(), "steps": take(self._pool, rows)}

    def load_state(self, state: State) -> None:
        self.drop()
        self._pool["group_rewards"][:] = 0  # An older checkpoint has no such column.
        self._agents.load_state(state["agents"])
        slots = self._agents.find(state["agents"]["ids"])
        if len(slots):
            lengths = self._agents.columns["length"][slots]
            rows = self._log(
                state["steps"], np.repeat(slots, lengths), spread(lengths, np.zeros_like(lengths))
            )
            self._agents.columns["last_row"][slots] = rows[np.cumsum(lengths) - 1]


def _leaders(ids: np.ndarray) -> np.ndarray:
    """For each agent, the row of its player's first agent: whose action legacy remembers for all (D11)."""
    players = ids >> PLAYER_SHIFT
    if players[0] == players[-1]:
        return np.zeros(len(ids), np.intp)
    _, first, inverse = np.unique(players, return_index=True, return_inverse=True)
    return first[inverse]
