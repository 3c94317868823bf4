"""Tiny runs, what they leave on the disk, and ways to disturb them."""

import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

import mlagents_tf
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.envs.base import Report
from mlagents_tf.formats.saver import listed_checkpoints, read_tensors
from mlagents_tf.run.callbacks.tensorboard import SPEED_TAG

RECALL = "task:recall?agents=4&delay=3"
"""Its step count moves by 16 at every fourth step of the scene."""
LSTM = ("network_settings.memory.memory_size=4", "network_settings.memory.sequence_length=4")

_HYPERPARAMETERS = {
    "ppo": {"batch_size": 16, "buffer_size": 48, "num_epoch": 2},
    "sac": {"batch_size": 16, "buffer_size": 150, "buffer_init_steps": 16, "steps_per_update": 6},
}


def section(trainer="ppo"):
    return {
        "trainer_type": trainer,
        "hyperparameters": {"learning_rate_schedule": "constant", **_HYPERPARAMETERS[trainer]},
        "network_settings": {"hidden_units": 4, "num_layers": 1},
        "time_horizon": 7,
        "max_steps": 100,
        "summary_freq": 40,
    }


def config(*overrides, trainer="ppo", **document):
    return config_from_mapping(document or {"default_settings": section(trainer)}, overrides=overrides)


def train(folder, *overrides, env=RECALL, trainer="ppo", document=None, **options):
    settings = config(*overrides, trainer=trainer, **(document or {}))
    return mlagents_tf.train(settings, env, run_dir=folder, **{"seed": 1, "engine": "feed", **options})


def disturbed(env, events):
    """`events[n](report)` runs as the environment answers for the nth time, and may change the report."""
    env = mlagents_tf.make_env(env, seed=1) if isinstance(env, str) else env
    receive, reports = env.receive, iter(range(1, 10**9))

    def receive_and_disturb():
        report = receive()
        if event := events.get(next(reports)):
            event(report)
        return report

    env.receive = receive_and_disturb
    return env


def sending(number):
    return lambda _: signal.raise_signal(number)


class Pair:
    """Two tasks in one scene."""

    def __init__(self, *names):
        self._envs = [mlagents_tf.make_env(name, seed=1) for name in names]
        self.specs = {name: spec for env in self._envs for name, spec in env.specs.items()}
        self.player = self._envs[0].player

    def set_parameters(self, parameters):
        assert not parameters

    def reset(self):
        return Report({name: steps for env in self._envs for name, steps in env.reset().steps.items()})

    def send(self, actions):
        for env in self._envs:
            env.send(actions)

    def receive(self):
        return Report({name: steps for env in self._envs for name, steps in env.receive().steps.items()})

    def state(self):
        return {"envs": [env.state() for env in self._envs]}

    def load_state(self, state):
        for env, saved in zip(self._envs, state["envs"]):
            env.load_state(saved)


def limit_file_size(size):
    """From now on, the system refuses to let any file of this process grow past `size`."""
    resource = pytest.importorskip("resource", reason="Windows has no limit on a file's size")
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


@contextmanager
def file_size_limit(size=None):
    """Lifts any limit again before pytest writes."""
    resource = pytest.importorskip("resource", reason="Windows has no limit on a file's size")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        if size is not None:
            limit_file_size(size)
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def listed(folder):
    return [prefix.name for prefix in listed_checkpoints(folder)]


def tensors(folder):
    return read_tensors(listed_checkpoints(folder)[0])


def tree(folder, kind="state"):
    return read_tree(Path(f"{listed_checkpoints(folder)[0]}.{kind}.h5"))


def saved_step(folder):
    """Of the newest checkpoint, which must be whole and finite."""
    values = tensors(folder)
    assert all(np.isfinite(value).all() for value in values.values())
    assert tree(folder)["behavior"]["trainer"]["step"] == values["global_step"]
    return int(values["global_step"])


def summaries(folder):
    """{tag: {step: value}}, as TensorBoard shows them, of the scalars that a seed decides."""
    reader = EventAccumulator(str(folder), tensor_size_guidance={"scalars": 0}).Reload()
    return {
        tag: {event.step: make_ndarray(event.tensor_proto).item() for event in reader.Tensors(tag)}
        for tag in reader.Tags()["tensors"]
        if tag not in ("Hyperparameters", SPEED_TAG) and not tag.endswith("_hist")
    }


def contents(folder):
    """Every entry, with each file's bytes. The lock file is empty, and comes and goes."""
    paths = [path for path in sorted(folder.rglob("*")) if path.name != "trainer.lock"]
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}


def assert_same_run(first, second):
    """Of two behavior folders: variables, Adam, random states, lessons, opponents and every summary."""
    np.testing.assert_equal(tensors(first), tensors(second))
    states = [tree(first), tree(second)]
    for state in states:
        del state["run"]["saves"]
        for rollout in state["behavior"]["rollouts"].values():
            del rollout["agents"]["columns"]["last_row"]  # A place in a pool, which loading fills anew.
    np.testing.assert_equal(*states)
    assert summaries(first) == summaries(second)
    if "Losses/Value Loss" not in summaries(first):
        pytest.fail("The run is too short to have learned anything.")


def as_version_1(run):
    """Take out of a run's states what version 2 added."""
    for path in run.glob("*/*.state.h5"):
        state = read_tree(path)
        kept = {key: state[key] for key in ("name", "network", "behavior")}
        spec = {key: value for key, value in state["spec"].items() if "sensor" not in key}
        whole = {k: v for k, v in state["run"].items() if k not in ("uncompressed_order", "continues_models")}
        write_tree(path, kept | {"format_version": 1, "spec": spec, "run": whole})
