from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.envs.tasks.catalog import make_task
from mlagents_tf.envs.unity.demos import reader as demos
from mlagents_tf.envs.unity.demos.reader import Demonstration, describe_demonstration, read_demonstrations
from mlagents_tf.envs.unity.demos.writer import record_expert, write_demonstration
from tests.envs.unity.wire import (
    agent,
    brain,
    demo_file,
    float_observation,
    floats,
    message,
    packed,
    png,
    png_observation,
)

OLD_BRAIN = brain("B", 1, old=True)
SPEC = BehaviorSpec((SensorSpec((2,)),), 1)


def pair(info, *action):
    return message((1, info), (2, message((1, floats(action)))))


GOOD = demo_file(OLD_BRAIN, [pair(agent(1), 0.5), pair(agent(1, reward=2.0, done=True))])


@pytest.fixture
def save(tmp_path):
    def save(content, name="a.demo"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def test_pairs_are_read_up_to_the_stray_header_and_a_missing_action_is_zero(save, caplog):
    (demo,) = read_demonstrations(save(GOOD), SPEC)

    assert demo.observations[-1].tolist() == [[1, 2], [1, 2]]
    assert (demo.continuous.tolist(), demo.discrete.shape) == ([[0.5], [0]], (2, 0))
    assert (demo.reward.tolist(), demo.done.tolist()) == ([0, 2], [False, True])
    assert not caplog.records


def test_old_records_hold_the_previous_action_and_bare_pngs(save):
    image = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    records = [message((1, floats([i])), (2, png(image)), (4, floats([i])), (7, 0.5)) for i in range(3)]
    described = brain("B", 0, [3], old=True) + message((4, message((1, 3), (2, 2), (3, True))))

    (demo,) = read_demonstrations(save(demo_file(described, records)))

    assert [sensor.shape for sensor in demo.spec.sensors] == [(2, 3, 1), (1,)]
    assert (demo.observations[-1].tolist(), demo.discrete.tolist()) == ([[0], [1], [2]], [[1], [2], [0]])
    assert demo.aligned().discrete.tolist() == [[1], [2], [0]]
    assert demo.observations[0].dtype == np.float32
    np.testing.assert_allclose(demo.observations[0][0, ..., 0], image.mean(axis=2) / 255, atol=1e-8)


def test_a_written_demonstration_reads_back(tmp_path):
    rng = np.random.default_rng(0)
    floats = SensorSpec((0,)), SensorSpec((2,), is_goal=True), SensorSpec((3, 2), "others")
    spec = BehaviorSpec((SensorSpec((4, 5, 3), "eye"), *floats), 2, (3, 200))
    observations = [rng.integers(0, 256, (6, 4, 5, 3), np.uint8)]
    observations += [rng.random((6, *sensor.shape), np.float32) for sensor in floats]
    columns = {
        "continuous": rng.random((6, 2), np.float32),
        "discrete": rng.integers(0, (3, 200), (6, 2), np.int32),
        "reward": rng.random(6, np.float32),
        "done": np.arange(6) == 3,
    }
    columns["continuous"][-1], columns["discrete"][-1] = 0, 0  # No record follows, to hold them.
    write_demonstration(tmp_path / "a.demo", Demonstration(spec, tuple(observations), **columns))

    (stored,) = read_demonstrations(tmp_path / "a.demo")
    demo = stored.aligned()

    assert stored.discrete.tolist() == [[0, 0], *columns["discrete"][:-1].tolist()]
    assert demo.spec == spec
    for read, written in zip(demo.observations, observations, strict=True):
        np.testing.assert_array_equal(read, written, strict=True)
    for name, column in columns.items():
        np.testing.assert_array_equal(getattr(demo, name), column, strict=True)


def test_a_folder_is_counted_file_by_file(save, tmp_path, caplog):
    save(GOOD, "b.DEMO")
    save(demo_file(OLD_BRAIN, [pair(agent(1, reward=0.25), 1)]), "démo 1.demo")
    for litter in ("b.demo.meta", "._b.demo"):
        save(b"litter", litter)

    assert describe_demonstration(tmp_path) == {
        "records": 3,
        "done": 1,
        "reward_sum": 2.25,
        "observation_shapes": [[2]],
        "continuous": 1,
        "branches": [],
    }
    assert "démo 1.demo holds no finished episode" in caplog.text


@pytest.mark.parametrize("declared_order", [False, True])
def test_the_behavior_decides_the_layout_and_order_that_the_file_does_not_tell(save, declared_order):
    image = np.arange(24.0).reshape(3, 4, 2)
    sent = image.transpose(2, 0, 1) if declared_order else image.reshape(2, 3, 4)
    path = save(demo_file(OLD_BRAIN, [pair(agent(1, float_observation(sent)), 0)]))

    (demo,) = read_demonstrations(path, BehaviorSpec((SensorSpec((3, 4, 2)),), 1, (), declared_order))

    assert demo.observations[0][0].tolist() == image.tolist()


def test_a_file_of_our_earlier_recorder_has_no_late_actions():
    (demo,) = read_demonstrations(Path(__file__).with_name("aligned-actions.demo"))

    assert not demo.late_actions
    assert demo.aligned().discrete.tolist() == demo.observations[-1].tolist() == [[1], [2], [0], [1]]


@pytest.mark.parametrize(("by_script", "answers"), [(True, [1, 2, 0]), (False, [2, 0, 0])])
def test_only_the_actions_of_unitys_recorder_are_shifted(save, by_script, answers):
    content = demo_file(brain("B", 0, [3]), [pair(agent(1), action) for action in (1, 2, 0)])
    stray_header = content[1 : 1 + content[0]]

    (demo,) = read_demonstrations(save(content.removesuffix(stray_header) if by_script else content))

    assert demo.aligned().discrete[:, 0].tolist() == answers


@pytest.mark.parametrize("tail", [b"", b"\x40half a record", b"\x80", bytes(100)])
def test_a_recording_that_was_never_closed_gives_its_whole_records(save, caplog, tail):
    records = [pair(agent(1), 0.5), pair(agent(1, reward=2.0, done=True))]

    (demo,) = read_demonstrations(save(demo_file(OLD_BRAIN, records, closed=False) + tail))

    assert (demo.reward.tolist(), demo.late_actions) == ([0, 2], True)
    assert "a.demo was never closed" in caplog.text


@pytest.mark.parametrize("action", [(0.5, 3), (0.5, -1), (np.nan, 1), (0.5, 1, 1)])
def test_an_impossible_action_is_refused_only_where_actions_are_needed(save, caplog, action):
    path = save(demo_file(brain("B", 1, [3]), [pair(agent(1), 0.5, 2), pair(agent(1, done=True), *action)]))

    assert describe_demonstration(path)["records"] == 2
    assert "record 1 has the action" in caplog.text
    with pytest.raises(InputError, match=r"a\.demo.*record 1 has the action.*use_actions: false"):
        read_demonstrations(path)


REFUSED = {
    "cut short. Remove": demo_file(OLD_BRAIN, [], closed=False),
    "cut short": demo_file(OLD_BRAIN, []),
    "was cut short": GOOD[:60],
    "was cut": b"",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "no observations": demo_file(OLD_BRAIN, [pair(message((10, 1)), 0)]),
    "NaN": demo_file(OLD_BRAIN, [pair(agent(1, float_observation([np.nan, 0])), 0)]),
    r"record 0 has the action \[3.0\]": demo_file(brain("B", 0, [3]), [pair(agent(1), 3)]),
    "record 0, sensor 0: .* not a PNG": demo_file(
        OLD_BRAIN, [pair(agent(1, png_observation([1, 1, 3], b"")))]
    ),
    "damaged": demo_file(b"\xff", [b""]),
}


@pytest.mark.parametrize("problem", REFUSED)
def test_a_bad_file_among_good_ones_is_refused_by_name(save, tmp_path, problem):
    save(GOOD)
    save(REFUSED[problem], "bad.demo")

    with pytest.raises(InputError, match=rf"bad\.demo.*{problem}"):
        read_demonstrations(tmp_path)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"sensors": (SensorSpec((3,)),)}, "2 vector observations.* the behavior has 3"),
        ({"branches": (2,)}, r"branches \[\], but the behavior has .* \[2\]"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(save, change, problem):
    with pytest.raises(InputError, match=rf"a\.demo does not fit.*{problem}"):
        read_demonstrations(save(GOOD), replace(SPEC, **change))


def test_nothing_to_read_and_too_much_to_read_are_refused(tmp_path, save, monkeypatch):
    with pytest.raises(InputError, match="no such demonstration"):
        read_demonstrations(tmp_path / "missing.demo")
    with pytest.raises(InputError, match=r"no \.demo file"):
        read_demonstrations(tmp_path)
    monkeypatch.setattr(demos, "MAX_FILE_BYTES", len(GOOD) - 1)
    with pytest.raises(InputError, match="past the limit"):
        read_demonstrations(save(GOOD))


def test_buffer_sensors_and_goals_are_read_and_must_fit(save):
    tiles = np.arange(6.0).reshape(3, 2)
    sensors = float_observation([1, 0], (7, 1)), float_observation(tiles, (6, packed([4, 1])))
    file = save(demo_file(OLD_BRAIN, [pair(agent(1, *sensors), 0.5), pair(agent(1, *sensors, done=True))]))

    (demo,) = read_demonstrations(file)

    assert demo.spec.sensors == (SensorSpec((2,), is_goal=True), SensorSpec((3, 2)))
    assert [each.tolist() for each in demo.observations] == [[[1, 0]] * 2, [tiles.tolist()] * 2]
    with pytest.raises(InputError, match=r"buffer sensors \[\(3, 2\)\].*buffer sensors \[\(4, 2\)\]"):
        read_demonstrations(file, BehaviorSpec((SensorSpec((2,)), SensorSpec((4, 2))), 1))


ANSWERS = {
    "sort": lambda up, tiles: np.where(
        up[:, :1], tiles.sum(1).argmax(1)[:, None], 5 - tiles.sum(1)[:, ::-1].argmax(1)[:, None]
    ),
    "goal": lambda arrow, turns: (arrow @ [1, 1j] * 1j ** turns.argmax(1))[:, None].view(float),
    "team": lambda view: np.where(view[:, 3], 3, view[:, :3].argmax(1))[:, None],
    "team-duel": lambda view: view[:, :3].argmax(1)[:, None],
}


@pytest.mark.parametrize("task", ANSWERS)
def test_the_first_of_many_agents_is_recorded_with_its_answers(tmp_path, task):
    environment = make_task(f"task:{task}")
    record_expert(tmp_path / "a.demo", environment, 50)

    demo = read_demonstrations(tmp_path / "a.demo")[0].aligned()

    assert demo.spec == next(iter(environment.specs.values()))
    assert (~demo.done).sum() == 50 and demo.done.sum() > 3
    answered = np.flatnonzero(~demo.done[:-1])
    expected = ANSWERS[task](*(each[answered] for each in demo.observations))
    np.testing.assert_allclose(np.c_[demo.continuous, demo.discrete][answered], expected, atol=1e-6)
