"""Runs that start from a model file, and runs that must end in a `.nn` file."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
import yaml

import mlagents_tf
from mlagents_tf.algorithms.warmup import CriticWarmup
from mlagents_tf.cli.main import main
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.core.types import BehaviorSpec
from tests.envs.unity.players import free_ports, make_player
from tests.export.test_evaluation import recalling_policy
from tests.export.test_sources import LEGACY
from tests.formats.models import CONTINUOUS, assert_same_weights
from tests.run.runs import LSTM, RECALL, assert_same_run, tensors, train

REACH = "task:reach?agents=4"


def model_of(name, *overrides, **options):
    """All that is kept of a short run."""
    policy = mlagents_tf.load_policy(train("first", *overrides, **options).folder)
    (mlagents_tf.export_nn if name.endswith(".nn") else mlagents_tf.export_onnx)(policy, name)
    return mlagents_tf.load_policy(name)


@pytest.mark.parametrize(
    ("name", "trainer", "numerics"),
    [("kept.nn", "ppo", "legacy"), ("kept.nn", "sac", "legacy"), ("kept.onnx", "ppo", "torch")],
)
@pytest.mark.slow
def test_without_a_config_the_network_is_the_files(name, trainer, numerics):
    shape = *LSTM, "network_settings.normalize=true", f"numerics={numerics}"
    kept = model_of(name, *shape, trainer=trainer, env=REACH)

    flags = ["--env", REACH, "--initialize-from", name, "--set", "max_steps=20", "--engine", "feed"]
    assert main(["train", *flags]) == 0

    trained = mlagents_tf.load_policy("results/ppo")
    # A file without a hypernetwork gets `none`, which matters only if the scene has a goal.
    assert (
        dataclasses.replace(trained.spec, goal_conditioning="hyper") == mlagents_tf.load_policy("first").spec
    )
    kernels = [name for name in kept.weights if name.endswith("kernel")]
    np.testing.assert_equal(*([each.weights[name] for name in kernels] for each in (trained, kept)))
    recorded = yaml.safe_load(Path("results/ppo/configuration.yaml").read_text())["behaviors"]["Reach"]
    assert (recorded["max_steps"], recorded["network_settings"]["hidden_units"]) == (20, 4)


@pytest.mark.parametrize("trainer", ["ppo", "sac"])
@pytest.mark.slow
def test_the_policy_stands_still_while_new_critics_learn(trainer, caplog):
    kept = model_of("kept.nn", trainer=trainer, env=REACH)
    start = "init_path=kept.nn", "max_steps=150"

    train("warming", *start, trainer=trainer, env=REACH)
    train("untrained", *start, "max_steps=1", trainer=trainer, env=REACH)
    train("warm", *start, "critic_warmup_updates=2", trainer=trainer, env=REACH)

    warming, untrained, warm = (tensors(Path(run, "Reach")) for run in ("warming", "untrained", "warm"))
    head = "policy/mu/kernel"
    np.testing.assert_equal({name: warming[name] for name in kept.weights}, kept.weights)
    assert not np.array_equal(warm[head], kept.weights[head]) and "Its critics are new" in caplog.text
    values = [name for name in warming if name.endswith("extrinsic_value/kernel")]
    assert values and not any(np.array_equal(warming[name], untrained[name]) for name in values)


def test_a_checkpoints_own_critics_need_no_warmup(finished_run, caplog):
    train("second", f"init_path={finished_run}")

    assert "Its critics are new" not in caplog.text


def test_the_policys_rate_rises_evenly_however_the_updates_are_grouped():
    whole = CriticWarmup(4).policy_shares(10)

    np.testing.assert_array_equal(whole, [0, 0, 0, 0, 0.25, 0.5, 0.75, 1, 1, 1])
    assert [CriticWarmup(4, done).policy_shares(1)[0] for done in range(10)] == whole.tolist()


@pytest.mark.slow
def test_a_resume_within_the_warmup_equals_an_unbroken_run():
    model_of("kept.nn")
    start = "init_path=kept.nn", "critic_warmup_updates=8", "numerics=corrected"

    train("unbroken", *start, "max_steps=300")
    train("broken", *start)
    train("broken", *start, "max_steps=300", resume=True)

    assert_same_run(Path("unbroken/Recall"), Path("broken/Recall"))


@pytest.mark.parametrize(
    "command", [["train", "--initialize-from"], ["train", "--set", "init_path={}"], ["evaluate"]]
)
def test_a_file_is_refused_before_a_build_is_launched(capsys, command):
    Path("cut.nn").write_bytes((CONTINUOUS / "Tiny.nn").read_bytes()[:-8])
    words = [word.format("cut.nn") for word in command] + ["cut.nn"] * ("--set" not in command)

    assert main([*words, "--env", "no such build"]) == 2

    assert "cut.nn is a damaged .nn file" in capsys.readouterr().err


def test_a_network_that_no_setting_gives_is_refused_without_advice_to_change_settings():
    folder = LEGACY / "0.10-sac-continuous-simple-normalize"
    spec = mlagents_tf.load_policy(folder).spec.behavior
    env = mlagents_tf.make_env(RECALL)
    env.specs.update(dict.fromkeys(env.specs, BehaviorSpec(spec.sensors, spec.continuous)))

    with pytest.raises(mlagents_tf.InputError, match=r"only SAC up to 0\.14 did\. It can only be exported"):
        mlagents_tf.train(config_from_mapping({}, overrides=[f"init_path={folder}"]), env, engine="feed")


def test_evaluate_plays_a_nn_file(capsys):
    mlagents_tf.export_nn(recalling_policy(), "Recall.nn")

    assert main(["evaluate", "Recall.nn", "--env", "task:recall", "--episodes", "5", "--json"]) == 0

    assert json.loads(capsys.readouterr().out)["mean_return"] == 1


@pytest.mark.parametrize("protocol", ["API-13", "API-14"])
@pytest.mark.slow
def test_a_build_before_0_15_gets_a_nn_file_which_force_removes(tmp_path, protocol):
    build = make_player(tmp_path / "player", "recall", "--protocol", protocol)

    result = train("run", *LSTM, f"base_port={free_ports()}", "max_steps=20", env=build)

    assert result.nn_models == {"Recall": Path("run/Recall.nn")}
    written, saved = (mlagents_tf.load_policy(path) for path in ("run/Recall.nn", "run"))
    assert_same_weights(written.weights, {name: saved.weights[name] for name in written.weights})
    assert not train("run", force=True).nn_models and not Path("run/Recall.nn").exists()


def test_force_keeps_a_nn_file_that_the_user_put_in_the_run(run):
    (run / "Recall.nn").write_text("mine")

    train(run, "max_steps=1", force=True)

    assert (run / "Recall.nn").read_text() == "mine"
