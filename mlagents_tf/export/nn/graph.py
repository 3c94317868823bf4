"""One decision of a policy as Barracuda's layers, with the inputs and constants of model version 2."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from mlagents_tf.core.types import SavedPolicy
from mlagents_tf.engine.scans import FORGET_BIAS
from mlagents_tf.formats.barracuda.records import Activation, Layer, Memory, NnModel, Op, Tensor
from mlagents_tf.formats.checkpoint import checkpoint_names
from mlagents_tf.formats.legacy.shapes import flat_size
from mlagents_tf.networks.convolutions import PLAIN_LAYERS, RESIDUAL_FILTERS
from mlagents_tf.networks.distributions import ACTION_LIMIT, LOG_STD_RANGE, MASK_EPSILON
from mlagents_tf.networks.normalizer import LIMIT
from mlagents_tf.networks.policy import POLICY

_SAME = (-1,)


def _row(values: np.ndarray | float) -> np.ndarray:
    return np.asarray(values, np.float32).reshape(1, 1, 1, -1)


class _Builder:
    """Each method adds layers and returns the name of their result. Weights keep their checkpoint names."""

    def __init__(self, policy: SavedPolicy) -> None:
        self._policy = policy
        self.inputs: dict[str, tuple[int, ...]] = {}
        self.constants: dict[str, np.ndarray] = {}
        self.layers: list[Layer] = []
        self.memories: list[Memory] = []

    def weight(self, path: str) -> tuple[str, np.ndarray | None]:
        """Its name in a checkpoint, and its value if the policy has it."""
        (name,) = checkpoint_names(self._policy.spec, [f"{POLICY}/{path}"]).values()
        return name, self._policy.weights.get(name)

    def value(self, path: str) -> np.ndarray:
        return self._policy.weights[self.weight(path)[0]]

    def input(self, name: str, *shape: int) -> str:
        self.inputs[name] = (-1, 1, 1, *shape) if len(shape) == 1 else (-1, *shape)
        return name

    def constant(self, values: np.ndarray | float, name: str | None = None) -> str:
        name = name or f"constant_{len(self.constants)}"
        self.constants[name] = _row(values)
        return name

    def variable(self, path: str) -> str:
        return self.constant(self.value(path), self.weight(path)[0])

    def add(self, op: Op, *inputs: str | float, name: str | None = None, **fields: Any) -> str:
        names = tuple(each if isinstance(each, str) else self.constant(each) for each in inputs)
        self.layers.append(Layer(name or f"{op.name.lower()}_{len(self.layers)}", op, names, **fields))
        return self.layers[-1].name

    def activate(self, function: Activation, x: str, name: str | None = None) -> str:
        return self.add(Op.ACTIVATION, x, name=name, activation=function)

    def clip(self, x: str, low: float, high: float) -> str:
        return self.add(Op.MAXIMUM, self.add(Op.MINIMUM, x, high), low)

    def join(self, parts: Sequence[str]) -> str:
        return parts[0] if len(parts) == 1 else self.add(Op.CONCATENATE, *parts, axis=3)

    def columns(self, x: str, start: int, end: int, name: str | None = None) -> str:
        return self.add(Op.SLICE, x, name=name, pad=(0, 0, 0, start), pool=(0, 0, 0, end), stride=(1,) * 4)

    def product(self, x: str, kernel: np.ndarray, bias: np.ndarray | None, names: tuple[str, str]) -> str:
        biases = _row(np.zeros(kernel.shape[1]) if bias is None else bias)
        return self.add(
            Op.DENSE, x, tensors=(Tensor(names[0], kernel[:, None, None]), Tensor(names[1], biases))
        )

    def dense(self, x: str, path: str) -> str:
        name, bias = self.weight(f"{path}/bias")
        name = name if bias is not None else name.replace("/bias", "/MatMul/patch:0")  # As the trainers did.
        return self.product(x, self.value(f"{path}/kernel"), bias, (self.weight(f"{path}/kernel")[0], name))

    def stack(self, x: str, path: str) -> str:
        for index in range(max(self._policy.spec.num_layers, 1)):
            if self.weight(f"{path}/dense_{index}/kernel")[1] is not None:
                x = self.activate(Activation.SWISH, self.dense(x, f"{path}/dense_{index}"))
        return x

    def convolve(self, x: str, path: str, stride: int = 1, pad: tuple[int, ...] = (0,) * 4) -> str:
        kernel, bias = f"{path}/kernel", f"{path}/bias"
        tensors = (
            Tensor(self.weight(kernel)[0], self.value(kernel)),
            Tensor(self.weight(bias)[0], _row(self.value(bias))),
        )
        return self.add(Op.CONVOLUTION, x, tensors=tensors, stride=(stride, stride), pad=pad)


def build_nn(policy: SavedPolicy, deterministic: bool) -> NnModel:
    """For a policy of the TensorFlow family whose actions are all continuous or all discrete."""
    spec, behavior, builder = policy.spec, policy.spec.behavior, _Builder(policy)
    builder.constant(2, "version_number")
    builder.constant(spec.memory_size, "memory_size")
    builder.constant(not behavior.branches, "is_continuous_control")
    builder.constant(behavior.continuous + sum(behavior.branches), "action_output_shape")
    features = _encode(builder, policy)
    if spec.memory_size:
        parts = [features, *_previous_action(builder, behavior.branches)]
        halves = [
            Memory((1, 1, 1, spec.memory_size // 2), f"recurrent_in_{x}", f"recurrent_out_{x}") for x in "ch"
        ]
        builder.memories += halves
        features = (_lstm if spec.cell == "lstm" else _gru)(builder, parts, *halves)
    if behavior.branches:
        action = _log_probs(builder, features, behavior.branches)
    else:
        action = _sample(builder, features, behavior.continuous, spec.squashed, deterministic)
    builder.activate(Activation.IDENTITY, action, "action")
    tensors = tuple(Tensor(*each) for each in builder.constants.items())
    constants = Layer(tensors[0].name, Op.CONSTANT, tensors=tensors)
    return NnModel(builder.inputs, ("action",), tuple(builder.memories), (constants, *builder.layers))


def _encode(builder: _Builder, policy: SavedPolicy) -> str:
    spec, parts = policy.spec, []
    for index, shape in enumerate(spec.behavior.cameras):
        path, image = f"encoder/camera_{index}", builder.input(f"visual_observation_{index}", *shape)
        maps = _convolutions(builder, image, path, spec.vis_encode_type)
        # A reshape, because Barracuda 1.0 discards a flatten and then cannot concatenate.
        flat = builder.add(Op.RESHAPE, maps, pool=(-1, 1, 1, flat_size(spec.vis_encode_type, *shape)))
        parts.append(builder.stack(flat, path))
    if spec.behavior.vector_size:
        vector = builder.input("vector_observation", spec.behavior.vector_size)
        parts.append(
            builder.stack(_normalize(builder, vector) if spec.normalize else vector, "encoder/vector")
        )
    return builder.stack(builder.join(parts), "encoder/joint")  # Only SAC up to 0.14 has this stack.


def _convolutions(builder: _Builder, x: str, path: str, kind: str) -> str:
    if kind != "resnet":
        for index, (_, _, stride) in enumerate(PLAIN_LAYERS[kind]):
            x = builder.activate(Activation.ELU, builder.convolve(x, f"{path}/convolution_{index}", stride))
        return x
    for stage in range(len(RESIDUAL_FILTERS)):
        entry = builder.convolve(x, f"{path}/stage_{stage}/entry")
        x = builder.add(Op.MAX_POOL, entry, pool=(3, 3), stride=(2, 2), pad=_SAME)
        for block in range(2):
            inner = x
            for index in range(2):
                layer = f"{path}/stage_{stage}/block_{block}/convolution_{index}"
                inner = builder.convolve(builder.activate(Activation.RELU, inner), layer, pad=_SAME)
            x = builder.add(Op.ADD, x, inner)
    return builder.activate(Activation.RELU, x)


def _normalize(builder: _Builder, vector: str) -> str:
    mean, squares, count = (builder.variable(f"normalizer/{part}") for part in ("mean", "squares", "count"))
    variance = builder.add(Op.DIVIDE, squares, builder.add(Op.ADD, count, 1))
    centered = builder.add(Op.SUBTRACT, vector, mean)
    scaled = builder.add(Op.DIVIDE, centered, builder.activate(Activation.SQRT, variance))
    return builder.clip(scaled, -LIMIT, LIMIT)


def _previous_action(builder: _Builder, branches: tuple[int, ...]) -> list[str]:
    previous = builder.input("prev_action", len(branches)) if branches else ""
    return [
        builder.add(Op.ONE_HOT, builder.columns(previous, index, index + 1), pool=(size,))
        for index, size in enumerate(branches)
    ]


def _lstm(builder: _Builder, parts: list[str], c: Memory, h: Memory) -> str:
    joined, gates = builder.join([*parts, h.input]), {}
    kernels, biases = (
        np.split(builder.value(f"trunk/lstm/{part}"), 4, axis=-1) for part in ("kernel", "bias")
    )
    for gate, kernel, bias in zip("ijfo", kernels, biases):
        names = f"kernel_{gate}", f"bias_{gate}"
        product = builder.product(joined, kernel, bias + FORGET_BIAS * (gate == "f"), names)
        gates[gate] = builder.activate(Activation.TANH if gate == "j" else Activation.SIGMOID, product)
    kept, written = (
        builder.add(Op.MULTIPLY, gates["f"], c.input),
        builder.add(Op.MULTIPLY, gates["i"], gates["j"]),
    )
    state = builder.add(Op.ADD, kept, written, name=c.output)
    return builder.add(Op.MULTIPLY, gates["o"], builder.activate(Activation.TANH, state), name=h.output)


def _gru(builder: _Builder, parts: list[str], first: Memory, second: Memory) -> str:
    """Unity insists on two memories but does not look inside, so each holds half of the state."""
    rows, units = builder.value("trunk/gru/candidate/kernel").shape
    # The halves are joined behind the input: Unity's check throws if a concatenation starts with a memory.
    joined = builder.join([*parts, first.input, second.input])
    state, gates = builder.columns(joined, rows - units, rows), builder.dense(joined, "trunk/gru/gates")
    reset, keep = (
        builder.activate(Activation.SIGMOID, builder.columns(gates, i, i + units)) for i in (0, units)
    )
    faded = builder.join([*parts, builder.add(Op.MULTIPLY, reset, state)])
    candidate = builder.activate(Activation.TANH, builder.dense(faded, "trunk/gru/candidate"))
    change = builder.add(Op.MULTIPLY, keep, builder.add(Op.SUBTRACT, state, candidate))
    output = builder.add(Op.ADD, candidate, change)
    builder.columns(output, 0, units // 2, first.output)
    builder.columns(output, units // 2, units, second.output)
    return output


def _log_probs(builder: _Builder, features: str, branches: tuple[int, ...]) -> str:
    masks, parts = builder.input("action_masks", sum(branches)), []
    for index, (size, end) in enumerate(zip(branches, accumulate(branches))):
        probabilities = builder.activate(Activation.SOFTMAX, builder.dense(features, f"logits_{index}"))
        padded = builder.add(Op.ADD, probabilities, MASK_EPSILON)
        allowed = builder.add(Op.MULTIPLY, padded, builder.columns(masks, end - size, end))
        # The sum goes into every column: Barracuda 0.6 broadcasts [B, 1, 1, 1] wrongly when B is above 1.
        total = builder.product(allowed, np.ones((size, size)), None, (f"ones_{index}", f"zeros_{index}"))
        share = builder.add(Op.ADD, builder.add(Op.DIVIDE, allowed, total), MASK_EPSILON)
        parts.append(builder.activate(Activation.LOG, share))
    return builder.join(parts)


def _sample(builder: _Builder, features: str, size: int, squashed: bool, deterministic: bool) -> str:
    sample = builder.dense(features, "mean")
    if not deterministic:  # Unity feeds the noise, since Barracuda 3.0 biases its own.
        log_std = builder.dense(features, "log_std") if squashed else builder.variable("log_std")
        deviation = builder.activate(Activation.EXP, builder.clip(log_std, *LOG_STD_RANGE))
        sample = builder.add(
            Op.ADD, sample, builder.add(Op.MULTIPLY, builder.input("epsilon", size), deviation)
        )
    if squashed:
        return builder.activate(Activation.TANH, sample)
    return builder.add(Op.DIVIDE, builder.clip(sample, -ACTION_LIMIT, ACTION_LIMIT), ACTION_LIMIT)
