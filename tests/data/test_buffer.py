import itertools

import numpy as np
import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.data.buffer import NO_ROW, Buffer
from mlagents_tf.data.ring import Ring
from tests.data.reports import trajectories

EPISODE = 1000
"""Step t of episode e, from 1, observes e * EPISODE + t."""


def all_rows(ring):
    return np.arange(ring.start, ring.end)


def saved_and_loaded(source, empty, folder):
    write_tree(folder / "state.h5", source.state())
    empty.load_state(read_tree(folder / "state.h5"))
    return empty


@pytest.mark.parametrize("seed", range(5))
def test_a_ring_keeps_what_a_list_would_while_it_wraps_and_grows(seed, tmp_path):
    rng, ring, written = np.random.default_rng(seed), Ring(7), []
    for step in range(60):
        if step % 20 == 0:
            ring = saved_and_loaded(ring, Ring(int(rng.integers(1, 30))), tmp_path)
        values = rng.integers(256, size=(rng.integers(1, 12), 2), dtype=np.uint8)
        ring.append({"pair": values})
        written += values.tolist()

        assert ring.read("pair", all_rows(ring)).tolist() == written[ring.start :]
        ring.start += int(rng.integers(len(ring) + 1))
    assert ring.columns["pair"].dtype == np.uint8
    assert len(ring.columns["pair"]) < len(written) / 4


def test_a_ring_too_large_for_any_memory_names_the_setting():
    with pytest.raises(InputError, match="Lower buffer_size"):
        Ring(2**62).append({"pair": np.zeros((1, 2))})


@pytest.mark.parametrize(
    ("pad_at_end", "seen", "following", "allowed"),
    [
        (False, [0, 1, 2, 5, 6, 7], [0, 2, 3, 6, 7, 8], [12, 11, 12, 13, 14, 15]),
        (True, [1, 2, 0, 5, 6, 7], [2, 3, 0, 6, 7, 8], [11, 12, 12, 13, 14, 15]),
    ],
)
def test_padding_is_zero_but_repeats_the_last_action_mask(pad_at_end, seen, following, allowed):
    buffer = Buffer(100, 3, pad_at_end)
    masks = np.arange(11, 16, dtype=np.float32)[:, None]
    buffer.append(trajectories([1, 2, 3], [5, 6, 7, 8], action_mask=masks), np.full(2, NO_ROW))

    stored = buffer.read_all(np.arange(6))

    assert {name: column.ravel().tolist() for name, column in stored.items()} == {
        "obs_0": seen,
        "next_obs_0": following,
        "environment_rewards": [-number for number in seen],
        "masks": [number > 0 for number in seen],
        "action_mask": allowed,
    }


def test_each_observation_is_stored_once_and_freed_with_its_step():
    buffer = Buffer(100, 4, pad_at_end=True)
    buffer.append(trajectories([1, 2, 3], [5, 6, 7, 8]), np.full(2, NO_ROW))

    def held():
        return buffer.observations.read("obs_0", all_rows(buffer.observations)).ravel().tolist()

    assert "obs_0" not in buffer.steps.columns
    assert held() == [1, 2, 3, 5, 6, 7, 8]
    buffer.keep_newest(6)
    assert held() == [5, 6, 7, 8]
    buffer.keep_newest(0)
    assert held() == []


def fill(buffer, rng, kept):
    """Three agents' episodes arrive in pieces. Yields after each append. A memory equals its observation."""
    episodes = itertools.count(1)
    position = np.array([next(episodes) * EPISODE + 1 for _ in range(3)])
    previous = np.full(3, NO_ROW)
    for _ in range(40):
        agents = rng.permutation(3)[: rng.integers(1, 4)]
        pieces = [position[agent] + np.arange(rng.integers(2, 9)) for agent in agents]
        memory = np.concatenate([piece[:-1] for piece in pieces]).astype(np.float32)[:, None]
        critic_memory = np.concatenate(pieces).astype(np.float32)[:, None]
        previous[agents] = buffer.append(
            trajectories(*pieces, memory=memory), previous[agents], critic_memory
        )
        position[agents] = [piece[-1] for piece in pieces]
        for agent in agents[rng.random(len(agents)) < 0.4]:
            position[agent], previous[agent] = next(episodes) * EPISODE + 1, NO_ROW
        buffer.keep_newest(kept)
        yield
    assert buffer.steps.end > 3 * len(buffer.steps.columns["masks"]), "The buffer never wrapped around."


