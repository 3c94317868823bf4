"""`last_replay_buffer.hdf5`, on files that the official trainers wrote."""

import h5py
import numpy as np
import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.data.buffer import Buffer
from mlagents_tf.envs.tasks.catalog import TASKS
from mlagents_tf.formats.legacy import buffer as legacy_buffer
from mlagents_tf.formats.legacy.buffer import read_legacy_buffer, write_legacy_buffer
from tests.legacy.old_runs import BUFFER, RUNS, datasets

FILES = {
    "recall": (RUNS / "0.15-recall-sac/models/old/Recall" / BUFFER, "0.15", 4),
    "look": (RUNS / "0.15-look-sac" / BUFFER, "0.15", 0),
    "reach": (RUNS / "0.23-reach-sac/results/old/Reach" / BUFFER, "0.23", 0),
}


def read(task, path=None):
    original, _, memory_size = FILES[task]
    buffer = Buffer(10, 4 if memory_size else 1, pad_at_end=False)
    read_legacy_buffer(path or original, buffer, TASKS[task].spec, memory_size)
    return buffer


def edited(task, folder, edit):
    with h5py.File(folder / BUFFER, "w") as file:
        file.update(edit(datasets(FILES[task][0])))
    return folder / BUFFER


def assert_written_back(task, source, folder):
    write_legacy_buffer(folder / "copy.hdf5", read(task, source), TASKS[task].spec, FILES[task][1])
    copy, original = datasets(folder / "copy.hdf5"), datasets(source)
    if task == "look":  # Only a recurrent policy reads it, so no other keeps it.
        original["prev_action"][:] = 0
    assert copy.keys() == original.keys()
    for name, rows in original.items():
        np.testing.assert_array_equal(copy[name], rows, name, strict=True)


@pytest.mark.parametrize("chunk", [7, 2048])
@pytest.mark.parametrize("task", FILES)
def test_a_file_is_written_back_field_for_field(task, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(legacy_buffer, "_CHUNK_ROWS", chunk)
    assert_written_back(task, FILES[task][0], tmp_path)


def test_pictures_are_kept_once_and_as_bytes():
    buffer = read("look")
    assert buffer.observations.columns["obs_0"].dtype == np.uint8
    assert len(buffer.observations) < 1.5 * len(buffer)


def test_pictures_that_bytes_cannot_hold_lose_nothing(tmp_path, monkeypatch):
    def brighten(fields):
        fields["visual_obs0"][10] += np.float32(0.001)
        return fields

    monkeypatch.setattr(legacy_buffer, "_CHUNK_ROWS", 7)
    assert_written_back("look", edited("look", tmp_path, brighten), tmp_path)


def test_a_finished_run_left_no_rows(tmp_path):
    path = edited("recall", tmp_path, lambda fields: dict.fromkeys(fields, np.zeros(0, np.float32)))
    assert len(read("recall", path)) == 0


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda fields: fields | {"vector_obs": fields["vector_obs"][:, :5]}, "vector_obs does not fit"),
        (lambda fields: fields | {"done": fields["done"][:-1]}, "done does not fit"),
        (lambda fields: {n: f for n, f in fields.items() if n != "memory"}, "memory does not fit"),
        (lambda fields: fields | {"done": fields["done"] + np.inf}, "done holds a number that is not finite"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_by_name(tmp_path, edit, fault):
    with pytest.raises(InputError, match=f"{BUFFER}: its {fault}"):
        read("recall", edited("recall", tmp_path, edit))


def test_a_file_cut_short_is_refused_by_name(tmp_path):
    (tmp_path / BUFFER).write_bytes(FILES["recall"][0].read_bytes()[:5000])
    with pytest.raises(InputError, match=f"{BUFFER}.*Move it away"):
        read("recall", tmp_path / BUFFER)
