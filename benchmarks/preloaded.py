"""What the workers' parent imports once, so that no run has to."""

import importlib

from mlagents_tf.cli.process import tune_process

tune_process()
for module in ("benchmarks.episodes", "mlagents_tf.run.ending", "mlagents_tf.export.onnx.exporter"):
    importlib.import_module(module)
