"""Writes a policy for Unity. A model is checked before it replaces anything."""

import os
from pathlib import Path

import numpy as np
import onnx

from mlagents_tf.core.errors import ExportError, describe_error
from mlagents_tf.core.files import write_bytes
from mlagents_tf.core.types import SavedPolicy
from mlagents_tf.export.onnx.graph import build_model
from mlagents_tf.export.onnx.verify import verify
from mlagents_tf.export.unity.checker import check
from mlagents_tf.export.unity.targets import Target, default_target, target_for
from mlagents_tf.formats.onnx.model import Model


def export_onnx(
    policy: SavedPolicy,
    path: str | os.PathLike[str],
    *,
    unity: str | None = None,
    deterministic: bool = False,
) -> Model:
    """The public `export_onnx` describes the arguments and the errors."""
    if unity is None:
        target = default_target(policy.spec, policy.unity_package, warn=True)
    else:
        target = target_for(policy.spec, str(unity))
    try:
        model = checked_model(policy, target, deterministic)
        write_bytes(Path(path), model.proto.SerializeToString())
    except (ExportError, OSError) as error:
        raise ExportError(f"{path} was not written. {describe_error(error)}") from error
    return model


def try_export(policy: SavedPolicy) -> Model:
    """Returns or raises what `export_onnx` would by default, and neither writes nor logs."""
    return checked_model(
        policy, default_target(policy.spec, policy.unity_package, warn=False), deterministic=False
    )


def checked_model(policy: SavedPolicy, target: Target, deterministic: bool) -> Model:
    for name, value in policy.weights.items():
        if name.startswith(("policy/", "lstm_policy/", "running_")) and not np.isfinite(value).all():
            raise ExportError(f"The policy's {name} is not finite. Export an earlier checkpoint.")
    try:
        model = Model(build_model(policy, target.version, deterministic, target.is_for_barracuda))
        onnx.checker.check_model(model.proto)
    except (ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        raise ExportError(f"The conversion to ONNX failed: {error}") from error
    faults = [found for found in check(model) if set(found.packages) & set(target.packages)]
    if faults:
        raise ExportError("Unity could not run the model. " + " ".join(found.reason for found in faults))
    verify(model, policy)
    return model
