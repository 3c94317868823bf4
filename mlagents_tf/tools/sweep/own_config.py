"""The config of this trainer's own seeds, in which a scene can still select the PyTorch build's numerics."""

import copy
from collections.abc import Sequence
from typing import Any

from mlagents_tf.config.dump import dump_behavior, dump_config
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.config.readers.families import TORCH_KEYS
from mlagents_tf.config.readers.nested import DEFAULT_SETTINGS, INHERITS
from mlagents_tf.config.schema import BehaviorSettings, Config, Section

Block = dict[str, Any]


def own_document(config: Config, behaviors: Sequence[str]) -> Block:
    """As `dump_config`, but a section that names no family is written without one."""
    document = dump_config(config, behaviors or None)
    blocks = {name: _open_block(config.section(name)) for name in document["behaviors"]}
    if DEFAULT_SETTINGS in document:
        document[DEFAULT_SETTINGS] = _open_block(config.defaults)
        blocks = {name: block | {INHERITS: False} for name, block in blocks.items()}
    return document | {"behaviors": blocks}


def _open_block(section: Section) -> Block:
    own, other = meaning = _meaning(section)
    assert own
    if other is None or own.switches.family == "torch":
        return dump_behavior(own)
    block = _common(dump_behavior(own), dump_behavior(other))
    for name, signal in block["reward_signals"].items():
        if own.reward_signals[name] != other.reward_signals[name]:
            del signal["network_settings"]
    if _read(block) != meaning:  # Such as a flat file's defaults, which this form can only spell out.
        return dump_behavior(own)
    for keys in TORCH_KEYS:  # Spelled out, they would mark the file as one for the PyTorch build.
        parent = shorter = copy.deepcopy(block)
        for key in keys[:-1]:
            parent = parent.get(key, {})
        if parent.pop(keys[-1], None) is not None and _read(shorter) == meaning:
            block = shorter
    return block


def _common(first: Block, second: Block) -> Block:
    return {
        key: _common(value, second[key]) if isinstance(value, dict) else value
        for key, value in first.items()
        if isinstance(value, dict) or value == second.get(key)
    }


def _meaning(section: Section) -> tuple[BehaviorSettings | None, BehaviorSettings | None]:
    return section.settings, section.other_family.settings if section.other_family else None


def _read(block: Block) -> tuple[BehaviorSettings | None, BehaviorSettings | None]:
    return _meaning(config_from_mapping({"behaviors": {"A": block}}).sections["A"])
