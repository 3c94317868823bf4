"""The time loops of the recurrent cells, with their backward passes written by hand.

Automatic differentiation of a loop accumulates the recurrent kernel's gradient one step at a time and
saves every intermediate. Here only the part that is truly sequential stays in the loop; the rest is a few
large operations over all steps.

Each loop takes megabytes to trace and compile, so G cells of one shape can share one. It saves no time. Their
kernels are stacked, and the B sequences are those of the first cell, then those of the next.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

Tensors = tuple[tf.Tensor, ...]
FORGET_BIAS = 1.0


def _scan(
    step: Callable[[Tensors, Tensors], Tensors], inputs: Tensors, initial: Tensors, reverse: bool = False
) -> Tensors:
    """From [T, B, width] inputs and [B, width] initial values, to every step's results, [T, B, width].

    Writing one step's result must not copy all T steps. Op by op, `tf.scan` avoids that; under XLA's older
    code generator, which the command line chooses, only a scatter does.
    """
    if tf.__internal__.get_enclosing_xla_context() is None:
        return tf.scan(step, inputs, initial, parallel_iterations=1, reverse=reverse)
    length, sequences, _ = tf.unstack(tf.shape(inputs[0]))
    # Two steps a turn halve the loop's own work. An odd length takes a spare step, which is cut off.
    spare = length % 2
    slots = length + spare

    def advance(count: tf.Tensor, state: Tensors, history: Tensors) -> tuple[Tensors, Tensors]:
        time = tf.clip_by_value(length - 1 - count if reverse else count, 0, length - 1)
        results = step(state, tuple(column[time] for column in inputs))
        state = tuple(tf.ensure_shape(new, old.shape) for new, old in zip(results, state))
        rows = ((slots - 1 - count if reverse else count) * sequences + tf.range(sequences))[:, None]
        return state, tuple(tf.tensor_scatter_nd_update(h, rows, s) for h, s in zip(history, state))

    def body(turn: tf.Tensor, state: Tensors, history: Tensors) -> tuple[tf.Tensor, Tensors, Tensors]:
        # It counts turns, because XLA skips a loop that counts to 1 in twos.
        return turn + 1, *advance(2 * turn + 1, *advance(2 * turn, state, history))

    blank = tuple(tf.zeros([slots * sequences, value.shape[1]]) for value in initial)
    *_, history = tf.while_loop(
        lambda turn, *_: turn < slots // 2, body, (0, initial, blank), parallel_iterations=1
    )
    kept = slice(spare, slots) if reverse else slice(0, length)
    return tuple(tf.reshape(rows, [slots, sequences, rows.shape[1]])[kept] for rows in history)


def _previous(initial: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
    """[T, B, width] shifted one step later, with `initial` [B, width] first."""
    return tf.concat([initial[None], steps[:-1]], axis=0)


def _multiplier(kernels: tf.Tensor, transposed: bool = False) -> Callable[[tf.Tensor], tf.Tensor]:
    """From [G, i, j] kernels, a function that multiplies each cell's rows by its own: [B, i] to [B, j]."""
    # Apart, since XLA's batched product is slower at these sizes.
    each = [tf.transpose(kernel) if transposed else kernel for kernel in tf.unstack(kernels)]
    return lambda rows: tf.concat(list(map(tf.matmul, tf.split(rows, len(each)), each)), axis=0)


def _summed_outer(left: tf.Tensor, right: tf.Tensor, cells: int) -> tf.Tensor:
    """[T, B, i] and [T, B, j] to [G, i, j]: the recurrent kernels' gradients."""

    def by_cell(steps: tf.Tensor) -> list[tf.Tensor]:
        return [tf.reshape(part, [-1, steps.shape[2]]) for part in tf.split(steps, cells, axis=1)]

    return tf.stack([tf.matmul(*pair, transpose_a=True) for pair in zip(by_cell(left), by_cell(right))])


def quarters(gates: tf.Tensor) -> Tensors:
    """[..., 4 * units] to the input gate, candidate, forget gate and output gate."""
    units = gates.shape[-1] // 4
    return tuple(gates[..., i * units : (i + 1) * units] for i in range(4))


def _activate(logits: tf.Tensor) -> tf.Tensor:
    """[B, 4 * units] in one pass, as a sigmoid is tanh(x / 2) / 2 + 1 / 2."""
    units = logits.shape[-1] // 4
    scale, shift = np.repeat(
        np.array([[0.5, 1, 0.5, 0.5], [0, 0, FORGET_BIAS, 0]], np.float32), units, axis=1
    )
    return tf.tanh((logits + shift) * scale) * scale + (1 - scale)


