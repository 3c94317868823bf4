"""Recovers the `Policy` module of a `.pt` file from the ONNX model that was exported from it.

Layers are told by what they read, since PyTorch renames or merges the tensors that it folds.
"""

from typing import NamedTuple

import numpy as np

from mlagents_tf.core.types import SensorSpec
from mlagents_tf.formats.onnx.model import Model
from mlagents_tf.formats.torch.layouts import (
    BODY,
    CONTINUOUS,
    DISCRETE,
    ENCODER,
    TRUNK,
    Module,
    with_scaled_actions,
)
from mlagents_tf.formats.torch.shapes import RESIDUAL_CONVOLUTIONS
from mlagents_tf.formats.torch.tracing import Flow, Layer, NotStockError, trace
from mlagents_tf.networks.recurrent import open_forget_gate

_ACTIVATIONS = {"Sigmoid", "Tanh", "Relu", "LeakyRelu"}
_SWISH = "Sigmoid"
_NOT_SENSORS = ("action_masks", "recurrent_in", "memories")
# Where each form has PyTorch's input gate, forget gate, candidate and output gate.
_ONNX_GATES, _OUR_GATES = (0, 2, 3, 1), (0, 2, 1, 3)
_NORMALIZER_COUNT = 2**20
"""A model keeps only the mean and deviation. With so many steps behind them, training moves them slowly."""


class Recovered(NamedTuple):
    policy: Module
    sensors: tuple[SensorSpec, ...]
    """In the order in which the network reads them."""
    has_joined_vector: bool
    """The model does not tell how the agent's sensors make up its one vector."""
    has_spread: bool
    """False for a deterministic export, whose continuous actions' spread is lost."""


def recover(model: Model) -> Recovered:
    """Raises NotStockError, naming a layer, or LookupError, TypeError or ValueError for a malformed graph."""
    return _Recovery(model).result()


def _refuse(layer: Layer, reason: str) -> NotStockError:
    return NotStockError(f"its layer {layer.name!r:.80} {reason}")


def _computed(flow: Flow) -> list[Layer]:
    return [layer for layer in flow if layer.kind != "input"]


def _exactly(reader: Layer, *kinds: str) -> list[Layer]:
    """The layers that `reader` reads, apart from the inputs that mask it."""
    layers = _computed(reader.reads)
    if tuple(layer.kind for layer in layers) != kinds:
        raise _refuse(reader, "reads other layers than in any stock network")
    return layers


def _require_activation(flow: Flow, layer: Layer, *allowed: str) -> None:
    found = flow[layer] & _ACTIVATIONS
    if len(found) != 1 or not found <= set(allowed):
        raise _refuse(layer, f"is followed by {' and '.join(sorted(found)) or 'no activation'}")


def _upstream(layer: Layer) -> list[Layer]:
    """`layer` and all before it, nearest first along a chain."""
    found = [layer]
    for each in found:
        found += [earlier for earlier in each.reads if earlier not in found]
    return found