def every_sequence(buffer, burn_in=0):
    starts = buffer.sequence_starts(np.arange(len(buffer) // buffer.sequence_length))
    return buffer.batch(starts, ("obs_0", "next_obs_0", "masks"), burn_in)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("length", [1, 3, 4])
def test_a_sequence_is_one_stretch_of_one_episode_also_after_wrapping(seed, length):
    buffer = Buffer(29, length, pad_at_end=True)
    for _ in fill(buffer, np.random.default_rng(seed), kept=24):
        batch = every_sequence(buffer)
        seen, following, masks = (
            batch[name].reshape(-1, length) for name in ("obs_0", "next_obs_0", "masks")
        )
        first = seen[:, :1]

        assert masks[:, 0].all() and (np.diff(masks) <= 0).all()
        assert np.array_equal(seen, (first + np.arange(length)) * masks)
        assert np.array_equal(following, (seen + 1) * masks)
        assert np.array_equal(batch["memory"], first) and np.array_equal(batch["critic_memory"], first)
        assert np.array_equal(batch["next_critic_memory"], first + 1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("burn_in", [1, 6])
def test_burn_in_walks_back_to_the_episodes_start_or_the_oldest_step_kept(seed, burn_in):
    buffer, counts = Buffer(29, 4, pad_at_end=True), set()
    for _ in fill(buffer, np.random.default_rng(seed), kept=24):
        batch = every_sequence(buffer, burn_in)
        held = set(batch["obs_0"].ravel().tolist())
        warmups = batch["warmup_obs_0"].reshape(-1, burn_in)
        for index, first in enumerate(batch["obs_0"][::4, 0].tolist()):
            earlier = [first - back for back in range(burn_in, 0, -1) if first - back in held]

            assert batch["warmup_steps"][index] == len(earlier)
            assert warmups[index, : len(earlier)].tolist() == earlier
            assert batch["memory"][index] == batch["critic_memory"][index] == first - len(earlier)
            counts.add(len(earlier))
    assert {0, burn_in} <= counts


def test_keeping_part_of_a_sequence_shifts_all_the_others_across_episodes():
    buffer = Buffer(100, 2, pad_at_end=False)
    buffer.append(trajectories([1, 2, 3], [11, 12, 13], [21, 22, 23]), np.full(3, NO_ROW))

    buffer.keep_newest(5)

    assert every_sequence(buffer)["obs_0"].reshape(-1, 2).tolist() == [[2, 11], [12, 21]]


def test_a_wrapped_buffer_survives_saving_into_one_of_another_size(tmp_path):
    buffer = Buffer(29, 4, pad_at_end=True)
    list(fill(buffer, np.random.default_rng(0), kept=24))

    loaded = saved_and_loaded(buffer, Buffer(10, 4, pad_at_end=True), tmp_path)

    np.testing.assert_equal(every_sequence(loaded, 3), every_sequence(buffer, 3))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [(np.float32([0.2]), np.uint8([255]), [51, 255]), (np.uint8([51]), np.float32([1]), [0.2, 1])],
)
def test_stored_pixels_take_the_type_of_new_ones(old, new, expected):
    buffer = Buffer(10, 1, pad_at_end=True)
    for number, camera in enumerate((old, new)):
        buffer.append_linked({"observation": np.array([number])}, {"obs_0": camera})

    assert buffer.read(np.arange(2), ["obs_0"])["obs_0"] == pytest.approx(expected)
