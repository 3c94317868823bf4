"""A critic's estimates along whole trajectories."""

from collections.abc import Callable, Mapping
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
    ) -> None:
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
        if "extrinsic" in bootstrap:  # An intrinsic return goes on past the end of an episode.
            bootstrap["extrinsic"] = np.where(done, np.float32(0), bootstrap["extrinsic"])
        memories = results["memories"][spread(lengths + 1, starts)] if self._recurrent else None
        return ValueEstimates(take(values, steps), bootstrap, memories)

    def _run_sequences(self, rows: Columns, length: int, memory: np.ndarray) -> Columns:
        size, parts = max(rows_per_chunk(rows) // length, 1), []
        for first in range(0, len(memory), size):
            chunk = take(rows, slice(first * length, (first + size) * length))
            chunk |= {"memory": memory[first : first + size], "length": np.array(length, np.int32)}
            parts.append(self._program(chunk))
        return concatenate(parts)
