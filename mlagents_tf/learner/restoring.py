"""Which variables a checkpoint holds beside the networks', and how saved values get into a graph."""

from collections.abc import Mapping

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.graph.variables import Variables, filled
from mlagents_tf.learner.optimizer import Optimizer

FORMAT_NAME = "mlagents_tf/format_version"
"""Present only in the checkpoints that we wrote."""
FORMAT_VERSION = 1


def add_bookkeeping(store: Variables, spec: PolicySpec, release: str, count_type: type) -> None:
    """The scalars that the legacy trainer insists on finding in a checkpoint."""
    behavior = spec.behavior
    store.get("global_step", (), filled(0, count_type), "state")
    constants = {
        FORMAT_NAME: FORMAT_VERSION,
        "is_continuous_control": int(not behavior.branches),
        "version_number": 2,
        "memory_size": spec.memory_size,
        "action_output_shape": behavior.continuous + sum(behavior.branches),
    }
    if release == "0.23":
        constants |= {"trainer_major_version": 0, "trainer_minor_version": 23, "trainer_patch_version": 0}
    for name, value in constants.items():
        store.get(name, (), filled(value, np.int32), "constant")


def restore_variables(optimizer: Optimizer, tensors: Mapping[str, np.ndarray], source: str) -> None:
    """Load a whole checkpoint, ours or the legacy trainer's. Nothing changes unless all of it fits."""
    store, values = optimizer.runtime.variables, {}
    from_legacy = FORMAT_NAME not in tensors
    keeps_defect = from_legacy and not optimizer.numerics.resume_from_config  # D15
    for name, variable in store.by_name.items():
        role = store.roles[name]
        if role == "constant" or (role == "setting" and not keeps_defect):
            continue
        if name not in tensors and role in ("setting", "extra"):
            continue
        if name not in tensors or tensors[name].shape != tuple(variable.shape):
            found = f"has shape {list(tensors[name].shape)}" if name in tensors else "is missing"
            raise InputError(
                f"{source} does not fit these settings: its variable {name} {found}, where the network needs "
                f"{list(variable.shape)}. Use the network_settings and reward_signals that it was trained with, "
                "or start a new run from its policy with --initialize-from."
            )
        values[name] = tensors[name]
    if from_legacy and not keeps_defect:
        values |= {signal.updated_name: np.ones(()) for signal in optimizer.learned_signals.values()}
    optimizer.runtime.write(values)
