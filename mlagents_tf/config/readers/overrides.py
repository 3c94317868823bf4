"""`--set KEY=VALUE`: one setting, by its path in the `behaviors:` form or by an unambiguous ending."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from mlagents_tf.config.behavior_settings import (
    CADENCE_0_15,
    CADENCE_0_16,
    SIGNALS,
    TRAINERS,
    BehavioralCloningSettings,
    BehaviorSettings,
    MemorySettings,
    NetworkSettings,
    SelfPlaySettings,
)
from mlagents_tf.config.numerics import SWITCHES
from mlagents_tf.config.readers.documents import parse_yaml
from mlagents_tf.config.readers.flat import FLAT_KEYS, OLD_SELF_PLAY_RATIO, SELF_PLAY_RATIO, USE_RECURRENT
from mlagents_tf.config.readers.raw_settings import MEMORY, Origin, RawSettings
from mlagents_tf.config.readers.validation import Keys, field_names, nearest
from mlagents_tf.config.run_settings import RUN_BLOCKS
from mlagents_tf.core.errors import ConfigError

PARAMETERS = "environment_parameters"

_ALIASES = {
    **FLAT_KEYS,
    OLD_SELF_PLAY_RATIO: SELF_PLAY_RATIO,
    f"self_play.{OLD_SELF_PLAY_RATIO}": SELF_PLAY_RATIO,
}
_TEXT_KEYS = ("env_path", "run_id", "results_dir", "initialize_from", "init_path", "demo_path")
_SWITCH_MEMORY_ON = ("network_settings.memory.memory_size", "network_settings.memory.sequence_length")


class Override(NamedTuple):
    behavior: str | None
    """None for every behavior, and for the settings of the run."""
    keys: Keys
    value: Any
    written: str
    """The key as it was typed, without the behavior."""

    @property
    def origin(self) -> Origin:
        return Origin(f"--set {self.written}", shared=True)

    @property
    def is_for_the_run(self) -> bool:
        return self.keys[0] in (*RUN_BLOCKS, PARAMETERS)


def _blocks() -> Iterator[tuple[Keys, list[str]]]:
    yield (), field_names(BehaviorSettings)
    for kind in TRAINERS.values():
        yield ("hyperparameters",), field_names(kind)
    yield MEMORY[:1], field_names(NetworkSettings)
    yield MEMORY, field_names(MemorySettings)
    yield ("reward_signals",), list(SIGNALS)
    for name, kind in SIGNALS.items():
        yield ("reward_signals", name), field_names(kind)
        if "network_settings" in field_names(kind):
            yield ("reward_signals", name, "network_settings"), field_names(NetworkSettings)
    yield ("behavioral_cloning",), field_names(BehavioralCloningSettings)
    yield ("self_play",), field_names(SelfPlaySettings)
    yield (
        ("corrections",),
        [*SWITCHES, *(about["defect"] for about in SWITCHES.values() if about["defect"])],
    )
    for name, kind in RUN_BLOCKS.items():
        yield (name,), field_names(kind)


@cache
def _paths() -> list[Keys]:
    return list(dict.fromkeys((*block, key) for block, keys in _blocks() for key in keys))


def _matches(written: str) -> list[Keys]:
    keys = tuple(written.split("."))
    if keys[0] == PARAMETERS and len(keys) > 1:
        return [(PARAMETERS, written.partition(".")[2])]
    if keys in _paths() or (keys[0] == "corrections" and len(keys) == 2):
        return [keys]
    if written in _ALIASES:
        return [_ALIASES[written]]
    matches = [path for path in _paths() if path[-len(keys) :] == keys]
    return [path for path in matches if path[0] == "network_settings"] or matches


def _split_behavior(key: str) -> tuple[str | None, str]:
    """A name can hold dots, so the setting is the longest ending that is one."""
    if not key.startswith("behaviors."):
        return None, key
    parts = key.split(".")[1:]
    cut = next((cut for cut in range(1, len(parts)) if _matches(".".join(parts[cut:]))), 1)
    return ".".join(parts[:cut]), ".".join(parts[cut:])


def parse_override(text: str) -> Override:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise ConfigError(f"--set {text}: should be KEY=VALUE, such as max_steps=1000.")
    behavior, written = _split_behavior(key)
    matches = _matches(written)
    if len(matches) > 1:
        choices = ", ".join(".".join(path) for path in matches)
        raise ConfigError(f"--set {key}: could mean several settings. Use one of {choices}.")
    if not matches:
        known = [*_ALIASES, *(".".join(path[start:]) for path in _paths() for start in (0, -1))]
        match = nearest(written, known)
        hint = f"Did you mean {match}?" if match else "`mlagents-tf config FILE` prints the settings."
        raise ConfigError(f"--set {key}: is not a setting. {hint}")
    is_text = matches[0][-1] in _TEXT_KEYS and value not in ("", "null")  # A path may hold `#` or `: `.
    override = Override(
        behavior, matches[0], value if is_text else parse_yaml(value, f"--set {key}"), written
    )
    if behavior is not None and override.is_for_the_run:
        raise ConfigError(f"--set {key}: belongs to the whole run. Use --set {written}=...")
    return override


def apply_override(raw: RawSettings, override: Override) -> None:
    keys, value = override.keys, override.value
    if keys == USE_RECURRENT:
        raw.recurrent = value
        raw.note_origin(keys, override.origin)
        return
    if keys[0] == "reward_signals":
        raw.put_default(keys[:1], {"extrinsic": {}})
        if len(keys) == 2 and value is None and isinstance(signals := raw.get(keys[:1]), dict):
            signals.pop(keys[1], None)
            return
    if keys[0] == "corrections" and len(keys) == 2 and isinstance(switches := raw.get(keys[:1]), dict):
        switches.pop(keys[1], None)  # Where a number and a name overlap, the later one counts.
    raw.merge(keys, value, override.origin)
    _follow_through(raw, override)


def _follow_through(raw: RawSettings, override: Override) -> None:
    """Change whatever else in the file would keep the override from having an effect."""
    keys, value = override.keys, override.value
    if keys == MEMORY:
        raw.recurrent = value is not None
    elif override.written in _SWITCH_MEMORY_ON or (keys == MEMORY[:1] and "memory" in str(value)):
        raw.recurrent = raw.get(MEMORY) is not None
    elif keys[-1] in CADENCE_0_15[:2]:
        for key in CADENCE_0_16:
            raw.put(("hyperparameters", key), None)
    elif keys[-1] == "steps_per_update":
        for key in CADENCE_0_15:
            raw.put(("hyperparameters", key), None)
    elif keys[-1] == "encoding_size" and raw.get((*keys[:-1], "network_settings")) is not None:
        raw.put((*keys[:-1], "network_settings", "hidden_units"), value, override.origin)
    elif keys[-1] == "checkpoint_interval":
        raw.put(("even_checkpoints",), False)


def warn_if_unused(raw: RawSettings, overrides: list[Override]) -> None:
    if str(raw.recurrent).lower() not in ("true", "yes", "on", "1"):
        for override in overrides:
            if override.keys[:-1] == MEMORY:
                raw.validator.warn(override.keys, "does nothing for a behavior that has no memory.")
