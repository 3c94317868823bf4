"""A TensorFlow graph to ONNX through tf2onnx, with the nodes that it cannot write in Unity's form."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from onnx import helper, numpy_helper
from tf2onnx import optimizer
from tf2onnx.tfonnx import process_tf_graph

from mlagents_tf import __version__
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.export.onnx.cleanup import fuse_dense_layers, in_order, is_dropped, simplify
from mlagents_tf.formats.legacy.frozen import extract_sub_graph

OPSET = 9
_IR_VERSION = 4
# tf2onnx's other optimizers would merge outputs that must stay apart, or only cost time.
_OPTIMIZERS = {"constants": optimizer.ConstFoldOptimizer}

Shape = Sequence[int | None]


class ModelBuilder:
    """Collects an ONNX model's inputs, nodes and outputs. Use it in `runtime.graph`, then `convert`."""

    def __init__(self, session: GraphSession, weight_names: Collection[str] = ()) -> None:
        """`weight_names` are ops of the graph. What is folded from one is named `WEIGHT/OP` in the model."""
        self._session, self._weight_names = session, weight_names
        self._inputs: dict[str, tf.Tensor] = {}
        self._onnx_nodes: list[onnx.NodeProto] = []
        self._initializers: list[onnx.TensorProto] = []
        self.outputs: dict[str, tf.Tensor] = {}
        self.constants: dict[str, np.ndarray] = {}

    def input(self, name: str, *shape: int) -> tf.Tensor:
        """Declare a float32 input of shape [batch, *shape]."""
        self._inputs[name] = tf.compat.v1.placeholder(tf.float32, (None, *shape), name)
        return self._inputs[name]

    def value(self, constant: tf.Tensor) -> np.ndarray:
        """Of a tensor that depends on no input."""
        return self._session.tf_session.run(constant)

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
        self._name_weights(converted)
        initializers = {tensor.name: tensor for tensor in (*converted.initializer, *self._initializers)}
        nodes = self._name_ports([*converted.node, *self._onnx_nodes])
        for node in nodes:
            simplify(node, initializers)
        ops = self._session.graph.get_operations()
        nodes = fuse_dense_layers(nodes, {op.outputs[0].name for op in ops if op.type == "MatMul"})
        nodes += [
            helper.make_node("Constant", [], [name], name, value=numpy_helper.from_array(value))
            for name, value in self.constants.items()
        ]
        used = {name for node in nodes for name in node.input}
        outputs = [_port(name, tensor.dtype, tensor.shape) for name, tensor in self.outputs.items()]
        outputs += [_port(name, tf.as_dtype(v.dtype), v.shape) for name, v in self.constants.items()]
        graph = helper.make_graph(
            in_order(nodes),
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

    def _name_weights(self, graph: onnx.GraphProto) -> None:
        origins: dict[str, str] = {}  # The first weight that each tensor is computed from.
        for op in self._session.graph.get_operations():
            sources = [origins[tensor.name] for tensor in op.inputs if tensor.name in origins]
            if sources or op.name in self._weight_names:
                origins |= {tensor.name: sources[0] if sources else op.name for tensor in op.outputs}
        names = {}
        for tensor in graph.initializer:
            if weight := origins.get(tensor.name):
                op_name = tensor.name.partition(":")[0]
                names[tensor.name] = weight if op_name == weight else f"{weight}/{op_name}"
                tensor.name = names[tensor.name]
        for node in (*graph.node, *self._onnx_nodes):
            node.input[:] = [names.get(name, name) for name in node.input]

    def _name_ports(self, nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
        """Give the inputs and outputs Unity's names, and drop the nodes that change no value."""
        copies = {node.output[0]: node.input[0] for node in nodes if is_dropped(node)}
        nodes = [node for node in nodes if not is_dropped(node)]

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
