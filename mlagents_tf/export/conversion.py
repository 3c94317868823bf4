"""A TensorFlow graph to ONNX through tf2onnx, with the nodes that it cannot write in Unity's form."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from onnx import helper, numpy_helper
from tf2onnx import optimizer
from tf2onnx.tfonnx import process_tf_graph

from mlagents_tf import __version__
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.formats.legacy.frozen import extract_sub_graph
from mlagents_tf.formats.onnx_model import attribute

OPSET = 9
_IR_VERSION = 4
# tf2onnx's other optimizers would merge outputs that must stay apart, or only cost time.
_OPTIMIZERS = {"constants": optimizer.ConstFoldOptimizer}
# tf2onnx wraps each convolution and pool in Transposes, to channels first and back. Only elementwise ops lie
# between those layers, so dropping every Transpose leaves images channels first throughout, as Unity needs.
_DROPPED_OPS = ("Identity", "Transpose")

Shape = Sequence[int | None]


class ModelBuilder:
    """Collects an ONNX model's inputs, nodes and outputs. Use it in `runtime.graph`, then `convert`."""

    def __init__(self, session: GraphSession) -> None:
        self._session = session
        self._inputs: dict[str, tf.Tensor] = {}
        self._onnx_nodes: list[onnx.NodeProto] = []
        self._initializers: list[onnx.TensorProto] = []
        self.outputs: dict[str, tf.Tensor] = {}
        self.constants: dict[str, np.ndarray] = {}

    def input(self, name: str, *shape: int) -> tf.Tensor:
        """Declare a float32 input of shape [batch, *shape]."""
        self._inputs[name] = tf.compat.v1.placeholder(tf.float32, (None, *shape), name)
        return self._inputs[name]

    def add_multi_output_node(
        self,
        op: str,
        inputs: Sequence[tf.Tensor | np.ndarray | None],
        shapes: Sequence[Shape],
        result_type: tf.DType = tf.float32,
        **attributes: Any,
    ) -> list[tf.Tensor]:
        """An ONNX node exactly as given. In TensorFlow, a placeholder stands for each of its outputs."""
        outputs = [tf.compat.v1.placeholder(result_type, shape, op) for shape in shapes]
        names: list[str] = []
        for value in inputs:
            if isinstance(value, np.ndarray):
                names.append(f"{outputs[0].op.name}/input_{len(names)}")
                self._initializers.append(numpy_helper.from_array(value, names[-1]))
            else:
                names.append("" if value is None else value.name)
        self._onnx_nodes.append(
            helper.make_node(op, names, [output.name for output in outputs], **attributes)
        )
        return outputs

    def add_node(
        self,
        op: str,
        inputs: Sequence[tf.Tensor | np.ndarray],
        shape: Shape,
        result_type: tf.DType = tf.float32,
        **attributes: Any,
    ) -> tf.Tensor:
        """`add_multi_output_node` for a node with one output."""
        return self.add_multi_output_node(op, inputs, [shape], result_type, **attributes)[0]

    def convert(self) -> onnx.ModelProto:
        written = {tensor.name for tensor in self._initializers} | {""}
        wanted = [name for node in self._onnx_nodes for name in node.input if name not in written]
        converted = _convert(self._session, [*wanted, *(tensor.name for tensor in self.outputs.values())])
        initializers = {tensor.name: tensor for tensor in (*converted.initializer, *self._initializers)}
        nodes = self._name_ports([*converted.node, *self._onnx_nodes])
        for node in nodes:
            _simplify(node, initializers)
        nodes = _fuse_dense_layers(nodes)
        nodes += [
            helper.make_node("Constant", [], [name], name, value=numpy_helper.from_array(value))
            for name, value in self.constants.items()
        ]
        used = {name for node in nodes for name in node.input}
        outputs = [_port(name, tensor.dtype, tensor.shape) for name, tensor in self.outputs.items()]
        outputs += [_port(name, tf.as_dtype(v.dtype), v.shape) for name, v in self.constants.items()]
        graph = helper.make_graph(
            _in_order(nodes),
            "policy",
            [_port(name, tensor.dtype, tensor.shape) for name, tensor in self._inputs.items()],
            outputs,
            [initializers[name] for name in sorted(initializers) if name in used],
        )
        return helper.make_model(
            graph,
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="mlagents_tf",  # Barracuda treats files from "tf2onnx" differently.
            producer_version=__version__,
        )

    def _name_ports(self, nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
        """Give the inputs and outputs Unity's names, and drop the nodes that change no value."""
        copies = {node.output[0]: node.input[0] for node in nodes if node.op_type in _DROPPED_OPS}
        nodes = [node for node in nodes if node.op_type not in _DROPPED_OPS]

        def original(name: str) -> str:
            return original(copies[name]) if name in copies else name

        names = {tensor.name: name for name, tensor in self._inputs.items()}
        for name, tensor in self.outputs.items():
            if (source := original(tensor.name)) in names:
                nodes.append(helper.make_node("Identity", [source], [name]))
            else:
                names[source] = name
        for node in nodes:
            node.input[:] = [names.get(original(name), original(name)) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]
            node.name = node.output[0]
        return nodes


def _port(name: str, dtype: tf.DType, shape: Shape) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype.as_numpy_dtype))
    return helper.make_tensor_value_info(name, element, [size or "batch" for size in shape])


