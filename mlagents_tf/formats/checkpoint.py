"""What a checkpoint of ours holds, and under which names. `saver.py` reads and writes its files."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from mlagents_tf.core.types import PolicySpec
from mlagents_tf.formats.legacy.names import MODULES, LegacyNames, modules_in

FORMAT_NAME = "mlagents_tf/format_version"
"""Present only in the checkpoints that we wrote."""
FORMAT_VERSION = 2
"""Of the torch family's, which names each tensor by its path. The TensorFlow family's is version 1."""
STEP_NAME = "global_step"


def checkpoint_names(
    spec: PolicySpec, paths: Collection[str], modules: Sequence[str] | None = None
) -> dict[str, str]:
    """Each parameter's name in a checkpoint and in `SavedPolicy.weights`. It also keys its random stream.

    Args:
        paths: a whole tree of parameters, or any of the policy's.
        modules: the learned signals and cloning of the checkpoint, in its order, if they are not the tree's.
    """
    if spec.family == "torch":
        return {path: path for path in paths}
    names = LegacyNames(paths, modules)
    return {path: names(path) for path in paths}


def checkpoint_tensors(
    spec: PolicySpec, values: Mapping[str, np.ndarray], step: np.ndarray, release: str
) -> dict[str, np.ndarray]:
    """From every parameter by its path, and the step as a scalar of the release's type."""
    names = checkpoint_names(spec, values)
    tensors = {names[path]: value for path, value in values.items()}
    if spec.family == "torch":
        return tensors | {STEP_NAME: step, FORMAT_NAME: np.array(FORMAT_VERSION, np.int32)}
    own = {STEP_NAME: step, FORMAT_NAME: np.array(1, np.int32)}
    return tensors | own | LegacyNames(values).bookkeeping(spec, release)


def saved_modules(names: Collection[str]) -> list[str]:
    """The learned reward signals and the cloning that a checkpoint of either family holds."""
    adams = (name.split("/")[1] for name in names if name.startswith("adam/"))
    return [name for name in dict.fromkeys(adams) if name in MODULES] or modules_in(names)
