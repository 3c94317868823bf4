"""`model-STEP.ckpt.buffer.h5`: a checkpoint's buffer."""

import logging
from pathlib import Path

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.data.buffer import Buffer

FORMAT_VERSION = 1
_UNREADABLE = (OSError, KeyError, ValueError, RuntimeError, TypeError)

logger = logging.getLogger(__name__)


def write_buffer(path: Path, buffer: Buffer) -> None:
    """Atomic. Raises OSError."""
    write_tree(path, {"format_version": FORMAT_VERSION, **buffer.state()})


def read_buffer(path: Path, buffer: Buffer) -> bool:
    """Load in place. False, with `buffer` empty, if the file is missing or (with a warning) damaged."""
    buffer.clear()
    if not path.exists():
        return False
    try:
        if (version := read_tree(path, "format_version")["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}. Upgrade mlagents-tf.")
        buffer.load_state(read_tree(path))
    except _UNREADABLE:
        buffer.clear()
        logger.warning("%s is damaged, and is not used.", path)
        return False
    return True
