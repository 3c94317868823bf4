"""Gymnasium's spaces as sensors and actions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from mlagents_tf.core.errors import BadDataError, InputError
from mlagents_tf.core.types import Actions, SensorSpec

_SMALLEST_PICTURE = 20
"""Pixels a side that the default image encoder needs. Anything smaller is read as a vector."""
_MOST_CHANNELS = 16

_Keys = tuple[str | int, ...]


class Sensor:
    """One leaf of an observation space. Choices are one-hot, pictures are cameras, other boxes are flat."""

    def __init__(self, space: spaces.Space, keys: _Keys, where: str) -> None:
        self._keys = keys
        self._where = where
        self._shape = space.shape or ()
        self._bytes = space.dtype == np.uint8
        self._choices: np.ndarray | None = None
        self._channels_first = False
        name = ".".join(map(str, ("observation", *keys)))
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            self._choices, self._start = _choices(space)
            self._offsets = np.cumsum(self._choices) - self._choices
            self.spec = SensorSpec((int(self._choices.sum()),), name)
        elif isinstance(space, spaces.Box | spaces.MultiBinary):
            self.spec = SensorSpec(self._camera_shape() or (int(np.prod(self._shape)),), name)
        else:
            raise InputError(
                f"{where}: {name} is a {type(space).__name__} space. Wrap the environment so that it "
                "observes only Box, Discrete, MultiDiscrete, MultiBinary, Tuple and Dict spaces."
            )

    def read(self, observations: Sequence[Any]) -> np.ndarray:
        """[n, *spec.shape] from n observations of the whole space."""
        try:
            for key in self._keys:
                observations = [observation[key] for observation in observations]
            values = np.array(observations).reshape(len(observations), *self._shape)
        except (LookupError, TypeError, ValueError) as error:
            raise self._outside_space() from error
        if self._choices is not None:
            return self._one_hot(values.reshape(len(values), -1) - self._start)
        if self._channels_first:
            values = values.transpose(0, 2, 3, 1)
        dtype = np.uint8 if self._bytes and self.spec.is_camera else np.float32
        return np.ascontiguousarray(values, dtype).reshape(len(values), *self.spec.shape)

    def _camera_shape(self) -> tuple[int, ...] | None:
        shape = (*self._shape, 1) if len(self._shape) == 2 and self._bytes else self._shape
        if len(shape) != 3:
            return None
        if shape[0] <= _MOST_CHANNELS and min(shape[1:]) >= _SMALLEST_PICTURE:
            self._channels_first = True
            return (*shape[1:], shape[0])
        return shape if min(shape[:2]) >= _SMALLEST_PICTURE else None

    def _one_hot(self, chosen: np.ndarray) -> np.ndarray:
        if ((chosen < 0) | (chosen >= self._choices)).any():
            raise self._outside_space()
        flags = np.zeros((len(chosen), *self.spec.shape), np.float32)
        flags[np.arange(len(chosen))[:, None], chosen.astype(np.int64) + self._offsets] = 1
        return flags

    def _outside_space(self) -> BadDataError:
        return BadDataError(
            f"{self._where}: {self.spec.name} does not fit the environment's observation_space."
        )


def sensors(space: spaces.Space, where: str, keys: _Keys = ()) -> Iterator[Sensor]:
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from sensors(part, where, (*keys, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from sensors(part, where, (*keys, index))
    else:
        yield Sensor(space, keys, where)


class Actuator:
    """From our actions to those of an action space."""

    def __init__(self, space: spaces.Space, where: str) -> None:
        self._space = space
        self.continuous = 0
        self.branches: tuple[int, ...] = ()
        if isinstance(space, spaces.Box):
            self.continuous = space.low.size
            self._low, self._high = (np.ravel(bound).astype(np.float64) for bound in (space.low, space.high))
            # A side with no bound lies 2 from the other; with neither, the action passes as it is.
            low = np.where(np.isfinite(self._low), self._low, np.nan_to_num(self._high, posinf=1) - 2)
            high = np.where(np.isfinite(self._high), self._high, low + 2)
            self._middle, self._reach = high / 2 + low / 2, high / 2 - low / 2
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            choices, self._start = _choices(space)
            self.branches = tuple(choices.tolist())
        else:
            raise InputError(
                f"{where}: the actions are a {type(space).__name__} space. Wrap the environment so that "
                "they are a Box, Discrete or MultiDiscrete space."
            )

    def convert(self, actions: Actions) -> list[Any]:
        """An action of the space for each row."""
        if self.continuous:
            values = np.clip(self._middle + self._reach * actions.continuous, self._low, self._high)
            if not np.issubdtype(self._space.dtype, np.floating):
                values = np.rint(values)
        else:
            values = actions.discrete + self._start
        if isinstance(self._space, spaces.Discrete):
            return values[:, 0].tolist()
        return list(values.astype(self._space.dtype).reshape(len(values), *(self._space.shape or ())))


def _choices(space: spaces.Discrete | spaces.MultiDiscrete) -> tuple[np.ndarray, np.ndarray]:
    """[K] the size of each branch, and [K] its first value."""
    sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.ravel(sizes).astype(np.int64), np.ravel(space.start).astype(np.int64)
