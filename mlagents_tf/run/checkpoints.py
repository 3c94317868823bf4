"""A behavior's checkpoints.

One is `model-STEP.ckpt` plus `.index` and `.data-00000-of-00001` (the variables), `.state.h5` (everything
else but the buffer) and perhaps `.buffer.h5`. It counts once the `checkpoint` file names it, which is
written last.
"""

import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mlagents_tf.core.errors import DivergedError, InputError, MlAgentsError
from mlagents_tf.core.files import PARTIAL_SUFFIX, commit
from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.core.types import State
from mlagents_tf.graph.bundles import bundle_files, listed_checkpoints, read_tensors, write_checkpoint_list
from mlagents_tf.graph.runtime import Runtime
from mlagents_tf.learner.restoring import FORMAT_NAME, FORMAT_VERSION

_BUFFERS_KEPT = 2
"""Buffers are large. The second is there in case the newest checkpoint is damaged."""
_UNREADABLE = (OSError, KeyError, ValueError, RuntimeError, TypeError)

logger = logging.getLogger(__name__)


class Checkpoint(NamedTuple):
    prefix: Path
    tensors: dict[str, np.ndarray]
    state: State | None
    """None if the legacy trainer wrote it."""


def _state_path(prefix: Path) -> Path:
    return prefix.with_name(f"{prefix.name}.state.h5")


def _buffer_path(prefix: Path) -> Path:
    return prefix.with_name(f"{prefix.name}.buffer.h5")


def _candidates(folder: Path) -> list[Path]:
    """Newest first. If the list itself is lost, the files' own times decide."""
    with suppress(InputError):
        if listed := listed_checkpoints(folder):
            return listed
    indexes = sorted(folder.glob("[!.]*.index"), key=lambda path: path.stat().st_mtime, reverse=True)
    return [index.with_suffix("") for index in indexes]


class _NewerFormatError(InputError):
    """No reason to fall back: the older checkpoints would then replace this one."""


def _read(prefix: Path) -> Checkpoint:
    tensors = read_tensors(prefix)
    if FORMAT_NAME not in tensors:
        return Checkpoint(prefix, tensors, None)
    if tensors[FORMAT_NAME] > FORMAT_VERSION:
        raise _NewerFormatError(f"{prefix} has format version {tensors[FORMAT_NAME]}. Upgrade mlagents-tf.")
    try:
        return Checkpoint(prefix, tensors, read_tree(_state_path(prefix)))
    except _UNREADABLE as error:
        raise InputError(f"{_state_path(prefix)} is missing or damaged.") from error


def newest_checkpoint(folder: Path) -> Checkpoint:
    """The newest that can be read whole."""
    faults: list[str] = []
    for prefix in _candidates(folder):
        try:
            checkpoint = _read(prefix)
        except _NewerFormatError:
            raise
        except InputError as error:
            faults.append(str(error))
            continue
        for fault in faults:
            logger.warning("%s Falling back to %s.", fault.rstrip(".") + ".", prefix.name)
        return checkpoint
    raise InputError(
        f"No checkpoint in {folder} can be read, so nothing was changed. {' '.join(faults[:1])} "
        "Restore the folder from a copy, or start again with --force."
    )


def newest_buffer(prefix: Path) -> tuple[State, bool] | None:
    """The buffer of this checkpoint or else of the latest before it, and whether it is this one's own."""
    candidates = _candidates(prefix.parent)
    for candidate in candidates[candidates.index(prefix) :]:
        if (path := _buffer_path(candidate)).exists():
            try:
                return read_tree(path), candidate == prefix
            except _UNREADABLE:
                logger.warning("%s is damaged, and is not used.", path)
    return None


def save_checkpoint(
    folder: Path, runtime: Runtime, step: int, state: State, buffer: State | None, keep: int
) -> Path:
    """On any failure, the folder's checkpoints are as they were."""
    runtime.write({"global_step": step})
    if not all(np.isfinite(value).all() for value in runtime.read(list(runtime.variables.by_name)).values()):
        raise DivergedError(f"The weights are no longer finite, so they were not saved in {folder}.")
    older = [prefix for prefix in _candidates(folder) if bundle_files(prefix)[0].exists()]
    # A step can be saved twice, and the files of a listed checkpoint are never written over.
    names = (f"model-{step}.ckpt", *(f"model.{n}-{step}.ckpt" for n in range(1, len(older) + 1)))
    prefix = next(folder / name for name in names if folder / name not in older)
    temporary = folder / f".model{PARTIAL_SUFFIX}"
    try:
        _remove(prefix)
        write_tree(_state_path(prefix), state)
        if buffer is not None:
            write_tree(_buffer_path(prefix), {"format_version": FORMAT_VERSION, **buffer})
        runtime.save(temporary)
        for written, final in zip(bundle_files(temporary), bundle_files(prefix)):
            commit(written, final)
        kept = _to_keep([prefix, *older], keep)
        write_checkpoint_list(folder, kept)
    except (OSError, tf.errors.OpError) as error:
        for leftover in folder.glob(f"{temporary.name}*"):
            leftover.unlink()
        _remove(prefix)
        reason = error.strerror or error if isinstance(error, OSError) else error.message.partition("\n")[0]
        intact = f" {older[0].name} is intact." if older else ""
        raise MlAgentsError(
            f"Could not save {prefix}: {reason}.{intact} Free some space, then --resume."
        ) from error
    _prune(folder, kept)
    return prefix


def _to_keep(prefixes: list[Path], keep: int) -> list[Path]:
    """The legacy trainer's checkpoints are the user's, and are never removed."""
    ours = [prefix for prefix in prefixes if _state_path(prefix).exists()]
    return [prefix for prefix in prefixes if prefix not in ours[keep:]]


def _prune(folder: Path, kept: list[Path]) -> None:
    for path in list(folder.glob("model*.ckpt.state.h5")):
        if (prefix := path.with_name(path.name.removesuffix(".state.h5"))) not in kept:
            _remove(prefix)
    for path in [path for path in map(_buffer_path, kept) if path.exists()][_BUFFERS_KEPT:]:
        path.unlink()


def _remove(prefix: Path) -> None:
    for path in (*bundle_files(prefix), _buffer_path(prefix), _state_path(prefix)):
        path.unlink(missing_ok=True)
