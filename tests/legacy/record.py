"""Have ML-Agents 0.15.1 or 0.23.0 record cases for `mlagents-tf replay`.

Run it with that release's Python (3.7, TensorFlow 1.15):

    python record.py FOLDER CASE...

A case is `TRAINER-ACTIONS[-OPTION...]`, such as `sac-discrete-lstm-curiosity-gail`; `describe` reads the
options. Each case also gets `variables.json`: every variable's type and shape, and a scalar's first value.
"""

import io
import json
import os
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import tensorflow as tf
import yaml
from google.protobuf.internal.encoder import _VarintBytes
from mlagents.trainers import __version__, learn  # noqa: F401 (0.23 has an import cycle without `learn`)
from mlagents.trainers.buffer import AgentBuffer
from mlagents.trainers.ppo.trainer import PPOTrainer
from mlagents.trainers.sac.trainer import SACTrainer
from mlagents.trainers.trajectory import AgentExperience, Trajectory
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto
from PIL import Image

IS_LAST = __version__.startswith("0.23")
SIDES = {"simple": (20, 24), "nature_cnn": (36, 40), "resnet": (20, 22), "match3": (5, 6)}
BATCH, MEMORY = 12, 6
NORMALIZER = ("normalization_steps", "running_mean", "running_variance")
NAMES_IN_0_15 = {"discrete_action": "actions", "discrete_log_probs": "action_probs"}
NAMES_IN_0_15["continuous_log_probs"] = "action_probs"


def describe(options):
    """The behavior, and its flat config."""
    encoder = next((name for name in SIDES if name in options), None)
    cameras = [(*SIDES[encoder], 1 if "grey" in options else 3)] if encoder else []
    cameras += [(37, 36, 3)] if "two" in options else []
    behavior = {
        "name": "Case",
        "vector_observation_size": 0 if "blind" in options else 1 if "scalar" in options else 5,
        "cameras": [dict(zip(("height", "width", "channels"), shape)) for shape in cameras],
        "action_type": options[1],
        "action_sizes": ([1] if "single" in options else [2]) if options[1] == "continuous" else [3, 2],
    }
    if "single" in options and options[1] == "discrete":
        behavior["action_sizes"] = [4]
    learned = {"encoding_size": 4, "learning_rate": 0.001}
    gail = {**learned, "strength": 0.3, "gamma": 0.85, "demo_path": "expert.demo"}
    known = {
        "curiosity": {**learned, "strength": 0.2, "gamma": 0.9},
        "gail": {**gail, "use_actions": "actions" in options, "use_vail": "vail" in options},
    }
    signals = {} if "intrinsic" in options else {"extrinsic": {"strength": 1.5, "gamma": 0.95}}
    signals.update((name, known[name]) for name in options if name in known)
    config = {
        "trainer": options[0],
        "batch_size": BATCH,
        "buffer_size": 64,
        "learning_rate": 0.003,
        "learning_rate_schedule": "constant" if "constant" in options else "linear",
        "hidden_units": 4,
        "num_layers": next((int(name[-1]) for name in options if name.startswith("layers")), 2),
        "normalize": "normalize" in options,
        "vis_encode_type": encoder or "simple",
        "use_recurrent": "lstm" in options,
        "sequence_length": 3,
        "memory_size": MEMORY,
        "time_horizon": 64,
        "max_steps": 5000,
        "summary_freq": 100000,
        "reward_signals": signals,
    }
    if options[0] == "ppo":
        config.update(beta=0.01, epsilon=0.2, lambd=0.9, num_epoch=2)
    else:
        config.update(buffer_init_steps=0, init_entcoef=0.5, tau=0.05)
        config.update({"steps_per_update": 1} if IS_LAST else {"num_update": 1, "train_interval": 1})
    if "cloning" in options:
        steps, samples = 0 if "endless" in options else 4000, 2 if "few" in options else 0
        cloning = {"demo_path": "expert.demo", "strength": 0.4, "steps": steps, "samples_per_update": samples}
        config["behavioral_cloning"] = cloning
    if "burn" in options:
        config["burn_in_ratio"] = 0.4
    return behavior, config


