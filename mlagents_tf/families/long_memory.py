"""Initial weights with which a cell remembers from the start, by the ending of each variable's name.

No gradient crosses from one training sequence to the one before. What an earlier sequence saw can only be
learned about if the untrained cell already carries it that far, and the legacy cell keeps 8% after 8 steps.
"""

import numpy as np

from mlagents_tf.engine.parameters import Initializer, Shape, glorot_uniform
from mlagents_tf.engine.scans import FORGET_BIAS

_LONGEST_SPAN = 32
_OPEN_GATE = 2.0


def _per_gate(gates: int) -> Initializer:
    """Glorot's scale for each gate's own input and recurrent matrix, not for all of them as one."""

    def draw(rng: np.random.Generator, shape: Shape) -> np.ndarray:
        units = shape[1] // gates
        blocks = [
            [glorot_uniform(rng, (rows, units)) for _ in range(gates)] for rows in (shape[0] - units, units)
        ]
        return np.block(blocks)

    return draw


def _log_spans(rng: np.random.Generator, units: int) -> np.ndarray:
    """Gate logits that give the units time constants spread evenly (Tallec and Ollivier 2018)."""
    return np.log(rng.uniform(1, _LONGEST_SPAN - 1, units)).astype(np.float32)


def _lstm_bias(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    units = shape[0] // 4
    forget, read = _log_spans(rng, units) - FORGET_BIAS, np.full(units, _OPEN_GATE)
    return np.concatenate([np.zeros(2 * units), forget, read], dtype=np.float32)


def _gru_gate_bias(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return np.concatenate([np.ones(shape[0] // 2, np.float32), _log_spans(rng, shape[0] // 2)])


LONG_MEMORY: dict[str, Initializer] = {
    "basic_lstm_cell/kernel": _per_gate(4),
    "basic_lstm_cell/bias": _lstm_bias,
    "gru_cell/gates/kernel": _per_gate(2),
    "gru_cell/gates/bias": _gru_gate_bias,
    "gru_cell/candidate/kernel": _per_gate(1),
}
