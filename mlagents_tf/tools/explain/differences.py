"""What differs between two sides of one config, and the `--set` flags that flip any part of it."""

import dataclasses
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from mlagents_tf.config.behavior_settings import CADENCE_0_15, CADENCE_0_16
from mlagents_tf.config.dump import dump_behavior, dump_config
from mlagents_tf.config.numerics import SWITCHES
from mlagents_tf.config.readers.overrides import PARAMETERS
from mlagents_tf.config.schema import BehaviorSettings, Config
from mlagents_tf.config.traits import acting_switches, action_traits, settings_traits
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.run.behaviors.family import choose_settings

Values = dict[str, Any]
"""By the key that `--set` takes."""

_INITIAL_STATE = "network_settings.memory.initial_state"
_OF_SCENE = ("env_args", "num_envs", "env_groups", "num_areas", "asynchronous", "uncompressed_order")
_WITHOUT_EFFECT = (
    "numerics",  # Its switches, and the defaults that come with it, are listed one by one.
    "corrections",
    "summary_freq",
    "keep_checkpoints",
    "checkpoint_interval",
    "even_checkpoints",
    "threaded",
    "save_replay_buffer",
    "encoding_size",  # Its network's `hidden_units` is listed.
)
_MEANINGS = {
    "family": "The layout of the networks: encoders, the cell, and what the critics share",
    _INITIAL_STATE: "Which networks start a training sequence from a stored memory",
}


class Difference(NamedTuple):
    name: str
    defect: str
    meaning: str
    changes: Values
    """To the candidate's values."""


class Sides:
    """Two sets of overrides on a config, for one behavior of a scene.

    Args:
        load: the config under these overrides.
        prefix: what a behavior's keys start with in a flag, if other behaviors must not be touched.
    """

    def __init__(
        self,
        load: Callable[[Sequence[str]], Config],
        overrides: tuple[Sequence[str], Sequence[str]],
        name: str,
        spec: BehaviorSpec,
        prefix: str = "",
    ) -> None:
        self._load, self._name, self._spec, self._prefix = load, name, spec, prefix
        self.baseline, self.candidate = (list(each) for each in overrides)
        self._values = self._resolved(self.baseline)
        first, second = (self.settings(each) for each in overrides)
        traits = action_traits(spec) | settings_traits(first) | settings_traits(second)
        target = self._resolved(self.candidate)
        self.differences = {
            name: Difference(name, about["defect"], about["meaning"], {key: target[key]})
            for name in acting_switches(first.switches, second.switches, traits)
            for key, about in [(f"corrections.{name}", SWITCHES[name])]
        }
        """Switches come first, and the layout last."""
        self.differences |= {each.name: each for each in _in_settings(self._values, target)}
        implied = [name for name in ("store_input_memory", "pad_at_end") if name in self.differences]
        self.needs = {"initial_state": implied} if "critic_memory" in settings_traits(second) else {}
        """A critic's stored memory is of no use with D4, so storing one mends that too."""

    def settings(self, overrides: Sequence[str]) -> BehaviorSettings:
        return choose_settings(self._load(overrides).for_run(), self._name, self._spec)

    def flags(self, flips: Collection[str]) -> list[str]:
        """What to add to the baseline's overrides, so that these differences are flipped and nothing else."""
        changes: Values = {}
        for name, difference in self.differences.items():
            changes |= difference.changes if name in flips else {}
        wanted = self._values | changes
        if "family" in changes:  # Without a `numerics`, a family would select its own.
            changes = {"numerics": self.settings(self.baseline).numerics} | changes
        # A setting may bring other defaults along, which are then set back.
        for _ in range(3):
            flags = [self._flag(key, value) for key, value in changes.items()]
            actual = self._resolved([*self.baseline, *flags])
            drifted = {key: wanted[key] for key in wanted if actual.get(key) != wanted[key]}
            drifted = {key: value for key, value in drifted.items() if not _is_within(key, changes)}
            if not drifted:
                return flags
            changes |= drifted
        raise InputError(f"{', '.join(flips)} cannot be flipped without changing {', '.join(drifted)} too.")

    def _flag(self, key: str, value: Any) -> str:
        is_text = isinstance(value, str) and (value.isidentifier() or key.endswith("_path"))
        text = value if is_text else json.dumps(value, ensure_ascii=False, separators=(", ", ": "))
        is_of_run = key.startswith((PARAMETERS, "env_settings", "engine_settings"))
        return f"{'' if is_of_run else self._prefix}{key}={text}"

    def _resolved(self, overrides: Sequence[str]) -> Values:
        config, settings = self._load(overrides), self.settings(overrides)
        switches, values = settings.switches, dict(_leaves(dump_behavior(settings)))
        overlaps = switches.overlaps_updates if settings.overlap_updates is None else settings.overlap_updates
        values |= {"overlap_updates": overlaps}
        values |= {f"corrections.{name}": getattr(switches, name) for name in SWITCHES}
        parameters = dump_config(config, []).get(PARAMETERS, {})
        values |= {f"{PARAMETERS}.{name}": value for name, value in parameters.items()}
        values |= {f"env_settings.{key}": getattr(config.env_settings, key) for key in _OF_SCENE}
        values |= dict(_leaves(dataclasses.asdict(config.engine_settings), "engine_settings."))
        values.pop("family", None)
        return values | {"family": switches.family}


