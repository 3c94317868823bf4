"""What the ML-Agents package demands of a model's names, types, constants and memory."""

import re

from mlagents_tf.export.unity.findings import Finding, Findings
from mlagents_tf.export.unity.packages import BARRACUDA, BARRACUDA_FROM_2, BEFORE_2, EVERY, FROM_2, SENTIS
from mlagents_tf.formats.onnx.model import Model

_OLD_CONSTANTS = ("is_continuous_control", "action_output_shape")
_FED_INPUTS = ("action_masks", "epsilon", "prev_action", "sequence_length", "recurrent_in")
_NEW_ACTIONS = ("continuous_actions", "discrete_actions")


def _constant(model: Model, name: str, packages: tuple[str, ...]) -> Findings:
    if name not in model.constants:
        yield Finding(packages, f"The constant {name} is missing.")
        return
    if name not in model.outputs:
        dropping = tuple(package for package in packages if package != "0.15")
        yield Finding(dropping, f"The constant {name} is not a graph output, so the importer drops it.")
    expected = "int" if name in _OLD_CONSTANTS else "float"
    if not (dtype := model.constants[name].dtype.name).startswith(expected):
        strict = tuple(package for package in packages if package in SENTIS)
        if strict:
            yield Finding(strict, f"The constant {name} is {dtype}; Sentis needs {expected}32.")


def version(model: Model) -> Findings:
    yield from _constant(model, "version_number", EVERY)
    yield from _constant(model, "memory_size", EVERY)
    if model.memory_size < 0:
        yield Finding(EVERY, f"memory_size is {model.memory_size}.")
    if model.version == 3:
        yield Finding(BEFORE_2, "Model version 3 needs package 2.0 or later.")
    elif model.version == 2 and model.memory_size:
        yield Finding(FROM_2, "From 2.0, Unity refuses a version 2 model with memory.")
    elif model.version != 2 and "version_number" in model.constants:
        yield Finding(EVERY, f"Model version {model.version} is neither 2 nor 3.")


def names(model: Model) -> Findings:
    if any(port.tensor.endswith(":0") for port in (*model.inputs.values(), *model.outputs.values())):
        stripped = model.proto.producer_name == "tf2onnx"
        yield Finding(SENTIS if stripped else EVERY, "Input or output names end in `:0`.")
    for name, port in model.inputs.items():
        if re.fullmatch(r"obs_\d+", name):
            if model.version == 2:
                packages = ("0.15", "1.0") if len(port.shape) == 3 else EVERY
                yield Finding(packages, f"In model version 2, Unity has no source for the input {name}.")
        elif re.fullmatch(r"vector_observation|visual_observation_\d+", name):
            if model.version == 3:
                yield Finding(FROM_2, f"Model version 3 names its observations obs_0, obs_1, not {name}.")
        elif name not in _FED_INPUTS:
            yield Finding(EVERY, f"Unity has no source for the input {name}.")


def actions(model: Model) -> Findings:
    new_names = [name for name in _NEW_ACTIONS if name in model.outputs]
    reads_old_names = ("0.15", "1.0") if new_names else EVERY
    if "action" in model.outputs:
        for name in _OLD_CONSTANTS:
            yield from _constant(model, name, reads_old_names)
    elif not new_names:
        yield Finding(EVERY, "There is no output named action, continuous_actions or discrete_actions.")
    elif model.version == 2:
        yield Finding(reads_old_names, "Before 1.7, Unity reads only the output named action.")
    for name in new_names:
        yield from _constant(model, f"{name[:-1]}_output_shape", ("1.9", *FROM_2))
        if model.version == 3 and f"deterministic_{name}" not in model.outputs:
            yield Finding((), f"Deterministic inference needs an output named deterministic_{name}.")
    if model.discrete_sizes and "action_masks" not in model.inputs:
        yield Finding(EVERY, "There are discrete actions but no input named action_masks.")


def sentis_types(model: Model) -> Findings:
    for name, port in model.inputs.items():
        if name in ("prev_action", "sequence_length"):
            yield Finding(SENTIS, f"Sentis cannot feed {name}.")
        elif port.dtype != "float32":
            yield Finding(SENTIS, f"The input {name} is {port.dtype}; Sentis feeds float32.")
        elif port.shape and isinstance(port.shape[0], int):
            yield Finding(SENTIS, f"The batch size of {name} is fixed at {port.shape[0]}.")
    indices = model.outputs.get("discrete_actions")
    if model.version == 3 and indices and not indices.dtype.startswith("int"):
        yield Finding(SENTIS, f"discrete_actions is {indices.dtype}; Sentis needs integer indices.")
    for action in _NEW_ACTIONS:
        if action not in model.outputs and (alike := [name for name in model.outputs if action in name]):
            yield Finding(SENTIS, f"Sentis takes the output {alike[0]} as a sign that {action} exists.")


def memory(model: Model) -> Findings:
    if model.memory_size <= 0:
        return
    if "recurrent_in" not in model.inputs or "recurrent_out" not in model.outputs:
        yield Finding(EVERY, "memory_size is above 0, but recurrent_in or recurrent_out is missing.")
        return
    if model.version == 2:
        states = [name for node in model.nodes_of("LSTM") for name in node.input[5:7]]
        if model.inputs["recurrent_in"].tensor not in model.upstream(*states):
            yield Finding(BEFORE_2, "Before 2.0, Unity feeds a memory back only to an LSTM node.")
        return
    if model.proto.producer_name == "tf2onnx":
        yield Finding(
            BARRACUDA_FROM_2, "Barracuda sends a recurrent file whose producer is tf2onnx to an old importer."
        )
    for name in ("recurrent_in", "recurrent_out"):
        shape = model.shape_of(name)
        if len(shape) == 2:
            yield Finding(FROM_2, f"{name} has rank 2, not [batch, 1, size]: the memory is lost.", True)
        elif shape and isinstance(shape[-1], int) and shape[-1] != model.memory_size:
            yield Finding(
                FROM_2, f"{name} is {shape[-1]} wide, but memory_size is {model.memory_size}.", True
            )


def entity_sensors(model: Model) -> Findings:
    for name, port in model.inputs.items():
        if name.startswith("obs_") and len(port.shape) == 3:
            if model.unscrambles(name):
                yield Finding(
                    SENTIS, f"{name} is reordered as Barracuda needs, which scrambles it on Sentis.", True
                )
            else:
                yield Finding(BARRACUDA, f"{name} arrives scrambled, and no Transpose mends it.", True)


RULES = (version, names, actions, sentis_types, memory, entity_sensors)
