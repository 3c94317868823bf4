"""Tuning of the command line's own process. The library leaves its host's process alone."""

import gc
import os
import sys
from collections.abc import Sequence
from types import ModuleType

_DEFAULTS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "GRPC_VERBOSITY": "NONE",
    # On recent Intel processors it is on, and makes acting with a camera nearly twice as slow.
    "TF_ENABLE_ONEDNN_OPTS": "0",
}
_XLA_OPTIONS = "--xla_backend_extra_options"
_UNUSED_IMPORTS = ("keras.src.optimizers", "scipy.sparse")
_ALLOCATIONS_PER_COLLECTION = 50_000
"""At the default of 700, collections take a good part of the time to import TensorFlow and build graphs."""


class _UnusedImportBlocker:
    """TensorFlow loads Keras, Matplotlib and SciPy if it can: seconds, and 110 MB. Others still can."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name.startswith(_UNUSED_IMPORTS) or name == "keras":
            spec = getattr(sys.modules.get("tensorflow"), "__spec__", None)
            if getattr(spec, "_initializing", False):
                raise ModuleNotFoundError(name=name)


def tune_process() -> None:
    """Call before TensorFlow is imported. Whatever the user has set in the environment stays."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    # XLA's newer code generator needs 0.7 MB for each of an update's hundreds of kernels, for no gain.
    if _XLA_OPTIONS not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{flags} {_XLA_OPTIONS}=xla_cpu_disable_new_fusion_emitters=1".strip()
    if _UnusedImportBlocker not in sys.meta_path:
        sys.meta_path.insert(0, _UnusedImportBlocker)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
