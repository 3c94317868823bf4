"""Giving a new run's networks the weights of a checkpoint or model file."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.formats.checkpoint import checkpoint_names
from mlagents_tf.formats.source import Source
from mlagents_tf.formats.sources import with_sensors
from mlagents_tf.networks.policy import POLICY

logger = logging.getLogger(__name__)


def warm_start(trainer: Trainer, name: str, path: Path, source: Source, trains: bool) -> None:
    """The policy's settings and actions must be the same. Each layer then comes along if its shape fits."""
    spec, parameters = trainer.actor.spec, trainer.session.parameters
    changed_sensors = source.mismatch(spec.behavior.sensors)
    if not changed_sensors:
        with_sensors(source, spec.behavior.sensors)  # Refuses what is not a stock policy.
    weights = source.weights_like(spec, {each: place.shape for each, place in parameters.places.items()})
    if reason := source.why_not_trainable(spec.behavior.sensors):
        raise InputError(f"{name} cannot start from {path}: {reason}. It can only be exported and evaluated.")
    names = checkpoint_names(spec, parameters.places)
    own = [each for each in parameters.places if each.startswith(f"{POLICY}/")]
    # The torch family's critics and signals have state of their own, such as normalisers.
    rest = parameters.paths("weight", "state") if spec.family == "torch" else parameters.paths("weight")
    others = [each for each in rest if each not in own and not each.startswith("adam/")]
    fresh = {
        _layer(each)
        for each in (*own, *others)
        if names[each] not in weights or np.shape(weights[names[each]]) != parameters.places[each].shape
    }
    fresh_in_policy = [layer for layer in dict.fromkeys(map(_layer, own)) if layer in fresh]
    faults = list(differences(source, spec))
    if not faults and fresh_in_policy and not changed_sensors:
        faults = [f"its {fresh_in_policy[0]} is missing or has another shape"]
    if faults:
        raise InputError(
            f"{name} cannot start from {path}: {'; '.join(faults)}. "
            "Use the network_settings, trainer_type and actions that it was trained with: "
            "`mlagents-tf inspect` shows them."
        )
    fresh |= {_layer(each) for each in own if trains and names[each].startswith(source.stand_ins)}
    values = {each: weights[names[each]] for each in (*own, *others) if _layer(each) not in fresh}
    trainer.session.write(values)
    trainer.optimizer.follow_loaded(list(values))
    loaded = sum(each in values for each in others)
    logger.info(
        "%s: starting from the policy in %s, and %d of its %d other weights.", name, path, loaded, len(others)
    )
    if trains and not fresh_in_policy and _critics(others) - _critics(values):
        trainer.optimizer.warm_up_critics()
        if updates := trainer.optimizer.critic_warmup.length:
            logger.info(
                "Its critics are new, so the first %s updates train them alone (critic_warmup_updates).",
                f"{updates:,}",
            )
    if changed_sensors:
        logger.warning(
            "%s has other observations than %s (%s), so these parts of its policy start afresh: %s.",
            name,
            path,
            changed_sensors,
            ", ".join(fresh_in_policy) or "none",
        )


def _critics(paths: Iterable[str]) -> set[str]:
    """Those that have a value head among `paths`."""
    return {path.partition("/heads/")[0] for path in paths if "/heads/" in path}


def _layer(path: str) -> str:
    """A kernel goes with its bias, and a normaliser's three parameters go together."""
    layer, _, last = path.rpartition("/")
    return layer if last in ("kernel", "bias", "count", "mean", "squares") else path


def differences(source: Source, spec: PolicySpec) -> Iterator[str]:
    """Under the config's names. A setting that shapes nothing on either side is left out."""
    saved, behavior = source.spec(()), spec.behavior
    pairs: dict[str, tuple[object, object]] = {
        "number of continuous actions": (saved.behavior.continuous, behavior.continuous),
        "list of discrete branches": (list(saved.behavior.branches), list(behavior.branches)),
        "hidden_units": (saved.hidden_units, spec.hidden_units),
        "num_layers": (saved.num_layers, spec.num_layers),
        "memory_size": (saved.memory_size, spec.memory_size),
    }
    # Every algorithm has the same discrete policy, but they squash and spread continuous actions differently.
    if saved.behavior.continuous and behavior.continuous and saved.squashed != spec.squashed:
        pairs["trainer_type"] = saved.trainer, spec.trainer
    if "vector" in source.sensor_kinds and behavior.vector_size:
        pairs["normalize"] = saved.normalize, spec.normalize
    if "image" in source.sensor_kinds and behavior.cameras:
        pairs["vis_encode_type"] = saved.vis_encode_type, spec.vis_encode_type
    if saved.memory_size and spec.memory_size:
        pairs["cell"] = saved.cell, spec.cell
    return (f"its {key} is {was}, not {now}" for key, (was, now) in pairs.items() if was != now)
