"""The values that cross layers.

Shape letters: n agents, V vector width, A continuous actions, K discrete branches, S the sum of their
sizes, m memory size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

State = dict[str, Any]
"""What an object needs to resume exactly: dicts (text keys) and lists over arrays and JSON scalars."""

PLAYER_SHIFT = 32
"""An agent id is `player << PLAYER_SHIFT | id in that player`. A restarted player gets a new number."""


ATTENTION_WIDTH = 128

SensorKind = Literal["vector", "entities", "image"]
_KIND_OF_RANK: dict[int, SensorKind] = {1: "vector", 2: "entities", 3: "image"}


@dataclass(frozen=True)
class SensorSpec:
    shape: tuple[int, ...]
    """(size,) for a vector; (most entities, size) for a buffer sensor, whose absent entities are zeros;
    (height, width, channels) for a camera or grid, whatever the wire's layout."""
    name: str = ""
    uncompressed: bool = field(default=False, compare=False)
    """An image that came from Unity as floats, not as PNG."""
    is_goal: bool = False
    """Unity's observation type is `GoalSignal`."""

    @property
    def kind(self) -> SensorKind:
        return _KIND_OF_RANK[len(self.shape)]

    @property
    def is_camera(self) -> bool:
        return self.kind == "image"


@dataclass(frozen=True)
class BehaviorSpec:
    """What a behavior's agents observe and do. Sensors are in the agent's own order."""

    sensors: tuple[SensorSpec, ...]
    continuous: int = 0
    branches: tuple[int, ...] = ()
    declared_order: bool = field(default=False, compare=False)
    """Uncompressed images that declare channels first are read so, from the player and from demonstrations.
    Otherwise their values are taken as height, width, channels, as Unity packages up to 4.0.0 send them."""

    def shapes(self, kind: SensorKind) -> tuple[tuple[int, ...], ...]:
        return tuple(sensor.shape for sensor in self.sensors if sensor.kind == kind)

    @cached_property
    def vector_size(self) -> int:
        return sum(size for (size,) in self.shapes("vector"))

    @cached_property
    def cameras(self) -> tuple[tuple[int, ...], ...]:
        return self.shapes("image")

    def arrange(self, observations: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        """An array for each sensor, from arrays that are in order only within each kind.

        The vectors may be split in any way, or joined as in legacy files, if their total width is V.
        """
        arrays = {kind: of_kind(observations, kind) for kind in _KIND_OF_RANK.values()}
        sizes = [size for (size,) in self.shapes("vector")]
        if [each.shape[1] for each in arrays["vector"]] != sizes:
            joined = join_vectors(observations, len(observations[0]))
            arrays["vector"] = np.split(joined, np.cumsum(sizes, dtype=int)[:-1], axis=1)
        return tuple(arrays[sensor.kind].pop(0) for sensor in self.sensors)


def of_kind(observations: Sequence[np.ndarray], kind: SensorKind) -> list[np.ndarray]:
    """Those of the [n, ...] arrays that come from sensors of one kind."""
    return [each for each in observations if _KIND_OF_RANK[each.ndim - 1] == kind]


def join_vectors(observations: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """[rows, V]: the vectors among `observations`, side by side. V may be 0."""
    vectors = of_kind(observations, "vector") or [np.empty((rows, 0), np.float32)]
    return vectors[0] if len(vectors) == 1 else np.concatenate(vectors, axis=1)


class Steps(NamedTuple):
    """A row per agent that reported. An id can appear twice: its episode ended, and a new one began."""

    agent_id: np.ndarray
    """[n] int64."""
    observations: tuple[np.ndarray, ...]
    """[n, *shape] for each sensor, in the agent's order. float32, but uint8 for a compressed image."""
    reward: np.ndarray
    """[n] float32, earned by the agent's previous action."""
    terminated: np.ndarray
    """[n] bool: the episode ended for good."""
    truncated: np.ndarray
    """[n] bool: the episode hit its time limit. Never set together with `terminated`."""
    action_mask: np.ndarray
    """[n, S] float32, 1 where a choice is allowed. S may be 0."""
    group_id: np.ndarray | None = None
    """[n] int64, keyed by player like `agent_id`; 0 for no group. None if the environment has no groups."""
    group_reward: np.ndarray | None = None
    """[n] float32, earned by the agent's group. Trained on, but no part of the agent's reported return."""

    @property
    def vector(self) -> np.ndarray:
        """[n, V]: every vector sensor, joined in order."""
        return join_vectors(self.observations, len(self.agent_id))

    @property
    def cameras(self) -> tuple[np.ndarray, ...]:
        return tuple(of_kind(self.observations, "image"))

    def select(self, rows: np.ndarray) -> "Steps":
        return Steps(
            self.agent_id[rows],
            tuple(each[rows] for each in self.observations),
            self.reward[rows],
            self.terminated[rows],
            self.truncated[rows],
            self.action_mask[rows],
            None if self.group_id is None else self.group_id[rows],
            None if self.group_reward is None else self.group_reward[rows],
        )

    @property
    def done(self) -> np.ndarray:
        return self.terminated | self.truncated

    @property
    def total_reward(self) -> np.ndarray:
        """[n] the agent's own reward and its group's."""
        return self.reward if self.group_reward is None else self.reward + self.group_reward


class Actions(NamedTuple):
    """A row for each row of a `Steps` that is not done, in the same order."""

    continuous: np.ndarray
    """[n, A] float32 in [-1, 1]. A may be 0."""
    discrete: np.ndarray
    """[n, K] int32. K may be 0."""


class Statistic(NamedTuple):
    """A number that the game reports for TensorBoard."""

    tag: str
    value: float
    aggregation: Literal["mean", "latest", "sum", "histogram"] = "mean"


@dataclass(frozen=True)
class Sampler:
    """The distribution of an environment parameter."""

    kind: Literal["constant", "uniform", "gaussian", "multirangeuniform"]
    values: tuple[float, ...]
    """(value,), (min, max), (mean, deviation), or (min, max, min, max, ...)."""
    seed: int = 0

    def draw(self, rng: np.random.Generator) -> float:
        if self.kind == "constant":
            return self.values[0]
        if self.kind == "gaussian":
            return float(rng.normal(self.values[0], self.values[1]))
        ranges = np.reshape(self.values, (-1, 2))
        widths = np.abs(ranges[:, 1] - ranges[:, 0])
        low, high = ranges[rng.choice(len(ranges), p=widths / widths.sum() if widths.any() else None)]
        return float(low + (high - low) * rng.random())


@dataclass(frozen=True)
class PolicySpec:
    """Everything that decides the shape of a policy's network."""

    behavior: BehaviorSpec
    trainer: str
    """The `trainer_type`, as a label."""
    hidden_units: int
    num_layers: int
    normalize: bool = False
    vis_encode_type: str = "simple"
    memory_size: int = 0
    """0 for a feed-forward policy."""
    cell: Literal["lstm", "gru"] = "lstm"
    squashed: bool = field(kw_only=True)
    """Continuous actions pass through tanh, and their spread depends on the state. Else they are clipped."""
    family: str = field(default="tensorflow", kw_only=True)
    """Which ML-Agents build's networks these are: `tensorflow` or `torch`."""
    goal_conditioning: Literal["hyper", "none"] = field(default="hyper", kw_only=True)
    """The TensorFlow family reads a goal as an ordinary observation, whatever this says."""
    squashes_mean: bool = field(default=True, kw_only=True)
    """A policy that squashes does so with its deterministic action too."""
    attention_units: int = field(default=ATTENTION_WIDTH, kw_only=True)
    """The width of the attention over buffer sensors. In ML-Agents 0.24 and 0.25 it was `hidden_units`."""
    activation: str = field(default="swish", kw_only=True)
    """Of the hidden dense layers. Up to ML-Agents 0.3 it was `elu` or `tanh`."""
    clips_actions: bool = field(default=True, kw_only=True)
    """Up to ML-Agents 0.3, a continuous action was the Gaussian's sample itself."""

    @property
    def is_before_0_4(self) -> bool:
        """No trainer has such a network. It comes only from a frozen graph."""
        return self.activation != "swish" or not self.clips_actions

    @property
    def reads_previous_action(self) -> bool:
        """Of the discrete branches, beside the memory."""
        return bool(self.memory_size and self.behavior.branches) and self.family == "tensorflow"


@dataclass(frozen=True)
class SavedPolicy:
    """A policy apart from any graph."""

    spec: PolicySpec
    weights: dict[str, np.ndarray]
    """By the variable names of ML-Agents 0.15, the normaliser's included."""
    step: int = 0
    unity_package: str | None = None
    """The package version that the player announced in training, if any."""


_CACHED_VALUES = 1 << 16
"""As many floats as stay in the processor's cache from one pass to the next."""


def pixels(camera: np.ndarray) -> np.ndarray:
    """A camera column as the networks read it: float32, with uint8 scaled to [0, 1]."""
    if camera.dtype != np.uint8:
        return camera
    # TensorFlow copies an array that does not start on a 64-byte boundary.
    room, source = np.empty(camera.size + 16, np.float32), camera.reshape(-1)
    scaled = room[-room.ctypes.data % 64 // 4 :][: camera.size]
    for first in range(0, camera.size, _CACHED_VALUES):
        block = scaled[first : first + _CACHED_VALUES]
        block[:] = source[first : first + _CACHED_VALUES]  # Twice as fast as casting within the division.
        block /= 255
    return scaled.reshape(camera.shape)
