import pytest


def slow_among(values, is_slow):
    """`values` as the parameters of a test, with some marked slow."""
    return [pytest.param(value, marks=[pytest.mark.slow] if is_slow(value) else []) for value in values]
