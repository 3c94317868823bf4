"""A recorded case on disk, and how a result is judged against it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from mlagents_tf.config.load import load_config
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import atomic_path
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.data.columns import Columns

VARIABLE_TOLERANCE, TOLERANCE = 1e-5, 1e-4


@dataclass(frozen=True)
class Case:
    folder: Path
    behavior: BehaviorSpec
    settings: BehaviorSettings
    inputs: Columns
    """By path in `inputs.h5`."""


def read_case(folder: Path) -> Case:
    for part in ("config.yaml", "behavior.json", "inputs.h5", "checkpoint"):
        if not (folder / part).exists():
            raise InputError(f"{folder} has no {part}. Give the folder of one recorded case.")
    path = folder / "behavior.json"
    try:
        described = json.loads(path.read_bytes())
        shapes = [(each["height"], each["width"], each["channels"]) for each in described["cameras"]]
        sensors = tuple(SensorSpec(shape) for shape in (*shapes, (described["vector_observation_size"],)))
        sizes, name = tuple(described["action_sizes"]), described["name"]
        continuous = described["action_type"] == "continuous"
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} does not describe a behavior ({error!r}). Copy the case again.") from error
    behavior = BehaviorSpec(sensors, sizes[0]) if continuous else BehaviorSpec(sensors, 0, sizes)
    settings = load_config(folder / "config.yaml").for_behavior(name)
    return Case(folder, behavior, settings, read_datasets(folder / "inputs.h5"))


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
    return datasets


def write_datasets(path: Path, datasets: Columns) -> None:
    with atomic_path(path) as temporary, h5py.File(temporary, "w") as file:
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
