"""The `behaviors:` files of 0.17 and later: each section is merged deeply into `default_settings`."""

from typing import Any

from mlagents_tf.config.behavior_settings import BehaviorSettings, SACSettings, SelfPlaySettings
from mlagents_tf.config.draft import MEMORY, Draft, Origin
from mlagents_tf.config.flat import FLAT_KEYS
from mlagents_tf.config.report import Report, field_names

DEFAULT_SETTINGS = "default_settings"
INHERITS = "use_default_settings"
"""Ours. A section that sets it to false stands alone, as a flat section that drops a reward signal must."""


def nested_draft(section: Any, defaults: Any, place: str, source: str) -> Draft:
    draft = Draft(f"{source}: {place}", flat=False)
    own = draft.report.block((), section)
    for key in ("hyperparameters", "network_settings", "reward_signals"):
        if key in own and own[key] is None:  # A heading whose lines are commented out changes nothing.
            del own[key]
    inherits = draft.report.value(bool, (INHERITS,), own.pop(INHERITS, True))
    if inherits and isinstance(defaults, dict):
        draft.merge((), defaults, Origin(f"{source}: {DEFAULT_SETTINGS}", shared=True))
        _settle_defaults(draft)
    draft.merge((), own, Origin(f"{source}: {place}"))
    draft.recurrent = draft.get(MEMORY) is not None
    _reject_flat_keys(draft)
    return draft


def _settle_defaults(draft: Draft) -> None:
    """The official loaders fill `default_settings` in before they merge, so sections inherit these too."""
    draft.put_default(("reward_signals",), {"extrinsic": {}})
    quiet = Report.of_file("")
    if str(draft.get(("trainer_type",))).lower() == "sac":
        sac = quiet.build(SACSettings, (), draft.get(("hyperparameters",)))
        key = ("hyperparameters", "reward_signal_steps_per_update")
        if sac and draft.get(key) is None:
            draft.put(key, sac.reward_signal_steps_per_update, draft.origin(("trainer_type",)))
    if isinstance(block := draft.get(("self_play",)), dict) and (
        play := quiet.build(SelfPlaySettings, (), block)
    ):
        draft.put_default(("self_play", "team_change"), play.team_change)


def _reject_flat_keys(draft: Draft) -> None:
    """The commonest mistake in a file that was upgraded by hand, and one that no near spelling explains."""
    for key in [key for key in draft.values if key in FLAT_KEYS and key not in field_names(BehaviorSettings)]:
        home = MEMORY if key == "use_recurrent" else FLAT_KEYS[key]
        draft.report.unknown((key,), f"In a `behaviors:` file, use {'.'.join(home)}.")
        del draft.values[key]
