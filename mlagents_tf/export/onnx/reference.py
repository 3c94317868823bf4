"""The policy that an exported model is compared with."""

import numpy as np
import tensorflow as tf

from mlagents_tf.core.errors import ExportError
from mlagents_tf.core.types import SavedPolicy
from mlagents_tf.data.columns import Columns
from mlagents_tf.engine.inputs import column_placeholders, memory_placeholder
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.formats.saved_network import build_network

_TOLERANCE = 2e-5
# To estimate rounding error, every kernel is perturbed by this relative amount, a few times. The largest
# change of the output, times the margin, is added to the tolerance.
_JITTER = 1e-6
_JITTER_DRAWS = 4
_JITTER_MARGIN = 20


class ReferencePolicy:
    """The network as training builds it, with none of the rewrites made for Unity.

    A step gives, where the policy has them, `sampled` and `deterministic` continuous actions, the discrete
    `log_probs`, and the next `memory`.
    """

    def __init__(self, session: GraphSession, policy: SavedPolicy) -> None:
        self._session, self._behavior = session.tf_session, policy.spec.behavior
        self._outputs: dict[str, tf.Tensor] = {}
        with session.graph.as_default():
            network = build_network(policy, keeps_names=True)
            self._inputs = column_placeholders(self._behavior, (*network.input_names, "action_mask", "noise"))
            if (memory := memory_placeholder("memory", policy.spec.memory_size)) is not None:
                self._inputs["memory"] = memory
            gaussian, categorical, memories = network(self._inputs, memory, 1)
            if gaussian:
                self._outputs["sampled"] = network.finish(gaussian.sample(self._inputs["noise"]))
                self._outputs["deterministic"] = network.deterministic_action(gaussian.mean)
            if categorical:
                self._outputs["log_probs"] = categorical.log_probs
            if memories is not None:
                self._outputs["memory"] = memories
            self._mean, self._spread = 0.0, 1.0
            if normalizer := network.normalizer:  # Twice the deviation, so that some values are clipped.
                self._mean, self._spread = self._session.run((normalizer.mean, 2 * normalizer.deviation()))
        self._kernels = [
            op.outputs[0] for op in session.graph.get_operations() if op.name.endswith("/kernel")
        ]

    def random_observations(self, agents: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """For each sensor, in the range that the policy was trained on."""
        behavior = self._behavior
        vector = self._mean + self._spread * rng.standard_normal((agents, behavior.vector_size))
        images = [rng.random((agents, *shape)) for shape in behavior.cameras]
        buffers = []
        for count, size in behavior.shapes("entities"):
            # Each entity is present, padding, or too faint to count. The second agent sees none.
            scales = rng.choice([1, 1, 0, 1e-3], (agents, count, 1))
            scales[1:2] = 0
            buffers.append(scales * rng.standard_normal((agents, count, size)))
        return behavior.arrange([each.astype(np.float32) for each in (vector, *images, *buffers)])

    def _feed(self, columns: Columns) -> dict:
        return {tensor: columns[name] for name, tensor in self._inputs.items()}

    def step(self, columns: Columns) -> Columns:
        return self._session.run(self._outputs, self._feed(columns))

    def rounding(self, columns: Columns, output: str) -> float:
        """How far rounding alone can move an output: large weights magnify it beyond any fixed tolerance."""
        rng, exact = np.random.default_rng(0), self.step(columns)[output]
        kernels = dict(zip(self._kernels, self._session.run(self._kernels)))
        moves = []
        for _ in range(_JITTER_DRAWS):
            jittered = {k: v * (1 + _JITTER * rng.standard_normal(v.shape)) for k, v in kernels.items()}
            result = self._session.run(self._outputs[output], self._feed(columns) | jittered)
            moves.append(np.abs(result - exact).max())
        return _JITTER_MARGIN * float(max(moves))

    def require(self, columns: Columns, output: str, errors: np.ndarray, what: str) -> None:
        error = float(np.abs(errors).max())
        if not (error <= _TOLERANCE or error <= _TOLERANCE + self.rounding(columns, output)):
            raise ExportError(f"The model's {what} differs from the policy's by {error:.3g}.")
