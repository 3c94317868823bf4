import re

import numpy as np
import pytest
from scipy import stats

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.convolutions import make_convolutions
from tests.algorithms.rig import HYBRID, built, weights_of
from tests.evaluating import evaluate

WITH_CAMERA = BehaviorSpec((SensorSpec((20, 20, 3)), SensorSpec((40,))), continuous=8, branches=(8,))


def truncated_normal(scale, shape):
    return stats.truncnorm(-2, 2, scale=np.sqrt(scale / shape[0]) / stats.truncnorm(-2, 2).std())


def intended_distribution(name, shape):
    if re.search(r"/hidden_\d/", name):
        return truncated_normal(1, shape)
    if re.match(r"policy/(mu|log_std|dense)/", name):
        return truncated_normal(0.01, shape)
    window = np.prod(shape[:-2])
    limit = np.sqrt(6 / (window * shape[-2] + window * shape[-1]))
    return stats.uniform(-limit, 2 * limit)


@pytest.mark.parametrize("kind", ["ppo", "sac"])
def test_every_weight_starts_from_the_legacy_trainers_distribution(kind):
    network = {"hidden_units": 64, "num_layers": 2}
    with built(kind, WITH_CAMERA, memory={"memory_size": 128}, network=network) as trainer:
        weights = weights_of(trainer)

    kernels = {name: weights.pop(name) for name in list(weights) if name.endswith("/kernel")}
    assert len(kernels) > 15
    for name, kernel in kernels.items():
        intended = intended_distribution(name, kernel.shape)
        assert stats.kstest(kernel.ravel(), intended.cdf).pvalue > 1e-4, name
        assert np.abs(kernel).max() <= intended.support()[1] * (1 + 1e-6), name
    for name, weight in weights.items():
        assert weight == pytest.approx(np.log(0.5) if name == "log_ent_coef" else 0), name


def test_initial_weights_depend_on_the_seed_but_not_on_the_other_networks():
    def first_kernel(**options):
        with built("ppo", HYBRID, **options) as trainer:
            return trainer.actor.weights()["policy/main_graph_0/hidden_0/kernel"]

    kernel = first_kernel(seed=1)

    assert np.array_equal(kernel, first_kernel(seed=1, reward_signals={"rnd": {}}))
    assert not np.allclose(kernel, first_kernel(seed=2))


class Zeros:
    uses_onednn = False

    def get(self, path, shape, initializer, role):
        return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("kind", "side", "output_shape"),
    [
        ("simple", 20, (1, 1, 32)),
        ("nature_cnn", 36, (1, 1, 64)),
        ("resnet", 15, (1, 1, 32)),
        ("match3", 5, (1, 1, 144)),
    ],
)
def test_an_encoder_takes_its_smallest_camera_and_refuses_a_smaller(kind, side, output_shape):
    network = make_convolutions(Store(Zeros()) / "policy", (side, side, 1), kind)

    features = evaluate(network, images=np.zeros((1, side, side, 1), np.float32))

    assert features.shape[1:] == network.output_shape == output_shape
    with pytest.raises(InputError, match=f"too small for the `{kind}` encoder"):
        make_convolutions(Store(Zeros()) / "policy", (side, side - 1, 1), kind)
