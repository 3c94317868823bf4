import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from mlagents_tf.networks.distributions import Categorical, Gaussian
from tests.evaluating import evaluate

FIRST, SECOND = np.log([[0.1, 0.6, 0.3]]).tolist(), np.log([[0.25, 0.75]]).tolist()
MASK = [[1, 0, 1, 1, 1]]  # Leaves the first branch at 1/4, 0 and 3/4.


def sample(noise):
    def draw(first, second, mask, noise):
        return Categorical.masked([first, second], mask).sample(noise, mask)

    return evaluate(draw, first=FIRST, second=SECOND, mask=MASK, noise=noise)


def test_choices_are_drawn_independently_and_in_proportion_among_the_allowed():
    actions = sample(np.random.default_rng(0).gumbel(size=(40_000, 5)).astype(np.float32))

    joint = np.bincount(2 * actions[:, 0] + actions[:, 1], minlength=6).reshape(3, 2) / len(actions)

    assert joint == pytest.approx(np.outer([0.25, 0, 0.75], [0.25, 0.75]), abs=0.01)
    assert not joint[1].any()


@pytest.mark.parametrize("noise", [0, 1000])
def test_no_noise_draws_a_forbidden_choice_in_place_of_the_likeliest_allowed(noise):
    assert sample([[0, noise, 0, 0, 0]]).tolist() == [[2, 1]]


def test_log_probabilities_and_entropy_add_up_over_branches():
    def measure(first, second, mask, actions):
        policy = Categorical.masked([first, second], mask)
        return policy.log_probs, tf.reduce_sum(policy.chosen_log_probs(actions), axis=1), policy.entropy()

    log_probs, total, entropy = evaluate(
        measure, first=FIRST, second=SECOND, mask=MASK, actions=np.int32([[2, 0]])
    )

    assert log_probs[0] == pytest.approx(np.log([0.25, 1e-7, 0.75, 0.25, 0.75]), abs=1e-5)
    assert total == pytest.approx([np.log(0.75 * 0.25)], abs=1e-5)
    assert entropy == pytest.approx([2 * stats.entropy([0.25, 0.75])], abs=1e-5)


def test_a_gaussian_has_the_normal_density_and_squashing_stays_finite():
    def measure(mean, log_std, noise):
        policy = Gaussian(mean, log_std)
        drawn = policy.sample(noise)
        return drawn, policy.log_probs(drawn), policy.squashed_log_probs(drawn), policy.entropy()

    normal = stats.norm([1, 28], [0.5, 2])
    drawn, plain, squashed, entropy = evaluate(
        measure, mean=[[1, 28]], log_std=np.log([0.5, 2]).tolist(), noise=[[-1, 1]]
    )

    assert drawn[0] == pytest.approx([0.5, 30])
    assert plain[0] == pytest.approx(normal.logpdf([0.5, 30]), abs=1e-5)
    assert (plain - squashed)[0] == pytest.approx(np.log([1 / np.cosh(0.5) ** 2, 1e-6]), abs=1e-5)
    assert entropy == pytest.approx([normal.entropy().mean()])
