"""Decides for a behavior's agents with an ONNX model, keeping each agent's memory as Unity does."""

from itertools import accumulate

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import Actions, BehaviorSpec, Steps
from mlagents_tf.formats.onnx.model import Model
from mlagents_tf.formats.onnx.session import OnnxSession, observation_inputs

Arrays = dict[str, np.ndarray]

_OTHER_INPUTS = ("action_masks", "epsilon", "prev_action", "recurrent_in", "sequence_length")


def _blank_observations(model: Model, behavior: BehaviorSpec, agents: int) -> Arrays:
    observations = [np.zeros((agents, *sensor.shape)) for sensor in behavior.sensors]
    return observation_inputs(model.version, behavior, observations)


def _fits(read: tuple[int | str, ...], given: tuple[int, ...]) -> bool:
    """Old files read images channels last."""
    return read == given or (len(given) == 3 and read == (*given[1:], given[0]))


def why_not_playable(model: Model) -> str | None:
    """By any behavior."""
    if model.version not in (2, 3) or not (model.has_new_action_names or "action" in model.outputs):
        return "it is not an ML-Agents model of version 2 or 3"
    if ("recurrent_in" in model.inputs) != ("recurrent_out" in model.outputs):
        return "it has only one of recurrent_in and recurrent_out"
    return None


def mismatch(model: Model, behavior: BehaviorSpec) -> str | None:
    """Why the model cannot play `behavior`; None if it can."""
    sizes = (sum(behavior.branches),) if model.version == 2 and behavior.branches else behavior.branches
    if (model.continuous, model.discrete_sizes) != (behavior.continuous, sizes):
        return (
            f"it has {model.continuous} continuous actions and discrete sizes {list(model.discrete_sizes)}"
            f", and the agent has {behavior.continuous} and {list(sizes)}"
        )
    given = {name: value.shape[1:] for name, value in _blank_observations(model, behavior, 1).items()}
    read = {name: port.shape[1:] for name, port in model.inputs.items() if name not in _OTHER_INPUTS}
    if read.keys() != given.keys() or not all(_fits(read[name], shape) for name, shape in given.items()):
        return f"it reads {read}, and the agent gives {given}. Export it with the agent's --sensors"
    return None


class OnnxPolicy:
    """Samples actions from an ONNX model. Without `rng`, it takes the likeliest ones."""

    def __init__(self, model: Model, behavior: BehaviorSpec, rng: np.random.Generator | None) -> None:
        self._model, self._behavior, self._rng = model, behavior, rng
        self._session = OnnxSession(model, rng)
        width = model.inputs["recurrent_in"].shape[-1] if "recurrent_in" in model.inputs else 0
        self._memory_size = width if isinstance(width, int) else model.memory_size
        self._blank = np.zeros(self._memory_size + len(behavior.branches), np.float32)
        self._states: dict[int, np.ndarray] = {}
        """Each agent's memory, then its previous choices."""
        self._takes_batches = True

    def forget(self, agent: int) -> None:
        self._states.pop(agent, None)

    def act(self, steps: Steps) -> Actions:
        """For the rows that are not done. Every episode starts from a memory of zeros."""
        for agent in steps.agent_id[steps.done].tolist():
            self.forget(agent)
        behavior, live = self._behavior, ~steps.done
        agents = steps.agent_id[live].tolist()
        if not agents:
            return Actions(
                np.zeros((0, behavior.continuous), np.float32),
                np.zeros((0, len(behavior.branches)), np.int32),
            )
        states = np.array([self._states.get(agent, self._blank) for agent in agents])
        observations = [each[live] for each in steps.observations]
        inputs = observation_inputs(self._model.version, behavior, observations)
        inputs["recurrent_in"], inputs["prev_action"] = np.split(states, [self._memory_size], axis=1)
        inputs["action_masks"] = steps.action_mask[live]
        noise_shape = len(agents), behavior.continuous
        inputs["epsilon"] = self._rng.standard_normal(noise_shape) if self._rng else np.zeros(noise_shape)
        continuous, discrete, memory = self._decide(inputs)
        self._states.update(zip(agents, np.hstack([memory, discrete])))
        return Actions(continuous.astype(np.float32), discrete.astype(np.int32))

    def _decide(self, inputs: Arrays) -> list[np.ndarray]:
        agents = len(inputs["epsilon"])
        if self._takes_batches:
            try:
                return self._decide_together(inputs)
            except InputError:  # Some of Unity's own models rely on Barracuda ignoring their batch axis.
                self._takes_batches = False
        rows = ({name: value[row : row + 1] for name, value in inputs.items()} for row in range(agents))
        return [np.vstack(parts) for parts in zip(*map(self._decide_together, rows))]

    def _decide_together(self, inputs: Arrays) -> list[np.ndarray]:
        """For n agents: [n, actions] continuous actions, [n, branches] choices and [n, size] memories."""
        outputs = self._session.run(inputs | {"sequence_length": np.array(1)})
        agents, behavior = len(inputs["epsilon"]), self._behavior

        def rows(name: str, present: object) -> np.ndarray:
            return outputs[name if name in outputs else "action"].reshape(agents, -1) if present else nothing

        nothing = np.zeros((agents, 0), np.float32)
        discrete = rows("discrete_actions", behavior.branches)
        if behavior.branches and self._model.version == 2:
            discrete = self._sample(discrete, inputs["action_masks"])
        return [
            rows("continuous_actions", behavior.continuous),
            discrete,
            rows("recurrent_out", self._memory_size),
        ]

    def _sample(self, log_probs: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """[n, branches] choices from [n, sum(branches)] log-probabilities, all that version 2 gives."""
        scores = np.where(
            masks, log_probs + (self._rng.gumbel(size=masks.shape) if self._rng else 0), -np.inf
        )
        branches = np.split(scores, list(accumulate(self._behavior.branches))[:-1], axis=1)
        return np.stack([branch.argmax(axis=1) for branch in branches], axis=1)
