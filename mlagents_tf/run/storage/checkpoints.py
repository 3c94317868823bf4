"""Reading, writing and pruning a behavior's checkpoints.

A checkpoint counts once the `checkpoint` file names it. Its buffer is written after that, and older
checkpoints are pruned only then, so a kill at any moment leaves the newest weights and a whole buffer.
"""

import itertools
import logging
import os
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mlagents_tf.core import held, pending
from mlagents_tf.core.errors import DivergedError, InputError, SaveError
from mlagents_tf.core.files import PARTIAL_SUFFIX, commit
from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.core.types import State
from mlagents_tf.data.columns import Columns
from mlagents_tf.formats.checkpoint import FORMAT_NAME, FORMAT_VERSION, STEP_NAME
from mlagents_tf.formats.locate import step_in_name
from mlagents_tf.formats.saver import (
    LIST_NAME,
    bundle_files,
    listed_checkpoints,
    read_tensors,
    write_checkpoint_list,
    write_tensors,
)
from mlagents_tf.run.storage.checkpoint_files import (
    UNREADABLE,
    buffer_path,
    files,
    index_path,
    is_ours,
    model_path,
    our_checkpoints,
    remove_files,
    state_path,
    usual_model_path,
)

STATE_VERSION = 2
_BUFFERS_KEPT = 2
"""Buffers are large. The second is there in case the newest checkpoint is damaged."""

logger = logging.getLogger(__name__)


class Checkpoint(NamedTuple):
    prefix: Path
    tensors: dict[str, np.ndarray]
    state: State | None
    """None if the legacy trainer wrote it."""


class _NewerFormatError(InputError):
    """No reason to fall back: the older checkpoints would then replace this one."""


def _listed(folder: Path) -> list[Path]:
    try:
        return listed_checkpoints(folder)
    except (InputError, held.HeldError):
        return []


def all_checkpoints(folder: Path) -> list[Path]:
    """Newest first. If the list is lost, ours go by their steps, and the legacy trainer's by their times."""
    if any(index_path(prefix).exists() for prefix in _listed(folder)):
        return _listed(folder)
    found = [index.with_suffix("") for index in folder.glob("[!.]*.index")]
    found.sort(
        key=lambda prefix: (
            step_in_name(prefix) if is_ours(prefix) else -1,
            index_path(prefix).stat().st_mtime,
        ),
        reverse=True,
    )
    return [*_listed(folder), *found]


def earlier_checkpoints(prefix: Path) -> list[Path]:
    """Newest first."""
    prefixes = all_checkpoints(prefix.parent)
    return prefixes[prefixes.index(prefix) + 1 :]


def read_checkpoint(prefix: Path) -> Checkpoint:
    tensors = read_tensors(prefix)
    if FORMAT_NAME not in tensors:
        return Checkpoint(prefix, tensors, None)
    if tensors[FORMAT_NAME] > FORMAT_VERSION:
        raise _NewerFormatError(f"{prefix} has format version {tensors[FORMAT_NAME]}. Upgrade mlagents-tf.")
    held.require_readable(state_path(prefix))
    try:
        state = read_tree(state_path(prefix))
    except UNREADABLE as error:
        raise InputError(f"{state_path(prefix)} is missing or damaged.") from error
    if (version := state["format_version"]) > STATE_VERSION:
        raise _NewerFormatError(f"{state_path(prefix)} has format version {version}. Upgrade mlagents-tf.")
    return Checkpoint(prefix, tensors, state)


def newest_checkpoint(folder: Path) -> Checkpoint:
    """The newest that can be read whole. One that is only held is not passed over: that raises HeldError."""
    held.require_readable(pending.newest(folder / LIST_NAME))
    faults = [] if _listed(folder) else [f"{folder / LIST_NAME} is missing or damaged."]
    for prefix in all_checkpoints(folder):
        try:
            checkpoint = read_checkpoint(prefix)
        except _NewerFormatError:
            raise
        except InputError as error:
            faults.append(str(error).rstrip(".") + ".")
            continue
        for fault in faults:
            logger.warning("%s Falling back to %s.", fault, prefix.name)
        return checkpoint
    raise InputError(
        f"No checkpoint in {folder} can be read, so nothing was changed. {' '.join(faults[:1])} "
        "Restore the folder from a copy, or start a new run under another --run-id."
    )


