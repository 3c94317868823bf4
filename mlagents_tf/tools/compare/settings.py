"""A run's settings under names that every release shares, and how two groups of runs differ in them."""

import ast
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

_GROUPS = re.compile(r"^(hyperparameters|network_settings\.memory|network_settings)\.")
_RENAMED = {
    "trainer_type": "trainer",
    "memory_cell": "cell",
    "memory_initial_state": "initial_state",
    "self_play.play_against_current_self_ratio": "self_play.play_against_latest_model_ratio",
}
_MEMORY_KEYS = ("memory_size", "sequence_length", "cell", "initial_state")
_WITHOUT_EFFECT_ON_LEARNING = re.compile(
    r"(summary_path|model_path|output_path|keep_checkpoints|even_checkpoints|checkpoint_interval"
    r"|save_replay_buffer|eval_\w+|keep_best|reward_signals\.extrinsic\.network_settings\..*)"
)
# The value that a release without the setting behaves as, so that its absence is no difference.
_IMPLIED = {
    "shared_critic": False,
    "threaded": False,
    "deterministic": False,
    "overlap_updates": False,
    "goal_conditioning_type": "hyper",
    "cell": "lstm",
    "burn_in": 0,
    "burn_in_ratio": 0,
}


class SettingDifference(NamedTuple):
    """The distinct values of one setting on each side, as text."""

    name: str
    baseline: list[str]
    candidate: list[str]


def parse_settings_text(cells: Sequence[str]) -> dict[str, Any]:
    """The `Hyperparameters` summary as a section of a config: flat up to 0.16, and nested from then on."""
    if len(cells) > 1:
        return _typed(dict(zip(cells[::2], cells[1::2])))
    root: dict[str, Any] = {}
    parents: list[tuple[int, Any]] = [(-1, root)]
    for line in cells[0].splitlines():
        if match := re.fullmatch(r"(\s*)([^:]+):\s*(.*)", line):
            while parents[-1][0] >= len(match[1]):
                parents.pop()
            value = parents[-1][1][match[2]] = match[3] or {}
            if not match[3]:
                parents.append((len(match[1]), value))
    return _typed(root)


def _typed(block: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _value(entry) if isinstance(entry, str) else _typed(entry) for key, entry in block.items()}


def _value(text: str) -> Any:
    parsers: tuple[Callable[[str], Any], ...] = (json.loads, ast.literal_eval)
    for parse in parsers:
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return text


def _leaves(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        value = _value(value) if isinstance(value, str) else value
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def flatten_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """One behavior's section of either form, as dotted keys that are the same for both."""
    leaves = {_GROUPS.sub("", key): value for key, value in _leaves(settings)}
    flat = {_RENAMED.get(key, key): value for key, value in leaves.items()}
    if flat and not flat.setdefault("use_recurrent", "memory_size" in flat):
        return {key: value for key, value in flat.items() if key not in _MEMORY_KEYS}
    return flat


def _text(settings: Mapping[str, Any], name: str) -> str:
    if name in ("beta_schedule", "epsilon_schedule") and name not in settings and "beta" in settings:
        name = "learning_rate_schedule"
    if name == "reward_signal_steps_per_update" and name not in settings:
        name = "steps_per_update"
    if name == "reward_signal_num_update" and name not in settings:
        name = "num_update"
    if name.endswith(".encoding_size"):  # From 0.25 on, the network's width takes its place.
        width = name.replace("encoding_size", "network_settings.hidden_units")
        name = width if width in settings else name
    value = settings.get(name, _IMPLIED.get(name, "not set"))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def differences(
    baseline: Sequence[Mapping[str, Any]], candidate: Sequence[Mapping[str, Any]]
) -> list[SettingDifference]:
    """Each setting that is not the same in all the runs. Runs that recorded none are passed over."""
    sides = [[settings for settings in side if settings] for side in (baseline, candidate)]
    return [
        SettingDifference(name, *(_distinct(side, name) or ["not recorded"] for side in sides))
        for name in varying([*baseline, *candidate])
    ]


def varying(runs: Sequence[Mapping[str, Any]]) -> dict[str, list[str]]:
    """By name, the distinct values of each setting that differs among these runs."""
    runs = [settings for settings in runs if settings]
    names = sorted(
        {name for settings in runs for name in settings if not _WITHOUT_EFFECT_ON_LEARNING.fullmatch(name)}
    )
    return {name: values for name in names if len(values := _distinct(runs, name)) > 1}


def _distinct(runs: Sequence[Mapping[str, Any]], name: str) -> list[str]:
    return list(dict.fromkeys(_text(settings, name) for settings in runs))