def _convert(session: GraphSession, tensors: list[str]) -> onnx.GraphProto:
    """The ONNX nodes that compute `tensors` from placeholders."""
    outputs = [
        n for n in dict.fromkeys(tensors) if session.graph.get_tensor_by_name(n).op.type != "Placeholder"
    ]
    graph_def = extract_sub_graph(_fold_constants(session), [name.partition(":")[0] for name in outputs])
    inputs = [f"{node.name}:0" for node in graph_def.node if node.op == "Placeholder"]
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
        converted = process_tf_graph(graph, opset=OPSET, input_names=inputs, output_names=outputs)
    return optimizer.optimize_graph(converted, catch_errors=False, optimizers=_OPTIMIZERS).make_graph("")


def _fold_constants(session: GraphSession) -> tf.compat.v1.GraphDef:
    """The graph, with each tensor that depends on no placeholder replaced by its value."""
    varying: set[tf.Operation] = set()
    fixed: dict[str, tf.Tensor] = {}
    for op in session.graph.get_operations():
        if op.type == "Placeholder" or any(tensor.op in varying for tensor in op.inputs):
            varying.add(op)
            fixed |= {t.op.name: t for t in op.inputs if t.op not in varying and t.op.type != "Const"}
    values = session.tf_session.run(fixed) if fixed else {}
    graph_def = session.graph.as_graph_def()
    for node in graph_def.node:
        if node.name in values:
            value = tf.make_tensor_proto(values[node.name])
            node.CopyFrom(tf.compat.v1.NodeDef(name=node.name, op="Const"))
            node.attr["dtype"].type = value.dtype
            node.attr["value"].tensor.CopyFrom(value)
    return graph_def


def _simplify(node: onnx.NodeProto, initializers: dict[str, onnx.TensorProto]) -> None:
    """Rewrite a node in the one form that every Unity runtime imports."""
    if node.op_type == "Slice":
        # Keep only the column axis: tf2onnx gives the batch axis an open end that fails on Barracuda 1.0.
        bounds = {name: attribute(node, name)[-1:] for name in ("axes", "starts", "ends")}
        node.ClearField("attribute")
        node.attribute.extend(helper.make_attribute(name, value) for name, value in bounds.items())
    elif node.op_type in ("Add", "Mul") and node.input[0] in initializers:
        node.input.reverse()  # Barracuda 1.0 takes a result's rank and width from the first input.


def _fuse_dense_layers(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Each MatMul is followed by the Add of its bias, and by nothing else. Together they are a Gemm."""
    products = {node.output[0]: node for node in nodes if node.op_type == "MatMul"}
    for node in nodes:
        if node.op_type == "Add" and (product := products.get(node.input[0])):
            node.op_type = "Gemm"
            node.input[:] = [*product.input, node.input[1]]
    return [node for node in nodes if node.op_type != "MatMul"]


def _in_order(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    producer = {name: index for index, node in enumerate(nodes) for name in node.output}
    needs = {index: [producer[n] for n in node.input if n in producer] for index, node in enumerate(nodes)}
    return [nodes[index] for index in TopologicalSorter(needs).static_order()]
