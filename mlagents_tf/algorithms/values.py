"""A critic's estimates along whole trajectories."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mlagents_tf.data.columns import Columns, concatenate, take, under
from mlagents_tf.data.trajectories import scatter, spread
from mlagents_tf.engine.inputs import Batch, placeholder
from mlagents_tf.engine.program import Query, rows_per_chunk
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.networks.critics import Estimates
from mlagents_tf.networks.recurrent import Length, memories_before


class ValueEstimates(NamedTuple):
    values: Columns
    """By signal, [N]."""
    bootstrap: Columns
    """By signal, [J]: the value of each trajectory's next observation."""
    memories: np.ndarray | None
    """[N + J, m]: the critic's memory before each trajectory's steps, then before its next observation."""


class TrajectoryValues:
    def __init__(
        self,
        session: GraphSession,
        critic: Callable[[Batch, tf.Tensor | None, Length], Estimates],
        columns: Batch,
        memory_size: int,
        episodic: Collection[str],
    ) -> None:
        """The returns of the `episodic` signals end with the episode. The others go on past it."""
        self._episodic = episodic
        self._critic, self._names, self._recurrent = critic, list(columns), memory_size > 0
        inputs = dict(columns)
        if self._recurrent:
            inputs["memory"] = placeholder("trajectory_memory", None, memory_size)
            inputs["length"] = placeholder("sequence_length", dtype=tf.int32)
        self._program = Query(session, self._pass, inputs)

    def _pass(self, batch: Batch) -> Batch:
        memory, length = batch.get("memory"), batch.get("length", 1)
        estimates = self._critic(batch, memory, length)
        outputs = {f"value/{name}": value[:, 0] for name, value in estimates.by_signal.items()}
        if self._recurrent:
            outputs["memories"] = memories_before(memory, estimates.memories, length)
        return outputs

    def estimate(
        self,
        batch: Mapping[str, np.ndarray],
        next_obs: Mapping[str, np.ndarray],
        done: np.ndarray | bool,
        lengths: np.ndarray,
        memory: np.ndarray,
    ) -> ValueEstimates:
        # Each trajectory takes its steps' rows and one more. A cell needs all to be equally long.
        spans = np.full_like(lengths, lengths.max() + 1) if self._recurrent else lengths + 1
        starts = np.cumsum(spans) - spans
        steps, finals = spread(lengths, starts), starts + lengths
        rows = {name: scatter(batch[name], steps, spans.sum()) for name in self._names}
        for name, column in next_obs.items():
            rows[name][finals] = column
        results = (
            self._run_sequences(rows, spans[0], memory) if self._recurrent else self._program.in_chunks(rows)
        )
        values = under(results, "value/")
        bootstrap = take(values, finals)
        for name in self._episodic:
            bootstrap[name] = np.where(done, np.float32(0), bootstrap[name])
        memories = results["memories"][spread(lengths + 1, starts)] if self._recurrent else None
        return ValueEstimates(take(values, steps), bootstrap, memories)

    def estimate_in_turn(
        self,
        batch: Mapping[str, np.ndarray],
        next_obs: Mapping[str, np.ndarray],
        done: np.ndarray | bool,
        lengths: np.ndarray,
        memory: np.ndarray,
        clears: np.ndarray,
    ) -> ValueEstimates:
        """`estimate`, where each trajectory starts from the memory that the one before left (T2).

        The first starts from `memory` [m], and one that follows a true entry of `clears` [J] from zeros.
        Those that do not depend on each other run together.
        """
        count, ends = len(lengths), np.cumsum(lengths)
        order, finals = np.arange(count), ends + np.arange(count)
        depths = order - np.maximum.accumulate(np.where(np.append(True, clears[:-1]), order, 0))
        values: Columns = {}
        bootstrap: Columns = {}
        memories = np.zeros((finals[-1] + 1, len(memory)), np.float32)
        for depth in range(depths.max() + 1):
            wave = np.flatnonzero(depths == depth)
            starts = memories[finals[wave - 1]] if depth else np.outer(wave == 0, memory)
            rows = spread(lengths[wave], (ends - lengths)[wave])
            inputs = {name: batch[name][rows] for name in self._names}
            part = self.estimate(
                inputs, take(next_obs, wave), np.broadcast_to(done, count)[wave], lengths[wave], starts
            )
            memories[spread(lengths[wave] + 1, (finals - lengths)[wave])] = part.memories
            for name in part.values:
                values.setdefault(name, np.empty(ends[-1], np.float32))[rows] = part.values[name]
                bootstrap.setdefault(name, np.empty(count, np.float32))[wave] = part.bootstrap[name]
        return ValueEstimates(values, bootstrap, memories)

    def _run_sequences(self, rows: Columns, length: int, memory: np.ndarray) -> Columns:
        size, parts = max(rows_per_chunk(rows) // length, 1), []
        for first in range(0, len(memory), size):
            chunk = take(rows, slice(first * length, (first + size) * length))
            chunk |= {"memory": memory[first : first + size], "length": np.array(length, np.int32)}
            parts.append(self._program(chunk))
        return concatenate(parts)
