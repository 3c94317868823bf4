import pytest

from mlagents_tf.algorithms.reductions import mean_over_valid, mean_scaled_by_valid, mean_with_zeros
from tests.evaluating import evaluate


@pytest.mark.parametrize(
    ("reduction", "expected"), [(mean_over_valid, 2), (mean_with_zeros, 1), (mean_scaled_by_valid, 3)]
)
def test_each_reduction_treats_masked_rows_in_its_own_way(reduction, expected):
    assert evaluate(reduction, loss=[1, 3, 10, 10], mask=[1, 1, 0, 0]) == expected
    assert evaluate(reduction, loss=[1, 3], mask=[0, 0]) == 0
    with pytest.raises(ValueError, match=r"loss has shape \[2, 1\], expected \[N\]"):
        evaluate(reduction, loss=[[1], [3]], mask=[1, 1])
