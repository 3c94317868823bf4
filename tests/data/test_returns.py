import numpy as np
import pytest

from mlagents_tf.data.returns import generalized_advantages, standardize
from tests.data.reports import trajectories


def test_advantages_by_hand():
    rewards, values = np.float32([1, 2, 5]), np.float32([2, 4, 1])

    advantages = generalized_advantages(trajectories([0] * 3, [0] * 2), rewards, values, [8, 0], 0.5, 0.5)

    assert advantages == pytest.approx([1 + 0.25 * 2, 2, 4])  # errors: 1 + 2 - 2, 2 + 4 - 4, 5 + 0 - 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("gamma", "lambd"), [(0.99, 0.95), (1, 1), (0.9, 0), (0, 1)])
def test_advantages_equal_the_backward_recursion(seed, gamma, lambd):
    rng = np.random.default_rng(seed)
    lengths = rng.permutation([1, 2, 8, 9, rng.integers(10, 70)])
    rewards, values = rng.normal(size=(2, lengths.sum())).astype(np.float32)
    bootstrap = rng.normal(size=len(lengths)).astype(np.float32)
    expected = np.zeros(lengths.sum())
    for end, length, next_value in zip(np.cumsum(lengths), lengths, bootstrap):
        later = 0.0
        for row in reversed(range(end - length, end)):
            later = expected[row] = rewards[row] + gamma * next_value - values[row] + gamma * lambd * later
            next_value = values[row]

    played = trajectories(*([0] * (length + 1) for length in lengths))
    advantages = generalized_advantages(played, rewards, values, bootstrap, gamma, lambd)

    assert advantages == pytest.approx(expected, abs=1e-5)


def test_standardizing_uses_the_population_deviation_of_the_counted_rows():
    advantages = np.float32([1, 5, 0])

    assert standardize(advantages, advantages > 0) == pytest.approx([-1, 1, -1.5])
    assert standardize(advantages) == pytest.approx(np.array([-1, 3, -2]) / np.sqrt(14 / 3))


def test_equal_advantages_become_zero():
    assert standardize(np.float32([2, 2])).tolist() == [0, 0]
