"""Have ML-Agents 0.15 export a tiny policy as `.nn` and ONNX.

Run it with that release's Python, as `record.py`, whose cases it takes:

    python record_models.py ../../formats/official/0.15 CASE...

The folder gets `Tiny.nn`, `Tiny.onnx` and the weights that both were made from, `weights.npz`.
"""

import importlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from record import make_policy, randomize


def export(options, folder):
    module = importlib.import_module("mlagents.model_serialization")
    policy = make_policy(options, folder)
    with policy.graph.as_default():
        randomize(policy.sess, np.random.RandomState(0))
    module.export_policy_model(module.SerializationSettings(str(folder), "Tiny"), policy.graph, policy.sess)
    return policy


def record(folder, case):
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "Tiny").mkdir()
        policy = export(case.split("-"), Path(scratch, "Tiny"))
        for name in ("Tiny.nn", "Tiny.onnx"):
            shutil.copy(str(Path(scratch, name)), str(folder))
    variables = policy.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)
    kept = {v.op.name: v for v in variables if re.match("policy/|lstm_policy/|running|normal", v.op.name)}
    np.savez_compressed(str(folder / "weights.npz"), **policy.sess.run(kept))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        record(Path(sys.argv[1] + "-" + name), name)
