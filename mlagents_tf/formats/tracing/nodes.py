"""A model's computation in one vocabulary for every format, with each layer in one canonical form.

Exporters cut the same network up differently: a dense layer may be one node, a product and a sum, or a sum
of products. `link` undoes that, so that the tracer needs one pattern for each layer.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

MAX_DEPTH = 250
"""Nodes between an input and an action. A stock network has under 100 and then four for each dense layer."""
MAX_PARTS = 256
"""Values joined side by side."""

_ARITHMETIC: dict[str, Callable[..., np.ndarray]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "sqrt": np.sqrt,
    "exp": np.exp,
}


class NotStockError(Exception):
    """The message completes "The file is not a stock ML-Agents policy: "."""


class Record(NamedTuple):
    """A node as a format's reader describes it. An operation with no word here keeps the format's own."""

    op: str
    inputs: tuple[str, ...] = ()
    fields: Mapping[str, Any] = {}
    """Those of `Node` that the operation uses."""


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    op: str
    inputs: tuple["Node", ...] = ()
    value: np.ndarray | None = None
    """Of a constant, and of arithmetic on constants alone."""
    kernel: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    """[in, out] of a dense layer or LSTM; [height, width, in, out] of a convolution."""
    bias: np.ndarray | float = 0.0
    window: tuple[tuple[int, ...], tuple[int, ...], bool] = ((), (), False)
    """A convolution's or pool's size and strides, and whether it pads."""
    bounds: tuple[float, float] = (0, 0)
    """Of a clip's values, or of a slice's columns."""
    shape: tuple[int, ...] = ()
    """One agent's share of an observation: (size,) or (height, width, channels)."""
    observations: frozenset["Node"] = frozenset()
    """Those that it is computed from."""

    @property
    def parts(self) -> tuple["Node", ...]:
        return self.inputs if self.op == "concatenate" else (self,)

    @property
    def biases(self) -> np.ndarray:
        """[out], in float64, so that a forget bias that was added can be taken off exactly."""
        return np.zeros(self.kernel.shape[-1]) + self.bias

    def refusal(self, expected: str) -> NotStockError:
        return NotStockError(f"its layer {self.name} is `{self.op}`, where a stock one has {expected}")

    def require(self, op: str, expected: str | None = None) -> "Node":
        if self.op != op:
            raise self.refusal(expected or f"`{op}`")
        return self

    def operand(self, op: str) -> "Node":
        """The one input of this node, which must be an `op`."""
        if len(self.require(op).inputs) != 1:
            raise NotStockError(f"its layer {self.name} has {len(self.inputs)} inputs, not one")
        return self.inputs[0]

    def operands(self, op: str, first: str) -> tuple["Node", "Node"]:
        """The two inputs of this node, which must be an `op`, beginning with the one that is a `first`."""
        for one, other in self._both_orders(op):
            if one.op == first:
                return one, other
        raise (self.inputs[-1] if self.op == op and self.inputs else self).refusal(f"`{op}` of a `{first}`")

    def with_constant(self, op: str) -> tuple["Node", np.ndarray] | None:
        """x and c if this node is `op(x, c)` for a constant c, or `op(c, x)` where that is the same."""
        for one, other in self._both_orders(op):
            if one.value is None and other.value is not None:
                return (
                    (one, other.value) if one is self.inputs[0] or op not in ("subtract", "divide") else None
                )
        return None

    def _both_orders(self, op: str) -> Iterator[tuple["Node", ...]]:
        if self.op == op and len(self.inputs) == 2:
            yield from (self.inputs, self.inputs[::-1])


def link(record_of: Callable[[str], Record | None], outputs: list[str]) -> list[Node]:
    """The nodes of `outputs`, in canonical form. `record_of` gives None for a name that the file lacks."""
    nodes: dict[str, Node] = {}

    def visit(name: str, depth: int) -> Node:
        if name not in nodes:
            if depth > MAX_DEPTH:
                raise NotStockError(
                    f"its layer {name} is in a loop, or over {MAX_DEPTH} layers from the action"
                )
            if (record := record_of(name)) is None:
                raise NotStockError(f"it reads {name}, which it does not define")
            inputs = []
            for each in record.inputs:
                inputs.append(visit(each, depth + 1))
            node = _node(name.removesuffix(":0"), record.op, tuple(inputs), **record.fields)
            nodes[name] = _canonical(node)
        return nodes[name]

    return [visit(name, 0) for name in outputs]


