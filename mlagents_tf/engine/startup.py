"""Importing TensorFlow without what this package never uses, and choosing how XLA compiles."""

import importlib
import os
import sys
from pathlib import Path

from mlagents_tf.engine.heap import release_library_pages

_UNUSED = ("keras.src.optimizers", "scipy.sparse")
_XLA_OPTIONS = "--xla_backend_extra_options"


def import_tensorflow() -> None:
    """TensorFlow loads Keras, Matplotlib and SciPy if it can: seconds, and 110 MB. They import later too."""
    if "tensorflow" in sys.modules:
        return
    # On recent Intel processors it is on, and makes acting with a camera nearly twice as slow.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        tensorflow = importlib.import_module("tensorflow")
    finally:
        for name in hidden:
            del sys.modules[name]
    release_library_pages(Path(str(tensorflow.__file__)).parent)


def tune_compiler() -> None:
    """Choose XLA's older code generator for the CPU, unless the user has set XLA's options.

    The newer one needs 0.7 MB for each of an update's hundreds of kernels, and they run no faster.
    XLA reads the choice once per process.
    """
    if _XLA_OPTIONS not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{flags} {_XLA_OPTIONS}=xla_cpu_disable_new_fusion_emitters=1".strip()
