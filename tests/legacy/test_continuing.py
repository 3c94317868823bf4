"""`--load` and `--resume` of runs that the official trainers wrote."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.trees import read_tree
from mlagents_tf.formats.legacy.status import read_lesson_numbers
from mlagents_tf.formats.saver import listed_checkpoints
from tests.legacy.old_runs import BUFFER, REACH, RECALL, contents, datasets, project, tensors, train


@pytest.fixture
def recall(tmp_path, monkeypatch):
    project("0.15-recall-sac", tmp_path, monkeypatch)


@pytest.fixture
def reach(tmp_path, monkeypatch):
    project("0.23-reach-sac", tmp_path, monkeypatch)


def updates(saved, adam=""):
    return round(math.log(saved[f"beta2_power{adam}"]) / math.log(np.float32(0.999))) - 1


def assert_buffer_continues(old, new):
    assert {name: each.shape[1:] for name, each in new.items()} == {n: e.shape[1:] for n, e in old.items()}
    assert len(new["masks"]) > len(old["masks"]) > 0
    for name, rows in old.items():
        np.testing.assert_array_equal(new[name][: len(rows)], rows, name)


def test_a_0_15_run_continues_with_all_its_state_and_is_left_untouched(recall):
    before, old = contents("models"), tensors("models/old/Recall")
    train(RECALL, f"max_steps={old['global_step']}", "buffer_init_steps=999", resume=True)

    new = tensors("results/old/Recall")
    assert new["global_step"] == old["global_step"] + 12
    for name, value in old.items():
        assert new[name].dtype == value.dtype
        assert name == "global_step" or np.array_equal(new[name], value), name
    assert_buffer_continues(datasets(f"models/old/Recall/{BUFFER}"), datasets(f"results/old/Recall/{BUFFER}"))
    assert contents("models") == before


@pytest.mark.parametrize(("mended", "rate"), [(False, 0.002), (True, 0.5)])
def test_a_constant_rate_comes_from_the_checkpoint_unless_that_is_mended(recall, caplog, mended, rate):
    overrides = ("learning_rate=0.5", f"corrections.resume_from_config={mended}", "buffer_init_steps=999")
    train(RECALL, "max_steps=1", *overrides, resume=True)
    assert tensors("results/old/Recall")["Variable_1"] == pytest.approx(rate)
    assert ("holds the constant 0.002 where the config has 0.5" in caplog.text) is not mended


@pytest.mark.parametrize(
    ("override", "fault"),
    [
        ("hidden_units=5", r"hidden_0/kernel has shape \[36, 4\], not \[36, 5\]"),
        ("num_layers=2", "has no variable policy/main_graph_0/hidden_1/kernel"),
    ],
)
def test_settings_that_do_not_fit_are_refused(recall, override, fault):
    with pytest.raises(InputError, match=f"{fault}.*--initialize-from"):
        train(RECALL, override, resume=True)
    assert not list(Path("results").glob("old/*/checkpoint"))


def test_a_run_from_before_0_15_is_pointed_to_initialize_from(recall):
    shutil.rmtree("models/old")
    source = Path(__file__).parents[1] / "export/legacy/0.10-sac-discrete-lstm"
    shutil.copytree(source, "models/old-0/Recall")
    with pytest.raises(InputError, match=r"before ML-Agents 0\.15.*--initialize-from .*model-7\.cptk"):
        train(RECALL, resume=True)


def test_a_0_23_run_continues_in_its_lesson_and_keeps_its_own_files(reach):
    folder = Path("results/old/Reach")
    old, old_buffer, prefix = tensors(folder), datasets(folder / BUFFER), listed_checkpoints(folder)[0]
    status = Path("results/old/run_logs/training_status.json")
    assert read_lesson_numbers(status.parent) == {"size": 1}
    status.write_text(json.dumps({"size": {"lesson_num": 2}}))  # A lesson that only the file can lead to.
    train(REACH, f"max_steps={old['global_step'] + 300}", "keep_checkpoints=1", resume=True)

    new, listed = tensors(folder), listed_checkpoints(folder)
    assert {name: new[name].dtype for name in old} == {name: value.dtype for name, value in old.items()}
    assert new["normalization_steps"] == new["global_step"] > old["global_step"]
    # On resuming, 0.23 counts every step so far as paid for, and then waits out buffer_init_steps again.
    owed = math.ceil((new["global_step"] - 200) / 20) - old["global_step"] // 20
    assert updates(new, "_2") - updates(old, "_2") == owed > 0
    assert_buffer_continues(old_buffer, datasets(folder / BUFFER))
    assert read_tree(Path(f"{listed[0]}.state.h5"))["run"]["lessons"]["tracks"]["parameter size"][0] == 2
    assert listed[1:] == [prefix]
    assert Path(f"{prefix}.index").exists()


def test_a_new_run_makes_as_many_updates_of_each_kind_as_0_23_did(reach):
    train(REACH, "max_steps=600", run="new")
    periods = {"": 50, "_1": 20, "_2": 20}  # The Adams of curiosity, cloning and the policy.
    for saved in (tensors("results/old/Reach"), tensors("results/new/Reach")):
        for adam, period in periods.items():
            assert updates(saved, adam) == math.ceil((saved["global_step"] - 200) / period) - 1


def test_without_its_cloning_a_run_keeps_each_adams_own_count(reach):
    old = tensors("results/old/Reach")
    train(REACH, "behavioral_cloning=null", "max_steps=1", resume=True)
    new = tensors("results/old/Reach")
    assert (new["beta2_power"], new["beta2_power_3"]) == (old["beta2_power"], old["beta2_power_4"])
    assert "beta2_power_4" not in new


def test_constants_are_not_mixed_up_after_a_change_of_schedule(reach):
    train(REACH, "behavioral_cloning.steps=9000", "max_steps=1", resume=True)
    assert tensors("results/old/Reach")["Variable_2"] == pytest.approx(3e-4)  # Not legacy's switch, 1.0.


@pytest.mark.parametrize(
    "text", ["", "[]", '{"a": 1}', '{"a": {"lesson_num": "1"}}', '{"a": {"lesson_num": -1}}']
)
def test_a_damaged_status_file_is_refused_by_name(tmp_path, text):
    (tmp_path / "training_status.json").write_text(text)
    with pytest.raises(InputError, match=r"training_status\.json.*--lesson"):
        read_lesson_numbers(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_status_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    assert read_lesson_numbers(tmp_path) == {}
    text = '{\r\n"größe": {"lesson_num": 3}, "metadata": {"mlagents_version": "0.23.0"}}'
    (tmp_path / "training_status.json").write_text(text, encoding)
    assert read_lesson_numbers(tmp_path) == {"größe": 3}
