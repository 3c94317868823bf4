"""Which variables a checkpoint holds beside the networks', and how saved values get into a graph."""

import logging
import re
from collections.abc import Iterator, Mapping

import numpy as np

from mlagents_tf.algorithms.optimizer import Optimizer
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.data.columns import Columns
from mlagents_tf.engine.parameters import Variables, filled
from mlagents_tf.engine.runtime import Runtime

FORMAT_NAME = "mlagents_tf/format_version"
"""Present only in the checkpoints that we wrote."""
FORMAT_VERSION = 1
_BEFORE_0_15 = ("main_graph_0", "policy/encoder/")  # How PPO's and SAC's first layers were named.
_NUMBERED = re.compile(r"(optimizer/)?Variable(_\d+)?")

logger = logging.getLogger(__name__)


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
    store, from_legacy = optimizer.runtime.variables, FORMAT_NAME not in tensors
    _require_fit(store, tensors, source)
    values = {name: tensors[name] for name in store.named("weight", "state", "extra") if name in tensors}
    if from_legacy and optimizer.numerics.resume_from_config:
        values |= {signal.updated_name: np.ones(()) for signal in optimizer.learned_signals.values()}
    elif from_legacy:
        values |= _saved_constants(optimizer.runtime, tensors, source)
    optimizer.runtime.write(values)


def _require_fit(store: Variables, tensors: Mapping[str, np.ndarray], source: str) -> None:
    if any(name.startswith(_BEFORE_0_15) for name in tensors):
        raise InputError(
            f"{source} is from before ML-Agents 0.15, whose networks differ, so it cannot be continued. "
            f"Start a new run from its weights: another --run-id, and --initialize-from {source}"
        )
    if fault := next(_misfits(store, tensors), None):
        raise InputError(
            f"{source} does not fit these settings: {fault}. Use the trainer_type, network_settings, "
            "reward_signals and behavioral_cloning that it was trained with, or start a new run from its "
            "policy with --initialize-from."
        )


def _misfits(store: Variables, tensors: Mapping[str, np.ndarray]) -> Iterator[str]:
    for name, place in store.places.items():
        if place.role in ("weight", "state") and name not in tensors:
            yield f"it has no variable {name}"
        elif name in tensors and tensors[name].shape != place.shape:
            yield f"its {name} has shape {list(tensors[name].shape)}, not {list(place.shape)}"
    # A part left out would change the policy, or shift the numbers of the other parts' scalars.
    for name in sorted(tensors.keys() - store.places.keys()):
        if name.endswith(("/kernel", "/bc_adam", "running_mean")):
            yield f"they have no place for its {name}"


def _saved_constants(runtime: Runtime, tensors: Mapping[str, np.ndarray], source: str) -> Columns:
    """The checkpoint's constant rates (D15). They are only numbered, so none if a schedule has changed."""
    store = runtime.variables
    if set(filter(_NUMBERED.fullmatch, tensors)) != set(filter(_NUMBERED.fullmatch, store.places)):
        return {}
    configured = runtime.read(store.named("setting"))
    for name, value in configured.items():
        if not np.isclose(tensors[name], value, rtol=1e-6, atol=0):
            logger.warning(
                "%s holds the constant %g where the config has %g. As in ML-Agents, the checkpoint wins; "
                "to use the config, pass --set corrections.resume_from_config=true.",
                source,
                tensors[name],
                value,
            )
    return {name: tensors[name] for name in configured}
