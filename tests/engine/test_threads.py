import ctypes
import sys
from contextlib import closing

import numpy as np
import pytest
import tensorflow as tf

from mlagents_tf.algorithms import placement
from mlagents_tf.algorithms.trainer import policy_spec
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.engine import threads
from mlagents_tf.engine.inputs import placeholder
from mlagents_tf.engine.program import Query
from mlagents_tf.engine.session import GraphSession, Threads


@pytest.mark.skipif(sys.platform != "linux", reason="reads a symbol of TensorFlow's shared library")
def test_only_a_query_of_few_rows_is_kept_to_one_thread():
    limit = ctypes.CDLL(str(threads._LIBRARY))._ZN10tensorflow26GetPerThreadMaxParallelismEv

    def read_limit(batch):
        return {"limit": tf.numpy_function(lambda _: np.int64(limit()), [batch["x"]], tf.int64)}

    with closing(GraphSession(threads=Threads(2, 2, least_rows=3))) as session, session.graph.as_default():
        query = Query(session, read_limit, {"x": placeholder("x", None)})
        few, many = (query({"x": np.zeros(rows, np.float32)})["limit"] for rows in (2, 3))

    assert few == 1 < many


@pytest.mark.parametrize(
    ("shape", "cores", "shared", "expected"),
    [
        ((8,), 4, False, (1, 1)),
        ((84, 84, 3), 1, False, (1, 1)),
        ((84, 84, 3), 4, False, (2, 2)),
        ((84, 84, 3), 4, True, (4, 1)),
    ],
)
def test_two_camera_networks_share_the_cores(monkeypatch, shape, cores, shared, expected):
    monkeypatch.setattr(placement, "core_count", lambda: cores)
    section = {"hyperparameters": {"batch_size": 64, "shared_critic": shared}}
    settings = config_from_mapping({"behaviors": {"A": section}}).for_behavior("A")
    spec = policy_spec(BehaviorSpec((SensorSpec(shape),), 2, ()), settings, squashed=False)

    assert placement.choose_threads(spec, settings, 2e7, on_onednn=len(shape) == 3)[:2] == expected


@pytest.mark.parametrize(
    ("shape", "memory", "batch_size", "expected"),
    [((8,), True, 64, 1), ((8,), True, 256, 2), ((8,), True, 1024, 4), ((24, 24, 3), False, 64, 2)],
)
def test_cells_and_small_cameras_get_a_second_thread_before_an_op_is_worth_sharing(
    monkeypatch, shape, memory, batch_size, expected
):
    monkeypatch.setattr(placement, "core_count", lambda: 4)
    network = {"memory": {"memory_size": 128}} if memory else {}
    section = {"hyperparameters": {"batch_size": batch_size}, "network_settings": network}
    settings = config_from_mapping({"behaviors": {"A": section}}).for_behavior("A")
    spec = policy_spec(BehaviorSpec((SensorSpec(shape),), 2, ()), settings, squashed=False)

    assert placement.choose_threads(spec, settings, 2e7, on_onednn=False).per_op == expected
