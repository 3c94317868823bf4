"""Steps a model file as it was written, for one agent, whose memory it carries along."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx
import tensorflow as tf
from onnx import helper

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, join_vectors, of_kind
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.formats.barracuda.interpreter import run_nn
from mlagents_tf.formats.barracuda.records import NnModel
from mlagents_tf.formats.legacy.frozen import FrozenGraph
from mlagents_tf.formats.onnx.model import Model
from mlagents_tf.formats.onnx.session import OnnxSession, observation_inputs

NOISE = 0.5
"""What every Gaussian draw gives, so that the deviations are compared too."""

Arrays = dict[str, np.ndarray]


class Decision(NamedTuple):
    continuous: np.ndarray
    """[A]."""
    scores: np.ndarray
    """[S] logits or log-probabilities; or [K] indices, from a model that shows nothing else."""


class Original(ABC):
    def __init__(self, behavior: BehaviorSpec) -> None:
        self.behavior = behavior
        self.forgets = False
        """Whether it has no output for its memory, so that every step starts from zeros."""

    def step(self, observations: Sequence[np.ndarray], previous: np.ndarray) -> Decision:
        """From a [1, ...] array for each sensor and the [1, K] previous choices. Every choice is allowed."""
        inputs = {f"visual_observation_{i}": each for i, each in enumerate(of_kind(observations, "image"))}
        inputs |= {
            "vector_observation": join_vectors(observations, 1),
            "action_masks": np.ones((1, sum(self.behavior.branches))),
            "prev_action": previous,
            "epsilon": np.full((1, self.behavior.continuous), NOISE),
            "sequence_length": np.array(1),
        }
        continuous, scores = self._run(observations, inputs)
        return Decision(np.ravel(continuous if self.behavior.continuous else []), np.ravel(scores))

    @abstractmethod
    def _run(self, observations: Sequence[np.ndarray], inputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """`inputs` are those of model version 2, with images channels last."""

    def close(self) -> None:
        pass


class NnOriginal(Original):
    def __init__(self, model: NnModel, behavior: BehaviorSpec, memory_size: int) -> None:
        super().__init__(behavior)
        if any(not 0 < memory.shape[-1] <= memory_size for memory in model.memories if memory.shape):
            raise InputError("its memories are not as wide as its cell")
        self._model = model
        self._memories = {each.input: np.zeros((1, *each.shape[-1:])) for each in model.memories}

    def _run(self, observations: Sequence[np.ndarray], inputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
        fed = {name: value for name, value in inputs.items() if name in self._model.inputs and value.size}
        values = run_nn(self._model, fed | self._memories, inputs["epsilon"])
        self._memories = {memory.input: values[memory.output] for memory in self._model.memories}
        return values["action"], values["action"]


class GraphOriginal(Original):
    def __init__(self, frozen: FrozenGraph, behavior: BehaviorSpec) -> None:
        super().__init__(behavior)
        self._session = GraphSession()
        with self._session.graph.as_default():
            tf.import_graph_def(frozen.graph, name="")
        operations = (op for op in self._session.graph.get_operations() if op.name.startswith(frozen.scope))
        self._tensors = {op.name.removeprefix(frozen.scope): op.outputs[0] for op in operations if op.outputs}
        self._memory: np.ndarray | None = None

    def _run(self, observations: Sequence[np.ndarray], inputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
        tensors = self._tensors
        # The names of 0.3 and earlier.
        inputs |= {"state": inputs["vector_observation"], "Placeholder": inputs["prev_action"]}
        inputs |= {name.removeprefix("visual_"): value for name, value in inputs.items()}
        inputs |= {
            n: inputs["epsilon"] for n, each in tensors.items() if each.op.type == "RandomStandardNormal"
        }
        # Each of SAC's networks has a length of its own.
        inputs |= {name: inputs["sequence_length"] for name in tensors if name.startswith("sequence_length")}
        if "recurrent_in" in tensors:
            blank = np.zeros((1, tensors["recurrent_in"].shape[1]))
            inputs["recurrent_in"] = blank if self._memory is None else self._memory
        feed = {
            tensor: inputs[name].ravel() if tensor.shape.rank == 1 else inputs[name]
            for name, tensor in tensors.items()
            if name in inputs and inputs[name].size
        }
        # Up to 0.5, a discrete `action` was sampled in the graph.
        sampled_from = [each.op.inputs[0] for each in tensors.values() if each.op.type == "Multinomial"]
        continuous, discrete = (tensors.get(f"{kind}_actions") for kind in ("continuous", "discrete"))
        actions = [tensors["action"]] * 2 if "action" in tensors else [continuous, discrete]
        fetches = actions[0], sampled_from or actions[1:], tensors.get("recurrent_out", [])
        action, scores, self._memory = self._session.tf_session.run(fetches, feed)
        return action, np.hstack(scores)

    def close(self) -> None:
        self._session.close()


class OnnxOriginal(Original):
    def __init__(self, model: Model, behavior: BehaviorSpec) -> None:
        super().__init__(behavior)
        self._model = Model(_with_fixed_noise(model.proto))
        self._sampled_from = _sampler_inputs(model)
        self._session = OnnxSession(self._model, None, self._sampled_from)
        self.forgets = "memories" in model.inputs  # As in the PyTorch trainer of 0.21.
        port = model.inputs.get("memories" if self.forgets else "recurrent_in")
        width = port.shape[-1] if port else 0
        self._memory = np.zeros((1, width if isinstance(width, int) else model.memory_size))

    def _run(self, observations: Sequence[np.ndarray], inputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
        # Not by `version_number`, which some files of 0.15 lack.
        for version in (3, 2):
            inputs |= observation_inputs(version, self.behavior, observations)
        outputs = self._session.run(inputs | {"recurrent_in": self._memory, "memories": self._memory})
        self._memory = outputs.get("recurrent_out", self._memory).reshape(1, -1)
        continuous, discrete = (f"{kind}_actions" for kind in ("continuous", "discrete"))
        fallback = outputs.get("action", np.zeros(0))
        scores = [outputs[name] for name in self._sampled_from] or [outputs.get(discrete, fallback)]
        return outputs.get(continuous, fallback), np.hstack([each.ravel() for each in scores])


def _with_fixed_noise(proto: onnx.ModelProto) -> onnx.ModelProto:
    """`OnnxSession` without a generator makes each Gaussian give its mean."""
    fixed = onnx.ModelProto()
    fixed.CopyFrom(proto)
    for node in fixed.graph.node:
        if node.op_type in ("RandomNormal", "RandomNormalLike"):
            kept = [entry for entry in node.attribute if entry.name != "mean"]
            node.ClearField("attribute")
            node.attribute.extend([*kept, helper.make_attribute("mean", NOISE)])
    return fixed


def _sampler_inputs(model: Model) -> list[str]:
    """In model version 3, what each branch is drawn from, in order. Empty if the model draws nothing."""
    if model.version != 3 or "discrete_actions" not in model.outputs:
        return []
    found, seen, pending = [], set(), [model.outputs["discrete_actions"].tensor]
    while pending:
        if (name := pending.pop()) not in seen and (node := model.producer(name)):
            seen.add(name)
            if node.op_type == "Multinomial":
                found.append(node.input[0])
            else:
                pending += reversed(node.input)
    return found


def open_original(file: Model | FrozenGraph | NnModel, behavior: BehaviorSpec, memory_size: int) -> Original:
    if isinstance(file, NnModel):
        return NnOriginal(file, behavior, memory_size)
    return OnnxOriginal(file, behavior) if isinstance(file, Model) else GraphOriginal(file, behavior)
