"""From a path to the TensorFlow checkpoint and frozen graph that it means."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

from mlagents_tf.core import pending
from mlagents_tf.core.errors import InputError
from mlagents_tf.formats.legacy.frozen import FROZEN_NAME
from mlagents_tf.formats.saver import LIST_NAME, bundle_files, listed_checkpoints

_CHECKPOINT_PART = re.compile(r"\.(index|meta|data-\d+-of-\d+|state\.h5)$")

logger = logging.getLogger(__name__)


class Location(NamedTuple):
    folder: Path
    prefix: Path | None
    frozen: Path | None
    """The frozen graph to read if there is no checkpoint prefix, or if its weights cannot be read."""


def step_in_name(prefix: Path) -> int:
    match = re.search(r"-(\d+)(\.\w+)?$", prefix.name)
    return int(match[1]) if match else 0


def _prefixes(folder: Path) -> list[Path]:
    return sorted((index.with_suffix("") for index in folder.glob("*.index")), key=step_in_name)


def checkpoint_folder(folder: Path) -> Path | None:
    """`folder`, if it holds a TensorFlow checkpoint or frozen graph."""
    holds = (folder / LIST_NAME).is_file() or (folder / FROZEN_NAME).is_file() or _prefixes(folder)
    return folder if holds else None


def _in_folder(folder: Path) -> Location:
    frozen = path if (path := pending.newest(folder / FROZEN_NAME)).is_file() else None
    listed = listed_checkpoints(folder)
    if listed and (frozen or all(part.is_file() for part in bundle_files(listed[0]))):
        return Location(folder, listed[0], frozen)
    # A crash or a partial copy can leave the list without its current checkpoint, or leave no list.
    candidates = [*listed, *reversed(_prefixes(folder))]
    whole = [prefix for prefix in candidates if all(part.is_file() for part in bundle_files(prefix))]
    if whole and (listed or len(whole) > 1):
        lack = f"{listed[0].name} is incomplete" if listed else f"there is no `{LIST_NAME}` file"
        logger.warning("In %s, %s. Using %s.", folder, lack, whole[0].name)
    if not candidates and not frozen:
        raise InputError(f"{folder / LIST_NAME} names no checkpoint, and there is no {FROZEN_NAME}.")
    return Location(folder, next(iter(whole + candidates), None), frozen)


def locate(path: Path) -> Location | None:
    """For a `checkpoint_folder`, a checkpoint prefix or any file of a checkpoint. Otherwise None."""
    if path.is_dir():
        return _in_folder(path)
    if path.name == LIST_NAME and path.is_file():
        return _in_folder(path.parent)
    prefix = path.with_name(_CHECKPOINT_PART.sub("", path.name) or path.name)
    if any(part.is_file() for part in bundle_files(prefix)):
        frozen = pending.newest(path.parent / FROZEN_NAME)
        # A frozen graph holds the current checkpoint's weights, so it can replace only that checkpoint.
        is_of_prefix = frozen.is_file() and not bundle_files(prefix)[0].is_file()
        is_of_prefix = is_of_prefix and listed_checkpoints(path.parent)[:1] == [prefix]
        return Location(path.parent, prefix, frozen if is_of_prefix else None)
    return None
