"""What the workers' parent imports once, so that no run has to."""

import importlib
import os

from mlagents_tf.engine.startup import import_tensorflow

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
import_tensorflow()
for module in ("benchmarks.episodes", "mlagents_tf.run.ending", "mlagents_tf.export.exporter"):
    importlib.import_module(module)
