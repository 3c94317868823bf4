"""What a section says about whose networks it wants, and the defaults that come with the PyTorch build's."""

from collections.abc import Iterator
from typing import Any

from mlagents_tf.config.behavior_settings import SIGNALS, NetworkSettings, PPOSettings
from mlagents_tf.config.readers.raw_settings import Origin, RawSettings
from mlagents_tf.config.readers.validation import Keys, field_names

NUMERICS, FAMILY, TRAINER = ("numerics",), ("family",), ("trainer_type",)
SHARED_CRITIC = ("hyperparameters", "shared_critic")

_SCHEDULES = (("hyperparameters", "beta_schedule"), ("hyperparameters", "epsilon_schedule"))
_LEARNED_SIGNALS = [name for name, kind in SIGNALS.items() if "encoding_size" in field_names(kind)]
TORCH_KEYS = (
    *_SCHEDULES,
    SHARED_CRITIC,
    ("network_settings", "goal_conditioning_type"),
    ("network_settings", "deterministic"),
    ("even_checkpoints",),
    ("reward_signals", "rnd"),
    *(("reward_signals", name, "network_settings") for name in SIGNALS),
)
_TORCH_VALUES = {("framework",): "pytorch", ("network_settings", "vis_encode_type"): "fully_connected"}


def word(raw: RawSettings, keys: Keys) -> str | None:
    value = raw.get(keys)
    return None if value is None else str(value).strip().lower()


def stated_family(raw: RawSettings) -> tuple[str, Keys] | None:
    """The only family that the section allows, and the key that says so."""
    fixes_family = word(raw, NUMERICS) not in (None, "corrected")
    if word(raw, FAMILY) is not None and not (fixes_family and _outranks_family(raw)):
        return "torch" if word(raw, FAMILY) == "torch" else "tensorflow", FAMILY
    if fixes_family:
        return "torch" if word(raw, NUMERICS) == "torch" else "tensorflow", NUMERICS
    return ("torch", TRAINER) if word(raw, TRAINER) == "poca" else None


def _outranks_family(raw: RawSettings) -> bool:
    """`--set numerics=...` also replaces the family that a file recorded."""
    return raw.is_flag(NUMERICS) and not raw.is_flag(FAMILY)


def sign_of_torch(raw: RawSettings) -> str | None:
    """The place of a key that only the PyTorch releases have, in a file that names no numerics."""
    if raw.flat or raw.get(NUMERICS) is not None:
        return None
    found = [keys for keys, value in _TORCH_VALUES.items() if word(raw, keys) == value]
    found += [keys for keys in TORCH_KEYS if _is_written(raw, keys)]
    return next((raw.origin(keys).place for keys in found if not raw.is_flag(keys)), None)


def _is_written(raw: RawSettings, keys: Keys) -> bool:
    block = raw.get(keys[:-1])
    return isinstance(block, dict) and keys[-1] in block


def choose_family(raw: RawSettings, family: str) -> None:
    """Write the `numerics`, and the `family` if that leaves it open."""
    numerics = word(raw, NUMERICS)
    if numerics in (None, "legacy"):
        raw.put(NUMERICS, "torch" if family == "torch" and not numerics else "0.15" if raw.flat else "0.23")
    if numerics == "corrected":
        if family == "torch":
            raw.put_default(FAMILY, family)
    elif word(raw, FAMILY) not in (None, family) and _outranks_family(raw):
        raw.validator.warn(FAMILY, f"has no effect with --set numerics={numerics}.")
        raw.put(FAMILY, None)


def fill_torch_defaults(raw: RawSettings) -> None:
    """Where the defaults of 1.1.0 differ from those of the schema."""
    for keys, value in _inherited_defaults(raw):
        if raw.get(keys) is None and isinstance(raw.get(keys[:-1]), dict | None):
            raw.put(keys, value, Origin(raw.origin(keys).place, shared=True))
    for name in _LEARNED_SIGNALS:
        at = ("reward_signals", name)
        is_block = _is_written(raw, at) and isinstance(raw.get(at), dict | None)
        if is_block and raw.get((*at, "network_settings")) is None:
            raw.put_default((*at, "encoding_size"), NetworkSettings.hidden_units)


def _inherited_defaults(raw: RawSettings) -> Iterator[tuple[Keys, Any]]:
    """1.1.0 works these out in `default_settings`, so they do not follow a section's own keys."""
    if (defaults := raw.inherited) is None:
        return
    rate = ("hyperparameters", "learning_rate_schedule")
    if word(defaults, TRAINER) != "sac" and not raw.origin(rate).shared:
        for keys in _SCHEDULES:
            yield keys, defaults.get(rate) or PPOSettings.learning_rate_schedule
    for at in (("reward_signals", name) for name in _LEARNED_SIGNALS):
        size, network = (*at, "encoding_size"), (*at, "network_settings")
        is_inherited = _is_written(defaults, at) and defaults.get(network) is None
        if is_inherited and isinstance(raw.get(at), dict) and not raw.is_flag(size):
            yield (*network, "hidden_units"), defaults.get(size) or NetworkSettings.hidden_units
