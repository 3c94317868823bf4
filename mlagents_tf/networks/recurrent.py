"""Recurrent cells, and running them over sequences."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from mlagents_tf.engine.initializers import Shape, filled
from mlagents_tf.engine.parameters import Store
from mlagents_tf.engine.scans import FORGET_BIAS, Tensors, gru_scan, lstm_scan, quarters

Length: TypeAlias = int | tf.Tensor
"""T, the steps in each sequence."""


class Unrolled(NamedTuple):
    outputs: tf.Tensor
    """[N, output_size]."""
    memories: tf.Tensor
    """[N, m]: the memory after each step."""


class Cell(ABC):
    input_size: int
    memory_size: int
    output_size: int

    @abstractmethod
    def step(self, x: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """One step in elementary ops: [B, input_size] and [B, m] to the output and the next memory."""

    @abstractmethod
    def _projections(self, x: tf.Tensor, length: Length) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """`_project` for each of its kernels."""

    @abstractmethod
    def _scan(self, projected: Tensors, kernels: Tensors, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The [T, B, output_size] outputs and the [T, B, m] memories. The kernels may be several cells'."""

    def __call__(self, x: tf.Tensor, memory: tf.Tensor, length: Length) -> Unrolled:
        """Run [N, input_size] rows as B sequences of `length` steps, each from its row of `memory` [B, m]."""
        return run_together([self], [x], [memory], length)[0]

    def _project(
        self, x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, length: Length
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The input's share of every step's gates, [T, B, width], and the kernel's rows for the memory."""
        # Not two slices, whose gradients would each be padded to the whole kernel.
        for_input, for_memory = tf.split(kernel, [self.input_size, kernel.shape[0] - self.input_size])
        projected = tf.matmul(_swap_order(x, length), for_input) + bias
        return tf.reshape(projected, [length, -1, kernel.shape[1]]), for_memory


def run_together(
    cells: Sequence[Cell], inputs: Sequence[tf.Tensor], memories: Sequence[tf.Tensor], length: Length
) -> list[Unrolled]:
    """What a call of each cell gives, from one loop over time. They have one kind and one size of memory."""
    if isinstance(length, int) and length == 1:
        return [Unrolled(*cell.step(x, memory)) for cell, x, memory in zip(cells, inputs, memories)]
    by_kernel = list(zip(*(cell._projections(x, length) for cell, x in zip(cells, inputs))))
    projected = tuple(tf.concat([steps for steps, _ in each], axis=1) for each in by_kernel)
    kernels = tuple(tf.stack([kernel for _, kernel in each]) for each in by_kernel)
    results = cells[0]._scan(projected, kernels, tf.concat(list(memories), axis=0))
    by_cell = zip(*(tf.split(steps, len(cells), axis=1) for steps in results))
    return [Unrolled(_rows(outputs), _rows(after)) for outputs, after in by_cell]


def _swap_order(rows: tf.Tensor, length: Length) -> tf.Tensor:
    """[B * T, width] to [T * B, width]."""
    width = rows.shape[1]
    return tf.reshape(tf.transpose(tf.reshape(rows, [-1, length, width]), [1, 0, 2]), [-1, width])


def _rows(steps: tf.Tensor) -> tf.Tensor:
    """[T, B, width] to [N, width]."""
    return tf.reshape(tf.transpose(steps, [1, 0, 2]), [-1, steps.shape[2]])


class LSTM(Cell):
    """TensorFlow 1's basic cell. The memory is c, then h."""

    def __init__(self, store: Store, input_size: int, memory_size: int) -> None:
        self.input_size, self.memory_size, self.output_size = input_size, memory_size, memory_size // 2
        units = self.output_size
        self.kernel = store.get("kernel", (input_size + units, 4 * units), "lstm_kernel")
        self.bias = store.get("bias", (4 * units,), "lstm_bias")

    def gate_bias(self) -> tf.Tensor:
        """[4 * units], to which a step still adds `FORGET_BIAS`."""
        return self.bias

    def split_memory(self, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, m] to c and h."""
        return memory[:, 0 : self.output_size], memory[:, self.output_size : self.memory_size]

    def join_memory(self, c: tf.Tensor, h: tf.Tensor) -> tf.Tensor:
        return tf.concat([c, h], axis=c.shape.rank - 1)

    def step(self, x: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        c, h = self.split_memory(memory)
        write, candidate, forget, read = quarters(
            tf.nn.bias_add(tf.matmul(tf.concat([x, h], axis=1), self.kernel), self.gate_bias())
        )
        c = c * tf.sigmoid(forget + FORGET_BIAS) + tf.sigmoid(write) * tf.tanh(candidate)
        h = tf.tanh(c) * tf.sigmoid(read)
        return h, self.join_memory(c, h)

    def _projections(self, x: tf.Tensor, length: Length) -> list[tuple[tf.Tensor, tf.Tensor]]:
        return [self._project(x, self.kernel, self.gate_bias(), length)]

    def _scan(self, projected: Tensors, kernels: Tensors, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        hs, cs = lstm_scan(*projected, *kernels, *self.split_memory(memory))
        return hs, self.join_memory(cs, hs)


def open_forget_gate(rng: np.random.Generator | None, shape: Shape) -> np.ndarray:
    """An LSTM's bias: `FORGET_BIAS` for the forget gate, and 0 for the others."""
    return np.repeat(np.array([0, 0, FORGET_BIAS, 0], np.float32), shape[0] // 4)


class TwoBiasLSTM(LSTM):
    """PyTorch's cell. A second trained bias takes the place of `FORGET_BIAS`, and the memory is h, then c."""

    def __init__(self, store: Store, input_size: int, memory_size: int) -> None:
        super().__init__(store, input_size, memory_size)
        self._recurrent_bias = store.get("recurrent_bias", (4 * self.output_size,), open_forget_gate)

    def gate_bias(self) -> tf.Tensor:
        return self.bias + (self._recurrent_bias - open_forget_gate(None, (4 * self.output_size,)))

    def split_memory(self, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        h, c = super().split_memory(memory)
        return c, h

    def join_memory(self, c: tf.Tensor, h: tf.Tensor) -> tf.Tensor:
        return super().join_memory(h, c)


class GRU(Cell):
    """Cho et al. 2014, with the reset gate applied before the candidate's product. The memory is h."""

    def __init__(self, store: Store, input_size: int, memory_size: int) -> None:
        self.input_size, self.memory_size, self.output_size = input_size, memory_size, memory_size
        rows = input_size + memory_size
        self.gate_kernel = store.get("gates/kernel", (rows, 2 * memory_size), "gru_gate_kernel")
        self.gate_bias = store.get("gates/bias", (2 * memory_size,), "gru_gate_bias")
        self.candidate_kernel = store.get("candidate/kernel", (rows, memory_size), "gru_candidate_kernel")
        self.candidate_bias = store.get("candidate/bias", (memory_size,), filled(0))

    def step(self, x: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        units = self.memory_size
        gates = tf.sigmoid(
            tf.nn.bias_add(tf.matmul(tf.concat([x, memory], axis=1), self.gate_kernel), self.gate_bias)
        )
        reset, keep = gates[:, 0:units], gates[:, units : 2 * units]
        product = tf.matmul(tf.concat([x, reset * memory], axis=1), self.candidate_kernel)
        candidate = tf.tanh(tf.nn.bias_add(product, self.candidate_bias))
        h = candidate + keep * (memory - candidate)
        return h, h

    def _projections(self, x: tf.Tensor, length: Length) -> list[tuple[tf.Tensor, tf.Tensor]]:
        return [
            self._project(x, self.gate_kernel, self.gate_bias, length),
            self._project(x, self.candidate_kernel, self.candidate_bias, length),
        ]

    def _scan(self, projected: Tensors, kernels: Tensors, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        hs = gru_scan(*projected, *kernels, memory)
        return hs, hs


def make_cell(
    store: Store, kind: str, input_size: int, memory_size: int, lstm: type[LSTM] = LSTM
) -> Cell | None:
    """None for a `memory_size` of 0."""
    if not memory_size:
        return None
    return (lstm if kind == "lstm" else GRU)(store / kind, input_size, memory_size)


def _history(initial: tf.Tensor, memories: tf.Tensor, length: Length) -> tf.Tensor:
    """[B, T + 1, m]: each sequence's memory before its first step and after each."""
    return tf.concat([initial[:, None], tf.reshape(memories, [-1, length, initial.shape[1]])], axis=1)


def memories_before(initial: tf.Tensor, memories: tf.Tensor, length: Length) -> tf.Tensor:
    """[N, m] memory that went into each step, given the [B, m] first and the [N, m] that came out."""
    return tf.reshape(_history(initial, memories, length)[:, :-1], [-1, initial.shape[1]])


def memory_after(initial: tf.Tensor, memories: tf.Tensor, length: Length, steps: tf.Tensor) -> tf.Tensor:
    """[B, m] memory of each sequence after its own number of `steps` [B], which may be 0."""
    chosen = tf.one_hot(steps, length + 1)[:, :, None]  # Not a gather, whose gradient is a slow scatter.
    return tf.reduce_sum(_history(initial, memories, length) * chosen, axis=1)
