"""Writes a policy as `.nn`, the only model that packages before 0.15 load."""

import os
from pathlib import Path

from mlagents_tf.core.errors import ExportError, InputError, describe_error
from mlagents_tf.core.files import write_bytes
from mlagents_tf.core.types import PolicySpec, SavedPolicy
from mlagents_tf.export.nn.graph import build_nn
from mlagents_tf.export.unity.checker import check_nn
from mlagents_tf.export.unity.packages import BEFORE_2, SENTIS, find_package, loads_only_nn
from mlagents_tf.formats.barracuda.records import NnModel, to_bytes
from mlagents_tf.formats.side_by_side import disagreement


def export_nn(
    policy: SavedPolicy,
    path: str | os.PathLike[str],
    *,
    unity: str | None = None,
    deterministic: bool = False,
) -> NnModel:
    """Write `policy` as a Barracuda `.nn` model, and return what was written.

    The arguments and errors are those of `export_onnx`, but one file serves every package that loads it.
    """
    if reason := why_not_nn(policy.spec):
        raise InputError(f"A .nn file cannot hold this policy: {reason}.")
    package = None if unity is None or loads_only_nn(unity) else find_package(unity).name
    if package in SENTIS or (package and package not in BEFORE_2 and policy.spec.memory_size):
        what = "a .nn file" if package in SENTIS else "a .nn file with a memory"
        raise InputError(f"Package {unity} cannot load {what}. Give --out a name that ends in .onnx.")
    model = build_nn(policy, deterministic)
    faults = [found.reason for found in check_nn(model) if set(found.packages) & set(BEFORE_2)]
    if reason := " ".join(faults) or disagreement(model, policy, has_noise=not deterministic):
        raise ExportError(f"{path} was not written: {reason.rstrip('.')}.")
    try:
        write_bytes(Path(path), to_bytes(model))
    except OSError as error:
        raise ExportError(f"{path} was not written. {describe_error(error)}") from error
    return model


def why_not_nn(spec: PolicySpec) -> str | None:
    """With the remedy. None if `.nn` can hold the network."""
    remedy = "Export it as ONNX, for package {} or later"
    if spec.behavior.continuous and spec.behavior.branches:
        return f"it has both continuous and discrete actions. {remedy.format('1.7')}"
    if spec.family != "tensorflow":
        return f"it has the PyTorch build's network. {remedy.format('0.15')}"
    if spec.is_before_0_4:
        return f"it has a network from before ML-Agents 0.4. {remedy.format('0.15')}"
    if spec.memory_size % 2:
        return f"Unity splits a memory into equal halves, and its GRU's is odd. {remedy.format('2.0')}"
    return None
