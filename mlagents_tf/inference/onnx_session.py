"""Runs any ML-Agents ONNX model in onnxruntime, fed as Unity feeds it."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import onnx
from onnx import helper

from mlagents_tf.core.environ import temporary_default
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, pixels
from mlagents_tf.formats.onnx_model import Model, attribute

# onnxruntime reads this as it is imported, and otherwise tries to send usage reports over the network.
with temporary_default("ORT_DISABLE_TELEMETRY", "1"):
    import onnxruntime

_RANDOM_OPS = ("Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
_NO_DEVIATION = 1e-30  # onnxruntime uses std::normal_distribution, which is undefined for 0.
_FATAL_ONLY = 4  # A log severity of onnxruntime's.


def observation_inputs(
    version: int, behavior: BehaviorSpec, vector: np.ndarray, cameras: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """The [n, V] vector and channels-last cameras as a model's inputs. Images are channels first."""
    images = [pixels(camera).transpose(0, 3, 1, 2) for camera in cameras]
    if version == 2:
        inputs = {f"visual_observation_{index}": image for index, image in enumerate(images)}
        return inputs | ({"vector_observation": vector} if behavior.vector_size else {})
    ends = list(accumulate(sensor.shape[0] for sensor in behavior.sensors if not sensor.is_camera))
    vectors = np.split(vector, ends[:-1], axis=1)
    return {
        f"obs_{index}": (images if sensor.is_camera else vectors).pop(0)
        for index, sensor in enumerate(behavior.sensors)
    }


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
            if name == "recurrent_in" and len(port.shape) == 3:
                value = value[:, None]
            elif len(port.shape) == 4 and port.shape[1:] != value.shape[1:]:  # Old files are channels last.
                value = value.transpose(0, 2, 3, 1)
            feed[port.tensor] = np.asarray(value, port.dtype, order="C")
        try:
            return dict(zip(self._names, self._session.run(None, feed)))
        except Exception as error:
            raise InputError(f"onnxruntime cannot run the model: {error}") from error
