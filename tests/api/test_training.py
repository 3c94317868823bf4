import os
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import yaml

import mlagents_tf
from mlagents_tf import Callback, InputError
from tests.api.scenes import Coin, Corridor
from tests.run.runs import RECALL, assert_same_run, saved_step, section, summaries, train

REWARD = "Environment/Cumulative Reward"
CONFIG = {"behaviors": {"Mine": section()}}


class Recording(Callback):
    def __init__(self, **actions):
        self.calls, self._actions = [], actions

    def _note(self, hook, run, *arguments):
        self.calls.append((hook, *arguments))
        self._actions.get(hook, lambda _: None)(run)

    def on_start(self, run):
        self._note("start", run)

    def on_summary(self, run, behavior, step, statistics):
        self._note("summary", run, behavior, step, statistics[REWARD])

    def on_checkpoint(self, run, behavior, step, path):
        self._note("checkpoint", run, behavior, step, mlagents_tf.load_policy(path).step)

    def on_end(self, run):
        self._note("end", run)


def fail(run):
    raise ZeroDivisionError


def test_callbacks_and_the_result_see_what_tensorboard_does(tmp_path):
    callback = Recording()

    result = train(tmp_path, "checkpoint_interval=60", callbacks=[callback])

    rewards = summaries(tmp_path / "Recall")[REWARD]
    assert callback.calls == [
        ("start",),
        ("summary", "Recall", 40, pytest.approx(rewards[40])),
        ("checkpoint", "Recall", 64, 64),
        ("summary", "Recall", 80, pytest.approx(rewards[80])),
        ("checkpoint", "Recall", 112, 112),
        ("end",),
    ]
    assert dict(result.reward_history["Recall"]) == pytest.approx(rewards)
    assert result.stop_reason == "max_steps"


def test_a_callback_stops_a_run_on_a_gymnasium_environment_that_stays_open(tmp_path):
    env, stop = Coin(), Recording(summary=mlagents_tf.Run.stop)

    result = mlagents_tf.train(CONFIG, env, run_dir=tmp_path, engine="feed", callbacks=stop)

    assert (result.stop_reason, result.interrupted, result.steps) == ("callback", False, {"Mine": 42})
    assert result.models["Mine"].exists() and env.steps >= 42 and not env.is_closed


@pytest.mark.slow
def test_a_run_that_a_callback_broke_is_saved_and_resumes_exactly(tmp_path):
    callbacks = [Recording(summary=fail), Recording()]
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "broken", callbacks=callbacks)
    assert saved_step(tmp_path / "broken/Recall") == 48
    assert [each.calls[-1] for each in callbacks] == [("end",)] * 2

    train(tmp_path / "broken", resume=True, callbacks=[Recording(summary=lambda run: run.policy())])
    train(tmp_path / "whole")

    assert_same_run(tmp_path / "broken/Recall", tmp_path / "whole/Recall")


@pytest.mark.slow
@pytest.mark.parametrize("hook", ["start", "checkpoint", "end"])
def test_an_exception_from_any_hook_reaches_the_caller_after_the_save(tmp_path, hook):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, callbacks=[Recording(**{hook: fail})])

    assert saved_step(tmp_path / "Recall") == (0 if hook == "start" else 112)


def test_ctrl_c_reaches_a_script_that_asks_for_it_after_the_save(tmp_path):
    interrupt = Recording(summary=lambda _: signal.raise_signal(signal.SIGINT))

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, callbacks=[interrupt], raise_on_interrupt=True)

    assert saved_step(tmp_path / "Recall") == 48 and (tmp_path / "Recall.onnx").exists()


@pytest.mark.slow
def test_a_factory_makes_num_envs_copies_which_are_closed(tmp_path):
    made = []
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump({"default_settings": section()}))

    def make():
        made.append(Coin())
        return made[-1]

    result = mlagents_tf.train(path, make, run_dir=tmp_path / "run", engine="feed", overrides={"num_envs": 3})

    assert list(result.steps) == ["Coin"]
    assert [(each.steps > 30, each.is_closed) for each in made] == [(True, True)] * 3


