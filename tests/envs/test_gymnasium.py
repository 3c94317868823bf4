import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from mlagents_tf.core.errors import BadDataError, InputError
from mlagents_tf.envs.gymnasium import GymEnvironment, make_gym
from mlagents_tf.envs.gymnasium_spaces import Actuator, sensors
from mlagents_tf.envs.tasks.task import continuous_actions, discrete_actions
from tests.envs.playing import episodes, idle, random_policy, reports


class Counter(gymnasium.Env):
    """Counts to 2 in one array that it reuses, as some environments do."""

    observation_space = spaces.Box(0, 9, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, terminated, truncated):
        self.ending = (terminated, truncated)
        self.count = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.count[:] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        return self.count, np.array([5.0]), *(self.ending if self.count[0] == 2 else (False, False)), {}


def test_an_ending_keeps_its_last_observation_and_its_kind():
    copies = [Counter(True, False), Counter(False, False), Counter(False, True), Counter(True, True)]
    *_, report = reports(GymEnvironment(copies, "Count", 0), idle, 2)
    steps = report.steps["Count?team=0"]

    assert steps.agent_id.tolist() == [0, 2, 3, 0, 1, 2, 3]
    assert steps.vector[:, 0].tolist() == [2, 2, 2, 0, 2, 0, 0]
    assert steps.reward.tolist() == [5, 5, 5, 0, 5, 0, 0]
    assert steps.terminated.tolist() == [1, 0, 1, 0, 0, 0, 0]
    assert steps.truncated.tolist() == [0, 1, 0, 0, 0, 0, 0]


def test_nested_observations_become_sensors_in_order():
    space = spaces.Dict(
        a=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(0, 9, (2, 2))]),
        b=spaces.MultiDiscrete([2, 3], start=[5, 0]),
        c=spaces.MultiBinary(2),
    )
    observation = {"a": (1, np.array([[1, 2], [3, 4]])), "b": np.array([5, 1]), "c": np.array([0, 1])}

    read = {sensor.spec.name: sensor.read([observation]).tolist() for sensor in sensors(space, "test")}

    assert list(read.items()) == [
        ("observation.a.0", [[0, 0, 1]]),
        ("observation.a.1", [[1, 2, 3, 4]]),
        ("observation.b", [[1, 0, 0, 1, 0]]),
        ("observation.c", [[0, 1]]),
    ]


@pytest.mark.parametrize(
    ("shape", "dtype", "expected_shape", "expected_dtype"),
    [
        ((24, 32, 3), np.uint8, (24, 32, 3), np.uint8),
        ((4, 24, 32), np.uint8, (24, 32, 4), np.uint8),
        ((24, 32), np.uint8, (24, 32, 1), np.uint8),
        ((24, 32, 1), np.float64, (24, 32, 1), np.float32),
        ((7, 7, 3), np.uint8, (147,), np.float32),
    ],
)
def test_pictures_become_cameras_with_channels_last(shape, dtype, expected_shape, expected_dtype):
    space = spaces.Box(0, 255, shape, dtype, seed=0)
    (sensor,), picture = sensors(space, "test"), space.sample()

    (column,) = sensor.read([picture])

    assert (sensor.spec.shape, column.shape, column.dtype) == (expected_shape, expected_shape, expected_dtype)
    expected = np.moveaxis(picture, 0, 2) if shape[0] == 4 else picture
    np.testing.assert_allclose(column.ravel(), expected.ravel(), rtol=1e-6)


@pytest.mark.parametrize(
    ("space", "observation"),
    [(spaces.Discrete(3), 3), (spaces.Discrete(3), -1), (spaces.Box(0, 1, (2,)), [0])],
)
def test_an_observation_outside_its_space_is_bad_data(space, observation):
    with pytest.raises(BadDataError, match="test: observation does not fit"):
        next(sensors(space, "test")).read([observation])


def test_box_actions_are_rescaled_and_unbounded_ones_pass():
    space = spaces.Box(np.float32([[0, -np.inf], [3, -np.inf]]), np.float32([[10, np.inf], [np.inf, 7]]))

    actions = Actuator(space, "test").convert(continuous_actions(np.array([[-1] * 4, [0.5] * 4])))

    assert [action.tolist() for action in actions] == [[[0, -1], [3, 5]], [[7.5, 0.5], [4.5, 6.5]]]
    assert all(action in space for action in actions)


def test_discrete_actions_count_from_their_start():
    one = Actuator(spaces.Discrete(3, start=-1), "test")
    many = Actuator(spaces.MultiDiscrete([2, 3], start=[10, 20]), "test")

    assert (one.branches, one.convert(discrete_actions(np.array([0, 2])))) == ((3,), [-1, 1])
    assert many.branches == (2, 3)
    assert many.convert(discrete_actions(np.array([1]), np.array([2])))[0].tolist() == [11, 22]


def test_other_spaces_are_refused_by_name():
    with pytest.raises(InputError, match=r"observation\.mission is a Text space"):
        list(sensors(spaces.Dict(mission=spaces.Text(5)), "test"))
    with pytest.raises(InputError, match="actions are a Tuple space"):
        Actuator(spaces.Tuple([spaces.Discrete(2)]), "test")


def test_options_reach_gymnasium_and_the_name_drops_module_and_version():
    env = make_gym("gym:gymnasium.envs:Pendulum-v1?agents=2&max_episode_steps=5&g=9.8")

    assert list(env.specs) == ["Pendulum?team=0"]
    assert [(e.length, e.truncated) for e in episodes(env, random_policy(), 10)] == [(5, True)] * 4


def test_the_seed_decides_the_run_and_copies_differ():
    first, again, other = (
        list(reports(make_gym("gym:CartPole-v1", seed=seed), idle, 30))[-1].steps["CartPole?team=0"].vector
        for seed in (1, 1, 2)
    )

    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert len(np.unique(first, axis=0)) == len(first)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("gym:CartPol-v1", "Did you mean: `CartPole`"),
        ("gym:CartPole-v1?gravty=3", "gravty"),
        ("gym:CartPole-v1?max_episode_steps=-4", "max_episode_steps"),
        ("gym:not_installed:Game-v0", "No module named 'not_installed'"),
    ],
)
def test_what_gymnasium_cannot_make_is_an_input_error(address, message):
    with pytest.raises(InputError, match=message):
        make_gym(address)
