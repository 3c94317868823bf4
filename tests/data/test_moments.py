import numpy as np
import pytest

from mlagents_tf.config.numerics import Numerics
from mlagents_tf.data.moments import Moments, updated_moments


def accumulate(batches, **numerics):
    """Rounds to float32 after each batch, as the normaliser's variables do."""
    width = np.shape(batches[0])[1]
    moments = Moments(0, np.zeros(width, np.float32), np.ones(width, np.float32))
    for rows in batches:
        steps, mean, squares = updated_moments(moments, np.float32(rows), Numerics(**numerics))
        moments = Moments(steps, np.float32(mean), np.float32(squares))
    return moments


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize(("from_data", "prior"), [(False, 1), (True, 0)])
def test_batches_add_up_to_the_moments_of_all_their_rows(from_data, prior, stable):
    rows = np.random.default_rng(0).normal([3, -1], [0.5, 2], (60, 2))

    moments = accumulate(
        np.split(rows, [7, 8, 40]), normalizer_starts_from_data=from_data, stable_normalizer=stable
    )

    assert moments.steps == 60
    assert moments.mean == pytest.approx(rows.mean(axis=0), rel=1e-5)
    assert moments.squares == pytest.approx(prior + 60 * rows.var(axis=0), rel=1e-5)


def test_from_release_0_19_the_first_update_replaces_the_prior():
    moments = accumulate([[[1, 7], [5, 7]]], normalizer_starts_from_data=True)

    assert moments.mean.tolist() == [3, 7]
    assert moments.squares == pytest.approx([8, 2e-7], rel=1e-6)


def far_from_zero():
    return np.random.default_rng(0).uniform(1799.9, 1800.1, (50, 64, 32)).astype(np.float32)


@pytest.mark.parametrize(("from_data", "prior"), [(False, 1), (True, 0)])
def test_stable_normalizer_keeps_the_variance_of_observations_far_from_zero(from_data, prior):
    batches = far_from_zero()
    rows = np.concatenate(batches, dtype=np.float64)

    moments = accumulate(batches, normalizer_starts_from_data=from_data, stable_normalizer=True)

    assert moments.mean == pytest.approx(rows.mean(axis=0), abs=1e-3)
    assert moments.squares == pytest.approx(prior + len(rows) * rows.var(axis=0), rel=1e-3)


def test_legacy_arithmetic_makes_that_variance_negative():
    assert (accumulate(far_from_zero()[:1]).squares < 0).any()
