"""Whether saved weights fit a run's settings and its environment."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mlagents_tf.config.dump import dump_behavior
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, State

_FREE_TO_CHANGE = (
    "deterministic",
    "goal_conditioning_type",
    "burn_in_ratio",
    "initial_state",
    "reward_signals",
)
SENSOR_KINDS = "the list of sensor kinds"
_SENSOR_ORDER = "the order of the sensors"


def network_record(settings: BehaviorSettings) -> State:
    """The settings that decide which variables there are, and what the buffer's rows mean."""
    dumped = dump_behavior(settings)
    record = {
        "family": settings.switches.family,
        "trainer_type": settings.trainer_type,
        "network_settings": dumped["network_settings"],
        "reward_signals": ", ".join(settings.reward_signals),  # Their order numbers a checkpoint's scalars.
    }
    if settings.switches.family == "torch":  # In the other family these change nothing.
        record["shared_critic"] = dumped["hyperparameters"].get("shared_critic", False)
        record["the policy's goal_conditioning_type"] = settings.network_settings.goal_conditioning_type
    return record


def saved_family(state: State | None) -> str:
    """Of a TensorFlow checkpoint with this state. One that names none is older than the torch family."""
    return str(state["network"].get("family", "tensorflow")) if state else "tensorflow"


def behavior_record(behavior: BehaviorSpec) -> State:
    return {
        "vector observation size": behavior.vector_size,
        "the list of vector sensor sizes": [size for (size,) in behavior.shapes("vector")],
        "cameras": [list(shape) for shape in behavior.cameras],
        "buffer sensors": [list(shape) for shape in behavior.shapes("entities")],
        SENSOR_KINDS: [f"{each.kind} goal" if each.is_goal else each.kind for each in behavior.sensors],
        "continuous actions": behavior.continuous,
        "discrete branches": list(behavior.branches),
        _SENSOR_ORDER: [each.name for each in sorted(behavior.sensors, key=lambda each: each.is_camera)],
    }


def is_same_behavior(first: BehaviorSpec, second: BehaviorSpec) -> bool:
    """Whether one policy fits both."""
    return not any(_changes(behavior_record(first), behavior_record(second)))


def _changes(saved: Mapping[str, Any], now: Mapping[str, Any], path: str = "") -> Iterator[str]:
    for key in [key for key in saved if key in now and key not in _FREE_TO_CHANGE]:
        if isinstance(saved[key], dict) and isinstance(now[key], dict):
            yield from _changes(saved[key], now[key], f"{path}{key}.")
        elif key == _SENSOR_ORDER and sorted(saved[key]) != sorted(now[key]):
            continue  # Sensors may be renamed, but not change places.
        elif saved[key] != now[key]:
            was, wanted = (
                "off" if v is None else "on" if isinstance(v, dict) else v for v in (saved[key], now[key])
            )
            yield f"{path}{key} was {was} and is now {wanted}"


def require_unchanged(prefix: Path, saved: State, now: State) -> None:
    if changes := list(_changes(saved, now)):
        raise InputError(
            f"Cannot resume {prefix}, and nothing was changed: {'; '.join(changes)}. "
            "Put back what it was trained with, or start a new run under another --run-id."
        )
