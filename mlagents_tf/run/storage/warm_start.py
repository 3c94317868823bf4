"""`--initialize-from` and `init_path`: a new run that starts from another's weights."""

import logging
from pathlib import Path

import numpy as np

from mlagents_tf.algorithms.sac.network import TARGET_PREFIX
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.formats.sources import load_policy
from mlagents_tf.networks.normalizer import VARIABLE_NAMES
from mlagents_tf.run.behavior import Behavior

logger = logging.getLogger(__name__)


def warm_start(behavior: Behavior, source: Path) -> None:
    """The policy must fit. Critics and reward signals come along where their shapes do."""
    actor, store = behavior.trainer.actor, behavior.trainer.runtime.variables
    policy = load_policy(source, behavior=behavior.name, sensors=behavior.spec.sensors)
    others = [name for name in store.weights("") if name not in actor.variable_names]
    values = {
        name: policy.weights[name]
        for name in (*actor.variable_names, *others)
        if name in policy.weights and np.shape(policy.weights[name]) == store.places[name].shape
    }
    saved, own = _outline(policy.spec), _outline(actor.spec)
    changed = [key for key in own if None not in (saved[key], own[key]) and saved[key] != own[key]]
    misfits = [f"its {key} is {saved[key]}, not {own[key]}" for key in changed]
    if not misfits and (missing := [name for name in actor.variable_names if name not in values]):
        misfits = [f"its {missing[0]} is missing or has another shape"]
    if misfits:
        raise InputError(
            f"{behavior.name} cannot start from {source}: {'; '.join(misfits)}. "
            "Use the network_settings, trainer_type, sensors and actions that it was trained with."
        )
    # SAC's target follows the normaliser and the value network, so it must not start unrelated to them.
    for name in [name for name in values if TARGET_PREFIX + name in store.places]:
        if name in VARIABLE_NAMES or TARGET_PREFIX + name not in values:
            values[TARGET_PREFIX + name] = values[name]
    behavior.trainer.runtime.write(values)
    logger.info(
        "%s: starting from the policy in %s, and %d of its %d other weights.",
        behavior.name,
        source,
        sum(name in values for name in others),
        len(others),
    )


def _outline(spec: PolicySpec) -> dict[str, object]:
    """What two policies must share, under the config's names. None where a setting shapes nothing."""
    behavior = spec.behavior
    return {
        # Both trainers have the same discrete policy, but squash and spread continuous actions differently.
        "trainer_type": spec.trainer if behavior.continuous else None,
        "number of continuous actions": behavior.continuous,
        "list of discrete branches": list(behavior.branches),
        "hidden_units": spec.hidden_units,
        "num_layers": max(spec.num_layers, 1),
        "normalize": spec.normalize if behavior.vector_size else None,
        "vis_encode_type": spec.vis_encode_type if behavior.cameras else None,
        "memory_size": spec.memory_size,
        "cell": spec.cell if spec.memory_size else None,
    }
