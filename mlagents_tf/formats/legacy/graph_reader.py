"""Reads the policy in a frozen graph: `frozen_graph_def.pb`, or the `.bytes` model of 0.6 and earlier."""

import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from mlagents_tf.core.errors import InputError
from mlagents_tf.formats.legacy.checkpoints import with_policy_file
from mlagents_tf.formats.legacy.frozen import FrozenGraph, constant_of, frozen_weights, read_frozen_graph
from mlagents_tf.formats.legacy.layouts import current_layout
from mlagents_tf.formats.source import Source
from mlagents_tf.formats.tracing.nodes import Record
from mlagents_tf.formats.tracing.policy import input_record, trace_policy

_WORDS = {"AddV2": "add", "BiasAdd": "add", "Sub": "subtract", "Mul": "multiply", "RealDiv": "divide"}
_WORDS |= {"MatMul": "dense"}
_COPIES = ("Identity", "StopGradient", "Cast", "Reshape", "Transpose", "PlaceholderWithDefault")
_LOOP_END = "TensorArrayStack/TensorArrayGatherV3"
_LOOP_START = "TensorArrayUnstack/TensorArrayScatter/TensorArrayScatterV3"
_ACTION = re.compile(r"((?:[^/]+/)?)(action|continuous_actions|discrete_actions)")

Nodes = dict[str, tf.compat.v1.NodeDef]


def _actions_by_scope(graph: tf.compat.v1.GraphDef) -> dict[str, list[str]]:
    """Up to 0.5, one graph held all of a scene's brains, each under its name."""
    scopes: dict[str, list[str]] = {}
    for node in graph.node:
        if found := _ACTION.fullmatch(node.name):
            scopes.setdefault(found[1], []).append(node.name)
    return {"": scopes[""]} if "" in scopes else scopes


def brains_in(path: Path) -> list[str]:
    """Their names, if the graph has several."""
    scopes = _actions_by_scope(read_frozen_graph(path))
    return [scope[:-1] for scope in scopes] if len(scopes) > 1 else []


def read_graph_policy(path: Path, behavior: str | None) -> Source:
    graph = read_frozen_graph(path)
    tensors, scopes = frozen_weights(graph, path), _actions_by_scope(graph)
    if not scopes:
        raise InputError(f"{path} is not an ML-Agents policy: it has no node named action.")
    scope = next(iter(scopes)) if len(scopes) == 1 else f"{behavior}/"
    if scope not in scopes:
        names = ", ".join(each[:-1] for each in scopes)
        raise InputError(f"{path} holds several policies: {names}. Choose one with --behavior.")
    nodes = {node.name: node for node in graph.node}
    is_early = scope + "version_number" not in nodes  # It came with 0.5.
    source = trace_policy(path, "frozen graph", partial(_record, nodes, scope), scopes[scope], is_early)
    tensors = {name.removeprefix(scope): value for name, value in tensors.items() if name.startswith(scope)}
    try:  # The graphs of 0.10 and later may hold a critic, under names that we know.
        others = current_layout(tensors)
    except LookupError:
        others = {}
    kept = {name: value for name, value in others.items() if name.startswith(("optimizer/", "memory_size"))}
    step = int(tensors.get("global_step", np.zeros(1)).sum())
    source = replace(source, weights=kept | source.weights, step=step, original=FrozenGraph(graph, scope))
    return with_policy_file(source)


def _record(nodes: Nodes, scope: str, name: str) -> Record | None:
    if (node := nodes.get(name.partition(":")[0])) is None:
        return None
    inputs = tuple(each for each in node.input if not each.startswith("^"))
    match node.op:
        case "Const":
            return Record("constant", fields={"value": constant_of(node)})
        case "Placeholder":
            shape = tuple(dimension.size for dimension in node.attr["shape"].shape.dim[1:])
            return input_record(name.removeprefix(scope), shape)
        case op if op in _COPIES:
            return Record("copy", inputs[:1])
        case "ConcatV2":
            return Record("concatenate", inputs[:-1])
        case "Conv2D" | "MaxPool":
            size, strides = (tuple(node.attr[key].list.i[1:3]) for key in ("ksize", "strides"))
            window = size, strides, node.attr["padding"].s == b"SAME"
            return Record("convolution" if node.op == "Conv2D" else "max pool", inputs, {"window": window})
        case "StridedSlice" if all(nodes[each].op == "Const" for each in inputs[1:3]):
            start, end = (int(constant_of(nodes[each])[-1]) for each in inputs[1:3])
            return Record("slice", inputs[:1], {"bounds": (start, end or sys.maxsize)})
        case "RandomStandardNormal":
            return Record("noise")
        case "TensorArrayGatherV3":
            return _lstm(nodes, name.removesuffix(_LOOP_END))
    return Record(_WORDS.get(node.op, node.op.lower()), inputs)


def _lstm(nodes: Nodes, scope: str) -> Record:
    """The trainers ran the cell in a loop over time, whose nodes have fixed names."""
    parts = {part: nodes.get(f"{scope}basic_lstm_cell/{part}") for part in ("kernel", "bias")}
    weights = {part: constant_of(node) for part, node in parts.items() if node}
    if len(weights) < len(parts) or scope + _LOOP_START not in nodes:
        return Record("loop over another cell")
    return Record("lstm", (nodes[scope + _LOOP_START].input[2],), weights)
