import sys

import pytest


def posix_only(what):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"Windows has no {what}")


def slow_among(values, is_slow):
    """`values` as the parameters of a test, with some marked slow."""
    return [pytest.param(value, marks=[pytest.mark.slow] if is_slow(value) else []) for value in values]
