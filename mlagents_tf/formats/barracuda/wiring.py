"""The two faults of the converters that wrote `.nn` files up to 0.10. The weights in such files are sound."""

from mlagents_tf.formats.barracuda.interpreter import needed_layers
from mlagents_tf.formats.barracuda.records import Activation, Layer, NnModel, Op

_OPERANDS = {Op.ACTIVATION: 1, Op.SUBTRACT: 2, Op.MULTIPLY: 2, Op.DIVIDE: 2, Op.MINIMUM: 2, Op.MAXIMUM: 2}


def with_additions(layer: Layer) -> list[Layer]:
    """`layer`, after the addition that it should read, if the converter passed on both its operands."""
    surplus = len(layer.inputs) - _OPERANDS.get(layer.op, len(layer.inputs))  # type: ignore[call-overload]
    if surplus != 1:
        return [layer]
    # The sum is the normaliser's divisor, `steps + 1`, and everywhere else the first operand.
    start = 1 if layer.op == Op.DIVIDE else 0
    addition = Layer(f"{layer.name}/addition", Op.ADD, layer.inputs[start : start + 2])
    inputs = (*layer.inputs[:start], addition.name, *layer.inputs[start + 2 :])
    return [addition, Layer(layer.name, layer.op, inputs, activation=layer.activation)]


def lost_additions(model: NnModel) -> list[str]:
    """The layers that read an addition's operands in place of their sum."""
    return [layer.name for layer in needed_layers(model) if len(with_additions(layer)) > 1]


def lost_slices(model: NnModel) -> list[str]:
    """The softmax layers that read the logits of all branches in place of one's."""
    layers = {layer.name: layer for layer in needed_layers(model)}
    joins = {name for name, layer in layers.items() if layer.op == Op.CONCATENATE and layer.inputs[1:]}
    return [
        name
        for name, layer in layers.items()
        if (layer.op, layer.activation) == (Op.ACTIVATION, Activation.SOFTMAX) and joins & set(layer.inputs)
    ]
