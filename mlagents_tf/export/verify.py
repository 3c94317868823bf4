"""Steps a model in onnxruntime beside the policy that it came from."""

from contextlib import closing
from itertools import accumulate

import numpy as np

from mlagents_tf.core.errors import ExportError
from mlagents_tf.core.types import SavedPolicy
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.export.unity_graph import FORBIDDEN_SCORE
from mlagents_tf.formats.legacy.graph import build_legacy_graph
from mlagents_tf.formats.onnx_model import Model
from mlagents_tf.inference.onnx_session import OnnxSession, observation_inputs
from mlagents_tf.networks.distributions import MASK_EPSILON

Arrays = dict[str, np.ndarray]

_AGENTS = (8, 8, 8, 1)
"""The batch size of each step that is compared."""
_TOLERANCE = 2e-5
# To estimate rounding error, every kernel is perturbed by this relative amount, a few times. The largest
# change of the output, times the margin, is added to the tolerance.
_JITTER = 1e-6
_JITTER_DRAWS = 4
_JITTER_MARGIN = 20


class _ReferencePolicy:
    """The network as training builds it, with none of the rewrites made for Unity."""

    def __init__(self, session: GraphSession, policy: SavedPolicy) -> None:
        self._session = session.tf_session
        with session.graph.as_default():
            self._inputs, outputs = build_legacy_graph(policy)
        self._outputs = {name: tensor for name, tensor in outputs.items() if name != "action_probs"}
        if "action" in outputs:
            kind = "discrete" if policy.spec.behavior.branches else "continuous"
            self._outputs[f"{kind}_actions"] = self._outputs.pop("action")
        self._kernels = [
            op.outputs[0] for op in session.graph.get_operations() if op.name.endswith("/kernel")
        ]

    def _feed(self, columns: Arrays) -> dict:
        return {tensor: columns[name] for name, tensor in self._inputs.items()}

    def step(self, columns: Arrays) -> Arrays:
        return self._session.run(self._outputs, self._feed(columns))

    def rounding(self, columns: Arrays, output: str) -> float:
        """How far rounding alone can move an output: large weights magnify it beyond any fixed tolerance."""
        rng, exact = np.random.default_rng(0), self.step(columns)[output]
        kernels = dict(zip(self._kernels, self._session.run(self._kernels)))
        moves = []
        for _ in range(_JITTER_DRAWS):
            jittered = {k: v * (1 + _JITTER * rng.standard_normal(v.shape)) for k, v in kernels.items()}
            result = self._session.run(self._outputs[output], self._feed(columns) | jittered)
            moves.append(np.abs(result - exact).max())
        return _JITTER_MARGIN * float(max(moves))

    def require(self, columns: Arrays, output: str, errors: np.ndarray, what: str) -> None:
        error = float(np.abs(errors).max())
        if not (error <= _TOLERANCE or error <= _TOLERANCE + self.rounding(columns, output)):
            raise ExportError(f"The model's {what} differs from the policy's by {error:.3g}.")


def _random_inputs(policy: SavedPolicy, agents: int, rng: np.random.Generator) -> Arrays:
    """Observations in the range that the policy was trained on, masks and previous actions."""
    behavior, weights = policy.spec.behavior, policy.weights
    vector = rng.standard_normal((agents, behavior.vector_size))
    if policy.spec.normalize:  # Twice the deviation, so that some values are clipped.
        deviation = np.sqrt(weights["running_variance"] / (float(weights["normalization_steps"]) + 1))
        vector = weights["running_mean"] + 2 * deviation * vector
    columns: Arrays = {"vector_obs": vector.astype(np.float32)}
    for index, shape in enumerate(behavior.cameras):
        columns[f"visual_obs{index}"] = rng.random((agents, *shape), np.float32)
    draws = [rng.random((agents, size)) for size in behavior.branches]
    if draws:
        allowed = [(draw > 0.3) | (draw == draw.max(axis=1, keepdims=True)) for draw in draws]
        columns["action_mask"] = np.hstack(allowed).astype(np.float32)
    columns["prev_action"] = rng.integers(behavior.branches or 1, size=(agents, len(behavior.branches)))
    return columns


def _model_inputs(model: Model, policy: SavedPolicy, columns: Arrays) -> Arrays:
    behavior = policy.spec.behavior
    cameras = [columns[f"visual_obs{index}"] for index in range(len(behavior.cameras))]
    inputs = observation_inputs(model.version, behavior, behavior.arrange([columns["vector_obs"], *cameras]))
    memory = [columns["memory"], columns["prev_action"]] if model.version == 3 else [columns["memory"]]
    inputs |= {"recurrent_in": np.hstack(memory), "prev_action": columns["prev_action"]}
    return inputs | ({"action_masks": columns["action_mask"]} if behavior.branches else {})


