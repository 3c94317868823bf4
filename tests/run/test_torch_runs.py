"""`torch-run` is what ML-Agents 1.1.0 left after 2,025 steps of self-play with a curriculum."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mlagents_tf
from mlagents_tf.core.errors import ConfigError, InputError
from mlagents_tf.formats.torch.archive import read_pt
from tests.formats.torch.official import RELEASES
from tests.formats.torch.pt_files import write_pt
from tests.run.runs import contents, listed, saved_step, tensors, train, tree

RECORDED = Path(__file__).parent / "torch-run"
DUEL = "task:duel?agents=4"
FIRST_LAYER = "network_body._body_endoder.seq_layers.0.weight"
STEP = 2025


@pytest.fixture
def run(tmp_path):
    run = shutil.copytree(RECORDED, tmp_path / "run")
    (run / "run_logs/Player-0.log").write_text("the official player's log")
    return run


def resume(run, *overrides, config=RECORDED / "configuration.yaml", env=DUEL, **options):
    settings = mlagents_tf.load_config(config, overrides=overrides)
    return mlagents_tf.train(settings, env, run_dir=run, **{"resume": True, "engine": "feed", **options})


def test_weights_adam_step_lesson_and_rating_continue(run, caplog):
    caplog.set_level("INFO")
    saved = read_pt(run / "Duel/checkpoint.pt")
    status = json.loads((run / "run_logs/training_status.json").read_text())

    resume(run)  # It has reached its max_steps, so it only saves.

    values, state = tensors(run / "Duel"), tree(run / "Duel")["run"]
    adam = saved["Optimizer:value_optimizer"]["state"][6]  # After the six constants.
    assert saved_step(run / "Duel") == STEP
    np.testing.assert_array_equal(values["policy/trunk/dense_0/kernel"], saved["Policy"][FIRST_LAYER].T)
    np.testing.assert_array_equal(
        values["critic/trunk/dense_0/kernel"], saved["Optimizer:critic"][FIRST_LAYER].T
    )
    np.testing.assert_array_equal(values["adam/main/mean/policy/trunk/dense_0/kernel"], adam["exp_avg"].T)
    assert values["adam/main/beta2_power"] == pytest.approx(0.999 ** (float(adam["step"]) + 1))
    assert state["self_play"]["leagues"]["Duel"]["rating"] == status["Duel"]["elo"] != 1200
    assert state["lessons"]["tracks"]["parameter level"][0] == status["level"]["lesson_num"] == 1
    assert "is now in lesson" not in caplog.text
    assert "Using `numerics: torch`, because Duel resumes from" in caplog.text


def test_no_resume_or_pruning_changes_a_file_of_the_official_run(run):
    before = contents(run)
    often = ("keep_checkpoints=1", "checkpoint_interval=50")

    resume(run, "max_steps=2150", *often)
    resume(run, "max_steps=2300", *often)
    resume(run, "max_steps=2400", config=None)

    after = contents(run)
    assert {name: after[name] for name in before} == before
    assert len(listed(run / "Duel")) == 1
    assert mlagents_tf.load_policy(run).step == saved_step(run / "Duel") >= 2400
    assert {"Duel.continued.onnx", "configuration.continued.yaml"} <= after.keys()


def test_force_starts_afresh_and_leaves_the_pt_files(run):
    resume(run)

    resume(run, "max_steps=50", resume=False, force=True)
    resume(run, "max_steps=100")

    assert 100 <= saved_step(run / "Duel") < STEP
    assert (run / "Duel/checkpoint.pt").read_bytes() == (RECORDED / "Duel/checkpoint.pt").read_bytes()
    assert not list(run.glob("*continued*"))


def test_a_damaged_checkpoint_falls_back_to_the_numbered_one(run, caplog):
    (run / "Duel/checkpoint.pt").write_bytes((run / "Duel/checkpoint.pt").read_bytes()[:900])

    resume(run)

    assert f"Falling back to Duel-{STEP}.pt" in caplog.text
    assert saved_step(run / "Duel") == STEP


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        ("network_settings.normalize=false", "its normalize is True, not False"),
        ("network_settings.hidden_units=16", "its hidden_units is 8, not 16"),
        ("trainer_type=poca", "its trainer_type is ppo, not poca"),
        ("numerics=legacy", "Set `numerics: torch`"),
    ],
)
def test_settings_that_do_not_fit_are_refused_and_nothing_changes(run, override, reason):
    before = contents(run)

    with pytest.raises((InputError, ConfigError), match=reason):
        resume(run, override)
    assert contents(run) == before


def test_a_new_run_does_not_take_the_folder(run):
    (run / "configuration.yaml").unlink()

    with pytest.raises(InputError, match="already holds a run"):
        resume(run, resume=False)


def test_a_run_from_before_0_26_is_sent_to_initialize_from(run):
    shutil.copy(RELEASES / "0.25-sac-hybrid.pt", run / "Duel/checkpoint.pt")

    with pytest.raises(InputError, match="--initialize-from"):
        resume(run)


def start_from(tmp_path, *overrides):
    shape = ("network_settings.hidden_units=8", "network_settings.normalize=true", "max_steps=1")
    train(tmp_path / "new", *shape, *overrides, env=DUEL)
    return tensors(tmp_path / "new/Duel")


@pytest.mark.parametrize(
    "overrides",
    [
        ["checkpoint_settings.initialize_from={run}"],
        ["checkpoint_settings.initialize_from={run}", f"init_path=Duel-{STEP}.pt"],
        ["init_path={run}/Duel/checkpoint.pt"],
    ],
)
def test_a_new_run_starts_from_the_policy_and_the_critic(run, tmp_path, overrides):
    saved = read_pt(run / "Duel/checkpoint.pt")

    values = start_from(tmp_path, *(each.format(run=run) for each in overrides))

    for ours, theirs in (("policy", "Policy"), ("critic", "Optimizer:critic")):
        np.testing.assert_array_equal(values[f"{ours}/trunk/dense_0/kernel"], saved[theirs][FIRST_LAYER].T)
        assert values[f"{ours}/normalizer/count"] > STEP
    assert values["global_step"] < 100


def test_a_critic_inside_an_old_policy_comes_along(run, tmp_path):
    saved = read_pt(run / "Duel/checkpoint.pt")
    modules = {"": saved["Policy"], "critic.": saved["Optimizer:critic"]}
    old = {
        prefix + key.replace("_body_endoder", "linear_encoder"): value
        for prefix, module in modules.items()
        for key, value in module.items()
        if "observation_encoder" not in key
    }

    values = start_from(tmp_path, f"init_path={write_pt(tmp_path / 'old.pt', {'Policy': old})}")

    np.testing.assert_array_equal(values["critic/trunk/dense_0/kernel"], modules["critic."][FIRST_LAYER].T)


def test_a_new_run_starts_from_an_official_model(run, tmp_path):
    values = start_from(tmp_path, f"init_path={run / 'Duel.onnx'}")

    saved = read_pt(run / "Duel/checkpoint.pt")["Policy"]
    np.testing.assert_array_equal(values["policy/trunk/dense_0/kernel"], saved[FIRST_LAYER].T)


def test_our_checkpoint_of_the_torch_family_needs_its_policy_file(run):
    resume(run)
    (run / "Duel/policy.json").unlink()

    with pytest.raises(InputError, match="--resume the run"):
        mlagents_tf.load_policy(run)
    resume(run)
    assert mlagents_tf.load_policy(run).spec.family == "torch"
