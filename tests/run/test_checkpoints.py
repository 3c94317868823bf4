"""Damage, refusals and full disks."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.core.errors import InputError, SaveError
from mlagents_tf.formats.checkpoint import FORMAT_NAME, FORMAT_VERSION
from mlagents_tf.formats.legacy import buffer as legacy_buffer
from mlagents_tf.formats.saver import bundle_files
from mlagents_tf.run.storage.checkpoints import newest_checkpoint, prune_checkpoints, save_checkpoint
from tests.run.runs import (
    LSTM,
    RECALL,
    assert_same_run,
    contents,
    disturbed,
    file_size_limit,
    limit_file_size,
    listed,
    saved_step,
    summaries,
    train,
    tree,
)

NEWEST = "model-112.ckpt"


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    # HDF5 leaves gaps that nothing reads, so there the damage goes into the text of the tree.
    content[content.index(b"format_version") + 99 if path.suffix == ".h5" else len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "removed": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "flipped": flip_a_bit,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("ending", [".index", ".data-00000-of-00001", ".state.h5"])
def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(run, caplog, ending, damage):
    DAMAGE[damage](run / "Recall" / (NEWEST + ending))

    checkpoint = newest_checkpoint(run / "Recall")

    assert checkpoint.tensors["global_step"] == checkpoint.state["behavior"]["trainer"]["step"] == 80
    assert NEWEST in caplog.text and "Falling back to model-80.ckpt" in caplog.text


@pytest.mark.parametrize("ending", [".data-00000-of-00001", ".state.h5"])
def test_the_resumed_run_then_makes_the_lost_checkpoint_again(run, finished_run, ending):
    DAMAGE["halved"](run / "Recall" / (NEWEST + ending))

    train(run, "checkpoint_interval=40", resume=True)

    assert listed(run / "Recall") == [NEWEST, "model-80.ckpt", "model-48.ckpt"]
    assert_same_run(finished_run / "Recall", run / "Recall")


@pytest.mark.parametrize("text", [None, "", "\0\0\0", 'model_checkpoint_path: "model-1'])
def test_without_its_list_the_highest_step_is_taken(run, caplog, text):
    path = run / "Recall/checkpoint"
    path.unlink() if text is None else path.write_text(text)
    (run / "Recall/model-48.ckpt.index").touch()  # As a copy may leave it.

    assert newest_checkpoint(run / "Recall").prefix.name == NEWEST
    assert "checkpoint is missing or damaged" in caplog.text


def test_a_run_that_lost_its_list_and_policy_file_is_still_used_and_resumes(run):
    for name in ("Recall/checkpoint", "configuration.yaml"):
        (run / name).unlink()
    (run / "Recall/policy.json").write_text("{")

    with pytest.raises(InputError, match="already holds a run"):
        train(run)
    train(run, "max_steps=120", resume=True)

    assert listed(run / "Recall") == ["model-128.ckpt", NEWEST, "model-80.ckpt", "model-48.ckpt"]
    assert '"hidden_units": 4' in (run / "Recall/policy.json").read_text()


def test_ppo_keeps_its_weights_and_takes_no_older_buffer_for_a_damaged_one(run, caplog):
    flip_a_bit(run / "Recall" / f"{NEWEST}.buffer.h5")

    assert train(run, resume=True).steps == {"Recall": 112}

    assert f"{NEWEST}.buffer.h5 is damaged" in caplog.text
    assert not any(tree(run / "Recall", "buffer")["steps"]["parts"])


def test_sac_saves_its_buffer_at_exit_and_falls_back_on_an_earlier_one(tmp_path, caplog):
    folder, settings = tmp_path / "run/Recall", ("checkpoint_interval=40", "buffer_init_steps=1000")
    train(folder.parent, *settings, trainer="sac")
    train(folder.parent, *settings, "max_steps=140", trainer="sac", resume=True)
    assert {path.name for path in folder.glob("*.buffer.h5")} == {
        f"{NEWEST}.buffer.h5",
        "model-144.ckpt.buffer.h5",
    }
    flip_a_bit(folder / "model-144.ckpt.buffer.h5")

    train(folder.parent, *settings, trainer="sac", resume=True)

    assert saved_step(folder) == 144 and f"that of {NEWEST} is used" in caplog.text
    assert sum(len(part["masks"]) for part in tree(folder, "buffer")["steps"]["parts"]) == 112


def assert_refused(run, message, *overrides, **options):
    before = contents(run.parent)
    with pytest.raises(InputError, match=message) as refusal:
        train(run, *overrides, resume=True, **options)
    assert "--force" not in str(refusal.value)
    assert contents(run.parent) == before


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["hidden_units=8"], "network_settings.hidden_units was 4 and is now 8"),
        (["num_layers=2", "normalize=true"], "normalize was False .* network_settings.num_layers was 1"),
        (LSTM, "network_settings.memory was off and is now on"),
    ],
)
def test_a_resume_with_another_network_is_refused_before_a_build_is_looked_for(run, overrides, message):
    shutil.rmtree(run / "run_logs")

    assert_refused(run, message, *overrides, env="no such build")


def test_so_is_one_with_another_trainer_or_other_actions(run):
    assert_refused(run, "trainer_type was ppo and is now sac", trainer="sac")
    assert_refused(run, "continuous actions was 0 and is now 2", env="task:recall-continuous?agents=4")


def test_a_resume_with_nothing_readable_is_refused(run):
    for index in run.glob("Recall/*.index"):
        DAMAGE["emptied"](index)

    assert_refused(run, "No checkpoint in .* can be read")


@pytest.mark.parametrize("trained", ["Recall.onnx", "Recall/checkpoint.pt"])
def test_a_resume_never_replaces_a_model_with_an_untrained_one(tmp_path, trained):
    (tmp_path / "run/Recall").mkdir(parents=True)
    (tmp_path / "run" / trained).write_bytes(b"trained")

    assert_refused(tmp_path / "run", "holds no checkpoint of this run|No checkpoint in .* can be read")


def test_rates_numerics_and_agents_may_change_on_a_resume(run):
    changes = ("learning_rate=0.01", "numerics=corrected", "time_horizon=2", "max_steps=200")

    train(run, *changes, env="task:recall?agents=3", resume=True)

    assert saved_step(run / "Recall") > 200
    assert summaries(run / "Recall")["Policy/Learning Rate"][200] == pytest.approx(0.01)


@pytest.fixture
def save(tmp_path):
    """Saves a checkpoint of one weight."""
    tensors = {"weight": np.zeros(10_000, np.float32)}

    def save(step, buffer=None, keep=3, version=FORMAT_VERSION, **values):
        tensors.update({name: np.asarray(value, np.float32) for name, value in values.items()})
        own = {"global_step": np.array(step, np.int32), FORMAT_NAME: np.array(version, np.int32)}
        prefix = save_checkpoint(tmp_path, tensors | own, {})
        if buffer:
            Path(f"{prefix}.buffer.h5").write_bytes(buffer)
        prune_checkpoints(tmp_path, keep, lambda model: model.unlink(missing_ok=True))

    return save


def test_only_the_newest_checkpoints_and_two_buffers_are_kept(save, tmp_path):
    for step in range(1, 6):
        save(step, b"rows")

    assert listed(tmp_path) == ["model-5.ckpt", "model-4.ckpt", "model-3.ckpt"]
    assert len(list(tmp_path.iterdir())) == 1 + 3 * 3 + 2


def test_saving_a_step_again_replaces_it_and_pushes_no_other_out(save, tmp_path):
    save(1)
    for value in range(4):
        save(2, weight=np.full(10_000, value))

    assert listed(tmp_path) == ["model-2.ckpt", "model-1.ckpt"]
    assert len(list(tmp_path.iterdir())) == 1 + 2 * 3
    assert newest_checkpoint(tmp_path).tensors["weight"][0] == 3


def test_a_checkpoint_of_the_legacy_trainer_is_never_removed_or_replaced(save, tmp_path):
    save(1)
    (tmp_path / "model-1.ckpt.state.h5").unlink()
    before = [path.read_bytes() for path in bundle_files(tmp_path / "model-1.ckpt")]

    for step in (1, 2, 3):
        save(step, keep=1, weight=np.ones(10_000))

    assert listed(tmp_path) == ["model-3.ckpt", "model-1.ckpt"]
    assert [path.read_bytes() for path in bundle_files(tmp_path / "model-1.ckpt")] == before


def test_a_newer_format_is_refused_and_not_passed_over(save, tmp_path):
    save(1)
    save(2, version=FORMAT_VERSION + 1)

    with pytest.raises(InputError, match="Upgrade mlagents-tf"):
        newest_checkpoint(tmp_path)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("limit", [0, 300, 20_000], ids=["all", "state", "data"])
def test_a_save_past_the_file_size_limit_leaves_the_folder_as_it_was(save, tmp_path, limit, step):
    save(1)
    before = contents(tmp_path)

    with pytest.raises(SaveError, match=r"File too large. model-1.ckpt is intact"), file_size_limit(limit):
        save(step)

    assert contents(tmp_path) == before


def test_a_disk_that_fills_ends_the_run_with_its_last_checkpoint_whole(tmp_path, finished_run):
    env = disturbed(RECALL, {16: lambda _: limit_file_size(100)})

    with pytest.raises(SaveError, match=r"policy.json: File too large"), file_size_limit():
        train(tmp_path / "run", "checkpoint_interval=40", env=env)

    assert saved_step(tmp_path / "run/Recall") == 48 and not list(tmp_path.rglob("*.partial*"))
    train(tmp_path / "run", "checkpoint_interval=40", resume=True)
    assert_same_run(finished_run / "Recall", tmp_path / "run/Recall")


def test_summaries_that_find_no_room_cost_the_run_nothing_else(tmp_path, caplog):
    def fill(_):
        (events,) = tmp_path.glob("run/Recall/events.*")
        limit_file_size(events.stat().st_size + 20)

    with file_size_limit():
        train(tmp_path / "run", env=disturbed(RECALL, {1: fill, 15: lambda _: limit_file_size(10**8)}))

    assert "Summaries are missing from" in caplog.text
    assert list(summaries(tmp_path / "run/Recall")["Environment/Episode Length"]) == [80]
    assert saved_step(tmp_path / "run/Recall") == 112


ONLY_COLLECTING = ("buffer_init_steps=1e6", "buffer_size=1e4", "save_replay_buffer=true", "summary_freq=1e6")


def test_the_weights_are_saved_where_the_buffer_has_no_room(tmp_path):
    with pytest.raises(SaveError, match="saved without its buffer"), file_size_limit(200_000):
        train(tmp_path / "run", *ONLY_COLLECTING, "max_steps=2000", trainer="sac")

    assert saved_step(tmp_path / "run/Recall") == 2016
    assert not list(tmp_path.rglob("*buffer*")) and (tmp_path / "run/Recall.onnx").exists()


def test_no_room_for_the_legacy_buffer_leaves_the_checkpoint_and_its_own(tmp_path, monkeypatch):
    write = legacy_buffer.write_legacy_buffer
    monkeypatch.setattr(
        legacy_buffer, "write_legacy_buffer", lambda *given: (limit_file_size(5000), write(*given))
    )

    with pytest.raises(SaveError, match=r"last_replay_buffer.hdf5: File too large"), file_size_limit():
        train(tmp_path / "run", *ONLY_COLLECTING, trainer="sac")

    assert saved_step(tmp_path / "run/Recall") == 112 and tree(tmp_path / "run/Recall", "buffer")
    assert not list(tmp_path.rglob("*last_replay_buffer*"))
