"""A run whose files another program holds open, as on Windows."""

import pytest

from mlagents_tf import load_policy
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.held import HeldError
from mlagents_tf.run.storage import saving
from mlagents_tf.run.storage.launches import read_launches
from tests.holding import holding
from tests.run.runs import contents, listed, saved_step, train


def files(run):
    return [path for path in run.rglob("*") if path.is_file() and path.name != "trainer.lock"]


def test_a_run_whose_every_file_is_held_loses_nothing_and_is_tidied_by_the_next(run, caplog):
    settings, before = ("max_steps=120", "keep_checkpoints=1"), contents(run)

    with holding(*files(run)):
        result = train(run, *settings, resume=True)

    assert load_policy(run).step == saved_step(run / "Recall") == 128
    assert result.models == {"Recall": run / "Recall.pending-1.onnx"} and result.models["Recall"].exists()
    assert "Another program holds it open" in caplog.text and "disk" not in caplog.text
    assert contents(run)["Recall.onnx"] == before["Recall.onnx"]

    train(run, *settings, resume=True)

    assert "at step 128." in caplog.text and listed(run / "Recall") == ["model-128.ckpt"]
    assert len(read_launches(run / "run_logs")) == 3
    assert not [*run.rglob("*pending*"), *run.rglob("*partial*"), *run.rglob("*-112.*")]


@pytest.mark.parametrize("name", ["Recall.onnx", "Recall/model-48.ckpt.index", "run_logs/console.log"])
def test_force_deletes_nothing_unless_it_can_delete_all(run, name):
    before = contents(run)

    with holding(run / name), pytest.raises(InputError, match="deleted nothing") as caught:
        train(run, force=True)

    assert str(run / name) in str(caught.value) and contents(run) == before


@pytest.mark.parametrize("name", ["checkpoint", "model-112.ckpt.index", "model-112.ckpt.state.h5"])
def test_a_resume_does_not_take_a_locked_checkpoint_for_a_damaged_one(run, name):
    before = contents(run)

    with holding(run / "Recall" / name, exclusive=True), pytest.raises(HeldError, match=name):
        train(run, resume=True)

    assert contents(run) == before


def test_training_goes_on_after_a_periodic_save_whose_new_file_stayed_held(tmp_path, monkeypatch, caplog):
    def fail_once(path, buffer):
        monkeypatch.undo()
        raise HeldError(path)

    monkeypatch.setattr(saving, "write_buffer", fail_once)

    assert train(tmp_path / "run", "checkpoint_interval=40", "max_steps=60").steps == {"Recall": 64}
    assert "Training goes on" in caplog.text and saved_step(tmp_path / "run/Recall") == 64
