"""The `behaviors:` files of 0.17 and later: each section is merged deeply into `default_settings`."""

from typing import Any

from mlagents_tf.config.behavior_settings import BehaviorSettings, SACSettings, SelfPlaySettings
from mlagents_tf.config.readers.flat import FLAT_KEYS
from mlagents_tf.config.readers.raw_settings import MEMORY, Origin, RawSettings
from mlagents_tf.config.readers.validation import Validator, field_names

DEFAULT_SETTINGS = "default_settings"
INHERITS = "use_default_settings"
"""Not an official key. A section that sets it to false inherits nothing, so it can drop a reward signal."""


def nested_raw_settings(section: Any, defaults: Any, place: str, source: str) -> RawSettings:
    raw = RawSettings(f"{source}: {place}", flat=False)
    own = raw.validator.block((), section)
    for key in ("hyperparameters", "network_settings", "reward_signals"):
        if key in own and own[key] is None:  # A heading whose lines are commented out changes nothing.
            del own[key]
    inherits = raw.validator.value(bool, (INHERITS,), own.pop(INHERITS, True))
    if inherits and isinstance(defaults, dict):
        raw.merge((), defaults, Origin(f"{source}: {DEFAULT_SETTINGS}", shared=True))
        _settle_defaults(raw)
        raw.inherited = raw.copy()
    raw.merge((), own, Origin(f"{source}: {place}"))
    raw.recurrent = raw.get(MEMORY) is not None
    _reject_flat_keys(raw)
    return raw


def _settle_defaults(raw: RawSettings) -> None:
    """The official loaders fill `default_settings` in before they merge, so sections inherit these too."""
    raw.put_default(("reward_signals",), {"extrinsic": {}})
    quiet = Validator.of_file("")
    if str(raw.get(("trainer_type",))).lower() == "sac":
        sac = quiet.build(SACSettings, (), raw.get(("hyperparameters",)))
        key = ("hyperparameters", "reward_signal_steps_per_update")
        if sac and raw.get(key) is None:
            raw.put(key, sac.reward_signal_steps_per_update, raw.origin(("trainer_type",)))
    if isinstance(block := raw.get(("self_play",)), dict) and (
        play := quiet.build(SelfPlaySettings, (), block)
    ):
        raw.put_default(("self_play", "team_change"), play.team_change)


def _reject_flat_keys(raw: RawSettings) -> None:
    """Flat keys left in a hand-upgraded file are common, and a spelling suggestion would not help."""
    for key in [key for key in raw.values if key in FLAT_KEYS and key not in field_names(BehaviorSettings)]:
        home = MEMORY if key == "use_recurrent" else FLAT_KEYS[key]
        raw.validator.unknown((key,), f"In a `behaviors:` file, use {'.'.join(home)}.")
        del raw.values[key]
