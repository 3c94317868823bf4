"""The switches that change only where training starts."""

import numpy as np

from mlagents_tf.config.numerics import Numerics
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.engine.initializers import Initializer, Shape, WeightKind, glorot_per_gate, variance_scaling
from mlagents_tf.engine.scans import FORGET_BIAS
from mlagents_tf.families.catalog import torch_if

_LONGEST_SPAN = 32
_OPEN_GATE = 2.0


def initializers_for(
    spec: PolicySpec, numerics: Numerics, is_on_policy: bool
) -> dict[WeightKind, Initializer]:
    initializers = dict(torch_if(numerics.torch_initial_weights).initializers)
    of_cells = torch_if(numerics.torch_cell_start).initializers
    initializers |= {kind: of_cells[kind] for kind in of_cells if kind.startswith(("lstm", "gru"))}
    initializers["bottleneck_penalty"] = torch_if(numerics.vail_beta_from_zero).initializers[
        "bottleneck_penalty"
    ]
    if numerics.long_memory_start:
        # No gradient crosses from one training sequence to the one before, so an earlier sequence can only be
        # learned about if the untrained cell carries it that far. The legacy cell keeps 8% after 8 steps.
        initializers["lstm_kernel"], initializers["lstm_bias"] = glorot_per_gate(4), _lstm_bias
        initializers["gru_gate_kernel"], initializers["gru_gate_bias"] = glorot_per_gate(2), _gru_gate_bias
        initializers["gru_candidate_kernel"] = glorot_per_gate(1)
    if numerics.small_critic_start:  # Otherwise a policy first follows the critics' own noise.
        initializers["value_head"] = variance_scaling(0.01)
    # Tiny logits pass little gradient to the layers below. Full ones are safe over a cell or pixels. Over
    # vectors, even normalised ones, they made CartPole fail.
    is_bounded = spec.memory_size or not spec.behavior.vector_size
    if numerics.full_logits_start and is_on_policy and is_bounded:
        initializers["logits"] = variance_scaling(1)
    return initializers


def _log_spans(rng: np.random.Generator, units: int) -> np.ndarray:
    """Gate logits that give the units time constants spread evenly (Tallec and Ollivier 2018)."""
    return np.log(rng.uniform(1, _LONGEST_SPAN - 1, units)).astype(np.float32)


def _lstm_bias(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    units = shape[0] // 4
    forget, read = _log_spans(rng, units) - FORGET_BIAS, np.full(units, _OPEN_GATE)
    return np.concatenate([np.zeros(2 * units), forget, read], dtype=np.float32)


def _gru_gate_bias(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return np.concatenate([np.ones(shape[0] // 2, np.float32), _log_spans(rng, shape[0] // 2)])
