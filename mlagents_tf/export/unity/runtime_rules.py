"""What Barracuda and Sentis import, and what they import but compute wrongly."""

import math

import onnx
from onnx import numpy_helper

from mlagents_tf.export.unity.findings import Finding, Findings
from mlagents_tf.export.unity.packages import BARRACUDA, BEFORE_2, PACKAGES, SENTIS
from mlagents_tf.formats.onnx.model import TO_CHANNELS_FIRST, TO_CHANNELS_LAST, Model, attribute

_OLDEST = ("0.15", "1.0")
_BEFORE_BARRACUDA_3 = (*BEFORE_2, "2.0")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_LARGEST_INT32 = 2**31 - 1
_IGNORED_ATTRIBUTES: dict[str, dict[str, object]] = {
    "Gemm": {"alpha": 1.0, "beta": 1.0},
    "Flatten": {"axis": 1},
    "OneHot": {"axis": -1},
    "MaxPool": {"ceil_mode": 0, "dilations": [1, 1], "storage_order": 0},
    "AveragePool": {"ceil_mode": 0, "count_include_pad": 0},
    "LSTM": {"direction": b"forward", "clip": None, "input_forget": 0},
}
"""The only value that Barracuda computes for each attribute, whatever the file says."""


def known_ops(model: Model) -> Findings:
    for op in sorted({node.op_type for node in model.nodes}):
        if lacking := tuple(name for name, package in PACKAGES.items() if op not in package.ops):
            yield Finding(lacking, f"The runtime cannot import the op {op}.")


def attributes(model: Model) -> Findings:
    for node in model.nodes:
        for name, only in _IGNORED_ATTRIBUTES.get(node.op_type, {}).items():
            if (value := attribute(node, name, only)) != only:
                yield Finding(BARRACUDA, f"Barracuda ignores {name}={value} on {node.op_type}.", True)
    for node in model.nodes_of("Split"):
        if attribute(node, "split") is None:
            yield Finding(BARRACUDA, "Split has no `split` attribute; use Slice.")
    for node in model.nodes_of("Squeeze", "Unsqueeze", "ReduceSum"):
        if len(node.input) > 1:
            reason = f"{node.op_type} takes its axes as an input; export at opset 9."
            yield Finding(_BEFORE_BARRACUDA_3, reason, node.op_type == "ReduceSum")


def dense_layers(model: Model) -> Findings:
    for node in model.nodes_of("Gemm", "MatMul"):
        is_gemm = node.op_type == "Gemm"
        if len(node.input) < 2 or not model.constant_tensor(node.input[1]):
            yield Finding(BARRACUDA if is_gemm else _OLDEST, f"{node.op_type} needs constant weights.")
            continue
        if is_gemm and attribute(node, "transA", 0):
            yield Finding(_BEFORE_BARRACUDA_3, "Barracuda ignores transA on Gemm.", True)
        if is_gemm and not any(node.input[2:]):
            yield Finding(("2.3",), "Gemm has no bias.")
        for feeder in model.first_input_chain(node.input[0]):
            if feeder.op_type == "Slice" or (feeder.op_type == "Concat" and len(feeder.input) > 1):
                reason = f"{feeder.op_type} feeds a dense layer, whose weights the importer then rearranges."
                yield Finding(_OLDEST, reason, True)
            if feeder.op_type not in ("Reshape", "Identity", "Concat"):
                break


def oldest_barracuda(model: Model) -> Findings:
    """Limits of Barracuda 0.6 and 1.0 that later releases lifted."""
    # The importer skips the nodes between `recurrent_in` and an LSTM node.
    skipped = model.upstream(*(name for node in model.nodes_of("LSTM") for name in node.input[5:7]))
    for node in model.nodes_of("Slice"):
        if skipped.isdisjoint(node.output) and max(attribute(node, "ends") or [0]) > _LARGEST_INT32:
            yield Finding(_OLDEST, "A Slice has an open end.")
    for node in model.nodes_of(*_ARITHMETIC):
        for constant in filter(None, map(model.constant_tensor, node.input)):
            if len(constant.dims) == 2 and constant.dims[0] == 1 < constant.dims[1]:
                yield Finding(_OLDEST, f"{node.op_type} has a [1, n] constant; it must have rank 1.")
    if model.nodes_of("LSTM") and model.nodes_of("OneHot"):
        yield Finding(("0.15",), "An LSTM that reads a OneHot gives wrong numbers.", True)


