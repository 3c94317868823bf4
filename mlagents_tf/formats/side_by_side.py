"""Steps a policy beside a model file that should be the same policy."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import scipy
import tensorflow as tf

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import SavedPolicy
from mlagents_tf.data.columns import observation_columns
from mlagents_tf.engine.inputs import column_placeholders, memory_placeholder
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.formats.barracuda.records import NnModel
from mlagents_tf.formats.legacy.frozen import FrozenGraph
from mlagents_tf.formats.onnx.model import Model
from mlagents_tf.formats.originals import NOISE, open_original
from mlagents_tf.formats.saved_network import build_network

TOLERANCE = 1e-3
"""For actions and probabilities. Each side carries its own memory, so rounding builds up over the steps."""
_STEPS = 8


def disagreement(
    file: Model | FrozenGraph | NnModel, policy: SavedPolicy, has_noise: bool = True
) -> str | None:
    """How the file acts differently from the policy, or why it cannot be run; None if they agree."""
    try:
        with np.errstate(all="ignore"):
            for what, error in _differences(file, policy, NOISE * has_noise):
                if not np.isfinite(error):
                    return f"its {what} are not finite"
                if error > TOLERANCE:
                    return f"its {what} differ by {error:.2g} from those of a stock network with its weights"
    except InputError as error:
        return str(error).partition("\n")[0].rstrip(".")
    except (tf.errors.OpError, ValueError, LookupError, TypeError):
        return "it cannot be run on the inputs that Unity gives"
    return None


def _differences(
    file: Model | FrozenGraph | NnModel, policy: SavedPolicy, noise: float
) -> Iterator[tuple[str, float]]:
    spec, behavior, rng = policy.spec, policy.spec.behavior, np.random.default_rng(0)
    with (
        closing(GraphSession()) as session,
        closing(open_original(file, behavior, spec.memory_size)) as original,
    ):
        with session.graph.as_default():
            network = build_network(policy)
            inputs = column_placeholders(behavior, (*network.input_names, "action_mask"))
            if (memory := memory_placeholder("recurrent_in", spec.memory_size)) is not None:
                inputs["memory"] = memory
            result = network(inputs, memory, 1)
            fetches = {} if result.memories is None else {"memory": result.memories}
            if result.continuous:
                fetches["continuous"] = network.finish(result.continuous.sample(tf.constant(noise)))
            if result.discrete:
                fetches["log_probs"] = result.discrete.log_probs
        columns: dict[str, np.ndarray] = {
            "memory": np.zeros((1, spec.memory_size)),
            "prev_action": np.zeros((1, len(behavior.branches)), np.int32),
            "action_mask": np.ones((1, sum(behavior.branches))),
        }
        for _ in range(_STEPS):
            observations = [
                rng.uniform(-(not s.is_camera), 1, (1, *s.shape)).astype("f") for s in behavior.sensors
            ]
            columns |= observation_columns(observations)
            theirs = original.step(observations, columns["prev_action"])
            ours = session.tf_session.run(fetches, {tensor: columns[name] for name, tensor in inputs.items()})
            if behavior.continuous:
                yield "continuous actions", np.abs(theirs.continuous - ours["continuous"][0]).max()
            if behavior.branches:
                choices, error = _compare_choices(theirs.scores, ours["log_probs"][0], behavior.branches)
                columns["prev_action"] = choices[None]
                yield "probabilities", error
            if "memory" in ours and not original.forgets:
                columns["memory"] = ours["memory"]


def _compare_choices(
    scores: np.ndarray, log_probs: np.ndarray, branches: tuple[int, ...]
) -> tuple[np.ndarray, float]:
    """The file's [K] likeliest choices, and the largest difference in probability."""
    ends = np.cumsum(branches)[:-1]
    ours = [scipy.special.softmax(branch) for branch in np.split(log_probs, ends)]
    if len(scores) != len(log_probs):  # Indices are judged by their probability, so that a near tie passes.
        choices = scores.astype(int)
        return choices, np.max(
            [each.max() - each[choice] for each, choice in zip(ours, choices, strict=True)]
        )
    theirs = [scipy.special.softmax(branch) for branch in np.split(scores, ends)]
    return np.array([branch.argmax() for branch in theirs]), np.abs(np.hstack(theirs) - np.hstack(ours)).max()
