"""From the features that the heads read back to the observations: cell, dense stacks and encoders."""

import math
from collections.abc import Sequence

import numpy as np

from mlagents_tf.engine.scans import FORGET_BIAS
from mlagents_tf.formats.tracing.nodes import Node, NotStockError
from mlagents_tf.networks.convolutions import PLAIN_LAYERS, RESIDUAL_FILTERS
from mlagents_tf.networks.normalizer import LIMIT

ASSUMED_COUNT = 2**20 - 1
"""The normaliser's count where only its deviation was exported: enough that training on moves it slowly."""

Weights = dict[str, np.ndarray]


class Body:
    """`weights` are by path under `policy/`. `cameras` and `vectors` are the observations, as joined."""

    def __init__(self, features: Sequence[Node], choices: int, activations: Sequence[str]) -> None:
        """The first dense layer that is met may have any of `activations`, and the others the same."""
        self._activations = activations
        self.weights: Weights = {}
        self.cameras: list[Node] = []
        self.vectors: list[Node] = []
        self._choices = choices
        self._sizes: set[tuple[int, int]] = set()
        """Each dense stack's depth and width."""
        parts = self._cell(features[0]) if len(features) == 1 else features
        for part in parts:
            self._stack(part, is_alone=len(parts) == 1)

    @property
    def activation(self) -> str:
        return self._activations[0]

    def _keep(self, path: str, kernel: np.ndarray, bias: np.ndarray) -> None:
        self.weights |= {f"{path}/kernel": kernel, f"{path}/bias": bias}

    def _cell(self, output: Node) -> Sequence[Node]:
        """The encoders' outputs, behind the cell if there is one."""
        if output.op == "lstm":
            return self._gates(output.inputs[0].parts, {"lstm": [output]}, output.kernel.shape[1] // 4)
        if output.op == "multiply":
            read, squashed = output.operands("multiply", "sigmoid")
            terms = squashed.operand("tanh").require("add").inputs
            kept, written = sorted(terms, key=lambda term: any(each.op == "tanh" for each in term.inputs))
            write, candidate = written.operands("multiply", "sigmoid")
            forget, _ = kept.operands("multiply", "sigmoid")
            sigmoids = [gate.operand("sigmoid") for gate in (write, forget, read)]
            gates = [sigmoids[0], candidate.operand("tanh"), *sigmoids[1:]]
            parts, units = gates[0].operand("dense").parts[:-1], gates[0].kernel.shape[1]
            features = self._gates(parts, {"lstm": [gate.require("dense") for gate in gates]}, units)
            self.weights["trunk/lstm/bias"][2 * units : 3 * units] -= FORGET_BIAS
            return features
        if output.op == "add":
            squashed, change = output.operands("add", "tanh")
            candidate, (keep, _) = squashed.operand("tanh"), change.operands("multiply", "sigmoid")
            parts, faded = candidate.operand("dense").parts[:-1], candidate.inputs[0].parts[-1]
            reset, _ = faded.operands("multiply", "sigmoid")
            gates = [gate.operand("sigmoid").require("dense") for gate in (reset, keep)]
            return self._gates(
                parts, {"gru/gates": gates, "gru/candidate": [candidate]}, len(candidate.biases)
            )
        return [output]

    def _gates(self, parts: Sequence[Node], layers: dict[str, list[Node]], units: int) -> list[Node]:
        """`parts` are the cell's input: the features, then any one-hots of the previous action."""
        features = [part for part in parts if part.observations or part.op == "observation"]
        # The cloning trainer's cell did not read the previous action.
        unread = self._choices if len(features) == len(parts) else 0
        for path, gates in layers.items():
            kernel = np.hstack([gate.kernel for gate in gates])
            kernel = np.insert(kernel, [len(kernel) - units] * unread, 0, axis=0)
            self._keep(f"trunk/{path}", kernel, np.hstack([gate.biases for gate in gates]))
        return features

    def _stack(self, output: Node, is_alone: bool) -> None:
        self._activations = [output.op] if output.op in self._activations else self._activations[:1]
        layers = [output.operand(self.activation).require("dense")]
        while (source := layers[0].inputs[0]).op == self.activation and source.inputs[0].op != "convolution":
            layers.insert(0, source.operand(self.activation).require("dense"))
        self._sizes |= {(len(layers), layer.kernel.shape[1]) for layer in layers}
        if len(self._sizes) > 1:
            odd = next((each for each in layers if len(each.biases) != len(layers[0].biases)), layers[-1])
            raise NotStockError(f"its layer {odd.name} differs from the other dense layers in width or depth")
        images = [part for part in source.parts if any(len(each.shape) == 3 for each in _observed(part))]
        if self.vectors or list(source.parts[: len(images)]) != images:
            raise NotStockError(f"its layer {layers[0].name} reads the sensors out of order")
        if images and source.parts[1:] and not is_alone:
            raise source.refusal("one camera's feature map")
        path = (
            "joint" if images and source.parts[1:] else f"camera_{len(self.cameras)}" if images else "vector"
        )
        rows = np.arange(len(layers[0].kernel))
        start = 0
        for image in images:
            order = self._camera(image, len(rows) - start)
            rows[start : start + len(order)] = start + order
            start += len(order)
        if source.parts[len(images) :]:
            self._vector(source.parts[len(images) :])
        for index, layer in enumerate(layers):
            self._keep(
                f"encoder/{path}/dense_{index}", layer.kernel if index else layer.kernel[rows], layer.biases
            )

    def _camera(self, flat: Node, room: int) -> np.ndarray:
        """For each value of the feature map in height, width, channel order: its place in `flat`."""
        channels_first = flat.op == "flatten channels first"
        maps, path = flat.inputs[0] if channels_first else flat, f"encoder/camera_{len(self.cameras)}"
        camera, shape = self._residual(maps, path) if maps.op == "relu" else self._plain(maps, path)
        self.cameras.append(camera)
        if min(shape) < 1 or math.prod(shape) > room:
            raise NotStockError(f"its input {camera.name} does not have the size that its weights are for")
        places = np.arange(math.prod(shape))
        return places.reshape(shape[2], *shape[:2]).transpose(1, 2, 0).ravel() if channels_first else places

    def _convolution(self, layer: Node, path: str, filters: int, size: int, stride: int, pads: bool) -> Node:
        """Returns its input."""
        source = layer.operand("convolution")
        if (*layer.kernel.shape[:2], len(layer.biases), layer.window[1:]) != (
            size,
            size,
            filters,
            ((stride,) * 2, pads),
        ):
            padded = "padded" if pads else "unpadded"
            raise layer.refusal(f"{filters} {padded} filters of {size} x {size} with a stride of {stride}")
        self._keep(path, layer.kernel, layer.biases)
        return source

    def _plain(self, maps: Node, path: str) -> tuple[Node, tuple[int, ...]]:
        """The camera, and the shape of its last feature map."""
        layers: list[Node] = []
        while maps.op != "observation":
            layers.insert(0, maps.operand("elu"))
            maps = layers[0].operand("convolution")
        height, width, channels = maps.shape
        if not layers:
            return maps, maps.shape
        by_filters = {stock[0][0]: stock for stock in PLAIN_LAYERS.values() if stock}
        stock = by_filters.get(len(layers[0].biases), PLAIN_LAYERS["simple"])
        if len(stock) != len(layers):
            raise NotStockError(
                f"its layer {layers[-1].name} ends {len(layers)} convolutions, not {len(stock)}"
            )
        for index, (layer, (channels, size, stride)) in enumerate(zip(layers, stock)):
            self._convolution(layer, f"{path}/convolution_{index}", channels, size, stride, pads=False)
            height, width = (height - size) // stride + 1, (width - size) // stride + 1
        return maps, (height, width, channels)

    def _residual(self, maps: Node, path: str) -> tuple[Node, tuple[int, ...]]:
        maps = maps.operand("relu")
        for stage, filters in reversed(list(enumerate(RESIDUAL_FILTERS))):
            for block in (1, 0):
                inner, maps = maps.operands("add", "convolution")
                for index in (1, 0):
                    name = f"{path}/stage_{stage}/block_{block}/convolution_{index}"
                    inner = self._convolution(inner, name, filters, 3, 1, pads=True).operand("relu")
                if inner is not maps:
                    raise inner.refusal("the input of a residual block")
            entry = maps.operand("max pool")
            if maps.window != ((3, 3), (2, 2), True):
                raise maps.refusal("a padded pool of 3 x 3 with a stride of 2")
            maps = self._convolution(entry, f"{path}/stage_{stage}/entry", filters, 3, 1, pads=False)
        sides = list(maps.require("observation", "the camera").shape[:2])
        for _ in RESIDUAL_FILTERS:
            sides = [math.ceil((side - 2) / 2) for side in sides]
        return maps, (*sides, RESIDUAL_FILTERS[-1])

    def _vector(self, parts: Sequence[Node]) -> None:
        if len(parts) == 1 and parts[0].op == "clip":
            if parts[0].bounds != (-LIMIT, LIMIT):
                raise parts[0].refusal(f"a clip to {LIMIT:g}")
            parts = self._normalizer(parts[0].operand("clip")).parts
        self.vectors = [part.require("observation", "`swish` or the vector observation") for part in parts]

    def _normalizer(self, scaled: Node) -> Node:
        """Returns its input. Exporters fold the statistics into shifts, factors or diagonal matrices."""
        node, factor, shift = scaled, np.ones(1), np.zeros(1)  # scaled = factor * node + shift
        while node.op not in ("observation", "concatenate"):
            if found := node.with_constant("subtract"):
                node, shift = found[0], shift - factor * found[1]
            elif found := node.with_constant("divide"):
                node, factor = found[0], factor / found[1]
            elif found := node.with_constant("multiply"):
                node, factor = found[0], factor * found[1]
            elif node.op == "dense" and np.count_nonzero(node.kernel) == np.count_nonzero(
                np.diag(node.kernel)
            ):
                node, factor, shift = (
                    node.inputs[0],
                    factor * np.diag(node.kernel),
                    shift + factor * node.biases,
                )
            elif node.op == "clip" and np.all(
                np.abs(node.bounds).min() * factor >= LIMIT
            ):  # Changes nothing.
                node = node.operand("clip")
            else:
                raise node.refusal("the normaliser")
        squares, count = _stored_spread(scaled) or (factor**-2 * (ASSUMED_COUNT + 1), ASSUMED_COUNT)
        mean = -shift / factor
        self.weights |= {
            "normalizer/mean": mean,
            "normalizer/squares": squares + np.zeros_like(mean),
            "normalizer/count": np.array(count, np.int64),
        }
        return node


def _observed(node: Node) -> frozenset[Node]:
    return frozenset([node]) if node.op == "observation" else node.observations


def _stored_spread(scaled: Node) -> tuple[np.ndarray, int] | None:
    """The sum of squares and the count, if `scaled` is `(x - mean) / sqrt(squares / (count + 1))`."""
    if not (found := scaled.with_constant("divide")) or found[0].op != "subtract":
        return None
    if (deviation := scaled.inputs[1]).op != "sqrt":
        return None
    squares, divisor = deviation.operand("sqrt").require("divide").inputs
    return np.asarray(squares.value), round(np.asarray(divisor.value).item()) - 1
