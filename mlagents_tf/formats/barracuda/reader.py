"""Reads the policy in a `.nn` file."""

import logging
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.formats.barracuda.records import Activation, Layer, NnModel, Op, read_nn
from mlagents_tf.formats.barracuda.wiring import lost_additions, lost_slices, with_additions
from mlagents_tf.formats.source import Source
from mlagents_tf.formats.tracing.nodes import Record
from mlagents_tf.formats.tracing.policy import input_record, trace_policy

_WORDS: dict[int, str] = {op: op.name.lower().replace("_", " ") for op in Op}
_WORDS |= {Op.FLATTEN: "copy", Op.RESHAPE: "copy"}
_ACTIVATION_WORDS: dict[int, str] = {each: each.name.lower() for each in Activation}
_ACTIVATION_WORDS[Activation.IDENTITY] = "copy"

logger = logging.getLogger(__name__)


def read_nn_policy(path: Path) -> Source:
    model = read_nn(path)
    mended = replace(model, layers=tuple(new for layer in model.layers for new in with_additions(layer)))
    layers, constants = {layer.name: layer for layer in mended.layers}, model.constants
    if "action" not in layers:
        raise InputError(f"{path} is not an ML-Agents policy: it has no layer named action.")

    def record_of(name: str) -> Record | None:
        if name in constants:
            return Record("constant", fields={"value": np.squeeze(constants[name])})
        if name in model.inputs:
            shape = model.inputs[name]
            return input_record(name, shape[1:] if "visual" in name else shape[3:])
        if name in layers:
            return _record(layers[name])
        return Record("input") if any(name == memory.input for memory in model.memories) else None

    source = trace_policy(path, "Barracuda .nn", record_of, ["action"])
    _warn_of_wiring(path, model)
    return replace(source, step=model.integer("global_step") or 0, original=_with_slices(mended))


def _record(layer: Layer) -> Record:
    word = _WORDS.get(layer.op, f"type {layer.op}")
    window = (layer.pool, layer.stride, any(layer.pad))
    match layer.op:
        case Op.DENSE | Op.CONVOLUTION:
            kernel, bias = (tensor.values for tensor in layer.tensors)
            kernel = kernel.reshape(len(kernel), kernel.shape[3]) if layer.op == Op.DENSE else kernel
            return Record(word, layer.inputs[:1], {"kernel": kernel, "bias": bias.ravel(), "window": window})
        case Op.MAX_POOL:
            return Record(word, layer.inputs, {"window": window})
        case Op.ACTIVATION:
            return Record(
                _ACTIVATION_WORDS.get(layer.activation, f"activation {layer.activation}"), layer.inputs
            )
        case Op.NORMAL_NOISE:
            return Record("noise" if (layer.alpha, layer.beta) == (1, 0) else "scaled noise")
        case Op.SLICE:
            return Record(word, layer.inputs, {"bounds": (layer.pad[3], layer.pool[3] or sys.maxsize)})
    return Record(word, layer.inputs)


def _with_slices(model: NnModel) -> NnModel:
    """Where slices were lost, `action` becomes what Unity read of it: its first copy of the logits."""
    if not (softmaxes := lost_slices(model)):
        return model
    logits = next(layer.inputs for layer in model.layers if layer.name == softmaxes[0])
    kept = [layer for layer in model.layers if layer.name != "action"]
    return replace(model, layers=(*kept, Layer("action", Op.ACTIVATION, logits)))


def _warn_of_wiring(path: Path, model: NnModel) -> None:
    if layers := lost_additions(model):
        logger.warning(
            "%s is wired wrongly: its converter left out the additions before %s, so in Unity it acted "
            "differently from the policy that was trained. The trained policy was rebuilt from its weights.",
            path,
            ", ".join(layers),
        )
    if lost_slices(model):
        logger.warning(
            "%s is wired wrongly: its converter left out the slices between branches, so its `action` is one "
            "softmax over all of them and differs from the policy that was trained. The trained policy was "
            "rebuilt from its weights.",
            path,
        )
