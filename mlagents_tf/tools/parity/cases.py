"""A recorded case on disk, and how a result is judged against it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from mlagents_tf.config.load import load_config
from mlagents_tf.config.schema import BehaviorSettings, GAILSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.hdf5 import create_hdf5
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.data.columns import Columns

VARIABLE_TOLERANCE, TOLERANCE = 1e-5, 1e-4
TORCH_CHECKPOINT = "checkpoint.pt"
_GOAL = 1
"""The wire's observation type."""


@dataclass(frozen=True)
class Case:
    folder: Path
    behavior: BehaviorSpec
    settings: BehaviorSettings
    inputs: Columns
    """By path in `inputs.h5`."""
    is_torch: bool = False


def read_case(folder: Path) -> Case:
    is_torch = (folder / TORCH_CHECKPOINT).exists()
    for part in ("config.yaml", "behavior.json", "inputs.h5", TORCH_CHECKPOINT if is_torch else "checkpoint"):
        if not (folder / part).exists():
            raise InputError(f"{folder} has no {part}. Give the folder of one recorded case.")
    name, behavior = _read_behavior(folder / "behavior.json")
    home = folder.resolve()
    config = load_config(home / "config.yaml", overrides=["numerics=torch"] if is_torch else [])
    settings = _with_own_demonstrations(config.for_behavior(name), home)
    return Case(folder, behavior, settings, read_datasets(folder / "inputs.h5"), is_torch)


def _read_behavior(path: Path) -> tuple[str, BehaviorSpec]:
    try:
        described = json.loads(path.read_bytes())
        behavior = _torch_behavior(described) if "sensors" in described else _legacy_behavior(described)
        sizes = sum((each.shape for each in behavior.sensors), (behavior.continuous, *behavior.branches))
        if not all(isinstance(size, int) and size >= 0 for size in sizes):
            raise ValueError("a size is not a whole number")
        return described["name"], behavior
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} does not describe a behavior ({error!r}). Copy the case again.") from error


def _legacy_behavior(described: dict[str, Any]) -> BehaviorSpec:
    shapes: list[tuple[int, ...]] = [
        (each["height"], each["width"], each["channels"]) for each in described["cameras"]
    ]
    shapes += [(size,)] if (size := described["vector_observation_size"]) else []
    sensors, sizes = tuple(map(SensorSpec, shapes)), tuple(described["action_sizes"])
    kinds = {"continuous": BehaviorSpec(sensors, sizes[0]), "discrete": BehaviorSpec(sensors, 0, sizes)}
    return kinds[described["action_type"]]


def _torch_behavior(described: dict[str, Any]) -> BehaviorSpec:
    sensors = []
    for each in described["sensors"]:
        shape = tuple(each["shape"])
        channels_last = (*shape[1:], shape[0]) if len(shape) == 3 else shape
        sensors.append(SensorSpec(channels_last, each["name"], is_goal=each["observation_type"] == _GOAL))
    return BehaviorSpec(
        tuple(sensors), described["continuous_actions"], tuple(described["discrete_branches"])
    )


def _with_own_demonstrations(settings: BehaviorSettings, folder: Path) -> BehaviorSettings:
    """Every case names its file alike, and a config prefers the one in the working folder."""
    signals, cloning = dict(settings.reward_signals), settings.behavioral_cloning
    if isinstance(gail := signals.get("gail"), GAILSettings):
        signals["gail"] = replace(gail, demo_path=str(folder / gail.demo_path))
    if cloning:
        cloning = replace(cloning, demo_path=str(folder / cloning.demo_path))
    return replace(settings, reward_signals=signals, behavioral_cloning=cloning)


def read_datasets(path: Path) -> Columns:
    datasets: Columns = {}

    def collect(name: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Dataset):
            datasets[name] = np.asarray(node[()])

    try:
        with h5py.File(path, "r") as file:
            file.visititems(collect)
    except OSError as error:
        raise InputError(f"{path} is missing or is not a whole HDF5 file. Copy the case again.") from error
    if not datasets:
        raise InputError(f"{path} holds no dataset. Copy the case again.")
    return datasets


def write_datasets(path: Path, datasets: Columns) -> None:
    with create_hdf5(path) as file:
        for name, values in datasets.items():
            file[name] = values


class Difference(NamedTuple):
    name: str
    excess: float
    """The largest error as a multiple of the tolerance; infinite for a missing or misshapen dataset."""


def differences(result: Columns, expected: Columns) -> list[Difference]:
    """One for each expected dataset, the worst first."""
    found = []
    for name, wanted in expected.items():
        excess = np.inf
        if name in result and np.shape(result[name]) == wanted.shape:
            tolerance = VARIABLE_TOLERANCE if name.startswith("variables/") else TOLERANCE
            errors = np.abs(result[name] - wanted.astype(np.float64)) / (tolerance * (1 + np.abs(wanted)))
            excess = np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max(initial=0)
        found.append(Difference(name, float(excess)))
    return sorted(found, key=lambda difference: -difference.excess)
