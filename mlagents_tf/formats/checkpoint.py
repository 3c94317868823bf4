"""What a checkpoint of ours holds, and under which names. `saver.py` reads and writes its files."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from mlagents_tf.core.types import PolicySpec
from mlagents_tf.formats.legacy.names import LegacyNames

FORMAT_NAME = "mlagents_tf/format_version"
"""Present only in the checkpoints that we wrote."""
FORMAT_VERSION = 1
STEP_NAME = "global_step"


def checkpoint_names(
    spec: PolicySpec, paths: Collection[str], modules: Sequence[str] | None = None
) -> dict[str, str]:
    """Each parameter's name in a checkpoint and in `SavedPolicy.weights`. It also keys its random stream.

    Args:
        paths: a whole tree of parameters, or any of the policy's.
        modules: the learned signals and cloning of the checkpoint, in its order, if they are not the tree's.
    """
    names = LegacyNames(paths, modules)
    return {path: names(path) for path in paths}


def checkpoint_tensors(
    spec: PolicySpec, values: Mapping[str, np.ndarray], step: np.ndarray, release: str
) -> dict[str, np.ndarray]:
    """From every parameter by its path, and the step as a scalar of the release's type."""
    names = checkpoint_names(spec, values)
    tensors = {names[path]: value for path, value in values.items()}
    own = {STEP_NAME: step, FORMAT_NAME: np.array(FORMAT_VERSION, np.int32)}
    return tensors | own | LegacyNames(values).bookkeeping(spec, release)
