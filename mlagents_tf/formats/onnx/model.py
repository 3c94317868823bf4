"""Any ML-Agents ONNX model, read without TensorFlow."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnx.external_data_helper import uses_external_data

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import refuse_lfs_pointer

CONSTANTS = (
    "version_number",
    "memory_size",
    "continuous_action_output_shape",
    "discrete_action_output_shape",
    "is_continuous_control",
    "action_output_shape",
)
TO_CHANNELS_FIRST = [0, 3, 1, 2]
TO_CHANNELS_LAST = [0, 2, 3, 1]
FAMILY_KEY = "family"
"""Among the `metadata_props` of a model that we wrote. Absent for the TensorFlow family."""


class Port(NamedTuple):
    """An input or output of a graph."""

    tensor: str
    """Its name in the file, which may end in `:0`."""
    dtype: str
    shape: tuple[int | str, ...]
    """A symbolic or unknown size is text."""


def attribute(node: onnx.NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def _ports(values: Iterable[onnx.ValueInfoProto]) -> dict[str, Port]:
    ports = {}
    for value in values:
        tensor = value.type.tensor_type
        known = tensor.elem_type in helper.get_all_tensor_dtypes()
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type).name if known else "unknown"
        shape = tuple(d.dim_value if d.dim_value > 0 else d.dim_param or "?" for d in tensor.shape.dim)
        ports[value.name.removesuffix(":0")] = Port(value.name, dtype, shape)
    return ports


class Model:
    """A graph's ports and constants, by their names without `:0`, and the links between its nodes."""

    def __init__(self, proto: onnx.ModelProto) -> None:
        self.proto = proto
        self.nodes = list(proto.graph.node)
        self._stored = {tensor.name: tensor for tensor in proto.graph.initializer}
        self._producers = {name: node for node in self.nodes for name in node.output if name}
        self.inputs = _ports(value for value in proto.graph.input if value.name not in self._stored)
        self.outputs = _ports(proto.graph.output)
        tensors = {
            name: self.constant_tensor(name) or self.constant_tensor(f"{name}:0") for name in CONSTANTS
        }
        self.constants = {name: numpy_helper.to_array(tensor) for name, tensor in tensors.items() if tensor}

    @property
    def family(self) -> Literal["tensorflow", "torch"]:
        """Whose network the file holds: by the program that wrote it, and for ours by the recorded family."""
        if self.proto.producer_name == "pytorch":
            return "torch"
        recorded = {entry.key: entry.value for entry in self.proto.metadata_props}
        return "torch" if recorded.get(FAMILY_KEY) == "torch" else "tensorflow"

    def producer(self, tensor: str) -> onnx.NodeProto | None:
        return self._producers.get(tensor)

    def constant(self, name: str) -> np.ndarray | None:
        """The value of an initializer or `Constant`, also behind `Identity` nodes. None if it is computed."""
        tensor = self.constant_tensor(name)
        return None if tensor is None else numpy_helper.to_array(tensor)

    def nodes_of(self, *op_types: str) -> list[onnx.NodeProto]:
        return [node for node in self.nodes if node.op_type in op_types]

    def unscrambles(self, name: str) -> bool:
        """The input is a buffer sensor's, and the graph swaps its last two axes, as Barracuda needs."""
        port = self.inputs[name]
        is_buffer = name.startswith("obs_") and len(port.shape) == 3
        return is_buffer and any(port.tensor in node.input for node in self.nodes_of("Transpose"))

    def first_input_chain(self, tensor: str) -> list[onnx.NodeProto]:
        """The nodes behind `tensor` along their first inputs, nearest first."""
        nodes: list[onnx.NodeProto] = []
        while (node := self._producers.get(tensor)) and len(nodes) < len(self.nodes):
            nodes.append(node)
            tensor = node.input[0] if node.input else ""
        return nodes

    def upstream(self, *tensors: str) -> set[str]:
        """`tensors` and every tensor that they are computed from."""
        seen: set[str] = set()
        pending = list(tensors)
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += self._producers[name].input if name in self._producers else ()
        return seen

    def constant_tensor(self, name: str) -> onnx.TensorProto | None:
        for node in self.first_input_chain(name):
            if node.op_type != "Identity":
                return attribute(node, "value") if node.op_type == "Constant" else None
            name = node.input[0]
        return self._stored.get(name)

    @cached_property
    def computed(self) -> dict[str, Port]:
        """Every tensor as the graph computes it. Unity ignores the shapes that outputs declare."""
        bare = onnx.ModelProto()
        bare.CopyFrom(self.proto)
        bare.graph.ClearField("output")
        bare.graph.ClearField("value_info")
        try:
            return self.inputs | _ports(onnx.shape_inference.infer_shapes(bare).graph.value_info)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
            return self.inputs

    def shape_of(self, tensor: str) -> tuple[int | str, ...]:
        """The tensor's inferred shape; empty if inference fails."""
        port = self.computed.get(tensor.removesuffix(":0"))
        return port.shape if port else ()

    def _sizes(self, constant: str) -> tuple[int, ...]:
        values = self.constants.get(constant, np.zeros(0)).ravel()
        return tuple(int(value) for value in values if np.isfinite(value) and value)

    @property
    def version(self) -> int:
        """The constant `version_number`; 0 if the file has none."""
        return sum(self._sizes("version_number"))

    @property
    def memory_size(self) -> int:
        return sum(self._sizes("memory_size"))

    @property
    def has_new_action_names(self) -> bool:
        return "continuous_actions" in self.outputs or "discrete_actions" in self.outputs

    @property
    def continuous(self) -> int:
        if self.has_new_action_names:
            return sum(self._sizes("continuous_action_output_shape"))
        return sum(self._sizes("action_output_shape")) if self._sizes("is_continuous_control") else 0

    @property
    def discrete_sizes(self) -> tuple[int, ...]:
        """Each branch's size in version 3; version 2 records only their sum."""
        if self.has_new_action_names:
            return self._sizes("discrete_action_output_shape")
        return () if self._sizes("is_continuous_control") else self._sizes("action_output_shape")


def read_model(path: Path) -> Model:
    try:
        refuse_lfs_pointer(path)
        proto = onnx.load_model_from_string(path.read_bytes())
        constants = (entry.t for node in proto.graph.node for entry in node.attribute)
        if any(map(uses_external_data, (*proto.graph.initializer, *constants))):
            raise InputError(f"{path} keeps its weights in other files, which no ML-Agents model does.")
        model = Model(proto)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (DecodeError, ValueError, TypeError, KeyError, IndexError, onnx.checker.ValidationError) as error:
        raise not_a_model(path) from error
    if not (model.nodes and model.outputs and model.proto.opset_import):
        raise not_a_model(path)
    return model


def not_a_model(path: Path) -> InputError:
    return InputError(f"{path} is not an ONNX model, or is cut short. Export it again.")