@tf.custom_gradient
def lstm_scan(
    projected: tf.Tensor, kernel: tf.Tensor, c0: tf.Tensor, h0: tf.Tensor
) -> tuple[Tensors, Callable[..., Tensors]]:
    """h and c after each step, both [T, B, units].

    Args:
        projected: [T, B, 4 * units] the input's and the bias's share of the gates.
        kernel: [G, units, 4 * units] the recurrent weights.
        c0, h0: [B, units] the initial memory.
    """
    times_kernel = _multiplier(kernel)

    def forward(previous: Tensors, step: Tensors) -> Tensors:
        h, c, _ = previous
        gates = _activate(step[0] + times_kernel(h))
        write, candidate, forget, read = quarters(gates)
        c = c * forget + write * candidate
        return tf.tanh(c) * read, c, gates

    hs, cs, gates = _scan(forward, (projected,), (h0, c0, projected[0]))

    def gradient(d_hs: tf.Tensor, d_cs: tf.Tensor) -> Tensors:
        write, candidate, forget, read = quarters(gates)
        squashed = tf.tanh(cs)
        h_by_c = read * (1 - tf.square(squashed))
        slopes = [  # Of c for the first three gates' logits, and of h for the last.
            candidate * write * (1 - write),
            write * (1 - tf.square(candidate)),
            _previous(c0, cs) * forget * (1 - forget),
            squashed * read * (1 - read),
        ]
        back_through_kernel = _multiplier(kernel, transposed=True)

        def backward(later: Tensors, step: Tensors) -> Tensors:
            d_output, d_cell, h_by_c, forget, slopes = step
            d_h = d_output + back_through_kernel(later[0])
            d_c = d_cell + later[1] + d_h * h_by_c
            return tf.concat([d_c, d_c, d_c, d_h], axis=1) * slopes, d_c * forget

        d_logits, d_previous_cs = _scan(
            backward,
            (d_hs, d_cs, h_by_c, forget, tf.concat(slopes, axis=2)),
            (tf.zeros_like(projected[0]), tf.zeros_like(c0)),
            reverse=True,
        )
        d_kernel = _summed_outer(_previous(h0, hs), d_logits, kernel.shape[0])
        return d_logits, d_kernel, d_previous_cs[0], back_through_kernel(d_logits[0])

    return (hs, cs), gradient


@tf.custom_gradient
def gru_scan(
    projected_gates: tf.Tensor,
    projected_candidate: tf.Tensor,
    gate_kernel: tf.Tensor,
    candidate_kernel: tf.Tensor,
    h0: tf.Tensor,
) -> tuple[tf.Tensor, Callable[..., Tensors]]:
    """h after each step, [T, B, units].

    Args:
        projected_gates: [T, B, 2 * units] the input's and the bias's share of the reset and update gates.
        projected_candidate: [T, B, units] their share of the candidate.
        gate_kernel, candidate_kernel: [G, units, 2 * units] and [G, units, units], the recurrent weights.
        h0: [B, units] the initial memory.
    """
    cells, units, _ = gate_kernel.shape
    times_gates, times_candidate = _multiplier(gate_kernel), _multiplier(candidate_kernel)

    def forward(previous: Tensors, step: Tensors) -> Tensors:
        h = previous[0]
        gates = tf.sigmoid(step[0] + times_gates(h))
        candidate = tf.tanh(step[1] + times_candidate(gates[:, :units] * h))
        return candidate + gates[:, units:] * (h - candidate), gates, candidate

    hs, gates, candidates = _scan(
        forward, (projected_gates, projected_candidate), (h0, projected_gates[0], h0)
    )

    def gradient(d_hs: tf.Tensor) -> Tensors:
        before, reset, keep = _previous(h0, hs), gates[..., :units], gates[..., units:]
        candidate_slope = (1 - keep) * (1 - tf.square(candidates))
        gate_slopes = tf.concat([before, before - candidates], axis=2) * gates * (1 - gates)
        back_through_gates = _multiplier(gate_kernel, transposed=True)
        back_through_candidate = _multiplier(candidate_kernel, transposed=True)

        def backward(later: Tensors, step: Tensors) -> Tensors:
            d_output, reset, keep, candidate_slope, gate_slopes = step
            d_h = d_output + later[0]
            d_candidate = d_h * candidate_slope
            d_reset_h = back_through_candidate(d_candidate)
            d_gates = tf.concat([d_reset_h, d_h], axis=1) * gate_slopes
            return d_h * keep + d_reset_h * reset + back_through_gates(d_gates), d_gates, d_candidate

        d_previous_hs, d_gates, d_candidates = _scan(
            backward,
            (d_hs, reset, keep, candidate_slope, gate_slopes),
            (tf.zeros_like(h0), tf.zeros_like(gates[0]), tf.zeros_like(h0)),
            reverse=True,
        )
        d_kernels = _summed_outer(before, d_gates, cells), _summed_outer(reset * before, d_candidates, cells)
        return d_gates, d_candidates, *d_kernels, d_previous_hs[0]

    return hs, gradient
