"""Reads a policy of the TensorFlow family from ONNX: an official trainer's, through tf2onnx, or ours."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from mlagents_tf.core.errors import InputError
from mlagents_tf.engine.scans import FORGET_BIAS
from mlagents_tf.formats.onnx.model import Model, attribute
from mlagents_tf.formats.source import Source
from mlagents_tf.formats.tracing.nodes import Record
from mlagents_tf.formats.tracing.policy import input_record, trace_policy

_WORDS = {"Sub": "subtract", "Mul": "multiply", "Div": "divide", "Min": "minimum", "Max": "maximum"}
_WORDS |= {"Concat": "concatenate", "MatMul": "dense", "ReduceSum": "sum"}
_COPIES = ("Identity", "Cast", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze")
_TO_CHANNELS_LAST = [0, 2, 3, 1]


def read_onnx_policy(path: Path, model: Model) -> Source:
    names = ("continuous_actions", "discrete_actions") if model.has_new_action_names else ("action",)
    actions = [model.outputs[name].tensor for name in names if name in model.outputs]
    if not actions:
        raise InputError(f"{path} is not an ML-Agents policy: it has no output named action or *_actions.")
    return replace(trace_policy(path, "ONNX", lambda name: _record(model, name), actions), original=model)


def _record(model: Model, name: str) -> Record | None:
    if (value := model.constant(name)) is not None:
        return Record("constant", fields={"value": value})
    if port := model.inputs.get(name.removesuffix(":0")):
        shape = tuple(size if isinstance(size, int) else 0 for size in port.shape[1:])
        is_channels_first = len(shape) == 3 and _is_read_channels_first(model, name)
        return input_record(name.removesuffix(":0"), (*shape[1:], shape[0]) if is_channels_first else shape)
    if (node := model.producer(name)) is None:
        return None
    inputs = tuple(node.input)
    match node.op_type:
        case "Reshape" | "Flatten" if _flattens_channels_first(model, node):
            return Record("flatten channels first", inputs[:1])
        case op if op in _COPIES:
            return Record("copy", inputs[:1])
        case "Gemm" | "Conv":
            kernel, *bias = (_weights(model, each) for each in inputs[1:])
            if node.op_type == "Conv":
                kernel = kernel.transpose(2, 3, 1, 0)
            fields = {
                "kernel": kernel.T if attribute(node, "transB") else kernel,
                "bias": np.ravel(sum(bias)),
            }
            word = "dense" if kernel.ndim == 2 else "convolution"
            return Record(word, inputs[:1], fields | {"window": _window(node)})
        case "MaxPool":
            return Record("max pool", inputs, {"window": _window(node)})
        case "Slice":
            ends = [
                attribute(node, key) or _weights(model, inputs[i]) for i, key in ((1, "starts"), (2, "ends"))
            ]
            return Record("slice", inputs[:1], {"bounds": (ends[0][-1], ends[1][-1])})
        case "Clip":
            bounds = [_weights(model, each).item() for each in inputs[1:]]
            return Record(
                "clip",
                inputs[:1],
                {"bounds": tuple(bounds) or (attribute(node, "min"), attribute(node, "max"))},
            )
        case "RandomNormal" | "RandomNormalLike":
            return Record("noise")
        case "LSTM":
            return _lstm(model, node)
        case "Scan":
            return _scanned_lstm(model, node)
    return Record(_WORDS.get(node.op_type, node.op_type.lower()), inputs)


def _weights(model: Model, name: str) -> np.ndarray:
    if (value := model.constant(name)) is None:
        raise ValueError(f"{name} is not a constant")
    return value


def _window(node: onnx.NodeProto) -> tuple[tuple[int, ...], tuple[int, ...], bool]:
    pads = any(attribute(node, "pads", ())) or attribute(node, "auto_pad", b"").startswith(b"SAME")
    return tuple(attribute(node, "kernel_shape", ())), tuple(attribute(node, "strides", (1, 1))), pads


def _is_read_channels_first(model: Model, image: str) -> bool:
    """tf2onnx turns a channels-last image for its first convolution, with a Reshape if it has one channel."""
    has_convolutions = bool(model.nodes_of("Conv"))
    return not has_convolutions or any(node.input[:1] == [image] for node in model.nodes_of("Conv"))


def _flattens_channels_first(model: Model, node: onnx.NodeProto) -> bool:
    """Whether `node` reads ONNX's own layout of an image. Our exports do; tf2onnx's turn it back first."""
    source = model.producer(node.input[0])
    if source is None:
        port = model.inputs.get(node.input[0])
        return port is not None and len(port.shape) == 4 and not model.nodes_of("Conv")
    if source.op_type not in ("Elu", "Relu"):
        return False
    for earlier in model.first_input_chain(node.input[0]):
        if earlier.op_type == "Conv" or attribute(earlier, "perm") == _TO_CHANNELS_LAST:
            return earlier.op_type == "Conv"
    return False


def _lstm(model: Model, node: onnx.NodeProto) -> Record:
    """ONNX orders the gates input, output, forget, candidate, and has the forget bias built in."""
    for_input, for_state, biases = (_weights(model, name)[0] for name in node.input[1:4])

    def reordered(values: np.ndarray) -> np.ndarray:
        write, read, forget, candidate = np.split(values, 4, axis=-1)
        return np.concatenate([write, candidate, forget, read], axis=-1)

    bias = reordered(biases.reshape(2, -1).sum(axis=0, dtype=np.float64))
    bias -= np.repeat([0, 0, FORGET_BIAS, 0], len(bias) // 4)
    kernel = reordered(np.vstack([for_input.T, for_state.T]))
    return Record("lstm", tuple(node.input[:1]), {"kernel": kernel, "bias": bias})


def _scanned_lstm(model: Model, node: onnx.NodeProto) -> Record:
    """Later tf2onnx keeps TensorFlow's loop, whose body holds the cell's kernel and bias unchanged."""
    body = Model(onnx.ModelProto(graph=attribute(node, "body")))

    def weights(name: str) -> np.ndarray:
        value = body.constant(name)
        return _weights(model, name) if value is None else value

    for product in body.nodes_of("MatMul", "Gemm"):
        sums = (each.input[1] for each in body.nodes_of("Add") if each.input[0] == product.output[0])
        for bias in (*product.input[2:], *sums):
            return Record(
                "lstm", (node.input[-1],), {"kernel": weights(product.input[1]), "bias": weights(bias)}
            )
    return Record("scan")
