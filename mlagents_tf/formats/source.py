"""What every reader returns, whatever the file's format and the network's family."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlagents_tf.core.types import PolicySpec, SensorSpec
from mlagents_tf.formats.barracuda.records import NnModel
from mlagents_tf.formats.legacy.frozen import FrozenGraph
from mlagents_tf.formats.onnx.model import Model


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    """A policy's weights, before it is known which sensors feed them. Each family has a subclass."""

    path: Path
    """The file or checkpoint prefix that was read."""
    format: str
    """For people, such as "TensorFlow checkpoint"."""
    weights: dict[str, np.ndarray]
    """Keyed by `checkpoint_names`. With the critics', if the file has them."""
    step: int = 0
    sensors: tuple[SensorSpec, ...] | None = None
    """In the agent's order, if the file records them all."""
    unity_package: str | None = None
    stand_ins: tuple[str, ...] = ()
    """What the names start with of weights that the file lacks. They suit acting, but not training on."""
    original: Model | FrozenGraph | NnModel | None = None
    """The file itself, if it can be run. The policy is then stepped beside it, and must agree."""

    @abstractmethod
    def spec(self, sensors: Sequence[SensorSpec]) -> PolicySpec:
        """The network. Only its `behavior.sensors` depend on `sensors`, which need not fit and may be ()."""

    @abstractmethod
    def mismatch(self, sensors: Sequence[SensorSpec]) -> str | None:
        """Why the network cannot read `sensors`; None if it can."""

    @abstractmethod
    def assume_sensors(self) -> Sequence[SensorSpec]:
        """For a file that records none. Warns of what it assumes; raises InputError if it cannot tell."""

    @property
    @abstractmethod
    def sensor_kinds(self) -> set[str]:
        """Which of "vector" and "image" the network reads."""

    def likely_sensors(self) -> Sequence[SensorSpec] | None:
        """Some that fit, if the file tells enough. It warns of nothing."""
        return self.sensors

    def weights_for(self, sensors: Sequence[SensorSpec]) -> dict[str, np.ndarray]:
        """The weights as the network of `spec(sensors)` holds them. `sensors` fit."""
        return self.weights

    def weights_like(self, spec: PolicySpec, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
        """For a new run, whose parameters have these shapes by path. Its sensors need not fit."""
        sensors = spec.behavior.sensors
        return self.weights if self.mismatch(sensors) else self.weights_for(sensors)

    def why_not_trainable(self, sensors: Sequence[SensorSpec]) -> str | None:
        """If no setting gives a trainer this network."""
        return None

    def details(self) -> dict[str, Any]:
        """What `inspect` says beyond the network's settings."""
        return {}
