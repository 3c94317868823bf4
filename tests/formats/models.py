"""What the tests of every model reader share."""

from pathlib import Path

import numpy as np

OFFICIAL = Path(__file__).parent / "official"
"""Exports of ML-Agents 0.15.1, made by `tests/export/legacy/record_models.py`."""
CONTINUOUS, RECURRENT, CAMERA = sorted(OFFICIAL.glob("0.15-*"))


def assert_same_weights(actual, expected, atol=1e-6):
    """Of the policy. An ONNX file keeps the normaliser's deviation, but not its count."""
    actual, expected = (_with_deviation(dict(each)) for each in (actual, expected))
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, rtol=1e-5, atol=atol, err_msg=name)


def _with_deviation(weights):
    if "running_variance" in weights:
        weights["deviation"] = np.sqrt(
            weights.pop("running_variance") / (weights.pop("normalization_steps") + 1)
        )
    return weights
