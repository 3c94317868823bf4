"""The families by name."""

from mlagents_tf.core.types import PolicySpec
from mlagents_tf.families.base import Family
from mlagents_tf.families.tensorflow import TensorFlowFamily
from mlagents_tf.families.torch import TorchFamily

_FAMILIES: dict[str, Family] = {"tensorflow": TensorFlowFamily(), "torch": TorchFamily()}


def family_of(spec: PolicySpec) -> Family:
    return _FAMILIES[spec.family]


def torch_if(switch: bool) -> Family:
    """For the parts of a family that a switch of `Numerics` can take from the other."""
    return _FAMILIES["torch" if switch else "tensorflow"]
