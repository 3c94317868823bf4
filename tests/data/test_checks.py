import numpy as np
import pytest

from mlagents_tf.core.errors import BadDataError
from mlagents_tf.core.types import PLAYER_SHIFT, BehaviorSpec, SensorSpec
from mlagents_tf.data.checks import check_finite
from tests.data.reports import RUNNING, report

BEHAVIOR = BehaviorSpec(
    (SensorSpec((2,)), SensorSpec((2, 2, 1), "eye"), SensorSpec((3,), "rays"), SensorSpec((2, 2, 1), "grid"))
)


def finite_steps(second_agent=9):
    steps = report([(agent, [3e38] * 5, -3e38, RUNNING) for agent in (4, second_agent)])
    cameras = np.zeros((2, 2, 2, 1), np.uint8), np.zeros((2, 2, 2, 1), np.float32)
    return steps._replace(observations=BEHAVIOR.arrange([steps.vector, *cameras]))


@pytest.mark.parametrize(
    ("column", "place", "value", "message"),
    [
        (lambda steps: steps.reward, 1, np.nan, "agent 9: the reward is NaN."),
        (
            lambda steps: steps.observations[0],
            (0, 1),
            -np.inf,
            "agent 4: the observation of sensor 0 is infinite at index 1",
        ),
        (
            lambda steps: steps.observations[2],
            (1, 0),
            np.nan,
            "agent 9: the observation of sensor 2 (rays) is NaN at index 0",
        ),
        (
            lambda steps: steps.cameras[1],
            (1, 0, 1, 0),
            np.inf,
            "sensor 3 (grid) is infinite at index 0, 1, 0",
        ),
    ],
)
def test_one_bad_number_among_huge_ones_is_traced_to_its_source(column, place, value, message):
    steps = finite_steps()
    check_finite("Walker", BEHAVIOR, steps)
    column(steps)[place] = value

    with pytest.raises(BadDataError, match="Behavior Walker") as raised:
        check_finite("Walker", BEHAVIOR, steps)

    assert message in str(raised.value)


def test_an_agent_is_named_by_the_id_that_its_own_player_knows():
    steps = finite_steps(2 << PLAYER_SHIFT | -5 & 0xFFFFFFFF)
    steps.reward[1] = np.inf

    with pytest.raises(BadDataError, match="agent -5 of player 2"):
        check_finite("Walker", BEHAVIOR, steps)


def test_a_group_reward_is_checked_too():
    steps = finite_steps()._replace(group_reward=np.float32([0, np.nan]))

    with pytest.raises(BadDataError, match="agent 9: the group reward is NaN"):
        check_finite("B", BEHAVIOR, steps)