def _node(name: str, op: str, inputs: tuple[Node, ...], **fields: Any) -> Node:
    observed = (
        each.observations | {each} if each.op == "observation" else each.observations for each in inputs
    )
    return Node(name, op, inputs, observations=frozenset().union(*observed), **fields)


def _canonical(node: Node) -> Node:
    values = [each.value for each in node.inputs if each.value is not None and each.value.ndim <= 1]
    if node.op in _ARITHMETIC and values and len(values) == len(node.inputs):
        function = _ARITHMETIC[node.op]
        return replace(node, value=np.asarray(reduce(function, values) if values[1:] else function(*values)))
    rule = _RULES.get(node.op)
    return (rule(node) if rule and node.inputs else None) or node


def _joined(node: Node) -> Node:
    parts = tuple(part for each in node.inputs for part in each.parts)
    if len(parts) > MAX_PARTS:
        raise NotStockError(f"its layer {node.name} joins over {MAX_PARTS} values")
    return parts[0] if len(parts) == 1 else _node(node.name, "concatenate", parts)


def _weighted(node: Node) -> Node | None:
    """A kernel, and a bias, that come as inputs become fields."""
    if len(node.inputs) == 1:
        return None
    kernel, *bias = (each.value for each in node.inputs[1:])
    if kernel is None or kernel.ndim != (2 if node.op == "dense" else 4) or any(b is None for b in bias):
        raise NotStockError(f"the weights of its layer {node.name} are not constants")
    return _node(node.name, node.op, node.inputs[:1], kernel=kernel, bias=sum(bias), window=node.window)


def _sum(node: Node) -> Node | None:
    if found := node.with_constant("add"):
        other, value = found
        if other.op in ("dense", "convolution"):
            return replace(other, bias=other.biases + value)
        return other if other.op == "noise" and not value.any() else None
    if len(node.inputs) == 2 and all(each.op == "dense" for each in node.inputs):
        first, second = node.inputs
        joined = _joined(_node(node.name, "concatenate", first.inputs + second.inputs))
        kernel = np.vstack([first.kernel, second.kernel])
        return _node(node.name, "dense", (joined,), kernel=kernel, bias=first.biases + second.biases)
    return None


def _product(node: Node) -> Node | None:
    for one, other in node._both_orders("multiply"):
        if other.op == "sigmoid" and other.inputs == (one,):
            return _node(node.name, "swish", (one,))
        if one.op == "noise" and other.op == "constant" and np.all(other.value == 1):
            return one
    return None


def _clip(node: Node) -> Node | None:
    outer = node.with_constant("maximum")
    inner = outer and outer[0].with_constant("minimum")
    if not (outer and inner and outer[1].size == inner[1].size == 1):
        return None
    return _node(node.name, "clip", inner[:1], bounds=(outer[1].item(), inner[1].item()))


def _slice(node: Node) -> Node | None:
    """Some columns of dense layers, as an LSTM's gate or a branch's logits are, make a dense layer."""
    whole, (start, end) = node.inputs[0], map(int, node.bounds)
    if whole.op == "noise":
        return whole
    if whole.op == "sigmoid" and (logits := _slice(replace(node, inputs=whole.inputs))):  # A GRU's gates.
        return _node(node.name, "sigmoid", (logits,))
    if any(part.op != "dense" for part in whole.parts):
        return None
    end = min(end, sum(part.kernel.shape[1] for part in whole.parts))
    for part in whole.parts:
        if 0 <= start < end <= part.kernel.shape[1]:
            return replace(part, kernel=part.kernel[:, start:end], bias=part.biases[start:end])
        start, end = start - part.kernel.shape[1], end - part.kernel.shape[1]
    return None


_RULES: dict[str, Callable[[Node], Node | None]] = {
    "copy": lambda node: node.inputs[0],
    "concatenate": _joined,
    "dense": _weighted,
    "convolution": _weighted,
    "add": _sum,
    "multiply": _product,
    "maximum": _clip,
    "slice": _slice,
}
