"""`--initialize-from` and `init_path`."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.algorithms.ppo.trainer import PPOTrainer
from mlagents_tf.algorithms.sac.trainer import SACTrainer
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.formats.sources import read_source
from mlagents_tf.run.starts.warm_start import warm_start
from tests.legacy.old_runs import RECALL, project, tensors, train

CASES = Path(__file__).with_name("cases")
OLDER = Path(__file__).parents[1] / "export/legacy"
DISCRETE_SAC = CASES / "0.23-sac-discrete-lstm-constant-normalize/checkpoint"
CONTINUOUS_PPO = CASES / "0.23-ppo-continuous-normalize-constant/checkpoint"


def started(
    source, trainer, continuous=0, branches=(), memory=0, sensors=((5,),), without="no name", **network
):
    """Every variable of a new behavior, once it has started from `source`."""
    network = {"hidden_units": 4, "num_layers": 2, "normalize": True, **network}
    network["memory"] = {"memory_size": memory, "sequence_length": 2} if memory else None
    config = config_from_mapping({"behaviors": {"A": {"trainer_type": trainer, "network_settings": network}}})
    spec = BehaviorSpec(tuple(map(SensorSpec, sensors)), continuous, branches)
    trainer_class = PPOTrainer if trainer == "ppo" else SACTrainer
    with closing(trainer_class(spec, config.for_behavior("A"), 0, "feed")) as learner:
        read = read_source(source)
        for name in [name for name in read.weights if name.startswith(without)]:
            del read.weights[name]
        warm_start(learner, "A", source, read, trains=True)
        return learner.checkpoint_tensors()


def named(values, *prefixes):
    found = {name: value.tolist() for name, value in values.items() if name.startswith(prefixes)}
    found = {name: value for name, value in found.items() if name.endswith(("kernel", "bias", "_mean"))}
    assert found
    return found


def test_weights_and_normalisers_come_along_but_not_the_step_or_adam():
    old, new = tensors(DISCRETE_SAC), started(DISCRETE_SAC, "sac", 0, (3, 2), 6)
    parts = ("policy/", "lstm_policy/", "critic/", "target_network/critic/", "running_")
    assert named(new, *parts) == named(old, *parts)
    np.testing.assert_array_equal(new["target_network/running_mean"], old["running_mean"])
    assert (new["global_step"], new["beta1_power"]) == (0, np.float32(0.9))
    assert not new["policy/dense/kernel/sac_policy_opt"].any()


def test_a_target_that_the_source_lacks_starts_as_the_value_network():
    new = started(DISCRETE_SAC, "sac", 0, (3, 2), 6, without="target_network/")
    value = named(tensors(DISCRETE_SAC), "critic/value/")
    assert named(new, "target_network/critic/") == {f"target_network/{n}": v for n, v in value.items()}


@pytest.mark.parametrize(
    ("sensors", "fresh", "kept"),
    [
        (((5,), (2,)), "policy/normalizer, policy/encoder/vector/dense_0.", "lstm_policy/"),
        (((5,), (20, 20, 1)), "policy/encoder/camera_0/dense_1, policy/trunk/lstm.", "running_"),
    ],
)
def test_with_added_observations_what_fits_is_loaded_and_the_rest_is_named(caplog, sensors, fresh, kept):
    old, new = tensors(DISCRETE_SAC), started(DISCRETE_SAC, "sac", 0, (3, 2), 6, sensors)
    parts = (kept, "policy/main_graph_0/hidden_1/", "policy/dense")
    assert named(new, *parts) == named(old, *parts)
    assert fresh in caplog.text
    assert len(new["running_mean"]) == sum(shape[0] for shape in sensors if len(shape) == 1)


def test_discrete_ppo_takes_the_policy_of_sac():
    new = started(DISCRETE_SAC, "ppo", 0, (3, 2), 6)
    assert named(new, "policy/", "lstm_policy/") == named(tensors(DISCRETE_SAC), "policy/", "lstm_policy/")


@pytest.mark.parametrize("part", ["", "model-7.cptk", "frozen_graph_def.pb"])
def test_a_layout_from_before_0_15_brings_its_policy_and_its_critic(part):
    folder = OLDER / "0.14-ppo-continuous-curiosity"
    old, new = tensors(folder), started(folder / part, "ppo", 2, normalize=False)
    np.testing.assert_array_equal(new["policy/mu/kernel"], old["dense/kernel"])
    if part != "frozen_graph_def.pb":
        critic = new["optimizer//main_graph_0/hidden_1/kernel"]
        np.testing.assert_array_equal(critic, old["main_graph_1/hidden_1/kernel"])


@pytest.mark.parametrize(
    ("source", "arguments", "fault"),
    [
        (CONTINUOUS_PPO, {"trainer": "sac", "continuous": 2}, "its trainer_type is ppo, not sac"),
        (CONTINUOUS_PPO, {"trainer": "ppo", "continuous": 2, "num_layers": 1}, "its num_layers is 2, not 1"),
        (DISCRETE_SAC, {"trainer": "sac", "branches": (3,), "memory": 6}, r"branches is \[3, 2\], not \[3\]"),
        (DISCRETE_SAC, {"trainer": "sac", "branches": (3, 2)}, "its memory_size is 6, not 0"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused_by_setting(source, arguments, fault):
    with pytest.raises(InputError, match=fault):
        started(source, **arguments)


def test_training_starts_from_an_old_run_by_its_id_and_from_ours_by_its_path(tmp_path, monkeypatch):
    project("0.15-recall-sac", tmp_path, monkeypatch)
    idle = ("max_steps=1", "buffer_init_steps=999")
    train(RECALL, *idle, "checkpoint_settings.initialize_from=old", run="first")
    train(RECALL, *idle, "init_path=results/first/Recall", run="second")
    new, parts = tensors("results/second/Recall"), ("policy/", "critic/")
    assert named(new, *parts) == named(tensors("models/old/Recall"), *parts)
    assert new["global_step"] == 12
