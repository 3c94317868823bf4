"""`tf.train.Saver` checkpoints on disk: the `checkpoint` file that lists them, and their tensors."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.training.checkpoint_state_pb2 import CheckpointState

from mlagents_tf.core import pending
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import refuse_lfs_pointer
from mlagents_tf.engine.session import GraphSession

LIST_NAME = "checkpoint"
SUFFIXES = (".data-00000-of-00001", ".index")


def listed_checkpoints(folder: Path) -> list[Path]:
    """The prefixes that the folder's `checkpoint` file names, the current one first, then newest to oldest.

    Only their last components count: the file often holds paths of the machine that wrote it. The highest
    number is not the latest, since a step count can restart. Empty if there is no such file.
    """
    path = pending.newest(folder / LIST_NAME)
    if not path.is_file():
        return []
    refuse_lfs_pointer(path)
    try:
        state = text_format.Parse(path.read_text("utf-8-sig", errors="replace"), CheckpointState())
    except (text_format.ParseError, ValueError) as error:
        raise InputError(
            f'{path} is damaged. Replace its text with: model_checkpoint_path: "model-STEP.ckpt"'
        ) from error
    listed = [state.model_checkpoint_path, *reversed(state.all_model_checkpoint_paths)]
    names = (re.split(r"[\\/]", entry)[-1] for entry in listed)
    return [folder / name for name in dict.fromkeys(names) if name]


def write_checkpoint_list(folder: Path, prefixes: Sequence[Path]) -> None:
    """Replace the `checkpoint` file. `prefixes` are in `folder`, newest first."""
    state = CheckpointState(
        model_checkpoint_path=prefixes[0].name,
        all_model_checkpoint_paths=[prefix.name for prefix in reversed(prefixes)],
    )
    pending.rewrite_text(folder / LIST_NAME, text_format.MessageToString(state))


def bundle_files(prefix: Path) -> list[Path]:
    return [prefix.with_name(prefix.name + suffix) for suffix in SUFFIXES]


def write_tensors(prefix: Path, tensors: Mapping[str, np.ndarray]) -> None:
    """Write `prefix`.index and `prefix`.data-00000-of-00001, as `tf.train.Saver` does."""
    with closing(GraphSession()) as session, session.graph.as_default():
        path = tf.compat.v1.placeholder(tf.string, ())
        feeds = [tf.compat.v1.placeholder(value.dtype, value.shape) for value in tensors.values()]
        operation = tf.raw_ops.SaveV2(
            prefix=path, tensor_names=list(tensors), shape_and_slices=[""] * len(feeds), tensors=feeds
        )
        session.bind([path, *feeds], [], [operation])(
            np.array(os.fsencode(prefix), object), *tensors.values()
        )


def read_tensors(prefix: Path) -> dict[str, np.ndarray]:
    """Every variable of a checkpoint, each verified against its checksum."""
    for part in bundle_files(prefix):
        if not part.is_file():
            raise InputError(f"{part} is missing, so the checkpoint {prefix.name} cannot be read.")
        refuse_lfs_pointer(part)
    try:
        if not re.search(r"[][*?\\]", prefix.as_posix()):
            return _read(prefix)
        # TensorFlow's reader would take this path for a pattern.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            plain = Path(folder, "model")
            for part, copy in zip(bundle_files(prefix), bundle_files(plain)):
                shutil.copyfile(part, copy)
            return _read(plain)
    except (tf.errors.OpError, RuntimeError, ValueError, IndexError) as error:
        reason = str(getattr(error, "message", error)).partition("\n")[0]
        raise InputError(f"The checkpoint {prefix} is damaged: {reason}") from error


def _read(prefix: Path) -> dict[str, np.ndarray]:
    reader = tf.compat.v1.train.NewCheckpointReader(str(prefix))
    return {name: np.asarray(reader.get_tensor(name)) for name in reader.get_variable_to_shape_map()}
