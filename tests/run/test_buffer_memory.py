"""Buffers that are large beside the machine's memory."""

import tracemalloc
from functools import partial

import h5py
import numpy as np
import pytest

from mlagents_tf.core import machine
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.trees import write_tree
from mlagents_tf.core.types import BehaviorSpec, SensorSpec, pixels
from mlagents_tf.data import room
from mlagents_tf.data.buffer import NO_ROW, Buffer
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.formats.legacy import buffer as legacy_buffer
from mlagents_tf.formats.legacy.buffer import read_legacy_buffer, write_legacy_buffer
from mlagents_tf.run.storage.buffer_file import read_buffer, write_buffer
from tests.run.runs import RECALL, Pair, contents, train

SHAPE = (32, 32, 3)
BEHAVIOR = BehaviorSpec((SensorSpec(SHAPE),), branches=(2,))
HUGE = "hyperparameters.buffer_size=10000000000000"


def add_episode(buffer, rng, steps, floats=False):
    images = rng.integers(256, size=(steps + 1, *SHAPE), dtype=np.uint8)
    images = images / np.float32(256) if floats else images
    columns = {
        "obs_0": images[:-1],
        "discrete_action": rng.integers(2, size=(steps, 1), dtype=np.int32),
        "action_mask": np.ones((steps, 2), np.float32),
        "environment_rewards": rng.random(steps, np.float32),
        "done": np.float32(np.arange(steps) == steps - 1),
    }
    one = np.ones(1, int)
    episode = Trajectories(columns, one * steps, {"obs_0": images[-1:]}, one, one == 1, one == 0, one, one)
    buffer.append(episode, np.array([NO_ROW]))


def wrapped(seed, length=1, floats=False):
    rng, buffer = np.random.default_rng(seed), Buffer(60, length, pad_at_end=bool(seed % 2))
    for _ in range(20):
        add_episode(buffer, rng, int(rng.integers(1, 15)), floats)
        buffer.keep_newest(42)
    return buffer


def rows(buffer):
    return buffer.read_all(np.arange(buffer.steps.start, buffer.steps.end))


def write_format_1(path, buffer):
    write_tree(path, {"format_version": 1, **buffer.state()})


def write_legacy(path, buffer):
    write_legacy_buffer(path, buffer, BEHAVIOR, "0.15")


def read_legacy(path, buffer):
    read_legacy_buffer(path, buffer, BEHAVIOR, 0)


