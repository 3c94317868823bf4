"""Importing TensorFlow without what this package never uses."""

import importlib
import sys

_KERAS = "keras.src.optimizers"


def import_tensorflow() -> None:
    """TensorFlow loads Keras and Matplotlib if it can: seconds, and 100 MB. Keras still imports later."""
    if "tensorflow" in sys.modules or _KERAS in sys.modules:
        return
    sys.modules[_KERAS] = None  # type: ignore[assignment]
    try:
        importlib.import_module("tensorflow")
    finally:
        del sys.modules[_KERAS]
