"""The corrections that change only where training starts."""

from mlagents_tf.config.numerics import Numerics
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.engine.parameters import Initializer, variance_scaling
from mlagents_tf.families.long_memory import LONG_MEMORY
from mlagents_tf.formats.legacy.names import numbered


def corrected_initializers(spec: PolicySpec, numerics: Numerics) -> dict[str, Initializer]:
    """By the ending of a variable's name."""
    initializers = dict(LONG_MEMORY) if numerics.long_memory_start else {}
    if numerics.small_critic_start:  # Otherwise a policy first follows the critics' own noise.
        initializers |= {f"_{critic}/kernel": variance_scaling(0.01) for critic in ("value", "q1", "q2")}
    # Tiny logits pass little gradient to the layers below. Full ones are safe over a cell or pixels. Over
    # vectors, even normalised ones, they made CartPole fail.
    is_bounded = spec.memory_size or not spec.behavior.vector_size
    if numerics.full_logits_start and spec.trainer == "ppo" and is_bounded:
        for branch in range(len(spec.behavior.branches)):
            initializers[f"{numbered('policy/dense', branch)}/kernel"] = variance_scaling(1)
    return initializers