def images(model: Model) -> Findings:
    cameras = {port.tensor for port in model.inputs.values() if len(port.shape) == 4}
    if not cameras:
        return
    for node in model.nodes_of("Transpose"):
        order = attribute(node, "perm")
        if order == TO_CHANNELS_FIRST and cameras.intersection(node.input):
            reason = f"{node.input[0]} is channels-last; Unity feeds [batch, channels, height, width]."
            yield Finding(_OLDEST + SENTIS, reason, True)
        elif order == TO_CHANNELS_LAST and model.memory_size > 0:
            yield Finding(BARRACUDA, "A Transpose to channels-last makes Barracuda lose the memory.", True)
        elif order == TO_CHANNELS_LAST:
            yield Finding((), "A Transpose to channels-last makes Barracuda guess the graph's layout.", True)
    if any(cameras & model.upstream(*node.input) for node in model.nodes_of("Flatten")):
        yield Finding(("2.0",), "Flatten on an image gives wrong numbers; use Reshape.", True)


def column_broadcasts(model: Model) -> Findings:
    """Barracuda 0.6 combines [B, n] with [B, 1] correctly only when B is 1."""
    for node in model.nodes_of(*_ARITHMETIC):
        shapes = [model.shape_of(name) for name in node.input if not model.constant_tensor(name)]
        widths = {shape[1] for shape in shapes if len(shape) == 2 and isinstance(shape[1], int)}
        if 1 in widths and len(widths) > 1:
            reason = (
                f"{node.op_type} broadcasts a [batch, 1] tensor, which gives wrong numbers when several "
                "agents decide together. In a mask's sum, it lets forbidden actions through."
            )
            yield Finding(("0.15",), reason, True)


def normalizer_before_lstm(model: Model) -> Findings:
    """Barracuda 1.3 cannot import a normalizer that is wider than the LSTM node which it feeds."""
    if model.proto.producer_name == "tf2onnx":  # Barracuda gives these files to its older importer.
        return
    layers = {name for node in model.nodes_of("Gemm", "MatMul", "Conv") for name in node.output}
    for lstm in model.nodes_of("LSTM"):
        units, encoder = attribute(lstm, "hidden_size", 0), model.upstream(lstm.input[0])
        for node in model.nodes_of(*_ARITHMETIC):
            # Only arithmetic on the observation itself counts, not a layer's bias.
            if node.output[0] not in encoder or layers & model.upstream(*node.input):
                continue
            for constant in filter(None, map(model.constant_tensor, node.input)):
                if (width := math.prod(constant.dims)) > units:
                    reason = (
                        f"A normalizer of {width} values comes before an LSTM of {units} units, which fails "
                        "the import; write it as a diagonal Gemm."
                    )
                    yield Finding(("1.9",), reason)


def merged_outputs(model: Model) -> Findings:
    """Sentis drops nodes that only copy, merges equal nodes, and then loses track of one of two outputs."""
    outputs_by_scores: dict[str, list[str]] = {}
    concatenated = set()
    for name, port in model.outputs.items():
        for node in model.first_input_chain(port.tensor):
            if node.op_type == "Concat" and len(node.input) == 1:
                concatenated.add(name)
            elif node.op_type != "Identity":
                if node.op_type == "ArgMax":
                    outputs_by_scores.setdefault(node.input[0], []).append(name)
                break
    for names in outputs_by_scores.values():
        if len(names) > 1 and concatenated.intersection(names):
            reason = "are the same ArgMax behind a Concat of one input, which fails the import."
            yield Finding(SENTIS, f"{' and '.join(names)} {reason}")


def _skips_first_value(model: Model, node: onnx.NodeProto) -> bool:
    if node.op_type != "Slice":
        return False
    starts = model.constant_tensor(node.input[1]) if len(node.input) > 1 else None  # An input from opset 10.
    return any(numpy_helper.to_array(starts) if starts else attribute(node, "starts", ()))


def biased_noise(model: Model) -> Findings:
    """Only a caution: the model runs, and Unity's own trainers write such models."""
    if model.version == 2 and model.memory_size:  # The packages with Barracuda 3.0 refuse it anyway.
        return
    noises = {node.output[0] for node in model.nodes_of("RandomNormal", "RandomNormalLike")}
    if any(noises.intersection(node.input) and not _skips_first_value(model, node) for node in model.nodes):
        reason = (
            "On Barracuda 3.0 (package 2.3), the first value of the random noise is biased, and with it the "
            "first agent's first continuous action. Draw a spare value and drop it."
        )
        yield Finding((), reason)


RULES = (
    known_ops,
    attributes,
    dense_layers,
    oldest_barracuda,
    images,
    column_broadcasts,
    normalizer_before_lstm,
    merged_outputs,
    biased_noise,
)
