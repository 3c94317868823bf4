"""The order of a save, the model beside each checkpoint, and what is deleted."""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml

from mlagents_tf import load_policy
from mlagents_tf.core.errors import SaveError
from mlagents_tf.run.storage import checkpoint_models, saving
from tests.run.runs import RECALL, Pair, assert_same_run, contents, disturbed, listed, saved_step, train

FORMAT_1 = Path(__file__).parent / "format-1/ppo"


def models(folder):
    return sorted(path.name for path in folder.glob("*.onnx"))


def assert_is_of_its_checkpoint(folder, step):
    kernel = load_policy(folder / f"model-{step}.ckpt").weights["policy/main_graph_0/hidden_0/kernel"]
    stored = onnx.load(folder / f"Recall-{step}.onnx").graph.initializer
    assert any(np.array_equal(onnx.numpy_helper.to_array(tensor), kernel) for tensor in stored)


def test_each_kept_checkpoint_has_its_model_which_is_pruned_with_it(run):
    assert models(run / "Recall") == ["Recall-112.onnx", "Recall-48.onnx", "Recall-80.onnx"]
    for step in (48, 80, 112):
        assert_is_of_its_checkpoint(run / "Recall", step)
    (run / "Recall/Recall-112.onnx").unlink()  # As if a kill had come first.

    train(run, "max_steps=120", "keep_checkpoints=2", resume=True)

    assert models(run / "Recall") == ["Recall-112.onnx", "Recall-128.onnx"]


@pytest.mark.slow
def test_the_model_appears_while_the_run_goes_on(tmp_path):
    folder, seen = tmp_path / "run/Recall", []

    def wait(_):
        deadline = time.monotonic() + 300
        while not models(folder) and time.monotonic() < deadline:
            time.sleep(0.05)
        seen.extend(models(folder))

    train(folder.parent, "checkpoint_interval=40", env=disturbed(RECALL, {16: wait}))

    assert seen == ["Recall-48.onnx"]
    assert_is_of_its_checkpoint(folder, 48)


def test_without_a_worker_the_models_are_written_at_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "no python"))

    train(tmp_path / "run", "checkpoint_interval=40")

    assert len(models(tmp_path / "run/Recall")) == 3


def test_a_checkpoints_model_that_fails_is_a_warning(run, monkeypatch, caplog):
    (run / "Recall/Recall-80.onnx").unlink()
    monkeypatch.setattr(checkpoint_models, "convert", lambda _: "It failed.")

    assert train(run, resume=True).models
    assert "Recall-80.onnx was not written, but its checkpoint is whole: It failed." in caplog.text


class Killed(BaseException):
    pass


def failing(error):
    def write(*_):
        raise error

    return write


@pytest.mark.parametrize(("error", "seen"), [(Killed, Killed), (OSError(28, "No space"), SaveError)])
def test_every_behaviors_weights_and_model_come_before_any_buffer(tmp_path, monkeypatch, error, seen):
    monkeypatch.setattr(saving, "write_buffer", failing(error))

    with pytest.raises(seen):
        train(tmp_path / "run", "max_steps=10", env=Pair(RECALL, "task:reach?agents=2"))

    assert models(tmp_path / "run") == ["Reach.onnx", "Recall.onnx"]
    assert all(saved_step(tmp_path / "run" / name) > 10 for name in ("Reach", "Recall"))


def test_a_kill_during_the_last_buffer_keeps_the_new_weights_and_the_earlier_buffer(tmp_path, caplog):
    run, settings = tmp_path / "run", ("keep_checkpoints=1", "buffer_init_steps=1000")
    train(run, *settings, "max_steps=20", trainer="sac")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(saving, "write_buffer", failing(Killed))
        train(run, *settings, trainer="sac", resume=True)

    train(run, *settings, trainer="sac", resume=True)

    assert "at step 112." in caplog.text and "that of model-32.ckpt is used" in caplog.text
    assert listed(run / "Recall") == ["model-112.ckpt"] and models(run / "Recall") == ["Recall-112.onnx"]


def test_a_kill_during_a_periodic_buffer_leaves_a_task_exactly_resumable(tmp_path, finished_run):
    run, settings = tmp_path / "run", ("checkpoint_interval=40", "keep_checkpoints=1")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        env = disturbed(RECALL, {16: lambda _: patch.setattr(saving, "write_buffer", failing(Killed))})
        train(run, *settings, env=env)
    assert saved_step(run / "Recall") == 80

    train(run, *settings, resume=True)

    assert_same_run(finished_run / "Recall", run / "Recall")


def make_copies(run, name, step):
    """What users do inside a run. Returns each copy's bytes."""
    before, folder = contents(run), run / name
    for copy in ("best", f"{name}-backup"):
        shutil.copytree(folder, run / copy)
        shutil.copy(run / f"{name}.onnx", run / f"{copy}.onnx")
    for path in list(folder.glob(f"model-{step}.ckpt.*")):
        for label in ("best", "999999", f"{step}-copy"):
            shutil.copy(path, folder / path.name.replace(str(step), label, 1))
        shutil.copy(path, f"{path}.bak")
    for other in (
        "best.onnx",
        f"{name}-128.onnx",
        "raw_graph_def.pb",
        "events.out.tfevents.bak",
        ".a.partial",
    ):
        (folder / other).write_bytes(b"")
    return {path: data for path, data in contents(run).items() if path not in before}


@pytest.mark.parametrize("option", ["force", "resume"])
@pytest.mark.parametrize("version", [1, 2])
def test_force_and_pruning_spare_the_users_copies(finished_run, tmp_path, option, version):
    source, name, step = (FORMAT_1, "Duel", 103) if version == 1 else (finished_run, "Recall", 112)
    run = shutil.copytree(source, tmp_path / "run")
    document = yaml.safe_load((run / "configuration.yaml").read_text())
    copies = make_copies(run, name, step)

    result = train(run, "max_steps=120", "keep_checkpoints=1", env=None, document=document, **{option: True})

    after = contents(run)
    assert {path: after.get(path) for path in copies} == copies
    ours = {Path(path).name for path in after.keys() - copies.keys() if Path(path).parent.name == name}
    newest = result.steps[name]
    assert {each.partition(".ckpt")[0] for each in ours if ".ckpt" in each} == {f"model-{newest}"}
    assert {each for each in ours if each.endswith(".onnx")} <= {f"{name}-{newest}.onnx"}
    assert sum("tfevents" in each for each in ours) == (1 if option == "force" else 2)


def test_a_pruned_checkpoint_that_the_user_put_back_stays(run, finished_run):
    train(run, "keep_checkpoints=1", resume=True)
    restored = [shutil.copy(path, run / "Recall") for path in finished_run.glob("Recall/*-48.*")]

    train(run, "keep_checkpoints=1", "max_steps=120", resume=True)

    assert len(restored) >= 4 and all(Path(path).exists() for path in restored)


def test_force_spares_another_trainers_files(tmp_path):
    run = shutil.copytree(
        Path(__file__).parents[1] / "legacy/runs/0.23-reach-sac/results/old", tmp_path / "run"
    )
    before = contents(run / "Reach")
    del before["checkpoint"]

    result = train(run, "max_steps=1", env="task:reach?agents=2", force=True)

    assert before.items() <= contents(run / "Reach").items()
    assert load_policy(run).step == result.steps["Reach"]
