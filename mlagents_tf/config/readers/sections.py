"""From the raw settings of either era to a behavior's validated settings."""

import dataclasses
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
from mlagents_tf.config.numerics import SWITCHES
from mlagents_tf.config.readers import families
from mlagents_tf.config.readers.conflicts import check_conflicts
from mlagents_tf.config.readers.flat import fill_flat_defaults, require_trainer
from mlagents_tf.config.readers.raw_settings import MEMORY, RawSettings
from mlagents_tf.config.readers.validation import Keys, Validator, field_names, suggestion
from mlagents_tf.config.schema import Section

_CLONING = "Use ppo or sac with behavioral_cloning or the gail reward signal."
_NOT_TRAINED = {
    name: f"{name} is not supported: ML-Agents removed it. {_CLONING}"
    for name in ("offline_bc", "online_bc", "imitation")
}


@fields.settings
class _MemorySwitch:
    """A flat file's key, which is read like any other but kept in no class of settings."""

    use_recurrent: bool


def resolve_behavior(raw: RawSettings, folder: Path | None) -> Section:
    """`folder` is the config's own, where demonstrations are also looked for."""
    if stated := families.stated_family(raw):
        family, keys = stated
        fixed_by = f"{raw.origin(keys).place} is {families.word(raw, keys)}"
        is_implied = family == "torch" and (keys == families.TRAINER or raw.get(families.NUMERICS) is None)
        section = _resolve(raw, family, folder)
        return dataclasses.replace(section, fixed_by=fixed_by, reason=fixed_by if is_implied else "")
    usual, torch = (_resolve(raw.copy(), family, folder) for family in ("tensorflow", "torch"))
    if torch.settings and getattr(torch.settings.hyperparameters, "shared_critic", False):
        reason = f"{raw.origin(families.SHARED_CRITIC).place} is true"
        return dataclasses.replace(torch, other_family=usual, reason=reason)
    if sign := families.sign_of_torch(raw):
        usual = dataclasses.replace(usual, sign_of_torch=f"{sign} marks a config for the PyTorch build")
    return dataclasses.replace(usual, other_family=torch)


def _resolve(raw: RawSettings, family: str, folder: Path | None) -> Section:
    validator = raw.validator
    families.choose_family(raw, family)
    if raw.flat:
        require_trainer(raw)
    if family == "torch":
        families.fill_torch_defaults(raw)
    elif raw.flat:
        fill_flat_defaults(raw)
    trainer = str(raw.get(("trainer_type",)) or BehaviorSettings.trainer_type).strip().lower()
    if trainer not in TRAINERS:
        unknown = f"{trainer} is not a trainer. {suggestion(trainer, TRAINERS)}"
        validator.problem(("trainer_type",), _NOT_TRAINED.get(trainer, unknown))
        return Section(None, tuple(validator.problems))
    for keys in (("behavioral_cloning", "demo_path"), ("reward_signals", "gail", "demo_path")):
        if folder and isinstance(path := raw.get(keys), str):
            raw.put(keys, _find_demonstration(path, folder))
    values = dict(raw.values)
    if str(values.pop("framework", None) or "pytorch").lower() not in ("tensorflow", "pytorch"):
        validator.warn(("framework",), "has no effect. `numerics` says which build to follow.")
    if values.pop("output_path", None) is not None:  # In Unity's example files from just before 0.17.
        validator.warn(("output_path",), "has no effect. --results-dir and --run-id say where a run is kept.")
    values.update(
        hyperparameters=_hyperparameters(raw, trainer),
        network_settings=_policy_network(raw),
        reward_signals=_reward_signals(validator, values.get("reward_signals")),
        corrections=_corrections(validator, values.get("corrections")),
    )
    for key, kind in (("behavioral_cloning", BehavioralCloningSettings), ("self_play", SelfPlaySettings)):
        if values.get(key) is not None:
            values[key] = validator.build(kind, (key,), values[key], strict=False)
    settings = validator.build(BehaviorSettings, (), values)
    if settings and not validator.problems:
        check_conflicts(settings, validator)
    return Section(
        None if validator.problems else settings, tuple(validator.problems), tuple(validator.warnings)
    )


