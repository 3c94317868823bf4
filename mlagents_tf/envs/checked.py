"""A user's own `Environment`, with each report checked and given the types that training relies on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlagents_tf.core import arguments
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import Actions, BehaviorSpec, Sampler, SensorSpec, State, Statistic, Steps
from mlagents_tf.envs.base import Environment, PlayerInfo, Report, Resumable

METHODS = ("reset", "send", "receive")
_AGGREGATIONS = ("mean", "latest", "sum", "histogram")


def checked(env: Any) -> Environment:
    """This package's own environments need no checks, and are spared their cost."""
    if type(env).__module__.startswith("mlagents_tf."):
        return env
    return _CheckedResumable(env) if isinstance(env, Resumable) else _Checked(env)


def checked_spec(name: str, spec: Any) -> BehaviorSpec:
    """With tuples of plain integers, where the user may have written lists."""
    spec = arguments.instance(name, spec, BehaviorSpec, "a BehaviorSpec")
    sensors = checked_sensors(f"{name}.sensors", spec.sensors)
    continuous = arguments.whole(f"{name}.continuous", spec.continuous)
    branches = _sizes(f"{name}.branches", spec.branches, 1)
    if not any(all(sensor.shape) for sensor in sensors) or not (continuous or branches):
        raise InputError(f"`{name}` needs at least one sensor, and `continuous` actions or `branches`.")
    return BehaviorSpec(sensors, continuous, branches, spec.declared_order)


def checked_sensors(name: str, given: Any) -> tuple[SensorSpec, ...]:
    sensors = []
    for index, sensor in enumerate(arguments.items(name, given, "a list of SensorSpec")):
        where = f"{name}[{index}]"
        sensor = arguments.instance(where, sensor, SensorSpec, "a SensorSpec, such as SensorSpec((8,))")
        shape = _sizes(f"{where}.shape", sensor.shape, 0)
        if not 1 <= len(shape) <= 3:
            raise InputError(
                f"`{where}.shape` is {shape}. Use (size,), (entities, size) or (height, width, channels)."
            )
        sensors.append(SensorSpec(shape, sensor.name, sensor.uncompressed, sensor.is_goal))
    return tuple(sensors)


def _sizes(name: str, value: Any, least: int) -> tuple[int, ...]:
    sizes = arguments.items(name, value, "a tuple of sizes, such as (8,)")
    return tuple(arguments.whole(f"{name}[{index}]", size, least) for index, size in enumerate(sizes))


class _Checked:
    def __init__(self, env: Any) -> None:
        self._env, self._name = env, type(env).__name__
        self._specs: dict[str, BehaviorSpec] = {}

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        where, expected = f"{self._name}.specs", "a dictionary from behavior names to BehaviorSpec"
        specs = getattr(self._env, "specs", None)
        if not isinstance(specs, Mapping) or not all(isinstance(name, str) for name in specs):
            raise arguments.wrong(where, specs, expected)
        for name in specs:
            if name not in self._specs:
                self._specs[name] = checked_spec(f"{where}[{name!r}]", specs[name])
        return self._specs

    @property
    def player(self) -> PlayerInfo:
        player = getattr(self._env, "player", None)
        return player if isinstance(player, PlayerInfo) else PlayerInfo()

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        if hasattr(self._env, "set_parameters"):
            self._env.set_parameters(parameters)

    def reset(self) -> Report:
        return self._report("reset", self._env.reset())

    def send(self, actions: Mapping[str, Actions]) -> None:
        # Copies, because the actions are recorded only after they are sent.
        copies = {name: Actions(*(part.copy() for part in each)) for name, each in actions.items()}
        self._env.send(copies)

    def receive(self) -> Report:
        return self._report("receive", self._env.receive())

    def close(self) -> None:
        if hasattr(self._env, "close"):
            self._env.close()

    def _report(self, method: str, report: Any) -> Report:
        where, specs = f"{self._name}.{method}()", self.specs
        if not isinstance(report, Report) or not isinstance(report.steps, Mapping):
            raise arguments.wrong(where, report, "a Report of a dictionary, as in Report({name: Steps(...)})")
        steps = {}
        for name, rows in report.steps.items():
            if name not in specs:
                raise InputError(f"{where} reports {name!r}, but `specs` holds only {list(specs)}.")
            if len((rows := _steps(f"{where}.steps[{name!r}]", rows, specs[name])).agent_id):
                steps[name] = rows
        statistics = arguments.items(f"{where}.statistics", report.statistics, "a list of Statistic")
        for each in statistics:
            if not isinstance(each, Statistic) or each.aggregation not in _AGGREGATIONS:
                expected = f"a Statistic(tag, value), whose aggregation is one of {', '.join(_AGGREGATIONS)}"
                raise arguments.wrong(f"an entry of {where}.statistics", each, expected)
        return Report(steps, tuple(statistics), report.lost_players)


class _CheckedResumable(_Checked):
    def state(self) -> State:
        return self._env.state()

    def load_state(self, state: State) -> None:
        self._env.load_state(state)


def as_array(name: str, value: Any, dtype: type, shape: tuple[int | None, ...]) -> np.ndarray:
    """A copy, since its owner may write into it again. None in `shape` is any number of agents."""
    expected = f"[{', '.join('agents' if size is None else str(size) for size in shape)}]"
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise arguments.wrong(name, value, f"an array of numbers, of shape {expected}")
    if array.ndim != len(shape) or any(size not in (None, real) for size, real in zip(shape, array.shape)):
        raise InputError(f"`{name}` has shape {list(array.shape)}, but must have {expected}.")
    return array.astype(dtype, order="C")


def as_observation(name: str, value: Any, sensor: SensorSpec, agents: int | None) -> np.ndarray:
    """[agents, *sensor.shape] float32; or uint8, which stands for 0 to 1, from a camera that gives that."""
    is_bytes = sensor.is_camera and getattr(value, "dtype", None) == np.uint8
    return as_array(name, value, np.uint8 if is_bytes else np.float32, (agents, *sensor.shape))


def _steps(where: str, steps: Any, spec: BehaviorSpec) -> Steps:
    steps = arguments.instance(where, steps, Steps, "a Steps")
    ids = as_array(f"{where}.agent_id", steps.agent_id, np.int64, (None,))
    count, choices = len(ids), sum(spec.branches)
    if not count:
        return steps._replace(agent_id=ids)

    def column(name: str, dtype: type, *shape: int) -> np.ndarray:
        return as_array(f"{where}.{name}", getattr(steps, name), dtype, (count, *shape))

    if not isinstance(steps.observations, list | tuple) or len(steps.observations) != len(spec.sensors):
        expected = f"a tuple of {len(spec.sensors)} array(s), one for each sensor"
        raise arguments.wrong(f"{where}.observations", steps.observations, expected)
    observations = tuple(
        as_observation(f"{where}.observations[{index}]", value, sensor, count)
        for index, (value, sensor) in enumerate(zip(steps.observations, spec.sensors))
    )
    terminated = column("terminated", bool)
    truncated = column("truncated", bool) & ~terminated
    waiting = ids[~(terminated | truncated)].tolist()
    if len(set(waiting)) < len(waiting):
        raise InputError(f"`{where}.agent_id` names an agent twice. Only a row that ends an episode may.")
    allows_all = steps.action_mask is None or not choices
    return Steps(
        ids,
        observations,
        column("reward", np.float32),
        terminated,
        truncated,
        np.ones((count, choices), np.float32) if allows_all else column("action_mask", np.float32, choices),
        None if steps.group_id is None else column("group_id", np.int64),
        None if steps.group_reward is None else column("group_reward", np.float32),
    )
