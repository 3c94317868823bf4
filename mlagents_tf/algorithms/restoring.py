"""Giving an optimizer the values of a checkpoint."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mlagents_tf.algorithms.optimizer import Optimizer
from mlagents_tf.config.behavior_settings import SIGNALS
from mlagents_tf.core.errors import InputError
from mlagents_tf.data.columns import Columns
from mlagents_tf.formats.checkpoint import FORMAT_NAME, checkpoint_names, saved_modules
from mlagents_tf.formats.legacy.names import NUMBERED_CONSTANT, LegacyNames
from mlagents_tf.formats.torch.names import Modules, TorchLayout, saved_step

Tensors = Mapping[str, np.ndarray]

_BEFORE_0_15 = ("main_graph_0", "policy/encoder/hidden_")  # How PPO's and SAC's first layers were named.
_POLICY_TENSOR = re.compile(r"(lstm_)?policy/.*/kernel|running_mean|policy/normalizer/mean")
_OPTIONAL = re.compile(rf"(?:adam/)?({'|'.join(SIGNALS)}|cloning)/|.*\b(heads/\w+)/")
_LOST_BY_TORCH = re.compile(rf"log_alpha|adam/({'|'.join(SIGNALS)}|cloning)/")
"""What the PyTorch build does not save (T8)."""

logger = logging.getLogger(__name__)


def restore_parameters(
    optimizer: Optimizer, tensors: Tensors, source: str, signal_order: Sequence[str] = ()
) -> None:
    """Load a whole checkpoint, ours or the legacy trainer's.

    Reward signals and cloning may have come, gone or changed since: those start afresh. If anything else
    does not fit, nothing changes.

    Args:
        signal_order: the reward signals that the checkpoint was saved with, if that is known.
    """
    if any(name.startswith(_BEFORE_0_15) for name in tensors):
        raise InputError(
            f"{source} is from before ML-Agents 0.15, whose networks differ, so it cannot be continued. "
            f"Start a new run from its weights: another --run-id, and --initialize-from {source}"
        )
    parameters = optimizer.session.parameters
    order = [*(signal_order or optimizer.signals), *SIGNALS, "cloning"]
    modules = sorted(saved_modules(tensors.keys()), key=order.index)
    names = checkpoint_names(optimizer.actor.spec, parameters.places, modules)
    faults: dict[str | None, str] = {}
    for path, fault in _mismatches(optimizer, names, tensors):
        faults.setdefault(_optional_part(path), fault)
    if None in faults:
        raise InputError(
            f"{source} does not fit these settings: {faults[None]}. Use the trainer_type and "
            "network_settings that it was trained with, or start a new run from its policy with "
            "--initialize-from."
        )
    values = {
        path: tensors[names[path]]
        for path in parameters.paths("weight", "state", "flag")
        if names[path] in tensors and _optional_part(path) not in faults
    }
    if not optimizer.numerics.resume_all_state and (lost := list(filter(_LOST_BY_TORCH.match, values))):
        values = {path: value for path, value in values.items() if path not in lost}
        logger.info(
            "As in ML-Agents 1.1.0, SAC's entropy coefficient and the Adams of reward signals and cloning "
            "start afresh (T8). To keep any that were saved, pass --set corrections.resume_all_state=true."
        )
    if FORMAT_NAME not in tensors:
        if optimizer.numerics.resume_from_config:
            learned = optimizer.signals.learned
            values |= {learned[name].updated_path: np.ones(()) for name in learned if name not in faults}
        else:
            values |= _saved_constants(optimizer, names, tensors, source)
    optimizer.session.write(values)
    optimizer.follow_loaded(list(values))
    _warn_of_changes(optimizer, source, modules, [part for part in faults if part])


def restore_from_torch(optimizer: Optimizer, modules: Modules, source: str) -> int:
    """Load a `.pt` checkpoint of ML-Agents 0.28 to 1.1 into the torch family's networks. Returns its step."""
    values = optimizer.session.read()
    try:
        layout = TorchLayout(optimizer.behavior, {path: value.shape for path, value in values.items()})
        tensors = layout.from_torch(modules) | layout.adams_from_torch(modules)
        step = saved_step(modules)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{source} is not a checkpoint of ML-Agents 0.28 to 1.1 for these settings."
        ) from error
    unsaved = {path: value for path, value in values.items() if path.startswith(("adam/", "log_alpha"))}
    if optimizer.numerics.resume_from_config:
        unsaved |= {signal.updated_path: np.ones(()) for signal in optimizer.signals.learned.values()}
    restore_parameters(optimizer, unsaved | tensors | {FORMAT_NAME: np.ones(())}, source)
    return step


def _optional_part(path: str) -> str | None:
    """The reward signal, cloning, or `heads/SIGNAL` that a parameter belongs to; None for the rest."""
    found = _OPTIONAL.match(path)
    return found and (found[1] or found[2])


def _mismatches(
    optimizer: Optimizer, names: Mapping[str, str], tensors: Tensors
) -> Iterator[tuple[str, str]]:
    for path, place in optimizer.session.parameters.places.items():
        name = names[path]
        if place.role in ("weight", "state") and name not in tensors:
            yield path, f"it has no variable {name}"
        elif name in tensors and tensors[name].shape != place.shape:
            yield path, f"its {name} has shape {list(tensors[name].shape)}, not {list(place.shape)}"
    for name in sorted(tensors.keys() - names.values()):
        if _POLICY_TENSOR.fullmatch(name):  # Leaving it out would change the policy.
            yield "", f"they have no place for its {name}"


def _warn_of_changes(optimizer: Optimizer, source: str, saved: Sequence[str], fresh: Sequence[str]) -> None:
    def label(part: str) -> str:
        if part.startswith("heads/"):
            return f"the value estimates of {part.removeprefix('heads/')}"
        return "behavioral_cloning" if part == "cloning" else part

    if fresh:
        logger.warning(
            "%s was not saved with these settings, so these start afresh: %s. The rest continues.",
            source,
            ", ".join(map(label, fresh)),
        )
    present = [*optimizer.signals, *(["cloning"] if optimizer.cloning else [])]
    if gone := [label(module) for module in saved if module not in present]:
        logger.warning("%s holds %s, which these settings leave out.", source, " and ".join(gone))


def _saved_constants(
    optimizer: Optimizer, names: Mapping[str, str], tensors: Tensors, source: str
) -> Columns:
    """The checkpoint's constant rates, which win over the config's in the legacy trainer (D15).

    They are only numbered, so there are none to take if a schedule has changed.
    """
    parameters = optimizer.session.parameters
    expected = [*names.values(), *LegacyNames(parameters.places).bookkeeping(optimizer.actor.spec, "")]
    if set(filter(NUMBERED_CONSTANT.fullmatch, tensors)) != set(
        filter(NUMBERED_CONSTANT.fullmatch, expected)
    ):
        return {}
    configured = optimizer.session.read(parameters.paths("setting"))
    for path, value in configured.items():
        if not np.isclose(tensors[names[path]], value, rtol=1e-6, atol=0):
            logger.warning(
                "%s holds the constant %g where the config has %g. As in ML-Agents, the checkpoint wins; "
                "to use the config, pass --set corrections.resume_from_config=true.",
                source,
                tensors[names[path]],
                value,
            )
    return {path: tensors[names[path]] for path in configured}
