"""The flat files of ML-Agents 0.10 to 0.16: a section per behavior, laid over `default` key by key."""

from typing import Any

from mlagents_tf.config.behavior_settings import (
    CADENCE_0_16,
    BehaviorSettings,
    MemorySettings,
    NetworkSettings,
    PPOSettings,
    SACSettings,
)
from mlagents_tf.config.readers.raw_settings import MEMORY, Origin, RawSettings
from mlagents_tf.config.readers.validation import Keys, field_names, nearest

DEFAULT = "default"
USE_RECURRENT = ("use_recurrent",)

_FLAT_MEMORY_NAMES = {"cell": "memory_cell", "initial_state": "memory_initial_state"}
_NESTED_ONLY = ("trainer_type", "hyperparameters", "network_settings")
FLAT_KEYS: dict[str, Keys] = {
    "trainer": ("trainer_type",),
    "use_recurrent": USE_RECURRENT,
    "pretraining": ("behavioral_cloning",),
    **{key: (key,) for key in field_names(BehaviorSettings) if key not in _NESTED_ONLY},
    **{key: ("hyperparameters", key) for key in field_names(PPOSettings) + field_names(SACSettings)},
    **{key: ("network_settings", key) for key in field_names(NetworkSettings) if key != "memory"},
    **{_FLAT_MEMORY_NAMES.get(key, key): (*MEMORY, key) for key in field_names(MemorySettings)},
}
"""Where each key of a flat section sits in the `behaviors:` form."""

OLD_SELF_PLAY_RATIO = "play_against_current_self_ratio"
SELF_PLAY_RATIO = ("self_play", "play_against_latest_model_ratio")

_HINTS = {
    "gamma": "Since 0.9 it belongs under reward_signals.extrinsic.",
    **dict.fromkeys(
        ("use_curiosity", "curiosity_strength", "curiosity_enc_size"),
        "Since 0.9 curiosity is set under reward_signals.curiosity.",
    ),
    **dict.fromkeys(("summary_path", "model_path"), "--results-dir and --run-id say where a run is kept."),
    **dict.fromkeys(_NESTED_ONLY, "It belongs in a file that starts with `behaviors:`."),
    **{nested: f"Did you mean {flat}?" for nested, flat in _FLAT_MEMORY_NAMES.items()},
}


def flat_raw_settings(sections: dict[str, Any], name: str, source: str) -> RawSettings:
    raw = RawSettings(f"{source}: {name}", flat=True)
    for layer in dict.fromkeys((DEFAULT, name)):
        owner = follow_aliases(sections, layer)
        section = sections.get(owner)
        if section is not None and not isinstance(section, dict):
            raw.validator.problem((), f"{layer} should be a block of settings, or another section's name.")
            raw.put_default(("trainer_type",), "ppo")  # Avoids a second error, for a missing trainer.
            continue
        for key, value in (section or {}).items():
            _put(raw, key, value, Origin(f"{source}: {owner}.{key}", shared=layer == DEFAULT))
    if not sections:
        raw.put(("trainer_type",), "ppo")
    _move_misplaced_keys(raw)
    return raw


def follow_aliases(sections: dict[str, Any], name: str) -> str:
    """`Striker: Goalie` gives Striker the settings of Goalie."""
    seen = {name}
    while isinstance(target := sections.get(name), str) and target in sections and target not in seen:
        seen.add(name := target)
    return name


def _put(raw: RawSettings, key: str, value: Any, origin: Origin) -> None:
    if key == "use_recurrent":
        raw.recurrent = value
        raw.note_origin(USE_RECURRENT, origin)
    elif key in FLAT_KEYS:
        raw.put(FLAT_KEYS[key], value, origin)
    else:
        raw.note_origin((key,), origin)
        match = nearest(key, FLAT_KEYS)
        raw.validator.unknown((key,), _HINTS.get(key, f"Did you mean {match}?" if match else ""))


def _move_misplaced_keys(raw: RawSettings) -> None:
    moves = {
        ("self_play", OLD_SELF_PLAY_RATIO): SELF_PLAY_RATIO,
        **{
            ("reward_signals", key): ("hyperparameters", key)
            for key in ("reward_signal_num_update", "reward_signal_steps_per_update")
        },
    }
    if _plays_as_0_16(raw):
        raw.put_default(("self_play", "rules"), "0.16")
    for old, new in moves.items():
        if raw.get(old) is not None:
            value = raw.get(old[:1]).pop(old[1])
            if raw.get(new) is None:
                raw.put(new, value, raw.origin(old))


def _plays_as_0_16(raw: RawSettings) -> bool:
    later_keys = (SELF_PLAY_RATIO, ("self_play", "team_change"), ("hyperparameters", CADENCE_0_16[0]))
    return isinstance(raw.get(("self_play",)), dict) and any(raw.get(at) is not None for at in later_keys)


def require_trainer(raw: RawSettings) -> None:
    if raw.get(("trainer_type",)) is None:
        raw.validator.problem(
            (), "has no trainer. Add `trainer: ppo` or `trainer: sac`, here or under default."
        )


def fill_flat_defaults(raw: RawSettings) -> None:
    """Where the defaults of 0.15 and 0.16 differ from those of the schema."""
    if raw.get(("hyperparameters", "steps_per_update")) is None:
        cadence = ("hyperparameters", "train_interval")
        if raw.get(cadence) is None:
            raw.put(cadence, 1, Origin(raw.origin(()).place, shared=True))
    signals = raw.get(("reward_signals",))
    if isinstance(signals, dict) and isinstance(signals.get("curiosity", ""), dict | None):
        raw.put_default(("reward_signals", "curiosity", "encoding_size"), 128)
    if isinstance(raw.get(("self_play",)), dict):
        changes_teams = raw.get(("self_play", "team_change")) is not None
        raw.put_default(("self_play", "rules"), "0.16" if changes_teams else "0.15")
        raw.put_default(("self_play", "swap_steps"), 20000)
        raw.put_default(("self_play", "team_change"), 100000)
