"""Runs any ML-Agents ONNX model in onnxruntime, fed as Unity feeds it."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from mlagents_tf.core.environ import temporary_default
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, join_vectors, of_kind, pixels
from mlagents_tf.formats.onnx.model import Model, attribute

# onnxruntime reads this as it is imported, and otherwise tries to send usage reports over the network.
with temporary_default("ORT_DISABLE_TELEMETRY", "1"):
    import onnxruntime

_RANDOM_OPS = ("Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
_NO_DEVIATION = 1e-30  # onnxruntime uses std::normal_distribution, which is undefined for 0.
_FATAL_ONLY = 4  # A log severity of onnxruntime's.


def observation_inputs(
    version: int, behavior: BehaviorSpec, observations: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """An [n, ...] array for each sensor, as a model's inputs. Those have images channels first."""
    arrays = [
        pixels(each).transpose(0, 3, 1, 2) if sensor.is_camera else each
        for sensor, each in zip(behavior.sensors, observations)
    ]
    if version != 2:
        return {f"obs_{index}": each for index, each in enumerate(arrays)}
    inputs = {f"visual_observation_{index}": each for index, each in enumerate(of_kind(arrays, "image"))}
    inputs |= {f"obs_{index}": each for index, each in enumerate(arrays) if each.ndim == 3}  # Buffer sensors.
    if behavior.vector_size:
        inputs["vector_observation"] = join_vectors(arrays, len(arrays[0]))
    return inputs


def _deterministic_nodes(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Nodes that give a random node's likeliest result."""
    if node.op_type == "Multinomial":
        best, dtype = f"{node.output[0]}/likeliest", attribute(node, "dtype", onnx.TensorProto.INT32)
        return [
            helper.make_node("ArgMax", node.input, [best], axis=1),
            helper.make_node("Cast", [best], node.output, to=dtype),
        ]
    if node.op_type in ("RandomNormal", "RandomNormalLike"):
        _set_attribute(node, "scale", _NO_DEVIATION)
    return [node]


def _set_attribute(node: onnx.NodeProto, name: str, value: float) -> None:
    kept = [entry for entry in node.attribute if entry.name != name]
    node.ClearField("attribute")
    node.attribute.extend([*kept, helper.make_attribute(name, value)])


class OnnxSession:
    """Computes a model's outputs and the inner tensors that `watched` names.

    Without `rng`, random nodes give their likeliest results.
    """

    def __init__(self, model: Model, rng: np.random.Generator | None, watched: Sequence[str] = ()) -> None:
        self._inputs = model.inputs
        self._scrambled = set(filter(model.unscrambles, model.inputs))
        proto = onnx.ModelProto()
        proto.CopyFrom(model.proto)
        nodes = list(proto.graph.node)
        for node in nodes:
            if node.op_type in _RANDOM_OPS:  # This also replaces the invalid seed that 0.15 wrote.
                _set_attribute(node, "seed", float(rng.integers(1, 2**24)) if rng else 1.0)
        if rng is None:
            proto.graph.ClearField("node")
            proto.graph.node.extend(new for node in nodes for new in _deterministic_nodes(node))
        for output in proto.graph.output:  # Unity ignores declared shapes, and its own models get them wrong.
            output.type.tensor_type.ClearField("shape")
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in watched)
        self._names = [*model.outputs, *watched]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        onnxruntime.disable_telemetry_events()
        try:
            self._session = onnxruntime.InferenceSession(
                proto.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's error types share no base class.
            raise InputError(f"onnxruntime cannot load the model: {error}") from error

    def run(self, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """`values` may hold more than the model reads. Each is given the type and rank that it declares."""
        feed = {}
        for name, port in self._inputs.items():
            value = values[name]
            if name in ("recurrent_in", "memories") and len(port.shape) == 3:
                value = value[:, None]
            elif name in self._scrambled:  # As Unity's [n, entities, size] values look to Barracuda.
                value = value.reshape(len(value), *value.shape[:0:-1]).transpose(0, 2, 1)
            elif len(port.shape) == 4 and port.shape[1:] != value.shape[1:]:  # Old files are channels last.
                value = value.transpose(0, 2, 3, 1)
            feed[port.tensor] = np.asarray(value, port.dtype, order="C")
        try:
            return dict(zip(self._names, self._session.run(None, feed)))
        except Exception as error:
            raise InputError(f"onnxruntime cannot run the model: {error}") from error
