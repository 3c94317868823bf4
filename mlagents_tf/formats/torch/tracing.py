"""Reduces an ONNX graph to its layers and what each reads, whichever nodes lie between them."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import onnx

from mlagents_tf.formats.onnx.model import Model, attribute

MAX_NODES = 10_000

_MOVES = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Cast", "Expand"}
"""These change no value."""
_COMPUTES = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Exp", "Log", "Clip", "Min", "Max", "Less", "Slice"),
    *("Sigmoid", "Tanh", "Relu", "LeakyRelu", "Softmax", "ArgMax", "MaxPool", "ReduceMean", "ReduceSum"),
    *("Gather", "RandomNormalLike", "Multinomial"),
}

Flow = dict["Layer", frozenset[str]]
"""The nearest layers that a tensor is computed from, in order, each with the operators on the way."""


class NotStockError(Exception):
    """Its message names the layer that no network of ML-Agents has."""


@dataclass(eq=False)
class Layer:
    kind: Literal["input", "dense", "convolution", "lstm", "product"]
    """A product multiplies two computed matrices, as attention and a hypernetwork do."""
    name: str
    reads: Flow = field(default_factory=dict)
    tensors: dict[str, np.ndarray] = field(default_factory=dict)
    """`weight` and `bias` as PyTorch holds them; an LSTM's `W`, `R` and `B`; an input's `mean` and
    `deviation`."""
    columns: tuple[int, int] | None = None
    """Where it starts and stops, if this input is a slice of the model's."""


def trace(model: Model) -> dict[str, Flow]:
    """By the name of each tensor that depends on an input."""
    if len(model.nodes) > MAX_NODES:
        raise NotStockError(f"it has more than the limit of {MAX_NODES:,} nodes")
    tracer = _Tracer(model)
    for node in model.nodes:
        if flow := tracer.flow_of(node):
            tracer.flows.update(dict.fromkeys(node.output, flow))
    return tracer.flows


def _only(layer: Layer) -> Flow:
    return {layer: frozenset()}


def _joined_parts(flow: Flow) -> Layer | None:
    """Our models add up one product for each part of a layer's input."""
    first, second = flow
    if any(flow.values()) or not first.kind == second.kind == "dense" or first.reads.keys() & second.reads:
        return None
    weight = np.hstack([first.tensors["weight"], second.tensors["weight"]])
    tensors = {"weight": weight, "bias": first.tensors["bias"] + second.tensors["bias"]}
    return Layer("dense", first.name, first.reads | second.reads, tensors)


def _as_normalizer(flow: Flow) -> Layer | None:
    """Before an `LSTM` node, our models normalise by one or two diagonal matrices, each with a clip."""
    ((layer, ops),) = flow.items()
    if ops or layer.kind != "dense" or [each.kind for each in layer.reads] != ["input"]:
        return None
    (vector,), scale = layer.reads, np.diagonal(layer.tensors["weight"])
    mean, deviation = vector.tensors.get("mean", 0), vector.tensors.get("deviation", 1) / scale
    vector.tensors = {"mean": mean - layer.tensors["bias"] * deviation, "deviation": deviation}
    return vector


class _Tracer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._slices: dict[tuple[int, int], Layer] = {}
        self.flows = {port.tensor: _only(Layer("input", name)) for name, port in model.inputs.items()}

    def flow_of(self, node: onnx.NodeProto) -> Flow:
        op = node.op_type
        flow = self._merged(node)
        if not flow or op == "Shape":
            return {}
        if op in ("Gemm", "MatMul", "Conv", "LSTM"):
            return _only(self._layer(node, flow))
        if op not in _MOVES | _COMPUTES:
            raise NotStockError(f"its layer {node.name or node.output[0]!r:.80} is a {op:.40}")
        if op == "Add" and len(flow) == 2 and (whole := _joined_parts(flow)):
            return _only(whole)
        if op in ("Min", "Max") and len(flow) == 1 and (normalized := _as_normalizer(flow)):
            return {normalized: frozenset({op})}
        if len(flow) == 1 and (absorbed := self._absorb(node, *next(iter(flow.items())))):
            return absorbed
        return flow if op in _MOVES else {layer: ops | {op} for layer, ops in flow.items()}

    def _merged(self, node: onnx.NodeProto) -> Flow:
        merged: Flow = {}
        for name in node.input:
            for layer, ops in self.flows.get(name, {}).items():
                merged[layer] = merged.get(layer, ops) | ops
        return merged

    def _absorb(self, node: onnx.NodeProto, layer: Layer, ops: frozenset[str]) -> Flow | None:
        """Take a slice, a bias or a normaliser's constant as a part of the layer before it."""
        op = node.op_type
        if op == "Slice" and layer.name == "vector_observation" and layer.columns is None:
            columns = attribute(node, "starts")[-1], attribute(node, "ends")[-1]
            tensors = {key: value[slice(*columns)] for key, value in layer.tensors.items()}
            return _only(self._slices.setdefault(columns, Layer("input", layer.name, {}, tensors, columns)))
        constants = [self._model.constant(name) for name in node.input if name not in self.flows]
        if len(constants) != 1 or constants[0] is None or constants[0].ndim == 0:
            return None
        if layer.kind == "input" and (op, set(ops)) in (("Sub", set()), ("Div", {"Sub"})):
            layer.tensors["mean" if op == "Sub" else "deviation"] = constants[0].ravel()
        elif op == "Add" and layer.kind in ("dense", "product") and not ops and "bias" not in layer.tensors:
            layer.tensors["bias"] = constants[0].ravel()
            return _only(layer)
        return None

    def _layer(self, node: onnx.NodeProto, flow: Flow) -> Layer:
        op, name = node.op_type, node.name or node.output[0]
        if op == "MatMul" and node.input[1] in self.flows:
            return Layer("product", name, flow)
        tensors = {}
        for key, tensor in zip(("W", "R", "B") if op == "LSTM" else ("weight", "bias"), node.input[1:]):
            if (value := self._model.constant(tensor)) is None or value.dtype != np.float32:
                raise NotStockError(f"the weights of its layer {name!r:.80} are not float32 constants")
            tensors[key] = value
        if op in ("Conv", "LSTM"):
            return Layer("convolution" if op == "Conv" else "lstm", name, self.flows[node.input[0]], tensors)
        if not attribute(node, "transB", 0):
            tensors["weight"] = tensors["weight"].T
        return Layer("dense", name, flow, tensors)