def _find_demonstration(path: str, folder: Path) -> str:
    portable = path.replace("\\", "/")
    for candidate in (path, portable, str(folder / portable)):
        try:
            if Path(candidate).exists():
                return candidate
        except OSError:  # Such as a name that is too long. The reader of demonstrations reports it.
            break
    return path


def _hyperparameters(raw: RawSettings, trainer: str) -> Any:
    at = ("hyperparameters",)
    block = raw.validator.block(at, raw.get(at))
    own = field_names(TRAINERS[trainer])
    foreign = [key for kind in TRAINERS.values() for key in field_names(kind) if key not in own]
    # A file for one trainer may be run with the other, by --set.
    lenient = raw.flat or raw.is_flag(families.TRAINER)
    if trainer == "poca" and families.word(raw, families.SHARED_CRITIC) not in (None, "false"):
        foreign.append("shared_critic")
    for key in foreign:
        origin = raw.origin((*at, key))
        if block.pop(key, None) is None:
            continue
        if origin.place.startswith("--set") or (lenient and not origin.shared):
            raw.validator.warn((*at, key), f"has no effect on {trainer}.")
        elif not origin.shared:
            raw.validator.problem((*at, key), f"is not a setting of {trainer}. Remove it.")
    built = raw.validator.build(TRAINERS[trainer], at, block)
    for key in (*CADENCE_0_15, *CADENCE_0_16):
        if built and block.get(key) is not None and getattr(built, key) is None:
            state = "without" if key in CADENCE_0_16 else "beside"
            raw.validator.warn((*at, key), f"has no effect {state} steps_per_update.")
    return built


def _policy_network(raw: RawSettings) -> NetworkSettings | None:
    at = MEMORY[:1]
    block = raw.validator.block(at, raw.get(at))
    switch = raw.validator.build(_MemorySwitch, (), {"use_recurrent": raw.recurrent or False})
    recurrent = switch is not None and switch.use_recurrent
    memory = block.get("memory")
    return _network(
        raw.validator, at, block | {"memory": ({} if memory is None else memory) if recurrent else None}
    )


def _network(validator: Validator, at: Keys, value: Any) -> NetworkSettings | None:
    block = validator.block(at, value)
    if block.get("memory") is not None:
        block["memory"] = validator.build(MemorySettings, (*at, "memory"), block["memory"], strict=False)
    return validator.build(NetworkSettings, at, block, strict=False)


def _reward_signals(validator: Validator, value: Any) -> dict[str, Any] | None:
    if value is None:
        return None
    problems = len(validator.problems)
    signals = {}
    for name, block in validator.block(("reward_signals",), value).items():
        at = ("reward_signals", name)
        if name in SIGNALS:
            signals[name] = _reward_signal(validator, at, validator.block(at, block))
        else:
            validator.problem(at, f"is not a reward signal. {suggestion(name, SIGNALS)}")
    return signals if len(validator.problems) == problems else None


def _reward_signal(validator: Validator, at: Keys, block: dict[str, Any]) -> Any:
    kind, network_at = SIGNALS[at[-1]], (*at, "network_settings")
    network = block.pop("network_settings", None)
    if network is not None:
        network = _network(validator, network_at, network)
    if "network_settings" not in field_names(kind):
        if network not in (None, NetworkSettings()):
            validator.warn(network_at, "has no effect: the environment's reward needs no network.")
    elif network:
        if network.memory:
            validator.warn((*network_at, "memory"), "has no effect: a reward signal is not recurrent.")
        if str(block.get("encoding_size") or network.hidden_units) != str(network.hidden_units):
            validator.warn((*at, "encoding_size"), "has no effect beside network_settings.")
        block["network_settings"] = network
    return validator.build(kind, at, block)


def _corrections(validator: Validator, value: Any) -> dict[str, bool]:
    """By switch name. A defect's number stands for each of its switches."""
    switches: dict[str, bool] = {}
    for key, state in validator.block(("corrections",), value).items():
        at = ("corrections", key)
        names = switches_named(key)
        if not names:
            validator.problem(at, f"is not a correction or a switchable defect. {suggestion(key, SWITCHES)}")
        elif state is not None:
            switches.update(dict.fromkeys(names, bool(validator.value(bool, at, state))))
    return switches


def switches_named(key: str) -> list[str]:
    return [
        name for name, about in SWITCHES.items() if key and key.upper() in (name.upper(), about["defect"])
    ]