def test_an_environment_of_ones_own_may_report_lists(tmp_path):
    result = train(tmp_path, "max_steps=20", env=Corridor())

    assert result.reward_history == {"Corridor": [(24, 2.0)]}  # Shorter than a summary.


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            {"observations": [np.ones((2, 4))]},
            r"observations\[0\]` has shape \[2, 4\], but must have \[2, 3\]",
        ),
        ({"observations": np.ones((2, 3))}, "one for each sensor"),
        ({"reward": np.ones((2, 1))}, r"reward` has shape \[2, 1\]"),
        ({"agent_id": [1, 1]}, "names an agent twice"),
        ({"terminated": None}, "terminated` is None"),
    ],
)
def test_a_wrong_report_is_refused_by_its_field(tmp_path, fault, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", env=Corridor(**fault))

    assert not (tmp_path / "run").exists()


class OldSignature(Callback):
    def on_summary(self, statistics):
        raise AssertionError("It is never called.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"config": 3}, "`config` is 3"),
        ({"config": [CONFIG]}, "`config` is of type list"),
        ({"config": {"behaviors": 3}}, "behaviors"),
        ({"config": {"behaviors": {"Recall": {"max_steps": object()}}}}, "max_steps"),
        ({"env": 3}, "`env` is 3"),
        ({"env": CONFIG}, "`env` is of type dict"),
        ({"env": []}, "`env` is of type list"),
        ({"env": lambda: None}, "factory returned` is None"),
        ({"env": lambda seed: Coin()}, "called with no arguments"),
        ({"env": gymnasium.wrappers.vector.ClipReward(gymnasium.make_vec("CartPole-v1"), 0)}, "vector env"),
        ({"eval_env": 3}, "`eval_env` is 3"),
        ({"eval_env": "task:none"}, "no task"),
        ({"seed": "1"}, "`seed` is '1'"),
        ({"seed": 2**70}, "at most"),
        ({"seed": float("nan")}, "`seed` is nan"),
        ({"env": gymnasium.Env()}, "has no observation_space"),
        ({"env": mlagents_tf.Environment}, "the class Environment"),
        ({"seed": 1.5}, "`seed` is 1.5"),
        ({"run_dir": 3}, "`run_dir` is 3"),
        ({"resume": "no"}, "`resume` is 'no'"),
        ({"engine": None}, "engine is None"),
        ({"lesson": None}, "`lesson` is None"),
        ({"save_freq": "9"}, "`save_freq` is '9'"),
        ({"overrides": [3]}, "`overrides` is 3"),
        ({"callbacks": [Callback]}, "the class Callback"),
        ({"callbacks": print}, "`callbacks` is of type"),
        ({"callbacks": [OldSignature()]}, r"on_summary must .* \(self, run, behavior, step, statistics\)"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        mlagents_tf.train(**{"config": CONFIG, "env": RECALL, "run_dir": tmp_path / "run", **arguments})

    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("value", [object(), 1.5j, [object()], b"x"])
@pytest.mark.parametrize(
    "name",
    ["load_config", "make_env", "load_policy", "export_onnx", "export_nn", "evaluate", "sweep", "explain"],
)
def test_every_function_refuses_a_first_argument_of_another_type(name, value):
    second = [] if name.startswith(("load", "make")) else [RECALL]

    with pytest.raises(InputError, match="but must be"):
        getattr(mlagents_tf, name)(value, *second)


def test_overrides_apply_to_a_loaded_config_and_leave_it_as_it_was():
    from mlagents_tf.api.configs import as_config

    config = mlagents_tf.load_config(CONFIG, overrides={"beta": np.float32(0.5), "normalize": True})

    changed = as_config(config, {"max_steps": 1e3}).for_behavior("Mine")

    assert (changed.max_steps, changed.hyperparameters.beta, changed.network_settings.normalize) == (
        1000,
        0.5,
        True,
    )
    assert config.for_behavior("Mine").max_steps == 100


@pytest.mark.slow
def test_only_sacs_classes_import_tensorflow():
    program = (
        "import sys, mlagents_tf as m; [getattr(m, name) for name in m.__all__ if 'SAC' not in name]; "
        "sys.exit('tensorflow' in sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}

    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0
