"""The files of one checkpoint, and how to tell this trainer's from copies and from the legacy trainer's.

A checkpoint is `model-STEP.ckpt` plus `.index` and `.data-00000-of-00001` (the variables), `.state.h5`
(everything else but the buffer) and perhaps `.buffer.h5`. Its state names the ONNX model beside it.
"""

import re
from pathlib import Path
from typing import Any

from mlagents_tf.core import held
from mlagents_tf.core.trees import read_tree
from mlagents_tf.formats.locate import step_in_name
from mlagents_tf.formats.saver import bundle_files

UNREADABLE = (OSError, KeyError, ValueError, RuntimeError, TypeError)
"""What reading a damaged HDF5 file can raise."""
_OUR_NAME = re.compile(r"model(\.[0-9]+)?-(?P<step>0|[1-9][0-9]*)\.ckpt")


def state_path(prefix: Path) -> Path:
    return prefix.with_name(f"{prefix.name}.state.h5")


def buffer_path(prefix: Path) -> Path:
    return prefix.with_name(f"{prefix.name}.buffer.h5")


def index_path(prefix: Path) -> Path:
    return bundle_files(prefix)[1]


def files(prefix: Path) -> list[Path]:
    """The state is written first and removed last, so whatever a kill leaves is known to be ours."""
    return [state_path(prefix), buffer_path(prefix), *bundle_files(prefix)]


def remove_files(prefix: Path) -> None:
    for path in reversed(files(prefix)):
        held.remove(path)


def _recorded(prefix: Path, key: str) -> Any:
    """One entry of the state, or None if that is missing or damaged."""
    try:
        return read_tree(state_path(prefix), key)[key]
    except UNREADABLE:
        return None


def is_ours(prefix: Path) -> bool:
    """The legacy trainer wrote no state, and a renamed copy has a name that its state does not bear out."""
    if not (name := _OUR_NAME.fullmatch(prefix.name)) or not state_path(prefix).is_file():
        return False
    step = _recorded(prefix, "step")
    if step is None and (behavior := _recorded(prefix, "behavior")):  # Version 1 has the step only here.
        step = behavior["trainer"]["step"]
    return step in (None, int(name["step"]))


def our_checkpoints(folder: Path) -> list[Path]:
    """Whole or not, and listed or not."""
    prefixes = (path.with_name(path.name.removesuffix(".state.h5")) for path in folder.glob("*.state.h5"))
    return sorted(filter(is_ours, prefixes))


def saved_behavior(folder: Path) -> str | None:
    """The behavior whose checkpoints are in `folder`. A copy of the folder gives the original's name."""
    states = sorted(folder.glob("*.state.h5"), reverse=True)
    names = (_recorded(path.with_name(path.name.removesuffix(".state.h5")), "name") for path in states)
    return next((name for name in names if name is not None), None)


def usual_model_path(folder: Path, step: int) -> Path:
    return folder / f"{folder.name}-{step}.onnx"


def model_path(prefix: Path) -> Path | None:
    """Where its ONNX model is or will be. None in version 1, and if another's file had that name."""
    if state_path(prefix).exists() and _recorded(prefix, "format_version") is None:  # It is damaged.
        return usual_model_path(prefix.parent, step_in_name(prefix))
    name = _recorded(prefix, "model")
    return prefix.with_name(Path(name).name) if name else None
