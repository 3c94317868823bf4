"""The releases of Unity's ML-Agents package, grouped by what their loader and runtime accept."""

import re
from dataclasses import dataclass

from mlagents_tf.core.errors import InputError

_BARRACUDA_0_6 = """Abs Add And AveragePool BatchNormalization Cast Ceil Clip Concat Constant Conv
    ConvTranspose Div Dropout Elu Equal Exp Flatten Floor Gather Gemm GlobalAveragePool GlobalMaxPool Greater
    Identity InstanceNormalization LSTM LeakyRelu Less Log LogSoftmax MatMul Max MaxPool Mean Min Mul
    Multinomial Neg Not OneHot Or PRelu Pad Pow RandomNormal RandomNormalLike RandomUniform RandomUniformLike
    Reciprocal ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize Round Selu Shape
    Sigmoid Slice Softmax Sqrt Squeeze Sub Sum Swish Tanh Transpose Unsqueeze Upsample Xor"""
_BARRACUDA_1_0 = f"{_BARRACUDA_0_6} DepthToSpace Expand ImageScaler LRN SpaceToDepth"
_BARRACUDA_1_3 = f"""{_BARRACUDA_1_0} Acos Acosh ArgMax ArgMin Asin Asinh Atan Atanh ConstantOfShape Cos Cosh
    LessOrEqual NonMaxSuppression NonZero Sin Sinh Softplus Split Tan Tile TopK Where"""
_BARRACUDA_2_0 = f"{_BARRACUDA_1_3} MirrorPad Range Sign"
_BARRACUDA_3_0 = f"{_BARRACUDA_2_0} Erf HardSigmoid RoiAlign ScatterND"
_SENTIS = f"""{_BARRACUDA_3_0.replace("MirrorPad", "")} Bernoulli CastLike Celu Compress CumSum Einsum
    GatherElements GatherND Gelu GreaterOrEqual GridSample HardSwish Hardmax IsInf IsNaN LayerNormalization
    Mod ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare Scatter ScatterElements Shrink Size
    Softsign ThresholdedRelu Trilu"""


@dataclass(frozen=True)
class Package:
    name: str
    """The best-known release of the group."""
    first: tuple[int, int]
    releases: str
    runtime: str
    ops: frozenset[str]


PACKAGES = {
    name: Package(name, first, releases, runtime, frozenset(ops.split()))
    for name, first, releases, runtime, ops in [
        ("0.15", (0, 15), "0.15", "Barracuda 0.6", _BARRACUDA_0_6),
        ("1.0", (1, 0), "1.0 to 1.6", "Barracuda 1.0", _BARRACUDA_1_0),
        ("1.9", (1, 7), "1.7 to 1.9", "Barracuda 1.3", _BARRACUDA_1_3),
        ("2.0", (2, 0), "2.0, 2.1", "Barracuda 2.0", _BARRACUDA_2_0),
        ("2.3", (2, 2), "2.2, 2.3", "Barracuda 3.0", _BARRACUDA_3_0),
        ("3.0", (3, 0), "3.0", "Sentis 2.1", _SENTIS),
        ("4.0", (4, 0), "4.0", "Inference Engine 2.2", _SENTIS),
    ]
}
BEFORE_2 = ("0.15", "1.0", "1.9")
BARRACUDA_FROM_2 = ("2.0", "2.3")
SENTIS = ("3.0", "4.0")
BARRACUDA = BEFORE_2 + BARRACUDA_FROM_2
FROM_2 = BARRACUDA_FROM_2 + SENTIS
EVERY = BEFORE_2 + FROM_2


def version_number(version: str) -> tuple[int, int]:
    """The major and minor number of a package version such as `1.0`, `2.x` or `2.3.0-exp.3`."""
    match = re.fullmatch(r"v?(\d{1,2})(?:\.(?:x|(\d{1,2})(?:[.-][\w.-]+)?))?", version.strip())
    if not match:
        raise InputError(
            f"{version!r} is not a version of the com.unity.ml-agents package. Give the one that Unity's "
            "Package Manager shows, such as 1.0, 2.3 or 3.0, not the editor's."
        )
    return int(match[1]), int(match[2] or 0)


def loads_only_nn(version: str | None) -> bool:
    """Packages before 0.15 cannot import ONNX. False for a version that is unknown."""
    try:
        return version is not None and version_number(version) < PACKAGES["0.15"].first
    except InputError:
        return False


def find_package(version: str) -> Package:
    """The group of a package version."""
    number = version_number(version)
    if number < PACKAGES["0.15"].first:
        raise InputError(
            f"ML-Agents {version} cannot import ONNX, which came with 0.15. It loads a .nn file: "
            "`mlagents-tf export` writes one if --out ends in .nn."
        )
    if number[0] > PACKAGES["4.0"].first[0]:
        raise InputError(
            f"com.unity.ml-agents {version} is not a package that we know; the newest is 4.0. Give the "
            "package's version, not that of the editor or of an ML-Agents release."
        )
    return [package for package in PACKAGES.values() if package.first <= number][-1]
