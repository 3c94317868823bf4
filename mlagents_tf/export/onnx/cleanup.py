"""Rewrites of the nodes that tf2onnx gives, into forms that every Unity runtime imports."""

from collections.abc import Collection
from graphlib import TopologicalSorter

import onnx
from onnx import helper

from mlagents_tf.formats.onnx.model import TO_CHANNELS_FIRST, TO_CHANNELS_LAST, attribute


def is_dropped(node: onnx.NodeProto) -> bool:
    """An Identity, or a Transpose of an image.

    tf2onnx wraps each convolution and pool in Transposes, to channels first and back. Only elementwise ops
    lie between those layers, so dropping these leaves images channels first throughout, as Unity needs.
    """
    if node.op_type == "Transpose":
        return attribute(node, "perm") in (TO_CHANNELS_FIRST, TO_CHANNELS_LAST)
    return node.op_type == "Identity"


def simplify(node: onnx.NodeProto, initializers: dict[str, onnx.TensorProto]) -> None:
    """Rewrite a node in the one form that every Unity runtime imports."""
    if node.op_type == "Slice":
        # Keep only the column axis: tf2onnx gives the batch axis an open end that fails on Barracuda 1.0.
        bounds = {name: attribute(node, name)[-1:] for name in ("axes", "starts", "ends")}
        node.ClearField("attribute")
        node.attribute.extend(helper.make_attribute(name, value) for name, value in bounds.items())
    elif node.op_type in ("Add", "Mul") and node.input[0] in initializers:
        node.input.reverse()  # Barracuda 1.0 takes a result's rank and width from the first input.


def fuse_dense_layers(nodes: list[onnx.NodeProto], dense_products: Collection[str]) -> list[onnx.NodeProto]:
    """`dense_products` are the results of the MatMuls of rank 2. With its bias's Add, each becomes a Gemm."""
    products = {node.output[0]: node for node in nodes if node.output[0] in dense_products}
    for node in nodes:
        if node.op_type == "Add" and (product := products.get(node.input[0])):
            node.op_type = "Gemm"
            node.input[:] = [*product.input, node.input[1]]
    return [node for node in nodes if node.output[0] not in products]


def in_order(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    producer = {name: index for index, node in enumerate(nodes) for name in node.output}
    needs = {index: [producer[n] for n in node.input if n in producer] for index, node in enumerate(nodes)}
    return [nodes[index] for index in TopologicalSorter(needs).static_order()]
