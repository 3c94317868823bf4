"""Reads a policy from a `.pt` checkpoint of ML-Agents 0.20 to 1.1, or from an ONNX model of its networks."""

import dataclasses
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.formats.onnx.model import Model, read_model
from mlagents_tf.formats.signatures import format_of
from mlagents_tf.formats.torch.archive import read_pt
from mlagents_tf.formats.torch.layouts import (
    POLICY,
    current_layout,
    is_before_0_26,
    joins_vectors,
    networks_in,
    saved_step,
)
from mlagents_tf.formats.torch.onnx_weights import recover
from mlagents_tf.formats.torch.shapes import NetworkShape, infer_shape
from mlagents_tf.formats.torch.source import TorchSource
from mlagents_tf.formats.torch.tracing import NotStockError

logger = logging.getLogger(__name__)


@contextmanager
def _refusing(path: Path, what: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # Weights that are not finite are refused later.
            yield
    except NotStockError as error:
        raise InputError(f"{path} is not a stock ML-Agents policy: {error}.") from error
    except (LookupError, TypeError, ValueError) as error:
        key = error.args[0] if isinstance(error, KeyError) else None
        lack = f": it has no stock {key:.120}" if isinstance(key, str) and "." in key else ""
        raise InputError(f"{path} is not {what}{lack}.") from error


def read_torch_checkpoint(path: Path) -> TorchSource:
    return source_of(path, read_pt(path))


def source_of(path: Path, root: dict[str, Any]) -> TorchSource:
    """`root` is what `read_pt` gave for `path`."""
    trainer = "sac" if "Optimizer:target_network" in root else "poca" if "Optimizer:adam" in root else "ppo"
    with _refusing(path, "a checkpoint of ML-Agents 0.20 to 1.1"):
        modules, saved = current_layout(root), networks_in(root)[POLICY]
        shape = infer_shape(modules[POLICY], trainer)
    source = TorchSource(
        path=path,
        format="PyTorch checkpoint",
        step=int(saved_step(root)),
        modules=modules,
        shape=_squashing_mean(shape, is_before_0_26(saved)),
        joins_vectors=joins_vectors(saved),
    )
    return _with_model_beside(source) or dataclasses.replace(source, sensors=_normalized_vectors(source))


def _squashing_mean(shape: NetworkShape, squashes: bool) -> NetworkShape:
    """From 0.28, SAC's models have a deterministic action, which lacks the tanh (T9). Ours is the same."""
    return dataclasses.replace(shape, spec=dataclasses.replace(shape.spec, squashes_mean=squashes))


def _normalized_vectors(source: TorchSource) -> tuple[SensorSpec, ...] | None:
    """The sensors, if each has a normaliser to tell its size."""
    sensors = [SensorSpec((each.size,)) for each in source.shape.processors.values()]
    if source.joins_vectors or not sensors or source.mismatch(sensors):
        return None
    return source.spec(sensors).behavior.sensors


def _with_model_beside(source: TorchSource) -> TorchSource | None:
    """The official trainer exports a model with each checkpoint. It tells the sensors, as weights cannot."""
    path, folder = source.path, source.path.absolute().parent
    of_run = [each for each in folder.glob("*.onnx") if each.stem.rpartition("-")[0] == folder.name]
    for beside in (path.with_suffix(".onnx"), *sorted(of_run)[-2:], folder.parent / f"{folder.name}.onnx"):
        with suppress(InputError, OSError):
            if format_of(beside) != "onnx":
                continue
            model = read_torch_model(beside, read_model(beside), warns=False)
            shape = _squashing_mean(source.shape, model.shape.spec.squashes_mean)
            result = dataclasses.replace(source, shape=shape, sensors=model.sensors, cameras=model.cameras)
            if model.shape.processors == shape.processors and not (
                model.sensors and result.mismatch(model.sensors)
            ):
                return result
    return None


def read_torch_model(path: Path, model: Model, warns: bool = True) -> TorchSource:
    with _refusing(path, "a model of ML-Agents"):
        policy, sensors, is_joined, has_spread = recover(model)
        shape = infer_shape(policy, "ppo")
    if warns and not has_spread:
        logger.warning("%s is a deterministic model, so its actions get the spread of a new policy.", path)
    likeliest = model.outputs.get("deterministic_continuous_actions")
    squashes_mean = not likeliest or any(
        n.op_type == "Tanh" for n in model.first_input_chain(likeliest.tensor)[:2]
    )
    return TorchSource(
        path=path,
        format="ONNX model",
        sensors=None if is_joined else sensors,
        original=model,
        modules={POLICY: policy},
        shape=_squashing_mean(shape, squashes_mean),
        joins_vectors=is_joined,
        cameras=BehaviorSpec(sensors).cameras,
    )