def nested(flat):
    flat = dict(flat)
    memory = {key: flat.pop(key) for key in ("sequence_length", "memory_size")}
    network = {key: flat.pop(key) for key in ("hidden_units", "num_layers", "normalize", "vis_encode_type")}
    network["memory"] = memory if flat.pop("use_recurrent") else None
    outer = ("time_horizon", "max_steps", "summary_freq", "reward_signals", "behavioral_cloning")
    section = {key: flat.pop(key) for key in outer if key in flat}
    section.update(trainer_type=flat.pop("trainer"), framework="tensorflow", network_settings=network)
    return {"behaviors": {"Case": {**section, "hyperparameters": flat}}}


def field(message, number):
    """By number, since 0.23 renamed some."""
    return message.DESCRIPTOR.fields_by_number[number].name


class Recorder:
    def __init__(self, options, scratch):
        self.rng = np.random.RandomState(0)
        self.behavior, self.config = describe(options)
        self.cameras = [tuple(camera.values()) for camera in self.behavior["cameras"]]
        self.size, self.sizes = self.behavior["vector_observation_size"], self.behavior["action_sizes"]
        self.continuous, self.is_sac = options[1] == "continuous", options[0] == "sac"
        self.width = sum(self.sizes)
        self.inputs, self.expected, self.feed = {}, {}, dict
        document = nested(self.config) if IS_LAST else {"Case": self.config}
        Path("config.yaml").write_text(yaml.dump(document, sort_keys=False))
        Path("behavior.json").write_text(json.dumps(self.behavior))
        if "gail" in options or "cloning" in options:
            self.write_demonstration()
        self.trainer = self.make_trainer(document, scratch)
        self.policy, self.optimizer = self.trainer.policy, self.trainer.optimizer
        self.session = self.policy.sess
        self.variables = {v.op.name: v for v in self.policy.graph.get_collection("variables")}

    def make_trainer(self, document, scratch):
        trainer_class = SACTrainer if self.is_sac else PPOTrainer
        if IS_LAST:
            from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
            from mlagents.trainers.settings import RunOptions
            from mlagents_envs.base_env import ActionSpec, BehaviorSpec

            settings = RunOptions.from_dict(document).behaviors["Case"]
            actions = ActionSpec(self.width, ()) if self.continuous else ActionSpec(0, tuple(self.sizes))
            spec = BehaviorSpec(self.cameras + [(self.size,)] * bool(self.size), actions)
            trainer = trainer_class("Case", 1, settings, True, False, 1, scratch)
            name = BehaviorIdentifiers.from_name_behavior_id("Case")
            trainer.add_policy(name, trainer.create_policy(name, spec))
            return trainer
        from mlagents.trainers.brain import BrainParameters, CameraResolution

        cameras = [CameraResolution(*shape) for shape in self.cameras]
        brain = BrainParameters("Case", self.size, cameras, self.sizes, [], int(self.continuous))
        settings = {**self.config, "summary_path": "case", "model_path": scratch, "keep_checkpoints": 1}
        trainer = trainer_class("Case", 1, settings, True, False, 1, "case")
        trainer.add_policy("Case", trainer.create_policy(brain))
        return trainer

    def normal(self, *shape):
        return self.rng.normal(size=shape).astype(np.float32)

    def observations(self, rows):
        images = [(self.rng.randint(0, 4, (rows, *shape)) / 4).astype(np.float32) for shape in self.cameras]
        columns = {f"visual_obs{index}": each for index, each in enumerate(images)}
        return {**columns, "vector_obs": 1 + 2 * self.normal(rows, self.size)} if self.size else columns

    def choices(self, rows):
        return np.stack([self.rng.randint(size, size=rows) for size in self.sizes], 1).astype(np.float32)

    def masks_allowing(self, choices):
        allowed = self.rng.rand(len(choices), self.width) < 0.7
        allowed[np.arange(len(choices))[:, None], choices.astype(int) + np.cumsum([0, *self.sizes[:-1]])] = 1
        return allowed.astype(np.float32)

    def write_demonstration(self, records=26):
        brain = BrainParametersProto(brain_name="Case")
        getattr(brain, field(brain, 3)).extend(self.sizes)
        setattr(brain, field(brain, 6), int(self.continuous))
        messages = [DemonstrationMetaProto(api_version=1, number_steps=records), brain]
        for index in range(records):
            record = AgentInfoActionPairProto()
            record.agent_info.reward, record.agent_info.done = self.rng.rand(), index in (7, 18)
            for shape in self.cameras:
                picture = io.BytesIO()
                pixels = self.rng.randint(0, 4, (*shape[:2], 3)).astype(np.uint8) * 80
                Image.fromarray(pixels).save(picture, "png")
                observations = record.agent_info.observations
                observations.add(shape=shape, compression_type=1, compressed_data=picture.getvalue())
            if self.size:
                vector = record.agent_info.observations.add(shape=[self.size])
                vector.float_data.data.extend(self.normal(self.size))
            action = np.tanh(self.normal(self.width)) if self.continuous else self.choices(1)[0]
            getattr(record.action_info, field(record.action_info, 1)).extend(action)
            messages.append(record)
        parts = [_VarintBytes(each.ByteSize()) + each.SerializeToString() for each in messages]
        Path("expert.demo").write_bytes(parts[0].ljust(33, b"\0") + b"".join(parts[1:]))

    def random_tensors(self, kind, scope=""):
        operations = [op for op in self.policy.graph.get_operations() if op.type == kind]
        return [op.outputs[0] for op in operations if scope in op.name and "Initializer" not in op.name]

    def write_layout(self):
        layout = {
            name: [value.dtype.name, list(value.shape) or round(float(value), 6)]
            for name, value in self.session.run(self.variables).items()
        }
        Path("variables.json").write_text(json.dumps(layout, sort_keys=True))

    def assign(self, values):
        operations = [self.variables[name].initializer for name in values]
        self.session.run(operations, {op.inputs[1]: value for op, value in zip(operations, values.values())})

    def write_checkpoint(self):
        """Every Adam gets powers of its own, so that a mix-up of their numbers shows."""
        values = self.session.run(self.variables)
        for name, value in values.items():
            shape = value.shape
            if name.endswith(("global_step", "normalization_steps")):
                value = 700 if name == "global_step" or not IS_LAST else 0
            elif "_power" in name:
                value = self.rng.uniform(0.2, 0.8)
            elif name.endswith("running_variance"):
                value = self.rng.uniform(500, 3000, shape)
            elif "Adam" in name or "_adam" in name or "_opt" in name:
                value = self.rng.randint(1, 4, shape) / 256 * (1 if name.endswith("_1") else -1)
            elif shape:
                value = value + self.normal(*shape) * 0.3 / np.sqrt(np.prod(shape[:-1]))
            values[name] = value
        self.assign(values)
        self.trainer.step = 700
        with self.policy.graph.as_default():
            saver = tf.train.Saver(save_relative_paths=True)
        saver.save(self.session, "checkpoint/model-700.ckpt", write_meta_graph=False)

    def intercept_draws(self):
        """From now on, every run also gets what `self.feed` returns."""
        plain_run = self.session.run
        self.session.run = lambda fetches, feed_dict=None: plain_run(
            fetches, {**(feed_dict or {}), **self.feed()}
        )

    def fields(self, buffer, rows=slice(None)):
        """A buffer's rows under the names of 0.15."""
        unused = ["action_mask"] if self.continuous else []
        unused += ["prev_action"] if self.continuous or not self.policy.use_recurrent else []
        columns = {name: np.array(buffer[name][rows], np.float32) for name in buffer if name not in unused}
        columns = {NAMES_IN_0_15.get(name, name): each for name, each in columns.items() if each.size}
        if "continuous_action" in columns:
            columns["actions"] = columns.pop("continuous_action")
            columns.update({"actions_pre": columns["actions"]} if "masks" in columns else {})
        return columns

    def act(self):
        policy, inputs = self.policy, self.observations(5)
        feed = dict(zip([*policy.visual_in, policy.vector_in], inputs.values()))
        feed.update({policy.batch_size_ph: 5, policy.sequence_length_ph: 1})
        outputs = {"log_probs": policy.all_log_probs, "entropy": policy.entropy}
        if self.continuous:
            feed[self.random_tensors("RandomStandardNormal")[0]] = inputs["noise"] = self.normal(
                5, self.width
            )
            outputs.update(action=policy.output, pre_action=policy.output_pre)
        else:
            feed[policy.output] = inputs["action"] = self.choices(5)
            feed[policy.action_masks] = inputs["action_mask"] = self.masks_allowing(inputs["action"])
        if policy.use_recurrent:
            feed[policy.memory_in] = inputs["memory"] = self.normal(5, MEMORY)
            outputs["memory_out"] = policy.memory_out
            if not self.continuous:
                feed[policy.prev_action] = inputs["prev_action"] = self.choices(5)
        self.note("act", inputs, self.session.run(outputs, feed))

    def experience(self, inputs, step, observations, is_last):
        mask = None
        if not self.continuous:
            mask = np.split(inputs["action_mask"][step] == 0, np.cumsum(self.sizes)[:-1])
        previous = inputs["prev_action"][step] if "prev_action" in inputs else np.zeros(len(self.sizes))
        memory = inputs["memory"][step] if "memory" in inputs else None
        action, log_probs = inputs["actions"][step], inputs["action_probs"][step]
        pre_action = inputs["actions_pre"][step] if self.continuous else None
        start = observations, inputs["rewards"][step], is_last and inputs["done"]
        end = mask, previous, is_last and inputs["max_step"], memory
        if not IS_LAST:
            return AgentExperience(*start, action, log_probs, pre_action, *end)
        from mlagents.trainers.torch.action_log_probs import LogProbsTuple
        from mlagents_envs.base_env import ActionTuple

        tuples = []
        for kind, value in (
            (ActionTuple, pre_action if self.continuous else action),
            (LogProbsTuple, log_probs),
        ):
            batch = kind(**{self.behavior["action_type"]: value[None]})
            tuples.append(kind(continuous=batch.continuous[0], discrete=batch.discrete[0]))
        return AgentExperience(*start, *tuples, *end)

    def trajectory(self, number, steps, done, max_step):
        observations = self.observations(steps + 1)
        inputs = {**observations, "rewards": self.normal(steps), "done": done, "max_step": max_step}
        inputs["action_probs"] = 0.2 * self.normal(steps, self.width) - 1.2
        if self.continuous:
            sample = 1.5 * self.normal(steps, self.width)
            inputs["actions_pre"] = np.tanh(sample) if self.is_sac else sample
            inputs["actions"] = np.tanh(sample) if self.is_sac else np.clip(sample, -3, 3) / 3
        else:
            inputs["actions"] = self.choices(steps)
            inputs["action_mask"] = self.masks_allowing(inputs["actions"])
        if self.policy.use_recurrent:
            inputs["memory"] = self.normal(steps, MEMORY)
            inputs.update({} if self.continuous else {"prev_action": self.choices(steps)})
        seen = [list(row) for row in zip(*observations.values())]
        experiences = [self.experience(inputs, t, seen[t], t == steps - 1) for t in range(steps)]
        first_row = self.trainer.update_buffer.num_experiences
        before = self.session.run({name: v for name, v in self.variables.items() if name in NORMALIZER})
        self.trainer._process_trajectory(Trajectory(experiences, seen[-1], "agent", "Case"))
        if self.is_sac:  # Settles the race D12 as it mostly ends.
            self.assign({f"target_network/{name}": value for name, value in before.items()})
        state = {name: v for name, v in self.variables.items() if name.endswith((*NORMALIZER, "global_step"))}
        stored = self.fields(self.trainer.update_buffer, slice(first_row, None))
        self.note(f"trajectory/{number}", inputs, {"buffer": stored, "state": self.session.run(state)})

    def gail_draws(self, inputs):
        """Fixes GAIL's next expert batch, and returns the feed of its random tensors."""
        signal = self.optimizer.reward_signals.get("gail")
        if signal is None:
            return {}
        demonstrations = signal.demonstration_buffer
        drawn = inputs["gail"] = {"demo_rows": self.rng.randint(demonstrations.num_experiences, size=BATCH)}
        demonstrations.sample_mini_batch = lambda *_: take(demonstrations, drawn["demo_rows"])
        feed, mixes = {}, self.random_tensors("RandomUniform")[-3:]
        widths = {"obs": self.size + 4 * len(self.cameras), "action": self.width, "done": 1}
        for tensor, (name, width) in zip(mixes[: 3 if signal.model.use_actions else 1], widths.items()):
            feed[tensor] = drawn[f"mix_{name}"] = self.rng.rand(BATCH, width)
        noises = self.random_tensors("RandomStandardNormal", "GAIL_model")
        for tensor, name in zip(noises, ("expert", "policy", "mixed")):
            feed[tensor] = drawn[f"noise_{name}"] = self.normal(BATCH, 128)
        return feed

    def sample(self):
        buffer, length = self.trainer.update_buffer, self.policy.sequence_length
        starts = self.rng.randint(buffer.num_experiences // length, size=BATCH // length) * length
        return take(buffer, (starts[:, None] + np.arange(length)).ravel())

    def update(self, number):
        batch, sequences = self.sample(), BATCH // self.policy.sequence_length
        inputs, rewards, signals = {"batch": self.fields(batch)}, {}, self.optimizer.reward_signals
        feed = self.gail_draws(inputs)
        if self.is_sac:
            for name, signal in signals.items():
                batch[f"{name}_rewards"] = rewards[name] = signal.evaluate_batch(batch).scaled_reward
            if self.continuous:
                noise = self.random_tensors("RandomStandardNormal")[0]
                feed[noise] = inputs["noise"] = self.normal(BATCH, self.width)
        self.feed = lambda: feed
        statistics = self.optimizer.update(batch, sequences)
        # One call each: in a joint call, the second signal's batch overwrites parts of the first's.
        for name in [name for name in signals if self.is_sac and name != "extrinsic"]:
            own = self.sample()
            inputs[f"signal_batch/{name}"] = self.fields(own)
            statistics.update(self.optimizer.update_reward_signals({name: own}, sequences))
        self.feed = dict
        self.note(f"update/{number}", inputs, {"stats": statistics, "rewards": rewards})

    def clone(self):
        orders, noises, shuffle = [], [], np.random.shuffle

        def recorded_shuffle(order):
            self.rng.shuffle(order)
            orders.append(order.copy())

        def recorded_noise():
            noises.append(self.normal(BATCH, self.width))
            return {self.random_tensors("RandomStandardNormal")[0]: noises[-1]}

        np.random.shuffle, self.feed = recorded_shuffle, recorded_noise if self.continuous else dict
        statistics = self.optimizer.bc_module.update()
        np.random.shuffle, self.feed = shuffle, dict
        inputs = {"order": dict(enumerate(orders)), "noise": dict(enumerate(noises))}
        self.note("cloning", inputs, {"stats": statistics})

    def note(self, group, inputs, expected):
        self.inputs[group], self.expected[group] = inputs, expected

    def record(self):
        self.write_layout()
        self.write_checkpoint()
        self.intercept_draws()
        imitator = self.optimizer.reward_signals.get("gail") or self.optimizer.bc_module
        if imitator:
            self.expected["demo"] = self.fields(imitator.demonstration_buffer)
        self.act()
        self.trajectory(0, 7, True, True)
        self.trajectory(1, 8, True, False)
        for number in range(3):
            self.update(number)
        if self.optimizer.bc_module:
            self.clone()
        trained = self.policy.graph.get_collection("trainable_variables")
        names = [name for name, v in self.variables.items() if v in trained or name.endswith("gail_beta")]
        names = [name for name in names if "Variable" not in name]  # Constants that count as trainable.
        self.expected["variables"] = self.session.run({name: self.variables[name] for name in names})
        self.trajectory(2, 5, False, False)
        for name, tree in (("inputs.h5", self.inputs), ("expected.h5", self.expected)):
            with h5py.File(name, "w", libver="latest") as file:
                write_tree(file, "", tree)


def take(buffer, rows):
    batch = AgentBuffer()
    for name in buffer:
        batch[name].extend([buffer[name][row] for row in rows])
    return batch


def write_tree(file, path, tree):
    if isinstance(tree, dict):
        for name, branch in tree.items():
            write_tree(file, f"{path}/{name}", branch)
    else:
        array = np.asarray(tree)
        file[path] = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)


if __name__ == "__main__":
    root = Path(sys.argv[1]).resolve()
    for case in sys.argv[2:]:
        (root / case / "checkpoint").mkdir(parents=True, exist_ok=True)
        os.chdir(root / case)
        with tempfile.TemporaryDirectory() as folder:
            Recorder(case.split("-"), folder).record()
