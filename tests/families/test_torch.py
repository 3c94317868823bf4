"""What the recorded cases of the PyTorch build leave out: large encoders, initial weights, shared memory."""

import json
import re
from contextlib import closing

import numpy as np
import pytest
from scipy import stats

from mlagents_tf.algorithms.restoring import restore_parameters
from mlagents_tf.core.types import BehaviorSpec, PolicySpec, SensorSpec
from mlagents_tf.engine import onednn
from mlagents_tf.engine.inputs import column_placeholders
from mlagents_tf.engine.program import Query
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.families.torch import TorchFamily
from mlagents_tf.formats.torch.names import TorchLayout
from mlagents_tf.inference.actor import Actor
from tests.algorithms.rig import CONTINUOUS, HYBRID, built
from tests.families.record import CAMERAS, RECORDING, WIDTH, seeded

SENSORS = (SensorSpec((20, 20, 3)), SensorSpec((40,)), SensorSpec((8,), is_goal=True), SensorSpec((3, 9)))
EVERYTHING = BehaviorSpec(SENSORS, continuous=8, branches=(8,))
UNITS = 16


@pytest.mark.parametrize("use_onednn", [False, True] if onednn.is_available() else [False])
@pytest.mark.parametrize("kind", CAMERAS)
def test_a_camera_encoder_computes_what_the_official_one_does(kind, use_onednn):
    channels, *sides = CAMERAS[kind]
    behavior = BehaviorSpec((SensorSpec((*sides, channels)),), branches=(2,))
    spec = PolicySpec(behavior, "ppo", WIDTH, 1, vis_encode_type=kind, squashed=False, family="torch")
    with closing(GraphSession(0, TorchFamily.initializers, use_onednn=use_onednn)) as session:
        network, values = Actor(session, spec).network, session.read()
        layout = TorchLayout(behavior, {path: value.shape for path, value in values.items()})
        weights = {key: seeded(key, value.shape) for (_, key), value in layout.to_torch(values).items()}
        session.write(layout.from_torch({"Policy": weights}))
        with session.graph.as_default():
            inputs = column_placeholders(behavior, ["obs_0"])
        body = Query(session, lambda batch: {"features": network.body(batch).outputs}, inputs)
        images = np.ascontiguousarray(np.moveaxis(seeded("images", (2, *CAMERAS[kind])), 1, -1))
        features = body({"obs_0": images})["features"]

    assert features == pytest.approx(np.array(json.loads(RECORDING.read_bytes())[kind]), rel=1e-4, abs=1e-5)


def within(limit):
    return stats.uniform(-limit, 2 * limit)


def intended_distribution(path, shape, is_team):
    rows, columns = np.prod(shape[:-1]), shape[-1]
    rules = {
        r"attention/|self_encoder/|sensor_3/|_embedding/": stats.norm(0, np.sqrt(0.125 / columns)),
        r"convolution_": within(rows**-0.5),
        r"sensor_0/dense/": stats.norm(0, 1.41 / rows**0.5),
        r"generator/": within(columns**-0.5),
        r"policy/(mean|log_std)/": stats.norm(0, 0.2 / rows**0.5),
        r"logits_": stats.norm(0, 0.1 / rows**0.5),
        r"heads/|_head|forward_output": within(np.sqrt(6 / (rows + columns))),
        r"lstm/": within(np.sqrt(6 / (2 * UNITS))),
        r"critic/trunk/dense" if is_team else "$^": stats.norm(0, np.sqrt(0.125 / UNITS / rows)),
        r"": stats.norm(0, rows**-0.5),
    }
    return next(distribution for pattern, distribution in rules.items() if re.search(pattern, path))


@pytest.mark.parametrize("kind", ["sac", "poca"])
def test_every_weight_starts_from_the_torch_builds_distribution(kind):
    signals = {"extrinsic": {}, "curiosity": {"network_settings": {"hidden_units": UNITS}}}
    network, memory = {"hidden_units": UNITS, "num_layers": 2}, {"memory_size": 2 * UNITS}
    with built(
        kind, EVERYTHING, numerics="torch", memory=memory, network=network, reward_signals=signals
    ) as trainer:
        weights = trainer.session.read(trainer.session.parameters.paths("weight"))

    for path, weight in weights.items():
        if path.endswith("kernel"):
            intended = intended_distribution(path, weight.shape, kind == "poca")
            assert stats.kstest(weight.ravel(), intended.cdf).pvalue > 1e-5, path
        elif "convolution" in path:
            limit = np.prod(weights[path.replace("bias", "kernel")].shape[:-1]) ** -0.5
            assert limit / 2 < np.abs(weight).max() <= limit, path
        elif "/lstm/" in path:
            assert weight.tolist() == [0] * 2 * UNITS + [1] * UNITS + [0] * UNITS, path
        else:
            assert weight == pytest.approx(np.log(0.5) if path == "log_alpha" else 0), path
        if path.startswith("target/"):
            assert np.array_equal(weight, weights[path.replace("target/", "value/")]), path


def test_trajectories_that_arrive_together_take_the_shared_memory_as_if_one_by_one():
    rng, lengths = np.random.default_rng(0), np.array([3, 5, 2, 4, 1])
    clears = np.array([False, True, False, False, True])
    rows, finals = (rng.standard_normal((count, 3), np.float32) for count in (lengths.sum(), len(lengths)))
    memory = rng.standard_normal((1, 6), np.float32)
    with built("ppo", CONTINUOUS, numerics="torch", memory={}) as trainer:
        estimate = trainer.optimizer.get_trajectory_value_estimates
        together = estimate({"obs_0": rows}, {"obs_0": finals}, clears, lengths, memory, clears)
        alone = []
        for steps, final, clear in zip(np.split(rows, np.cumsum(lengths)[:-1]), finals, clears):
            alone.append(estimate({"obs_0": steps}, {"obs_0": final[None]}, clear, memory=memory))
            memory = alone[-1].memories[-1:] * ~clear

    for part in (lambda e: e.values["extrinsic"], lambda e: e.bootstrap["extrinsic"], lambda e: e.memories):
        assert part(together) == pytest.approx(np.concatenate([part(each) for each in alone]), abs=1e-6)


@pytest.mark.parametrize("is_mended", [False, True])
def test_a_resume_loses_the_entropy_coefficient_and_the_signals_adams_unless_t8_is_mended(is_mended):
    options = {"numerics": "torch", "reward_signals": {"rnd": {}}, "switch_on": ["T8"] * is_mended}
    paths = ("log_alpha", "adam/rnd/beta1_power", "adam/alpha/beta1_power")
    with built("sac", HYBRID, **options) as trainer:
        fresh = trainer.checkpoint_tensors()
        saved = fresh | {path: fresh[path] / 2 for path in paths}
        restore_parameters(trainer.optimizer, saved, "model")
        restored = trainer.checkpoint_tensors()

    assert [np.array_equal(restored[path], saved[path]) for path in paths] == [is_mended, is_mended, True]
