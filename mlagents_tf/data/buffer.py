"""Padded sequences of steps: PPO's update buffer and SAC's replay buffer."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from mlagents_tf.core.machine import memory_bytes
from mlagents_tf.core.types import State, pixels
from mlagents_tf.data.columns import TEAMMATE, Columns, prefixed, row_count, widened, with_places_of
from mlagents_tf.data.ring import Ring
from mlagents_tf.data.trajectories import Trajectories, padded_layout, scatter, spread

NO_ROW = -1
LINKS = ("observation", "next_observation", "previous")


def to_bytes(camera: np.ndarray) -> np.ndarray:
    """The inverse of `pixels`, to the nearest byte."""
    return np.rint(camera.clip(0, 1) * 255).astype(np.uint8)


def _fit_teammates(ring: Ring, columns: Columns) -> Columns:
    """Widen whichever has fewer places: the ring's columns, or those that are returned."""
    for name, column in columns.items():
        if name.startswith(TEAMMATE) and column.shape[1] > ring.columns.get(name, column).shape[1]:
            ring.convert(name, partial(widened, places=column.shape[1]))
    return with_places_of(columns, ring.columns)


class Buffer:
    """Stores each observation once. A step holds the numbers of its observation and of the next one.

    A step also links to the `previous` step of its episode, which may be in an earlier trajectory, so that
    burn-in can walk back. The critics' memory is stored with the observation that it went in with.
    """

    def __init__(self, capacity: int, sequence_length: int, pad_at_end: bool) -> None:
        self.sequence_length, self._pad_at_end = sequence_length, pad_at_end
        self.full_rows = (capacity, capacity * 9 // 8)
        """How many steps and observations the rings cycle through, given the memory and the time."""
        # The system refuses an array as large as its memory, even one that is never filled.
        byte_limit = memory_bytes() * 31 // 32
        self.steps, self.observations = (Ring(rows, byte_limit) for rows in self.full_rows)

    def limit(self, steps: int) -> None:
        """Allocate no more than so many steps can fill. Call it before anything is stored."""
        # At worst each step is a trajectory, with its own padding and final observation.
        self.steps.capacity = min(self.steps.capacity, (steps + 1) * self.sequence_length)
        self.observations.capacity = min(self.observations.capacity, (steps + 1) * 2)

    def expect(self, rows: int) -> None:
        """Start empty, and allocate for so many rows at once, as growing takes a copy."""
        self.clear()
        self.steps.capacity = max(self.steps.capacity, rows)
        self.observations.capacity = max(self.observations.capacity, rows * 9 // 8)

    def __len__(self) -> int:
        """Padding counts."""
        return len(self.steps)

    def append(
        self, trajectories: Trajectories, previous_rows: np.ndarray, critic_memory: np.ndarray | None = None
    ) -> np.ndarray:
        """Pad and store J trajectories. Returns the [J] row numbers of their last steps.

        Args:
            trajectories: every column is stored.
            previous_rows: [J] the row of the step before each trajectory, or NO_ROW.
            critic_memory: [N + J, width] with each trajectory's final observation after its steps.
        """
        lengths, ends, count = trajectories.lengths, trajectories.ends, len(trajectories.lengths)
        acted_on = spread(lengths, ends - lengths + np.arange(count))
        observations = {} if critic_memory is None else {"critic_memory": critic_memory}
        for name, final in trajectories.final.items():
            observations[name] = scatter(trajectories.columns[name], acted_on, ends[-1] + count)
            observations[name][ends + np.arange(count)] = final

        positions, padded = padded_layout(lengths, self.sequence_length, self._pad_at_end)
        total, rows = padded.sum(), self.steps.end + positions
        previous = rows - 1
        previous[ends - lengths] = previous_rows
        links = (self.observations.end + acted_on, self.observations.end + acted_on + 1, previous)
        steps = {name: scatter(link, positions, total, NO_ROW) for name, link in zip(LINKS, links)}
        for name, column in {**trajectories.columns, "masks": np.ones(ends[-1], np.float32)}.items():
            if name == "action_mask":  # Zeros would forbid everything, so padding repeats the last row.
                steps[name] = np.repeat(column[ends - 1], padded, axis=0)
                steps[name][positions] = column
            elif name not in observations:
                steps[name] = scatter(column, positions, total)
        self.append_linked(steps, observations)
        return rows[ends - 1]

    def append_linked(self, steps: Columns, observations: Columns) -> None:
        """Store rows that are already padded, and whose `LINKS` are already numbered for this buffer."""
        if "teammates" in observations:
            steps, observations = (
                _fit_teammates(self.steps, steps),
                _fit_teammates(self.observations, observations),
            )
        stored = self.observations.columns
        for name, column in observations.items():
            # A buffer loaded from a legacy file holds cameras as floats, whatever the player sends now.
            if name in stored and stored[name].dtype != column.dtype:
                self.observations.convert(name, to_bytes if column.dtype == np.uint8 else pixels)
        # First, so that a failed allocation leaves no step without its observation.
        self.observations.reserve(row_count(observations), observations)
        self.steps.append(steps)
        self.observations.append(observations)

    def clear(self) -> None:
        self.steps.clear()
        self.observations.clear()

    def keep_newest(self, count: int) -> None:
        self.steps.start = max(self.steps.start, self.steps.end - count)
        # Any two sequences' worth of rows holds a real step, and none later uses an older observation.
        oldest = np.arange(self.steps.start, min(self.steps.start + 2 * self.sequence_length, self.steps.end))
        in_use = self.steps.read("observation", oldest) if len(oldest) else oldest
        self.observations.start = int(in_use[in_use != NO_ROW].min(initial=self.observations.end))

    def sequence_starts(self, sequences: np.ndarray) -> np.ndarray:
        """The first rows of the given sequences, counted from the oldest row."""
        return self.steps.start + sequences * self.sequence_length

    def read(self, rows: np.ndarray, names: Collection[str]) -> Columns:
        """Those of `names` that are stored, for `rows`. An observation's name may start with `next_`."""
        columns = self.steps.read_many({name: name for name in names if name in self.steps.columns}, rows)
        for link, prefix in (("observation", ""), ("next_observation", "next_")):
            wanted = {prefix + name: name for name in self.observations.columns if prefix + name in names}
            if wanted:
                columns.update(self._read_observations(wanted, self.steps.read(link, rows)))
        return columns

    def read_all(self, rows: np.ndarray, without: Collection[str] = ()) -> Columns:
        """Every column in the legacy trainer's form: no links or critic memory, but next observations."""
        observations = [name for name in self.observations.columns if name not in ("critic_memory", *without)]
        names = {*self.steps.columns, *observations, *(f"next_{name}" for name in observations)}
        return self.read(rows, names.difference(LINKS))

    def _read_observations(self, names: Mapping[str, str], numbers: np.ndarray) -> Columns:
        columns = self.observations.read_many(names, numbers)
        if self.sequence_length > 1 and (padding := numbers == NO_ROW).any():
            for column in columns.values():
                column[padding] = 0
        return columns

    def batch(self, starts: np.ndarray, names: Collection[str], burn_in: int = 0) -> Columns:
        """A mini-batch of the B sequences that begin at the rows `starts`.

        Returns:
            [N, ...] for each of `names`, and those of `memory`, `critic_memory` and `next_critic_memory` that
            are stored, with one row per sequence. With `burn_in` U, also `warmup_steps` [B], how many
            earlier steps of its episode each sequence has, and those steps as [B * U, ...] columns named
            `warmup_...`. The memories are then those from before the warm-up.
        """
        if self.sequence_length == 1:
            batch = self.read(starts, names)
        else:
            batch = self.read((starts[:, None] + np.arange(self.sequence_length)).ravel(), names)
        if burn_in:
            rows, batch["warmup_steps"] = self._walk_back(starts, burn_in)
            batch.update(prefixed(self.read(rows.ravel(), names), "warmup_"))
            starts = rows[:, 0]
        if "memory" in self.steps.columns:
            batch.update(self.read(starts, ("memory", "critic_memory", "next_critic_memory")))
        return batch

    def _walk_back(self, starts: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """[B, limit] rows before each start, oldest first, then the start repeated; and how many precede."""
        chain, counts = [starts], np.zeros(len(starts), np.int32)
        for _ in range(limit):
            previous = self.steps.read("previous", chain[-1])
            kept = previous >= self.steps.start
            counts += kept
            chain.append(np.where(kept, previous, chain[-1]))
        back = np.maximum(counts[:, None] - np.arange(limit), 0)
        return np.take_along_axis(np.stack(chain, axis=1), back, axis=1), counts

    def state(self) -> State:
        return {"steps": self.steps.state(), "observations": self.observations.state()}

    def load_state(self, state: State) -> None:
        self.steps.load_state(state["steps"])
        self.observations.load_state(state["observations"])
