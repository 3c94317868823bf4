"""One behavior's settings, as a section of an official trainer's config."""

import math
from typing import Any

from mlagents_tf.config.behavior_settings import MONITORING_KEYS
from mlagents_tf.config.dump import dump_behavior
from mlagents_tf.config.schema import BehaviorSettings, NetworkSettings, PPOSettings, SACSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.tools.sweep.trainers import Release

FIRST_NESTED = (0, 17)
_FIRST_WITHOUT_TENSORFLOW = (0, 24)
_FIRST_POCA = (0, 25)
_ENCODERS_SINCE = {"match3": (0, 20), "fully_connected": (0, 27)}


class _ReleaseFilter:
    """Drops the settings that an official release lacks, and collects a warning for each."""

    def __init__(self, release: Release) -> None:
        self.release = release
        self.warnings: list[str] = []

    def keep_since(self, since: Release, block: dict[str, Any], key: str, *implied: Any) -> None:
        if self.release < since:
            self.drop(block, key, *implied)

    def drop(self, block: dict[str, Any], key: str, *implied: Any) -> None:
        """Remove `key`, with a warning unless the release behaves as its value asks anyway."""
        value = block.pop(key, None)
        if value is not None and value not in implied:
            shown = key if isinstance(value, dict) else f"{key}: {value}"
            self.warnings.append(f"{shown} cannot be carried over")


def translate_section(
    settings: BehaviorSettings, release: Release, agents: int | None
) -> tuple[dict[str, Any], list[str]]:
    """The section and its warnings. `agents` act in each exchange with the players."""
    target, section = _ReleaseFilter(release), dump_behavior(settings)
    if settings.trainer_type == "poca":
        if release < _FIRST_POCA:
            raise InputError(
                f"ML-Agents {release[0]}.{release[1]} has no poca. Give --trainer 0.25 or later, "
                "or name another section with --behavior."
            )
        del section["hyperparameters"]["shared_critic"]
    target.drop(
        section, "numerics", "0.15", "0.23", *(["torch"] if release >= _FIRST_WITHOUT_TENSORFLOW else [])
    )
    own_family = "torch" if settings.numerics == "torch" else "tensorflow"
    # Corrected numerics have their warning already.
    target.drop(section, "family", settings.family if settings.numerics == "corrected" else own_family)
    target.drop(section, "corrections", {})
    target.drop(section, "critic_warmup_updates", 0)
    target.drop(section, "overlap_updates", False)
    for key in MONITORING_KEYS:
        target.drop(section, key)
    target.drop(section, "even_checkpoints", True, False)  # Loading has folded it into checkpoint_interval.
    target.keep_since((0, 16), section, "threaded", False)
    target.keep_since((0, 16), section, "init_path")
    target.keep_since(FIRST_NESTED, section, "checkpoint_interval", BehaviorSettings.checkpoint_interval)
    if isinstance(settings.hyperparameters, PPOSettings):
        _ppo(target, section["hyperparameters"], settings.switches.scheduled_epsilon_beta)
    else:
        _sac(target, section["hyperparameters"], settings.hyperparameters, agents)
    _network(target, section["network_settings"])
    _signals(target, section["reward_signals"])
    if section["self_play"]:
        _self_play(target, section["self_play"])
    return _flat(section) if release < FIRST_NESTED else section, target.warnings


def _ppo(target: _ReleaseFilter, block: dict[str, Any], scheduled: bool) -> None:
    built_in = "linear" if target.release < FIRST_NESTED else block["learning_rate_schedule"]
    for key in ("beta_schedule", "epsilon_schedule"):
        if not scheduled:
            block[key] = "linear"
        target.keep_since((0, 28), block, key, built_in)
    target.keep_since((0, 30), block, "shared_critic", False)


