"""Which Unity packages run a model, and why the others do not."""

import json
from pathlib import Path
from typing import Any

from mlagents_tf.export.unity import loader_rules, nn_rules, runtime_rules
from mlagents_tf.export.unity.findings import Finding
from mlagents_tf.export.unity.packages import EVERY, FROM_2, PACKAGES
from mlagents_tf.formats.barracuda.records import NnModel
from mlagents_tf.formats.onnx.model import Model, Port, not_a_model, read_model


def check(model: Model) -> list[Finding]:
    rules = loader_rules.RULES + runtime_rules.RULES
    return list(dict.fromkeys(finding for rule in rules for finding in rule(model)))


def check_nn(model: NnModel) -> list[Finding]:
    return list(dict.fromkeys(finding for rule in nn_rules.RULES for finding in rule(model)))


def _verdicts(findings: list[Finding], of_version: tuple[str, ...]) -> dict[str, Any]:
    """Leaves out silent failures on packages other than `of_version`, which refuse the model anyway."""
    reasons = {name: [found.reason for found in findings if name in found.packages] for name in PACKAGES}
    silent = [found.reason for found in findings if found.silent and set(found.packages) & set(of_version)]
    return {
        "runs_on": [name for name in PACKAGES if not reasons[name]],
        "fails_on": {name: reasons[name] for name in PACKAGES if reasons[name]},
        "silent_failures": silent,
        "cautions": [found.reason for found in findings if not found.packages],
    }


def describe_nn(model: NnModel) -> dict[str, Any]:
    return {
        "kind": "model",
        "version": model.integer("version_number"),
        "inputs": {name: {"type": "float32", "shape": list(shape)} for name, shape in model.inputs.items()},
        **_verdicts(check_nn(model), EVERY),
    }


def _describe_ports(ports: dict[str, Port]) -> dict[str, Any]:
    return {port.tensor: {"type": port.dtype, "shape": list(port.shape)} for port in ports.values()}


def signature(model: Model) -> dict[str, Any]:
    """What a program that runs the model must know."""
    return {
        "opset": max((o.version for o in model.proto.opset_import if o.domain in ("", "ai.onnx")), default=0),
        "inputs": _describe_ports(model.inputs),
        "outputs": _describe_ports(model.outputs),
        "constants": {name: value.tolist() for name, value in model.constants.items()},
        "ops": sorted({node.op_type for node in model.nodes}),
    }


def describe_model(model: Model) -> dict[str, Any]:
    return {
        "kind": "model",
        "producer": model.proto.producer_name,
        "version": model.version,
        "memory_size": model.memory_size,
        "continuous": model.continuous,
        "branches": None if model.version == 2 and model.discrete_sizes else list(model.discrete_sizes),
        **signature(model),
        **_verdicts(check(model), FROM_2 if model.version == 3 else EVERY),
    }


def describe_model_file(path: Path) -> dict[str, Any]:
    model = read_model(path)
    try:
        return json.loads(json.dumps(describe_model(model), allow_nan=False))
    except (TypeError, ValueError, IndexError) as error:  # Names that are not text, nodes without inputs.
        raise not_a_model(path) from error
