"""What Unity's packages and Barracuda demand of a `.nn` model."""

import re

from mlagents_tf.export.unity.findings import Finding, Findings
from mlagents_tf.export.unity.packages import BARRACUDA, BARRACUDA_FROM_2, BEFORE_2, SENTIS
from mlagents_tf.formats.barracuda.interpreter import needed_layers
from mlagents_tf.formats.barracuda.records import Activation, NnModel, Op
from mlagents_tf.formats.barracuda.wiring import lost_additions, lost_slices

CONSTANTS = ("version_number", "memory_size", "is_continuous_control", "action_output_shape")
_FED = re.compile(
    r"vector_observation|visual_observation_\d+|action_masks|epsilon|prev_action|sequence_length|recurrent_in"
)


def layers(model: NnModel) -> Findings:
    yield Finding(SENTIS, "Sentis cannot import a .nn file. Export it as ONNX.")
    known = {*model.inputs, *(memory.input for memory in model.memories)}
    for layer in model.layers:
        if missing := [name for name in layer.inputs if name not in known]:
            yield Finding(
                BARRACUDA, f"The layer {layer.name} reads {missing[0]}, which nothing before it gives."
            )
        if layer.op not in set(Op) or layer.activation not in set(Activation):
            yield Finding((), f"The layer {layer.name} is of a kind that no trainer wrote.")
        known |= {layer.name, *(tensor.name for tensor in layer.tensors if layer.op == Op.CONSTANT)}
    if "action" not in model.outputs or "action" not in known:
        yield Finding(BARRACUDA, "There is no output named action.")


def names(model: NnModel) -> Findings:
    for name in CONSTANTS:
        if model.integer(name) is None:
            yield Finding(BARRACUDA, f"The constant {name} is missing.")
    if model.integer("version_number") not in (None, 2):
        yield Finding(BARRACUDA, f"Model version {model.integer('version_number')} is not 2.")
    for name in model.inputs:
        if not _FED.fullmatch(name):
            yield Finding(BARRACUDA, f"Unity has no source for the input {name}.")
    if model.integer("is_continuous_control") == 0 and "action_masks" not in model.inputs:
        yield Finding(BARRACUDA, "There are discrete actions but no input named action_masks.")


def memory(model: NnModel) -> Findings:
    if not model.integer("memory_size"):
        return
    yield Finding(BARRACUDA_FROM_2, "From 2.0, Unity refuses a version 2 model with memory.")
    endings = {each.input[-2:] for each in model.memories} & {each.output[-2:] for each in model.memories}
    if not {"_c", "_h"} <= endings or len({each.shape for each in model.memories}) > 1:
        yield Finding(BEFORE_2, "Unity needs equally wide memories whose names end in _c and _h.")
    fed_back = {each.input for each in model.memories}
    for layer in model.layers:
        if layer.op == Op.CONCATENATE and fed_back.intersection(layer.inputs[:1]):
            yield Finding(BEFORE_2, f"The layer {layer.name} starts with a memory, so Unity's check throws.")


def barracuda_faults(model: NnModel) -> Findings:
    ops = {layer.name: layer.op for layer in model.layers}
    for layer in needed_layers(model):
        read = [ops.get(name) for name in layer.inputs]
        if layer.op == Op.CONCATENATE and Op.FLATTEN in read and _flattens_image(model, layer.inputs):
            yield Finding(("1.0",), f"Barracuda 1.0 discards the flatten before {layer.name}, and throws.")
        if layer.op == Op.DIVIDE and Op.SUM in read:
            reason = "Barracuda 0.6 divides by a sum wrongly when several agents decide together."
            yield Finding(("0.15",), reason, silent=True)


def _flattens_image(model: NnModel, names: tuple[str, ...]) -> bool:
    """The trainers also flatten a cell's input, which is flat already."""
    by_name = {layer.name: layer for layer in model.layers}
    flattened = [
        x
        for name in names
        if name in by_name and by_name[name].op == Op.FLATTEN
        for x in by_name[name].inputs
    ]
    maps = (Activation.ELU, Activation.RELU)
    return any(x.startswith("visual") or (x in by_name and by_name[x].activation in maps) for x in flattened)


def wiring(model: NnModel) -> Findings:
    if names := lost_additions(model):
        reason = (
            f"The additions before {', '.join(names)} are missing, so it does not act as it was trained to."
        )
        yield Finding(BARRACUDA, reason, silent=True)
    if lost_slices(model):
        yield Finding((), "The slices between branches are missing. Unity makes up for it by renormalising.")


RULES = (layers, names, memory, barracuda_faults, wiring)