def _sac(target: _ReleaseFilter, block: dict[str, Any], settings: SACSettings, agents: int | None) -> None:
    """0.15 updates after an exchange with the players; later releases after a number of agent steps."""
    if (settings.steps_per_update is None) != (target.release < (0, 16)):
        if agents is None:
            raise InputError(
                "ML-Agents 0.15 counts SAC's updates per step of the scene, and later releases per step of "
                "an agent. To keep them equal, give the scene's agent count with --agents N."
            )
        convert = _to_steps_per_update if settings.steps_per_update is None else _to_train_interval
        convert(target, block, agents)
    target.drop(block, "reward_signal_num_update", block.get("num_update"))
    target.keep_since(FIRST_NESTED, block, "reward_signal_steps_per_update", block.get("steps_per_update"))


def _to_steps_per_update(target: _ReleaseFilter, block: dict[str, Any], agents: int) -> None:
    interval = block.pop("train_interval")
    block["steps_per_update"] = agents * interval / block.pop("num_update")
    if block["reward_signal_num_update"]:
        block["reward_signal_steps_per_update"] = agents * interval / block.pop("reward_signal_num_update")
    if interval > 1:
        target.warnings.append(
            f"train_interval: {interval} becomes an even steps_per_update: {block['steps_per_update']:g}, "
            "whereas 0.15 updates in bursts at a rate that depends on the episodes' lengths"
        )


def _to_train_interval(target: _ReleaseFilter, block: dict[str, Any], agents: int) -> None:
    """Rounds to whole updates per exchange, since 0.15 updates unevenly with a `train_interval` above 1."""
    target.drop(block, "reward_signal_steps_per_update", block["steps_per_update"])
    wanted = block.pop("steps_per_update")
    interval, updates = max(round(wanted / agents), 1), max(round(agents / wanted), 1)
    block.update(train_interval=interval, num_update=updates)
    if interval > 1 or not math.isclose(agents / updates, wanted):
        target.warnings.append(
            f"steps_per_update: {wanted:g} cannot be kept exactly with {agents} agents; train_interval: "
            f"{interval} and num_update: {updates} give about {agents * interval / updates:g}"
        )


def _network(target: _ReleaseFilter, block: dict[str, Any]) -> None:
    target.keep_since((0, 26), block, "goal_conditioning_type", "hyper", "none")
    target.keep_since((0, 28), block, "deterministic", False)
    target.keep_since(_ENCODERS_SINCE.get(block["vis_encode_type"], (0, 0)), block, "vis_encode_type")
    if memory := block["memory"]:
        # `policy` is the default, so it never warns. From 0.25 on, official trainers behave as `value`.
        target.drop(memory, "initial_state", "policy", "value" if target.release >= (0, 25) else "policy")
        target.drop(memory, "cell", "lstm")
        target.drop(memory, "critic_memory_size", memory["memory_size"])
        target.drop(memory, "burn_in", 0)
        if target.release >= FIRST_NESTED:
            target.drop(memory, "burn_in_ratio", 0)


def _signals(target: _ReleaseFilter, signals: dict[str, Any]) -> None:
    target.keep_since((0, 22), signals, "rnd")
    for block in signals.values():
        if "encoding_size" not in block:
            continue
        if target.release >= (0, 25):
            del block["encoding_size"]  # It equals the network's hidden_units.
            _network(target, block["network_settings"])
        else:
            plain = NetworkSettings(hidden_units=block["encoding_size"])
            target.drop(block, "network_settings", vars(plain))


def _self_play(target: _ReleaseFilter, block: dict[str, Any]) -> None:
    if (block.pop("rules") == "0.15") != (target.release < (0, 16)):
        target.warnings.append("self_play differs: the learning team changes from 0.16 on, and never before")
    if target.release < (0, 16):
        del block["team_change"]
        block["play_against_current_self_ratio"] = block.pop("play_against_latest_model_ratio")


def _flat(section: dict[str, Any]) -> dict[str, Any]:
    network = section.pop("network_settings")
    memory = network.pop("memory")
    flat = {
        "trainer": section.pop("trainer_type"),
        **section.pop("hyperparameters"),
        "vis_encode_type": "simple",
        **network,
        "use_recurrent": memory is not None,
        **(memory or {"sequence_length": 64, "memory_size": 128}),  # Required even when unused.
        **section,
    }
    return {key: value for key, value in flat.items() if value is not None}
