"""The public `Policy`: saved weights that can also decide. TensorFlow is imported when it first does."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from mlagents_tf.core import arguments
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import Actions, BehaviorSpec, SavedPolicy
from mlagents_tf.data.columns import Columns, observation_columns
from mlagents_tf.envs.checked import as_array, as_observation

if TYPE_CHECKING:
    from mlagents_tf.inference.predictor import Predictor


class Policy(SavedPolicy):
    """A trained policy, from `load_policy`.

    Attributes:
        weights: by variable name. `predict` reads them at its first call.
        step: how long it was trained.
    """

    @classmethod
    def of(cls, saved: SavedPolicy) -> "Policy":
        return cls(**{field.name: getattr(saved, field.name) for field in dataclasses.fields(saved)})

    @property
    def behavior(self) -> BehaviorSpec:
        """Its sensors and actions."""
        return self.spec.behavior

    def predict(
        self,
        observations: Sequence[Any],
        state: np.ndarray | None = None,
        action_mask: Any = None,
        deterministic: bool = True,
        *,
        episode_start: Any = None,
        rng: np.random.Generator | None = None,
    ) -> tuple[Actions, np.ndarray | None]:
        """Decide for a batch of agents, as `evaluate` does.

        Args:
            observations: an [agents, *shape] array for each sensor, in the order of `behavior.sensors`. A
                camera is channels last: uint8, or floats from 0 to 1. One agent may leave out the first
                axis, and a policy of one sensor takes its array without the list.
            state: what the last call returned for these agents. None starts every episode.
            action_mask: [agents, S], true where a choice is allowed, with the branches side by side.
            deterministic: take the likeliest actions, and do not sample.
            episode_start: [agents], true where an episode begins, which clears that agent's state.
            rng: for samples that can be repeated.

        Returns:
            The actions, `continuous` [agents, A] and `discrete` [agents, K]; and the state, with a row for
            each agent, or None if the policy has no memory.
        """
        behavior, size = self.behavior, self.spec.memory_size
        if rng is not None:
            arguments.instance("rng", rng, np.random.Generator, "a numpy.random.Generator")
        rng = None if arguments.flag("deterministic", deterministic) else rng or np.random.default_rng()
        columns = observation_columns(arrays := self._observations(observations))
        agents = len(arrays[0])
        state = self._state(state, episode_start, agents)
        columns |= {
            "memory": np.ascontiguousarray(state[:, :size]),
            "prev_action": state[:, size:].astype(np.int32),
            "action_mask": self._mask(action_mask, agents),
        }
        outputs: Columns = self._predictor(columns, rng)
        actions = Actions(
            outputs.get("continuous", np.zeros((agents, 0), np.float32)),
            outputs.get("discrete", np.zeros((agents, 0), np.int32)),
        )
        if not size:
            return actions, None
        previous = actions.discrete[:, : len(behavior.branches) * self.spec.reads_previous_action]
        return actions, np.hstack([outputs["memory"], previous], dtype=np.float32)

    @cached_property
    def _predictor(self) -> "Predictor":
        from mlagents_tf.inference.predictor import Predictor

        return Predictor(self)

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be copied or pickled, and a copy makes its own."""
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    def __repr__(self) -> str:
        return f"Policy({self.spec.trainer}, step={self.step}, {self.behavior})"

    def _observations(self, given: Any) -> list[np.ndarray]:
        sensors = self.behavior.sensors
        if isinstance(given, np.ndarray) and len(sensors) == 1:
            given = [given]
        if not isinstance(given, list | tuple) or len(given) != len(sensors):
            shapes = ", ".join(f"[agents, {', '.join(map(str, each.shape))}]" for each in sensors)
            found = f"has {len(given)} entries" if isinstance(given, list | tuple) else "is no list"
            raise InputError(f"`observations` {found}, but must list one array for each sensor: {shapes}.")
        arrays: list[np.ndarray] = []
        for index, (value, sensor) in enumerate(zip(given, sensors)):
            name, agents = f"observations[{index}]", len(arrays[0]) if arrays else None
            arrays.append(as_observation(name, _with_agents(value, len(sensor.shape)), sensor, agents))
            if not np.isfinite(arrays[-1]).all():
                raise InputError(f"`{name}` holds a NaN or an infinity.")
        if not len(arrays[0]):
            raise InputError("`observations` has no rows. Give one for each agent.")
        return arrays

    def _state(self, given: Any, episode_start: Any, agents: int) -> np.ndarray:
        """[agents, m + K]: the memory, and then the previous choices if the network reads them."""
        width = self.spec.memory_size + len(self.behavior.branches) * self.spec.reads_previous_action
        if given is None:
            state = np.zeros((agents, width), np.float32)
        elif not width:
            raise arguments.wrong("state", given, "None, since this policy has no memory")
        else:
            state = as_array("state", given, np.float32, (agents, width))
        if episode_start is not None:
            state[as_array("episode_start", _with_agents(episode_start, 0), bool, (agents,))] = 0
        return state

    def _mask(self, given: Any, agents: int) -> np.ndarray:
        branches = self.behavior.branches
        if given is None:
            return np.ones((agents, sum(branches)), np.float32)
        mask = as_array("action_mask", _with_agents(given, 1), bool, (agents, sum(branches)))
        for index, end in enumerate(accumulate(branches)):
            if not (allows := mask[:, end - branches[index] : end].any(axis=1)).all():
                raise InputError(
                    f"`action_mask` allows agent {allows.argmin()} no choice in branch {index}. "
                    "It is true where a choice is allowed."
                )
        return mask.astype(np.float32)


def _with_agents(value: Any, rank: int) -> Any:
    """With an axis of agents, if it is one agent's array of this rank. `as_array` refuses a non-array."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return value
    return value if array.dtype.kind not in "biuf" else array[None] if array.ndim == rank else array
