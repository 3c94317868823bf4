import numpy as np
import pytest

from mlagents_tf.algorithms.ppo.losses import clipped_policy_loss, clipped_value_loss
from tests.evaluating import evaluate, gradients


def test_the_policy_earns_nothing_past_the_clip_but_pays_in_full():
    inputs = {
        "log_prob": np.log([[1.1], [2], [2], [0.5], [0.5]]).tolist(),
        "old_log_prob": [[0]] * 5,
        "advantage": [1, 1, -1, 1, -1],
        "epsilon": 0.2,
    }

    assert evaluate(clipped_policy_loss, **inputs) == pytest.approx([-1.1, -1.2, 2, -0.5, 0.8])
    slopes = gradients(clipped_policy_loss, **inputs)["log_prob"]
    assert np.ravel(slopes) == pytest.approx([-1.1, 0, 2, -0.5, 0])


def test_one_part_of_an_action_past_the_clip_does_not_stop_the_other():
    inputs = {
        "log_prob": np.log([[2, 1.1]]).tolist(),
        "old_log_prob": [[0, 0]],
        "advantage": [3],
        "epsilon": 0.2,
    }

    assert evaluate(clipped_policy_loss, **inputs) == pytest.approx([-3 * (1 + 0.2 + 0.1)])
    assert np.ravel(gradients(clipped_policy_loss, **inputs)["log_prob"]) == pytest.approx([0, -3.3])


def test_the_value_earns_nothing_past_the_clip_but_pays_in_full():
    inputs = {"value": [1.25, 3, -1], "old_value": [1, 1, 1], "target": [3, 3, 3], "epsilon": 0.5}

    assert evaluate(clipped_value_loss, **inputs).tolist() == [1.75**2, 1.5**2, 4**2]
    assert gradients(clipped_value_loss, **inputs)["value"] == [-3.5, 0, -8]


def test_a_column_that_would_broadcast_is_refused():
    with pytest.raises(ValueError, match=r"value has shape \[2, 1\], expected \[N\]"):
        evaluate(clipped_value_loss, value=[[1], [1]], old_value=[0, 0], target=[0, 0], epsilon=0.2)


@pytest.mark.parametrize(("new", "old"), [([[0], [0]], [0, 0]), ([0, 0], [0, 0]), ([[0, 0]] * 2, [[0]] * 2)])
def test_log_probabilities_that_would_broadcast_are_refused(new, old):
    with pytest.raises(ValueError, match="incompatible"):
        evaluate(clipped_policy_loss, log_prob=new, old_log_prob=old, advantage=[1, 1], epsilon=0.2)
