"""Have an official ML-Agents release, 0.10 to 0.15, write a tiny policy and what it answers.

Run it with that release's Python (3.7, TensorFlow 1.15):

    python record.py FOLDER CASE...

A case is `TRAINER-ACTIONS[-OPTION...]`, such as `sac-discrete-lstm-simple`. The options are `lstm`,
`normalize`, `curiosity`, `blind` (no vector), `two` (cameras) and an encoder's name (adds a camera).
"""

import importlib
import inspect
import re
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

OUTPUTS = ["action", "recurrent_out"]
SIDES = {"simple": (20, 28), "nature_cnn": (36, 44), "resnet": (15, 20)}


def make_brain(options):
    try:
        brain = importlib.import_module("mlagents.trainers.brain")
    except ImportError:
        brain = importlib.import_module("mlagents.envs.brain")
    sizes = [(*SIDES[name], 1) for name in SIDES if name in options]
    if "two" in options:
        sizes.append((sizes[0][1], sizes[0][0], 3))
    if hasattr(brain, "CameraResolution"):
        cameras = [brain.CameraResolution(*size) for size in sizes]
    else:
        cameras = [{"height": h, "width": w, "blackAndWhite": c == 1} for h, w, c in sizes]
    continuous = "continuous" in options
    arguments = {
        "brain_name": "Tiny",
        "vector_observation_space_size": 0 if "blind" in options else 5,
        "num_stacked_vector_observations": 1,
        "camera_resolutions": cameras,
        "vector_action_space_size": [2] if continuous else [3, 2],
        "vector_action_descriptions": [],
        "vector_action_space_type": int(continuous),
    }
    return brain.BrainParameters(*(arguments[n] for n in inspect.signature(brain.BrainParameters).parameters))


def make_policy(options, folder):
    signals = {"extrinsic": {"strength": 1.0, "gamma": 0.9}}
    if "curiosity" in options:
        signals["curiosity"] = {"strength": 0.1, "gamma": 0.9, "encoding_size": 2}
    settings = {
        **dict.fromkeys(["learning_rate", "beta", "epsilon", "tau", "init_entcoef"], 0.1),
        **dict.fromkeys(["batch_size", "sequence_length", "hidden_units", "keep_checkpoints"], 4),
        "num_layers": 2,
        "max_steps": 100,
        "memory_size": 24,
        "use_recurrent": "lstm" in options,
        "normalize": "normalize" in options,
        "vis_encode_type": next((name for name in SIDES if name in options), "simple"),
        "reward_signals": signals,
        "model_path": str(folder),
    }
    trainer = options[0]
    try:
        module = importlib.import_module(f"mlagents.trainers.{trainer}.policy")
        return getattr(module, f"{trainer.upper()}Policy")(1, make_brain(options), settings, False, False)
    except ImportError:
        module = importlib.import_module("mlagents.trainers.policy.nn_policy")
        sac = trainer == "sac"
        policy = module.NNPolicy(1, make_brain(options), settings, False, False, sac, sac, sac)
        policy.initialize_or_load()
        return policy


def randomize(session, rng):
    for variable in tf.global_variables():
        name, shape = variable.op.name, variable.shape.as_list()
        if name in ("global_step", "normalization_steps"):
            variable.load(7, session)
        elif name == "running_variance":
            variable.load(rng.uniform(2, 9, shape), session)
        elif shape and "Adam" not in name and "_opt" not in name:
            variable.load(rng.normal(size=shape) / np.sqrt(max(np.prod(shape[:-1]), 4)), session)


def answers(graph_def, rng):
    """Three steps of the frozen graph, with its memory carried along."""
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        operations = {op.name: op for op in graph.get_operations()}
        inputs = {name: op.outputs[0] for name, op in operations.items() if op.type == "Placeholder"}
        noise = [op.outputs[0] for op in operations.values() if op.type == "RandomStandardNormal"]
        fetches = {name: f"{name}:0" for name in OUTPUTS if name in operations}
        steps, result = [], {}
        for step in range(3):
            feed = {}
            for name, tensor in inputs.items():
                shape = [] if tensor.shape.ndims is None else [1, *tensor.shape.as_list()[1:]]
                feed[name] = {
                    "sequence_length": 1,
                    "action_masks": np.arange(5)[None] != step,
                    "prev_action": [[step, step % 2]],
                    "recurrent_in": result.get("recurrent_out", np.zeros(shape)),
                }.get(re.sub(r"_\d$", "", name), rng.randint(0, 5, shape) / 4)
            tensors = {inputs[name]: value for name, value in feed.items()}
            feed.setdefault("epsilon", np.zeros((1, 2)))
            result = session.run(fetches, {**tensors, **dict.fromkeys(noise, feed["epsilon"])})
            steps.append({**feed, **result})
    return {name: np.array([step[name] for step in steps], np.float32) for name in steps[0]}


def record(folder, case):
    rng = np.random.RandomState(0)
    folder.mkdir(parents=True)
    policy = make_policy(case.split("-"), folder)
    with policy.graph.as_default():
        randomize(policy.sess, rng)
        saved = [v for v in tf.global_variables() if "Adam" not in v.op.name and "_opt" not in v.op.name]
        tf.train.Saver(saved, save_relative_paths=True).save(
            policy.sess, str(folder / "model-7.cptk"), write_meta_graph=False
        )
        graph_def = policy.graph.as_graph_def()
        outputs = [node.name for node in graph_def.node if node.name in [*OUTPUTS, "value_estimate"]]
        frozen = tf.graph_util.convert_variables_to_constants(policy.sess, graph_def, outputs)
    (folder / "frozen_graph_def.pb").write_bytes(frozen.SerializeToString())
    np.savez_compressed(str(folder / "answers.npz"), **answers(frozen, rng))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        record(Path(sys.argv[1] + "-" + name), name)