def _check_continuous(reference: _ReferencePolicy, columns: Arrays, actual: Arrays) -> None:
    sampled = actual["continuous_actions" if "continuous_actions" in actual else "action"]
    cases = [(columns, sampled, "continuous action")]
    if (likeliest := actual.get("deterministic_continuous_actions")) is not None:
        cases.append((columns | {"noise": 0 * columns["noise"]}, likeliest, "deterministic action"))
    for fed, action, what in cases:
        reference.require(fed, "continuous_actions", action - reference.step(fed)["continuous_actions"], what)


def _check_choices(
    reference: _ReferencePolicy,
    columns: Arrays,
    actual: Arrays,
    branches: tuple[int, ...],
    scores: list[np.ndarray],
) -> None:
    """`scores` are what each branch's Multinomial was given; a deterministic model has none."""
    ends, rows = list(accumulate(branches))[:-1], np.arange(len(columns["action_mask"]))
    masks = np.split(columns["action_mask"], ends, axis=1)
    expected = np.split(reference.step(columns)["discrete_actions"], ends, axis=1)
    for branch, (log_probs, mask) in enumerate(zip(expected, masks)):
        likeliest = actual["deterministic_discrete_actions"][:, branch]
        sampled = actual["discrete_actions"][:, branch]
        leaks = bool(scores) and (scores[branch][mask == 0] > FORBIDDEN_SCORE / 2).any()
        if leaks or not (mask[rows, likeliest].all() and mask[rows, sampled].all()):
            raise ExportError("The model can choose a masked action.")
        # Judged by its probability, not its index, so that either side of a near tie passes.
        for choice in [likeliest] if scores else [likeliest, sampled]:
            shortfall = log_probs.max(axis=1) - log_probs[rows, choice]
            reference.require(columns, "discrete_actions", shortfall, "likeliest choice")
        if scores:
            weights = np.exp(scores[branch].astype(np.float64))
            drawn_from = np.log(weights / weights.sum(axis=1, keepdims=True) + MASK_EPSILON)
            reference.require(columns, "discrete_actions", drawn_from - log_probs, "log-probability")


def _check_memory(reference: _ReferencePolicy, columns: Arrays, actual: Arrays) -> np.ndarray:
    """Returns the cell's [n, m] next memory."""
    agents, size = columns["memory"].shape
    state, tail = np.split(actual["recurrent_out"].reshape(agents, -1), [size], axis=1)
    reference.require(columns, "recurrent_out", state - reference.step(columns)["recurrent_out"], "memory")
    if tail.size and not np.array_equal(tail, actual["discrete_actions"]):
        raise ExportError("The model's memory does not end with the action that it chose.")
    return state


def _sampler_inputs(model: Model) -> list[str]:
    """The tensor that each branch's Multinomial draws from. Empty if the model samples no branch."""
    if not model.nodes_of("Multinomial"):
        return []
    last = model.first_input_chain("discrete_actions")[0]
    return [
        model.first_input_chain(name)[0].input[0]
        for name in (last.input if last.op_type == "Concat" else last.output)
    ]


def verify(model: Model, policy: SavedPolicy) -> None:
    """Raises ExportError unless actions, probabilities and memories agree over a few steps."""
    behavior, rng = policy.spec.behavior, np.random.default_rng(0)
    noises = [node.output[0] for node in model.nodes_of("RandomNormalLike")]
    scores = _sampler_inputs(model)
    onnx_session = OnnxSession(model, rng, noises + scores)
    memory = np.zeros((max(_AGENTS), policy.spec.memory_size), np.float32)
    with closing(GraphSession()) as session:
        reference = _ReferencePolicy(session, policy)
        for agents in _AGENTS:
            # Both start each step from the model's memory, so that rounding cannot build up.
            columns = _random_inputs(policy, agents, rng) | {"memory": memory[:agents]}
            actual = onnx_session.run(_model_inputs(model, policy, columns))
            if behavior.continuous:
                drawn = actual[noises[0]] if noises else np.zeros((agents, behavior.continuous))
                columns["noise"] = drawn[:, -behavior.continuous :]  # Without the spare column.
                _check_continuous(reference, columns, actual)
            if behavior.branches and model.version == 3:
                _check_choices(
                    reference, columns, actual, behavior.branches, [actual[name] for name in scores]
                )
            elif behavior.branches:
                log_probs = actual["discrete_actions" if behavior.continuous else "action"]
                errors = log_probs - reference.step(columns)["discrete_actions"]
                reference.require(columns, "discrete_actions", errors, "log-probability")
            if policy.spec.memory_size:
                memory = _check_memory(reference, columns, actual)