def save_checkpoint(folder: Path, tensors: Columns, state: State) -> Path:
    """Make the weights and `state` the current checkpoint. On any failure, the folder's are as they were."""
    step = int(tensors[STEP_NAME])
    if not all(np.isfinite(value).all() for value in tensors.values()):
        raise DivergedError(f"The weights are no longer finite, so they were not saved in {folder}.")
    listed = _listed(folder)
    older = [
        each for each in all_checkpoints(folder) if not _is_free(each) and (each in listed or is_ours(each))
    ]
    # A step can be saved twice, and the files of a checkpoint that counts are never written over.
    plain = _plain_prefix(folder, step)
    names = itertools.chain([plain], (folder / f"model.{n}-{step}.ckpt" for n in itertools.count(1)))
    prefix = next(each for each in names if each not in older and (_is_free(each) or _clear(each)))
    entries = {"format_version": STATE_VERSION, "step": step, "model": _model_name(folder, step)}
    try:
        _write(prefix, tensors, entries | state)
        write_checkpoint_list(folder, [prefix, *older])
    except (OSError, tf.errors.OpError) as error:
        with suppress(OSError):
            remove_files(prefix)
        intact = f" {older[0].name} is intact." if older else ""
        raise SaveError(f"Could not save {plain}: {_reason(error)}.{intact}") from error
    return prefix


def _plain_prefix(folder: Path, step: int) -> Path:
    return folder / f"model-{step}.ckpt"


def _is_free(prefix: Path) -> bool:
    return not any(path.exists() for path in files(prefix))


def _clear(prefix: Path) -> bool:
    """Remove it if it is ours. False if anything of it stays."""
    with suppress(held.HeldError):
        if is_ours(prefix):
            remove_files(prefix)
    return _is_free(prefix)


def _model_name(folder: Path, step: int) -> str | None:
    """None if the user or another trainer has put a file of that name there."""
    path = usual_model_path(folder, step)
    return path.name if not path.exists() or path in map(model_path, our_checkpoints(folder)) else None


def _write(prefix: Path, tensors: Columns, state: State) -> None:
    write_tree(state_path(prefix), state)
    temporary = prefix.with_name(f".model{PARTIAL_SUFFIX}.{secrets.token_hex(4)}")
    try:
        held.patiently(lambda: _write_tensors(temporary, tensors), temporary, (prefix.parent, os.W_OK))
        for written, final in zip(bundle_files(temporary), bundle_files(prefix)):
            commit(written, final)
    finally:
        for leftover in prefix.parent.glob(f"{temporary.name}*"):
            held.remove_unless_held(leftover)


def _write_tensors(prefix: Path, tensors: Columns) -> None:
    """TensorFlow renames its files once it has written them, which is just when a scanner opens them."""
    try:
        write_tensors(prefix, tensors)
    except tf.errors.OpError as error:
        if "Failed to rename" in error.message:
            raise PermissionError(error.message) from error
        raise


def _reason(error: OSError | tf.errors.OpError) -> str:
    if isinstance(error, OSError):
        return error.strerror or str(error)
    found = re.search(rf"{re.escape(PARTIAL_SUFFIX)}\S*; (.+)", error.message)  # After the file's name.
    return found[1].strip() if found else type(error).__name__


def prune_checkpoints(folder: Path, keep: int, remove_model: Callable[[Path], None]) -> None:
    """Keep our newest `keep`. The legacy trainer's are the user's, and so is a whole one that is unlisted.

    What another program holds open is left to the next call.
    """
    newest, *older = listed = listed_checkpoints(folder)
    ours = our_checkpoints(folder)

    def is_superseded(prefix: Path) -> bool:
        holds_more = buffer_path(prefix).exists() and not buffer_path(newest).exists()
        return step_in_name(prefix) == step_in_name(newest) and not holds_more

    kept = [newest, *(prefix for prefix in older if prefix in ours and not is_superseded(prefix))][:keep]
    dropped = [
        each for each in ours if each not in kept and (each in listed or not index_path(each).exists())
    ]
    for prefix in dropped:
        same_step = [each for each in kept if step_in_name(each) == step_in_name(prefix)]
        with suppress(held.HeldError):
            held.require_readable(state_path(prefix))  # It names the model.
            if (model := model_path(prefix)) and model not in map(model_path, same_step):
                remove_model(model)
            remove_files(prefix)
    for path in [path for path in map(buffer_path, kept) if path.exists()][_BUFFERS_KEPT:]:
        held.remove_unless_held(path)
    remaining = [prefix for prefix in listed if prefix not in dropped or index_path(prefix).exists()]
    if remaining != listed:
        write_checkpoint_list(folder, remaining)
    if _is_free(plain := _plain_prefix(folder, step_in_name(newest))):
        _rename_newest(remaining, plain)


def _rename_newest(kept: list[Path], name: Path) -> None:
    """By links, so that the list names a whole checkpoint throughout. Without them it keeps its name."""
    try:
        for source, link in zip(files(kept[0]), files(name)):
            if source.exists():
                link.hardlink_to(source)
        write_checkpoint_list(name.parent, [name, *kept[1:]])
    except OSError:
        _clear(name)
        return
    if not _clear(kept[0]) and index_path(kept[0]).exists():  # Unlisted, it would pass for the user's.
        write_checkpoint_list(name.parent, [name, *kept])