def _leaves(block: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in block.items():
        if key in _WITHOUT_EFFECT:
            continue
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def _is_within(key: str, changes: Values) -> bool:
    """It is set already, or a block that holds it is removed, or the other cadence or trainer replaces it."""
    replaced = "trainer_type" in changes and key.startswith("hyperparameters.")
    removed = any(key.startswith(f"{block}.") for block, value in changes.items() if value is None)
    return replaced or removed or (key in changes and changes[key] is None)


def _group(key: str, first: Values, second: Values) -> str:
    """The block that `key` can only change with: one that a side lacks, SAC's cadence, or the trainer."""
    parts = key.split(".")
    if first["trainer_type"] != second["trainer_type"] and parts[0] in ("trainer_type", "hyperparameters"):
        return "trainer_type"
    if parts[-1] in (*CADENCE_0_15, *CADENCE_0_16) and not (key in first and key in second):
        return "cadence"
    blocks = (".".join(parts[:count]) for count in range(1 + (parts[0] == PARAMETERS), len(parts)))
    lacking = (
        b for b in blocks if not all(any(k.startswith(f"{b}.") for k in side) for side in (first, second))
    )
    return key if parts[0] == PARAMETERS else next(lacking, key)


def _in_settings(first: Values, second: Values) -> Iterator[Difference]:
    groups: dict[str, list[str]] = {}
    for key in sorted(first | second, key=lambda key: key == "family"):
        if first.get(key) != second.get(key) and not key.startswith("corrections."):
            groups.setdefault(_group(key, first, second), []).append(key)
    for group, keys in groups.items():
        if group == "trainer_type":
            keys = [key for key in second if key.startswith(("trainer_type", "hyperparameters."))]
        changes = {key: second[key] for key in keys if key in second} or {group: None}
        if group == "cadence":
            changes |= {key: None for key in keys if key not in second}
        shown = [json.dumps(side.get(group), ensure_ascii=False) for side in (first, second)]
        change = " becomes ".join(shown) if group in keys else "It is removed" if group in changes else ""
        change = change or ", ".join(
            f"{key.rpartition('.')[2]}: {value}" for key, value in changes.items() if value is not None
        )
        name = (
            group.removeprefix("hyperparameters.").removeprefix("network_settings.").removeprefix("memory.")
        )
        meaning = f"{_MEANINGS[group]}: {change}" if group in _MEANINGS else change
        yield Difference(name, "D17" if group == _INITIAL_STATE else "", meaning, changes)
