"""Which trainer wrote a run, and the known differences between two trainers' arithmetic."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mlagents_tf.config.behavior_settings import BehaviorSettings
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.config.numerics import SWITCHES
from mlagents_tf.config.traits import ANY_ACTIONS, acting_switches, settings_traits
from mlagents_tf.core.errors import ConfigError
from mlagents_tf.tools.compare.curves import LoggedRun

OURS = "mlagents-tf"
LAYOUT = (
    "family",
    "",
    "The PyTorch build's layout of networks: its encoders, its cell, and critics that share nothing",
)
_PATHS = ("summary_path", "model_path", "output_path")


class Build(NamedTuple):
    trainer: str
    version: str | None
    numerics: str
    """The preset that computes as it does."""

    def __str__(self) -> str:
        name = f"{self.trainer} {self.version}" if self.version else self.trainer
        if self.trainer == OURS:
            return f"{name}, numerics {self.numerics}"
        return f"{name}, {'PyTorch' if self.numerics == 'torch' else 'TensorFlow'}"


class KnownDifference(NamedTuple):
    name: str
    defect: str
    meaning: str
    on_in: str
    """The side, `baseline` or `candidate`, of which `meaning` is true."""


def build_of(run: LoggedRun) -> Build | None:
    """None if the run recorded too little to tell."""
    settings, version = run.settings, next(_versions(run.path), None)
    if "numerics" in settings:
        return Build(OURS, version, str(settings["numerics"]).strip("'"))
    if version and (numbers := re.match(r"(\d+)\.(\d+)", version)):
        release = int(numbers[1]), int(numbers[2])
        is_torch, is_flat = release >= (0, 24), release < (0, 17)
    elif any(log.counts_scene_steps for log in run.logs):
        version, is_torch, is_flat = "0.13 or earlier", False, True
    elif settings:
        is_flat = "summary_path" in settings
        is_torch = any(log.has_torch_writer for log in run.logs)
        version = "0.14 to 0.16" if is_flat else None
    else:
        return None
    is_torch = settings["framework"] == "pytorch" if "framework" in settings else is_torch
    return Build("ML-Agents", version, "torch" if is_torch else "0.15" if is_flat else "0.23")


def _versions(path: Path) -> Iterator[str]:
    """As recorded in the run's folder, which is the log's own or the one above, or by its sweep."""
    folder = path if path.is_dir() else path.parent
    for run in (folder, folder.parent):
        with suppress(OSError):
            text = (run / "configuration.yaml").read_text("utf-8", "replace")
            yield from re.findall(rf"\A# Written by {OURS} (\S+)", text)
        for name in ("run_logs/training_status.json", "training_status.json", "run_logs/timers.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                yield str(json.loads((run / name).read_bytes())["metadata"]["mlagents_version"])
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        yield json.loads((folder.parent.parent / "sweep.json").read_bytes())["trainer"].split()[0]


def recorded_document(run: LoggedRun, name: str) -> dict[str, Any] | None:
    """A config of the settings in the run's newest log that has any, with the numerics of its trainer."""
    section = next((log.section for log in reversed(run.logs) if log.section), None)
    if section is None or (build := build_of(run)) is None:
        return None
    section = {key: value for key, value in section.items() if key not in _PATHS}
    section["numerics"] = build.numerics
    return {"behaviors": {name: section}} if "trainer_type" in section else {name: section}


def _settings(run: LoggedRun) -> BehaviorSettings | None:
    with suppress(ConfigError):
        if document := recorded_document(run, "A"):
            return config_from_mapping(document).section("A").settings
    return None


def known_differences(baseline: Sequence[LoggedRun], candidate: Sequence[LoggedRun]) -> list[KnownDifference]:
    """Those that can act under the recorded settings. A log does not tell the scene's kind of actions."""
    first, second = _settings(baseline[0]), _settings(candidate[0])
    if first is None or second is None:
        return []
    traits = ANY_ACTIONS | settings_traits(first) | settings_traits(second)
    found = [
        KnownDifference(
            name,
            SWITCHES[name]["defect"],
            SWITCHES[name]["meaning"],
            "candidate" if getattr(second.switches, name) else "baseline",
        )
        for name in acting_switches(first.switches, second.switches, traits)
    ]
    if first.switches.family != second.switches.family:
        side = "candidate" if second.switches.family == "torch" else "baseline"
        found.append(KnownDifference(*LAYOUT, side))
    return found


def as_overrides(run: LoggedRun) -> list[str]:
    """What makes this trainer compute as the run's did."""
    if (settings := _settings(run)) is None:
        return []
    switches = [f"corrections.{name}={str(on).lower()}" for name, on in settings.corrections.items()]
    return [
        f"numerics={settings.numerics}",
        *[f"family={settings.family}"] * bool(settings.family),
        *switches,
    ]