FILES = {
    "ours": (write_buffer, partial(read_buffer, behavior=BEHAVIOR)),
    "format 1": (write_format_1, partial(read_buffer, behavior=BEHAVIOR)),
    "legacy": (write_legacy, read_legacy),
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", FILES)
def test_a_wrapped_buffer_comes_back_whole_in_one_of_another_size(kind, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(legacy_buffer, "_CHUNK_ROWS", 5)
    (write, read), length = FILES[kind], 1 + seed % 3
    source, loaded = wrapped(seed, length, floats=seed > 3), Buffer(10 + 20 * seed, length, True)

    write(tmp_path / "file", source)
    read(tmp_path / "file", loaded)

    np.testing.assert_equal(rows(loaded), rows(source))
    assert rows(loaded)["obs_0"].dtype == rows(source)["obs_0"].dtype


def test_the_legacy_file_is_gzip_floats_to_hdf5_itself(tmp_path):
    write_legacy(tmp_path / "file", source := wrapped(0, length=3))

    with h5py.File(tmp_path / "file") as file:
        names = {"visual_obs0": "obs_0", "next_visual_obs0": "next_obs_0"}
        for name in (*names, "environment_rewards"):
            expected = pixels(rows(source)[names.get(name, name)])
            np.testing.assert_array_equal(file[name][()], expected, strict=True)


def test_an_episode_stays_linked_across_the_legacy_files_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(legacy_buffer, "_CHUNK_ROWS", 3)
    source, loaded = Buffer(20, 1, True), Buffer(20, 1, True)
    for steps in (6, 4):
        add_episode(source, np.random.default_rng(steps), steps)

    write_legacy(tmp_path / "file", source)
    read_legacy(tmp_path / "file", loaded)

    assert loaded.steps.read("previous", np.arange(10)).tolist() == [NO_ROW, 0, 1, 2, 3, 4, NO_ROW, 6, 7, 8]


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.slow
def test_saving_and_loading_take_no_second_copy(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(legacy_buffer, "_BLOCK_VALUES", 1 << 16)
    (write, read), rng = FILES[kind], np.random.default_rng(0)
    source, loaded = Buffer(4000, 1, True), Buffer(4000, 1, True)
    for _ in range(40):
        add_episode(source, rng, 100)
    size = source.observations.columns["obs_0"].nbytes

    tracemalloc.start()
    try:
        write(tmp_path / "file", source)
        saving = tracemalloc.get_traced_memory()[1]
        read(tmp_path / "file", loaded)
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert len(loaded) == 4000
    assert saving < size / 3
    assert size < loading < size * 4 / 3


def test_a_flipped_pixel_is_noticed_in_our_file(tmp_path, caplog):
    write_buffer(tmp_path / "file", source := wrapped(0))
    content = bytearray((tmp_path / "file").read_bytes())
    content[content.index(rows(source)["obs_0"][20].tobytes())] ^= 1
    (tmp_path / "file").write_bytes(content)

    assert not read_buffer(tmp_path / "file", source, BEHAVIOR)
    assert len(source) == 0
    assert "is damaged" in caplog.text


def test_a_flipped_bit_is_noticed_in_the_legacy_file(tmp_path):
    write_legacy(tmp_path / "file", wrapped(0))
    with h5py.File(tmp_path / "file") as file:
        start = file["visual_obs0"].id.get_chunk_info(20).byte_offset
    content = bytearray((tmp_path / "file").read_bytes())
    content[start + 500] ^= 1
    (tmp_path / "file").write_bytes(content)

    with pytest.raises(InputError, match="its visual_obs0 is damaged"):
        read_legacy(tmp_path / "file", Buffer(60, 1, True))


@pytest.mark.parametrize("kind", FILES)
def test_a_file_larger_than_memory_is_refused_with_its_size(kind, tmp_path, monkeypatch):
    write, read = FILES[kind]
    write(tmp_path / "file", wrapped(0))
    monkeypatch.setattr(room, "memory_bytes", lambda: 100_000)

    with pytest.raises(InputError, match=r"file takes 1\d\d,\d{3} bytes of memory"):
        read(tmp_path / "file", Buffer(60, 1, True))


@pytest.mark.parametrize("is_empty", [True, False])
def test_a_failed_allocation_leaves_the_buffer_as_it_was(is_empty, tmp_path, monkeypatch):
    buffer, zeros = Buffer(60, 1, True) if is_empty else wrapped(0), np.zeros
    before = {} if is_empty else rows(buffer)

    def refuse_images(shape, dtype=float):
        if np.size(shape) == 4:
            raise MemoryError
        return zeros(shape, dtype)

    with monkeypatch.context() as patch:
        patch.setattr(np, "zeros", refuse_images)
        with pytest.raises(InputError, match=r"takes [\d,]+ bytes. Lower buffer_size"):
            add_episode(buffer, np.random.default_rng(0), 100)
    write_buffer(tmp_path / "file", buffer)
    loaded = Buffer(60, 1, True)

    assert read_buffer(tmp_path / "file", loaded, BEHAVIOR)
    assert len(loaded) == (0 if is_empty else 42)
    np.testing.assert_equal(rows(loaded), before)


@pytest.mark.parametrize("trainer", ["sac", "ppo"])
def test_a_buffer_that_would_outgrow_the_machine_is_refused_before_anything_is_written(trainer, tmp_path):
    train(tmp_path, trainer=trainer)
    before = contents(tmp_path)

    for options in ({"force": True}, {"resume": True}):
        with pytest.raises(InputError, match=r"Recall needs [\d,]{19,} bytes of memory.*Lower buffer_size"):
            train(tmp_path, HUGE, "max_steps=10000000000000", trainer=trainer, **options)
        assert contents(tmp_path) == before


@pytest.mark.parametrize("trainer", ["sac", "ppo"])
@pytest.mark.slow
def test_a_huge_buffer_that_max_steps_cannot_fill_is_accepted(trainer, tmp_path):
    assert train(tmp_path, HUGE, trainer=trainer).steps["Recall"] > 100
    assert train(tmp_path, HUGE, "max_steps=150", trainer=trainer, resume=True).steps["Recall"] > 150


def test_the_behaviors_buffers_are_counted_together(tmp_path, monkeypatch):
    monkeypatch.setattr(room, "memory_bytes", lambda: 1)

    with pytest.raises(InputError, match="with the other behaviors'"):
        train(tmp_path, env=Pair(RECALL, "task:reach"))


def test_the_limit_of_an_enclosing_cgroup_counts(tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text("4096\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")

    assert machine.memory_bytes.__wrapped__() == 4096 + machine._swap_bytes()
