"""From the action outputs back to the dense layers that compute them."""

from typing import NamedTuple

import numpy as np

from mlagents_tf.formats.tracing.nodes import Node, NotStockError
from mlagents_tf.networks.distributions import ACTION_LIMIT, LOG_STD_RANGE

_CHOOSING = ("softmax", "multinomial", "argmax")
_MASKING = (
    "concatenate",
    "slice",
    "add",
    "subtract",
    "multiply",
    "divide",
    "sum",
    "log",
    "constant",
    "input",
)


class Heads(NamedTuple):
    layers: list[Node]
    """The dense layers that read the body."""
    weights: dict[str, np.ndarray]
    """By path under `policy/`."""
    squashed: bool = False
    lacks_noise: bool = False
    """The file acts deterministically, so the deviation in `weights` is merely the smallest there is."""
    clips: bool = True


def _adds_up(node: Node) -> bool:
    """A square matrix of ones, with which our exports sum a branch's probabilities."""
    return node.op == "dense" and node.inputs[0].op == "multiply" and bool(np.all(node.kernel == 1))


def _after_heads(action: Node) -> list[Node]:
    """Every node from `action` back to the nearest dense layers, depth first: branches come in order."""
    seen: dict[Node, None] = {}
    pending = [action]
    while pending:
        if (node := pending.pop()) not in seen:
            seen[node] = None
            pending += node.inputs[::-1] if node.op != "dense" or _adds_up(node) else ()
    return [node for node in seen if not _adds_up(node)]


def is_discrete(action: Node) -> bool:
    return any(node.op in _CHOOSING for node in _after_heads(action))


def discrete_heads(action: Node) -> Heads:
    nodes = _after_heads(action)
    for node in nodes:
        if node.op not in ("dense", *_CHOOSING, *_MASKING):
            raise node.refusal("a softmax and the action mask")
        for part in node.operand("softmax").parts if node.op == "softmax" else ():
            part.require("dense", "the dense layer of a branch")
    layers = [node for node in nodes if node.op == "dense"]
    for layer in layers:
        if layer.biases.any():
            raise NotStockError(f"its layer {layer.name} has a bias, which a stock branch's logits lack")
    return Heads(layers, {f"logits_{index}/kernel": layer.kernel for index, layer in enumerate(layers)})


def continuous_heads(action: Node, may_lack_clip: bool) -> Heads:
    if may_lack_clip and action.op in ("add", "dense"):
        return _gaussian(action, 1.0, squashed=False)._replace(clips=False)
    squashed = action.op == "tanh"
    sample, scale = (action.operand("tanh"), 1.0) if squashed else _unclipped(action)
    return _gaussian(sample, scale, squashed)


def _gaussian(sample: Node, scale: float, squashed: bool) -> Heads:
    mean, noise = (sample, None) if sample.op == "dense" else sample.operands("add", "dense")
    weights = {"mean/kernel": mean.kernel * scale, "mean/bias": mean.biases * scale}
    if noise is None:
        least = np.full_like(mean.biases, LOG_STD_RANGE[0])
        fixed = {"log_std/kernel": 0 * mean.kernel, "log_std/bias": least} if squashed else {"log_std": least}
        return Heads([mean], weights | fixed, squashed, lacks_noise=True)
    deviation = None if noise.op == "noise" else noise.operands("multiply", "noise")[1]
    if not squashed:
        log_std = np.zeros_like(mean.biases) + np.log(scale) + (_fixed_log(deviation) if deviation else 0)
        return Heads([mean], weights | {"log_std": log_std})
    clip = (deviation or noise).operand("exp")
    layer = clip.operand("clip").require("dense")
    if clip.bounds != LOG_STD_RANGE:
        raise clip.refusal("a clip to {:g}..{:g}".format(*LOG_STD_RANGE))
    return Heads(
        [mean, layer], weights | {"log_std/kernel": layer.kernel, "log_std/bias": layer.biases}, True
    )


def _unclipped(action: Node) -> tuple[Node, float]:
    """The sample x, and the factor k for which the action is `clip(k * x, -3, 3) / 3`.

    k is 1 for PPO. The cloning trainer of 0.12 and earlier clipped to 1 and did not divide.
    """
    clip, limit = action, 1.0
    if found := action.with_constant("divide"):
        clip, limit = found[0], float(found[1].max())
    elif found := action.with_constant("multiply"):
        clip, limit = found[0], float(1 / found[1].max())
    if clip.op != "clip" or limit <= 0 or not np.allclose(clip.bounds, (-limit, limit)):
        raise clip.refusal("a tanh, or a clip to 3 and a division by 3")
    return clip.operand("clip"), ACTION_LIMIT / clip.bounds[1]


def _fixed_log(deviation: Node) -> np.ndarray:
    """The logarithm of a deviation that is the same in every state: the stored one, if there is one."""
    if deviation.value is None:
        raise deviation.refusal("a constant deviation")
    if deviation.op == "sqrt":  # Up to 0.14, PPO stored the logarithm of the variance.
        return _fixed_log(deviation.inputs[0]) / 2
    if deviation.op != "exp":
        return np.log(deviation.value.astype(np.float64))
    stored = deviation.inputs[0]
    while stored.op in ("maximum", "minimum"):  # The policy clips it again.
        stored = stored.inputs[0]
    return np.asarray(stored.value)
