"""The process that converts checkpoints' policies: pickled policies in, and each one's ONNX bytes out."""

import os
import pickle
import sys
from contextlib import suppress

import psutil

from mlagents_tf.core.errors import MlAgentsError
from mlagents_tf.core.types import SavedPolicy

_LOWEST_PRIORITY = 19


def convert(policy: SavedPolicy) -> bytes | str:
    """The checked model, or why there is none."""
    from mlagents_tf.export.onnx.exporter import checked_model
    from mlagents_tf.export.unity.targets import default_target

    try:
        target = default_target(policy.spec, policy.unity_package, warn=False)
        return checked_model(policy, target, deterministic=False).proto.SerializeToString()
    except MlAgentsError as error:
        return str(error)


def serve() -> None:
    if sys.platform == "win32":
        psutil.Process().nice(psutil.IDLE_PRIORITY_CLASS)
    else:
        os.nice(_LOWEST_PRIORITY)
    answers, sys.stdout = (
        sys.stdout.buffer,
        sys.stderr,
    )  # What a library prints must not mix with the answers.
    with suppress(EOFError):  # The trainer has ended.
        while True:
            pickle.dump(convert(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
