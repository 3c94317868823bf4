"""From a draft of either era to a behavior's validated settings."""

from pathlib import Path
from typing import Any

from mlagents_tf.config import fields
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
from mlagents_tf.config.conflicts import warn_of_conflicts
from mlagents_tf.config.draft import MEMORY, Draft
from mlagents_tf.config.flat import fill_flat_defaults
from mlagents_tf.config.numerics import CORRECTIONS
from mlagents_tf.config.report import Keys, Report, field_names, suggestion
from mlagents_tf.config.schema import Section

_CLONING = "Use ppo or sac with behavioral_cloning or the gail reward signal."
_NOT_TRAINED = {
    "poca": "poca (MA-POCA) is not supported: only the PyTorch trainer has it. Use ppo or sac.",
    **{
        name: f"{name} is not supported: ML-Agents removed it. {_CLONING}"
        for name in ("offline_bc", "online_bc", "imitation")
    },
}


@fields.settings
class _MemorySwitch:
    """A flat file's key, which is read like any other but kept in no class of settings."""

    use_recurrent: bool


def resolve_behavior(draft: Draft, folder: Path | None) -> Section:
    """`folder` is the config's own, where demonstrations are also looked for."""
    report = draft.report
    if draft.flat:
        fill_flat_defaults(draft)
    trainer = str(draft.get(("trainer_type",)) or BehaviorSettings.trainer_type).strip().lower()
    if trainer not in TRAINERS:
        unknown = f"{trainer} is not a trainer. {suggestion(trainer, TRAINERS)}"
        report.problem(("trainer_type",), _NOT_TRAINED.get(trainer, unknown))
        return Section(None, tuple(report.problems))
    for keys in (("behavioral_cloning", "demo_path"), ("reward_signals", "gail", "demo_path")):
        if folder and isinstance(path := draft.get(keys), str):
            draft.put(keys, _find_demonstration(path, folder))
    values = dict(draft.values)
    if str(values.pop("framework", "tensorflow")).lower() != "tensorflow":
        report.warn(("framework",), "has no effect: this trainer always uses TensorFlow.")
    if values.pop("output_path", None) is not None:  # In Unity's example files from just before 0.17.
        report.warn(("output_path",), "has no effect. --results-dir and --run-id say where a run is kept.")
    values.update(
        hyperparameters=_hyperparameters(draft, trainer),
        network_settings=_policy_network(draft),
        reward_signals=_reward_signals(report, values.get("reward_signals")),
        numerics=_numerics(draft),
        corrections=_corrections(report, values.get("corrections")),
    )
    for key, kind in (("behavioral_cloning", BehavioralCloningSettings), ("self_play", SelfPlaySettings)):
        if values.get(key) is not None:
            values[key] = report.build(kind, (key,), values[key], strict=False)
    settings = report.build(BehaviorSettings, (), values)
    if settings and not report.problems:
        warn_of_conflicts(settings, report)
    return Section(None if report.problems else settings, tuple(report.problems), tuple(report.warnings))


def _find_demonstration(path: str, folder: Path) -> str:
    portable = path.replace("\\", "/")
    for candidate in (path, portable, str(folder / portable)):
        try:
            if Path(candidate).exists():
                return candidate
        except OSError:  # Such as a name that is too long. The reader of demonstrations reports it.
            break
    return path


def _hyperparameters(draft: Draft, trainer: str) -> Any:
    at = ("hyperparameters",)
    block = draft.report.block(at, draft.get(at))
    own = field_names(TRAINERS[trainer])
    foreign = [key for kind in TRAINERS.values() for key in field_names(kind) if key not in own]
    # A file for one trainer may be run with the other, by --set.
    lenient = draft.flat or draft.origin(("trainer_type",)).place.startswith("--set")
    for key in foreign:
        origin = draft.origin((*at, key))
        if block.pop(key, None) is None:
            continue
        if origin.place.startswith("--set") or (lenient and not origin.shared):
            draft.report.warn((*at, key), f"has no effect on {trainer}.")
        elif not origin.shared:
            draft.report.problem((*at, key), f"is not a setting of {trainer}. Remove it.")
    built = draft.report.build(TRAINERS[trainer], at, block)
    for key in (*CADENCE_0_15, *CADENCE_0_16):
        if built and block.get(key) is not None and getattr(built, key) is None:
            state = "without" if key in CADENCE_0_16 else "beside"
            draft.report.warn((*at, key), f"has no effect {state} steps_per_update.")
    return built


def _policy_network(draft: Draft) -> NetworkSettings | None:
    at = MEMORY[:1]
    block = draft.report.block(at, draft.get(at))
    switch = draft.report.build(_MemorySwitch, (), {"use_recurrent": draft.recurrent or False})
    recurrent = switch is not None and switch.use_recurrent
    memory = block.get("memory")
    return _network(
        draft.report, at, block | {"memory": ({} if memory is None else memory) if recurrent else None}
    )


def _network(report: Report, at: Keys, value: Any) -> NetworkSettings | None:
    block = report.block(at, value)
    if block.get("memory") is not None:
        block["memory"] = report.build(MemorySettings, (*at, "memory"), block["memory"], strict=False)
    return report.build(NetworkSettings, at, block, strict=False)


def _reward_signals(report: Report, value: Any) -> dict[str, Any] | None:
    if value is None:
        return None
    problems = len(report.problems)
    signals = {}
    for name, block in report.block(("reward_signals",), value).items():
        at = ("reward_signals", name)
        if name in SIGNALS:
            signals[name] = _reward_signal(report, at, report.block(at, block))
        else:
            report.problem(at, f"is not a reward signal. {suggestion(name, SIGNALS)}")
    return signals if len(report.problems) == problems else None


def _reward_signal(report: Report, at: Keys, block: dict[str, Any]) -> Any:
    kind, network_at = SIGNALS[at[-1]], (*at, "network_settings")
    network = block.pop("network_settings", None)
    if network is not None:
        network = _network(report, network_at, network)
    if "network_settings" not in field_names(kind):
        if network not in (None, NetworkSettings()):
            report.warn(network_at, "has no effect: the environment's reward needs no network.")
    elif network:
        if network.memory:
            report.warn((*network_at, "memory"), "has no effect: a reward signal is not recurrent.")
        if str(block.get("encoding_size") or network.hidden_units) != str(network.hidden_units):
            report.warn((*at, "encoding_size"), "has no effect beside network_settings.")
        block["network_settings"] = network
    return report.build(kind, at, block)


def _numerics(draft: Draft) -> Any:
    value = draft.get(("numerics",))
    if value is None or str(value).strip().lower() == "legacy":
        return "0.15" if draft.flat else "0.23"
    return value


def _corrections(report: Report, value: Any) -> dict[str, bool]:
    """By switch name. A defect's number stands for each of its switches."""
    switches: dict[str, bool] = {}
    for key, state in report.block(("corrections",), value).items():
        at = ("corrections", key)
        names = switches_named(key)
        if not names:
            report.problem(at, f"is not a correction or a switchable defect. {suggestion(key, CORRECTIONS)}")
        elif state is not None:
            switches.update(dict.fromkeys(names, bool(report.value(bool, at, state))))
    return switches


def switches_named(key: str) -> list[str]:
    return [
        name for name, about in CORRECTIONS.items() if key and key.upper() in (name.upper(), about["defect"])
    ]
