"""`model-STEP.ckpt.buffer.h5`: a checkpoint's buffer.

Both formats are the tree of `Buffer.state`. Format 2 has contiguous arrays, and a column for each sensor.
Format 1 has chunked ones, and joins the vector sensors.
"""

import logging
from pathlib import Path

import numpy as np

from mlagents_tf.core import held
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.trees import StoredArray, open_tree, read_tree, write_tree
from mlagents_tf.core.types import BehaviorSpec, State
from mlagents_tf.data.buffer import Buffer
from mlagents_tf.data.ring import Ring, row_bytes
from mlagents_tf.data.room import require_room_for_file
from mlagents_tf.run.storage.migration import migrated_columns

FORMAT_VERSION = 2
_UNREADABLE = (OSError, KeyError, ValueError, RuntimeError, TypeError)

logger = logging.getLogger(__name__)


def write_buffer(path: Path, buffer: Buffer) -> None:
    """Atomic. Raises OSError."""
    write_tree(path, {"format_version": FORMAT_VERSION, **buffer.state()}, contiguous=True)


def read_buffer(path: Path, buffer: Buffer, behavior: BehaviorSpec) -> bool:
    """Load in place. False, with `buffer` empty, if the file is missing or (with a warning) damaged."""
    buffer.clear()
    if not path.exists():
        return False
    held.require_readable(path)
    try:
        if (version := read_tree(path, "format_version")["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}. Upgrade mlagents-tf.")
        with open_tree(path) as tree:
            if version == 1:
                parts = tree["observations"]["parts"]
                parts[:] = [migrated_columns(part, behavior, StoredArray.columns) for part in parts]
            _load(buffer.steps, tree["steps"], path)
            _load(buffer.observations, tree["observations"], path)
    except InputError:
        buffer.clear()
        raise
    except _UNREADABLE:
        buffer.clear()
        logger.warning("%s is damaged, and is not used.", path)
        return False
    return True


def _load(ring: Ring, state: State, path: Path) -> None:
    """Straight from the file into the ring's columns."""
    ring.start = ring.end = state["start"]
    parts = [part for part in state["parts"] if part]
    if not parts:
        return
    examples = {name: np.empty((0, *stored.shape[1:]), stored.dtype) for name, stored in parts[0].items()}
    counts = [next(iter(part.values())).shape[0] for part in parts]
    require_room_for_file(path, sum(counts) * row_bytes(examples))
    ring.reserve(sum(counts), examples)
    for part, count in zip(parts, counts):
        views = ring.views(ring.end, count)
        for name in examples:
            part[name].read_into([view[name] for view in views])
        ring.end += count
