"""Have an official ML-Agents release, 0.15 or 0.23, export a tiny policy as `.nn` and ONNX.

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
from record import SIDES, make_policy, randomize


def export_0_15(options, folder):
    module = importlib.import_module("mlagents.model_serialization")
    policy = make_policy(options, folder)
    with policy.graph.as_default():
        randomize(policy.sess, np.random.RandomState(0))
    module.export_policy_model(module.SerializationSettings(str(folder), "Tiny"), policy.graph, policy.sess)
    return policy


def export_0_23(options, folder):
    envs = importlib.import_module("mlagents_envs.base_env")
    settings = importlib.import_module("mlagents.trainers.settings")
    shapes = [(*SIDES[name], 3) for name in SIDES if name in options] + [(5,)] * ("blind" not in options)
    actions = envs.ActionSpec(2, ()) if "continuous" in options else envs.ActionSpec(0, (3, 2))
    network = settings.NetworkSettings(
        normalize="normalize" in options,
        hidden_units=4,
        vis_encode_type=settings.EncoderType(next((name for name in SIDES if name in options), "simple")),
        memory=settings.NetworkSettings.MemorySettings(4, 6) if "lstm" in options else None,
    )
    sac = options[0] == "sac"
    policy = importlib.import_module("mlagents.trainers.policy.tf_policy").TFPolicy(
        1,
        envs.BehaviorSpec(shapes, actions),
        settings.TrainerSettings(network_settings=network),
        sac,
        sac,
        sac,
    )
    with policy.graph.as_default():
        policy.sess.run(tf.global_variables_initializer())
        randomize(policy.sess, np.random.RandomState(0))
    module = importlib.import_module("mlagents.trainers.tf.model_serialization")
    module.export_policy_model(str(folder), str(folder), "Tiny", policy.graph, policy.sess)
    return policy


def record(folder, case):
    export = export_0_15 if folder.name.startswith("0.15") else export_0_23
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