class _Recovery:
    def __init__(self, model: Model) -> None:
        self._model, self._flows = model, trace(model)
        self._policy: Module = {}
        self._goals: list[Layer] = []
        self._has_spread = True

    def result(self) -> Recovered:
        heads = [*self._continuous(), *self._discrete()]
        if not heads:
            raise NotStockError("it has no output of actions")
        for head in heads:
            if head.reads.keys() != heads[0].reads.keys():
                raise _refuse(head, "reads other features than the first action head")
        inputs = self._encoder(self._trunk(self._memory(heads[0].reads)))
        if unread := self._model.inputs.keys() - {each.name for each in inputs} - set(_NOT_SENSORS):
            raise NotStockError(f"its input {min(unread)!r:.80} is not read as a sensor")
        is_joined = any(each.name == "vector_observation" and each.columns is None for each in inputs)
        return Recovered(self._policy, tuple(map(self._sensor, inputs)), is_joined, self._has_spread)

    def _put(self, key: str, layer: Layer, kind: str = "dense") -> None:
        if layer.kind != kind:
            raise _refuse(layer, f"stands where a stock network has a {kind} layer")
        weight = layer.tensors["weight"]
        self._policy[f"{key}.weight"] = weight
        self._policy[f"{key}.bias"] = layer.tensors.get("bias", np.zeros(len(weight), np.float32))

    def _output(self, kind: str) -> str:
        outputs = self._model.outputs
        return outputs[f"{kind}_actions" if self._model.has_new_action_names else "action"].tensor

    def _continuous(self) -> list[Layer]:
        if not (size := self._model.continuous):
            return []
        flow = self._flows[self._output("continuous")]
        mean, *spread = heads = list(flow)
        if len(spread) > 1:
            raise _refuse(spread[-1], "is a third head of the continuous actions")
        self._put(f"{CONTINUOUS}mu", mean)
        if spread:
            self._put(f"{CONTINUOUS}log_sigma", spread[0])
        elif "Tanh" in flow[mean]:
            self._has_spread = False
            for name in ("weight", "bias"):
                self._policy[f"{CONTINUOUS}log_sigma.{name}"] = 0 * self._policy[f"{CONTINUOUS}mu.{name}"]
        else:
            self._policy[f"{CONTINUOUS}log_sigma"] = self._log_sigma(size)[None]
            if not flow[mean] & {"Clip", "Min"}:
                self._policy = with_scaled_actions(self._policy)
        return heads

    def _log_sigma(self, size: int) -> np.ndarray:
        """From the constant that the noise is multiplied by, or whose exponential it is multiplied by."""
        model = self._model
        for node in model.nodes_of("Mul"):
            chain = model.first_input_chain(node.input[0])[:2]
            if not any(each.op_type == "RandomNormalLike" for each in chain):
                continue
            if (sigma := model.constant(node.input[1])) is not None:
                return np.log(sigma).reshape(size)
            for name in (name for each in model.first_input_chain(node.input[1])[:3] for name in each.input):
                if (value := model.constant(name)) is not None and value.ndim and value.dtype == np.float32:
                    return value.reshape(size)
        self._has_spread = False
        return np.zeros(size, np.float32)

    def _discrete(self) -> list[Layer]:
        heads = _computed(self._flows[self._output("discrete")]) if self._model.discrete_sizes else []
        for index, head in enumerate(heads):
            self._put(f"{DISCRETE}branches.{index}", head)
        return heads

    def _memory(self, features: Flow) -> Flow:
        """Returns what the LSTM reads, or `features` if there is none."""
        cell, *others = _computed(features)
        if cell.kind == "lstm":
            values = [cell.tensors["W"][0], cell.tensors["R"][0], *np.split(cell.tensors["B"][0], 2)]
            order = _ONNX_GATES
        elif not any(each.name == "recurrent_in" for each in cell.reads):
            return features
        elif others:
            raise _refuse(cell, "is a memory, but not an LSTM")
        else:  # Our models of version 3 spell the cell out, around one product with the input and h.
            weight, units = cell.tensors["weight"], len(cell.tensors["bias"]) // 4
            forget = open_forget_gate(None, (4 * units,))
            values, order = [weight[:, :-units], weight[:, -units:], cell.tensors["bias"], forget], _OUR_GATES
        for name, value in zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), values):
            gates = np.split(value, 4)
            self._policy[f"{BODY}lstm.lstm.{name}_l0"] = np.concatenate([gates[index] for index in order])
        return {layer: ops for layer, ops in cell.reads.items() if layer.name != "recurrent_in"}

    def _trunk(self, features: Flow) -> Flow:
        """Returns what its first layer reads."""
        layers, flow = [], features
        while len(flow) == 1 and not self._is_encoding(layer := next(iter(flow))):
            _require_activation(flow, layer, _SWISH)
            layers.append(layer)
            flow = dict(list(layer.reads.items())[:-1]) if layer.kind == "product" else layer.reads
        if not layers:
            raise _refuse(next(iter(features)), "is read by an action head, with no hidden layer between")
        is_generated = layers[0].kind == "product"
        for index, layer in enumerate(reversed(layers)):
            key = f"{BODY}{TRUNK}{'layers' if is_generated else 'seq_layers'}.{2 * index}"
            if is_generated and layer is layers[0]:
                self._hypernetwork(key, layer)
            else:
                self._put(key, layer)
        return flow

    def _hypernetwork(self, key: str, product: Layer) -> None:
        self._policy[f"{key}.bias"] = product.tensors["bias"]
        last = list(product.reads)[-1]
        (second,) = _exactly(last, "dense")
        (first,) = _exactly(second, "dense")
        for index, layer in ((0, first), (2, second), (5, last)):
            self._put(f"{key}.hypernet.{index}", layer)
        self._goals = [self._input_of(each) for each in first.reads]

    def _shape(self, layer: Layer) -> tuple[int, ...]:
        """Of an input, without the batch."""
        shape = self._model.inputs[layer.name].shape[1:]
        if not (1 <= len(shape) <= 3 and all(isinstance(size, int) for size in shape)):
            raise NotStockError(f"its input {layer.name!r:.80} has the shape {list(shape)}")
        sizes = tuple(map(int, shape))
        return (len(range(sizes[0])[slice(*layer.columns)]),) if layer.columns else sizes

    def _is_encoding(self, layer: Layer) -> bool:
        """A vector, or the last layer of a camera's encoder."""
        return layer.kind == "input" or any(
            each.kind == "convolution"
            or (each.kind == "input" and len(self._model.inputs[each.name].shape) == 4)
            for each in layer.reads
        )

    def _input_of(self, encoding: Layer) -> Layer:
        inputs = [each for each in _upstream(encoding) if each.kind == "input"]
        if len(inputs) != 1 or not self._is_encoding(encoding):
            raise _refuse(encoding, "is not the encoder of one sensor")
        return inputs[0]

    def _encoder(self, flow: Flow) -> list[Layer]:
        """Returns the input of each sensor, in order."""
        pooled = [each for each in flow if any(earlier.kind == "product" for earlier in each.reads)]
        entities = self._attention(pooled[0]) if pooled else {}
        own = [each for each in flow if each not in (*pooled[:1], *entities, *entities.values())]
        encodings = {self._input_of(each): each for each in own}
        inputs = list(encodings)
        for each in entities:
            inputs.insert(int(each.name.removeprefix("obs_")), each)
        for index, each in enumerate(inputs):
            key = f"{BODY}{ENCODER}processors.{index}"
            if each.name.startswith("obs_") and each.name != f"obs_{index}":
                raise NotStockError(f"it reads its input {each.name!r:.80} as sensor {index}")
            if each in entities:
                self._put(f"{key}.self_ent_encoder.seq_layers.0", entities[each])
            elif encodings[each] is not each:
                _require_activation(flow, encodings[each], "LeakyRelu", "Relu")
                self._camera(key, encodings[each])
            elif each.tensors:
                self._normalizer(f"{key}.normalizer", each)
        return inputs

    def _attention(self, out: Layer) -> dict[Layer, Layer]:
        """Returns each buffer sensor's embedding, by its input."""
        (mixed,) = _exactly(out, "product")
        scores, value = _exactly(mixed, "product", "dense")
        query, key = _exactly(scores, "dense", "dense")
        for name, layer in (("q", query), ("k", key), ("v", value), ("out", out)):
            self._put(f"{BODY}{ENCODER}rsa.fc_{name}", layer)
        for embedding in query.reads:
            for own in _computed(embedding.reads):
                self._put(f"{BODY}{ENCODER}x_self_encoder.seq_layers.0", own)
        return {next(each for each in layer.reads if each.kind == "input"): layer for layer in query.reads}

    def _camera(self, key: str, dense: Layer) -> None:
        before = _upstream(dense)[1:]
        in_order = dict.fromkeys(layer for flow in self._flows.values() for layer in flow)
        layers = [layer for layer in in_order if layer.kind != "input" and layer in before]
        is_residual = len(layers) == len(RESIDUAL_CONVOLUTIONS)
        for index, layer in enumerate(layers):
            name = RESIDUAL_CONVOLUTIONS[index] if is_residual else f"conv_layers.{2 * index}"
            self._put(f"{key}.{name}", layer, "convolution")
        self._put(f"{key}.dense" if is_residual else f"{key}.dense.0", dense)

    def _normalizer(self, key: str, layer: Layer) -> None:
        self._policy[f"{key}.normalization_steps"] = np.array(_NORMALIZER_COUNT, np.int64)
        self._policy[f"{key}.running_mean"] = layer.tensors["mean"]
        self._policy[f"{key}.running_variance"] = np.square(layer.tensors["deviation"]) * _NORMALIZER_COUNT

    def _sensor(self, layer: Layer) -> SensorSpec:
        shape = self._shape(layer)
        return SensorSpec((*shape[1:], shape[0]) if len(shape) == 3 else shape, is_goal=layer in self._goals)
