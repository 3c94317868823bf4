import numpy as np
import pytest

from mlagents_tf.envs.unity.demos.reader import Demonstration
from mlagents_tf.envs.unity.demos.writer import write_demonstration
from tests.algorithms.rig import DISCRETE


@pytest.fixture
def record(tmp_path):
    """Writes a demonstration for `DISCRETE` whose record n, from 1, observes n. Returns its path."""

    def write(records, endings=()):
        numbers = np.arange(1, records + 1)
        demonstration = Demonstration(
            DISCRETE,
            (np.float32(numbers[:, None].repeat(3, axis=1)),),
            np.zeros((records, 0), np.float32),
            np.ones((records, 2), np.int32),
            np.zeros(records, np.float32),
            np.isin(numbers, (*endings, records)),
        )
        write_demonstration(tmp_path / "expert.demo", demonstration)
        return str(tmp_path / "expert.demo")

    return write
