"""`--initialize-from` and `init_path`: a new run that starts from another's weights."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.export.locate import locate
from mlagents_tf.export.sources import load_policy
from mlagents_tf.graph.bundles import read_tensors
from mlagents_tf.graph.normalizer import VARIABLE_NAMES
from mlagents_tf.run.behavior import Behavior
from mlagents_tf.sac.network import TARGET_PREFIX

_COMPARED = ("hidden_units", "num_layers", "normalize", "memory_size", "cell")

logger = logging.getLogger(__name__)


def warm_start(behavior: Behavior, source: Path) -> None:
    """The policy must fit. Critics and reward signals come along where the source has them in the same shape."""
    trainer, store = behavior.trainer, behavior.trainer.runtime.variables
    policy = load_policy(source, behavior=behavior.name, sensors=behavior.spec.sensors)
    values = {}
    for name in trainer.actor.variable_names:
        if name not in policy.weights or np.shape(policy.weights[name]) != tuple(store.by_name[name].shape):
            raise _misfit(behavior, source, policy.spec, f"its {name} is missing or has another shape")
        values[name] = policy.weights[name]
    if any(getattr(policy.spec, key) != getattr(trainer.actor.spec, key) for key in _COMPARED):
        raise _misfit(behavior, source, policy.spec, "")
    values |= {
        TARGET_PREFIX + name: values[name] for name in VARIABLE_NAMES if TARGET_PREFIX + name in store.by_name
    }

    tensors = {}
    if prefix := locate(source, behavior.name).prefix:
        with suppress(InputError):  # The policy then came from the frozen graph.
            tensors = read_tensors(prefix)
    others = [name for name in store.weights("") if name not in values]
    fitting = [
        name for name in others if name in tensors and tensors[name].shape == tuple(store.by_name[name].shape)
    ]
    trainer.runtime.write(values | {name: tensors[name] for name in fitting})
    logger.info(
        "%s: starting from the policy in %s, and %d of its %d other weights.",
        behavior.name,
        source,
        len(fitting),
        len(others),
    )


def _misfit(behavior: Behavior, source: Path, saved: PolicySpec, otherwise: str) -> InputError:
    own = behavior.trainer.actor.spec
    changes = [
        f"its {key} is {getattr(saved, key)}, not {getattr(own, key)}"
        for key in _COMPARED
        if getattr(saved, key) != getattr(own, key)
    ]
    return InputError(
        f"{behavior.name} cannot start from {source}: {'; '.join(changes) or otherwise}. "
        "Use the network_settings, trainer_type, sensors and actions that it was trained with."
    )
