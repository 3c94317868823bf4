"""Steps a model in onnxruntime beside the policy that it came from."""

from contextlib import closing
from itertools import accumulate

import numpy as np

from mlagents_tf.core.errors import ExportError
from mlagents_tf.core.types import PolicySpec, SavedPolicy
from mlagents_tf.data.columns import observation_columns
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.export.onnx.reference import ReferencePolicy
from mlagents_tf.formats.onnx.model import Model
from mlagents_tf.formats.onnx.session import OnnxSession, observation_inputs
from mlagents_tf.networks.distributions import FORBIDDEN_LOGIT, MASK_EPSILON

Arrays = dict[str, np.ndarray]

_AGENTS = (8, 8, 8, 1)
"""The batch size of each step that is compared."""


def _random_choices(branches: tuple[int, ...], agents: int, rng: np.random.Generator) -> Arrays:
    """Masks and previous actions."""
    columns: Arrays = {"prev_action": rng.integers(branches or 1, size=(agents, len(branches)))}
    if draws := [rng.random((agents, size)) for size in branches]:
        allowed = [(draw > 0.3) | (draw == draw.max(axis=1, keepdims=True)) for draw in draws]
        columns["action_mask"] = np.hstack(allowed).astype(np.float32)
    return columns


def _other_inputs(model: Model, spec: PolicySpec, columns: Arrays) -> Arrays:
    """The model's inputs apart from the observations."""
    memory = columns["memory"]
    if model.version == 3 and spec.reads_previous_action:
        memory = np.hstack([memory, columns["prev_action"]])
    inputs = {"recurrent_in": memory, "prev_action": columns["prev_action"]}
    return inputs | ({"action_masks": columns["action_mask"]} if spec.behavior.branches else {})


def _check_continuous(reference: ReferencePolicy, columns: Arrays, actual: Arrays, samples: bool) -> None:
    taken = actual["continuous_actions" if "continuous_actions" in actual else "action"]
    cases = [("sampled" if samples else "deterministic", taken, "continuous action")]
    if (likeliest := actual.get("deterministic_continuous_actions")) is not None:
        cases.append(("deterministic", likeliest, "deterministic action"))
    for output, action, what in cases:
        reference.require(columns, output, action - reference.step(columns)[output], what)


def _check_choices(
    reference: ReferencePolicy,
    columns: Arrays,
    actual: Arrays,
    branches: tuple[int, ...],
    scores: list[np.ndarray],
) -> None:
    """`scores` are what each branch's Multinomial was given; a deterministic model has none."""
    ends, rows = list(accumulate(branches))[:-1], np.arange(len(columns["action_mask"]))
    masks = np.split(columns["action_mask"], ends, axis=1)
    expected = np.split(reference.step(columns)["log_probs"], ends, axis=1)
    for branch, (log_probs, mask) in enumerate(zip(expected, masks)):
        likeliest = actual["deterministic_discrete_actions"][:, branch]
        sampled = actual["discrete_actions"][:, branch]
        leaks = bool(scores) and (scores[branch][mask == 0] > FORBIDDEN_LOGIT / 2).any()
        if leaks or not (mask[rows, likeliest].all() and mask[rows, sampled].all()):
            raise ExportError("The model can choose a masked action.")
        # Judged by its probability, not its index, so that either side of a near tie passes.
        for choice in [likeliest] if scores else [likeliest, sampled]:
            shortfall = log_probs.max(axis=1) - log_probs[rows, choice]
            reference.require(columns, "log_probs", shortfall, "likeliest choice")
        if scores:
            weights = np.exp(scores[branch].astype(np.float64) - scores[branch].max(axis=1, keepdims=True))
            drawn_from = np.log(weights / weights.sum(axis=1, keepdims=True) + MASK_EPSILON)
            reference.require(columns, "log_probs", drawn_from - log_probs, "log-probability")


def _check_memory(reference: ReferencePolicy, columns: Arrays, actual: Arrays) -> np.ndarray:
    """Returns the cell's [n, m] next memory."""
    agents, size = columns["memory"].shape
    state, tail = np.split(actual["recurrent_out"].reshape(agents, -1), [size], axis=1)
    reference.require(columns, "memory", state - reference.step(columns)["memory"], "memory")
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
        reference = ReferencePolicy(session, policy)
        for agents in _AGENTS:
            # Both start each step from the model's memory, so that rounding cannot build up.
            observations = reference.random_observations(agents, rng)
            columns = observation_columns(observations) | _random_choices(behavior.branches, agents, rng)
            columns["memory"] = memory[:agents]
            inputs = observation_inputs(model.version, behavior, observations)
            actual = onnx_session.run(inputs | _other_inputs(model, policy.spec, columns))
            if behavior.continuous:
                drawn = actual[noises[0]] if noises else np.zeros((agents, behavior.continuous))
                columns["noise"] = drawn[:, -behavior.continuous :]  # Without the spare column.
                _check_continuous(reference, columns, actual, samples=bool(noises))
            if behavior.branches and model.version == 3:
                _check_choices(
                    reference, columns, actual, behavior.branches, [actual[name] for name in scores]
                )
            elif behavior.branches:
                log_probs = actual["discrete_actions" if behavior.continuous else "action"]
                errors = log_probs - reference.step(columns)["log_probs"]
                reference.require(columns, "log_probs", errors, "log-probability")
            if policy.spec.memory_size:
                memory = _check_memory(reference, columns, actual)
