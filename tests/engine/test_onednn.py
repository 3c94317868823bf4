from contextlib import closing

import numpy as np
import pytest
import tensorflow as tf

from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.engine import onednn
from mlagents_tf.engine.session import GraphSession, Threads
from mlagents_tf.networks.convolutions import make_convolutions
from tests.algorithms.rig import built
from tests.evaluating import initialize

pytestmark = pytest.mark.skipif(not onednn.is_available(), reason="this TensorFlow has no oneDNN")


def features_and_gradients(kind, width, use_onednn):
    with (
        closing(GraphSession(threads=Threads(2), use_onednn=use_onednn)) as session,
        session.graph.as_default(),
    ):
        network = make_convolutions(session.parameters.root, (37, width, 3), kind)
        weights = list(session.parameters.weights("").values())
        initialize(session)
        images = tf.constant(np.random.default_rng(0).standard_normal((5, 37, width, 3), np.float32))
        features = network(images)
        results = session.tf_session.run([features, *tf.gradients(tf.square(features), [images, *weights])])
        return results, {op.type for op in session.graph.get_operations()}


@pytest.mark.parametrize(
    "kind, width", [("simple", 42), ("simple", 44), ("nature_cnn", 44), ("match3", 42), ("resnet", 42)]
)
def test_features_and_gradients_equal_those_of_the_plain_kernels_and_repeat_exactly(kind, width):
    (actual, ops), (expected, _) = (
        features_and_gradients(kind, width, True),
        features_and_gradients(kind, width, False),
    )

    assert not ops & {"Conv2D", "MaxPool"}
    for ours, again, plain in zip(
        actual, features_and_gradients(kind, width, True)[0], expected, strict=True
    ):
        np.testing.assert_allclose(ours, plain, atol=1e-5 * np.abs(plain).max())
        np.testing.assert_array_equal(ours, again)


@pytest.mark.parametrize(
    ("side", "encoder", "batch_size", "chosen"),
    [(84, "simple", 256, True), (84, "resnet", 64, True), (24, "simple", 32, False)],
)
def test_only_large_cameras_leave_xla_for_onednn(side, encoder, batch_size, chosen):
    behavior = BehaviorSpec((SensorSpec((side, side, 3)),), branches=(3,))
    settings = {"network": {"vis_encode_type": encoder}, "hyperparameters": {"batch_size": batch_size}}

    with built("ppo", behavior, engine="compiled", **settings) as trainer:
        trainer.actor.act(
            {"obs_0": np.zeros((1, side, side, 3), np.uint8), "action_mask": np.ones((1, 3), "f")}
            | trainer.actor.draw_noise(1, None)
        )
        ops = {op.type for op in trainer.session.graph.get_operations()}

        assert ("Conv2D" not in ops, trainer.optimizer.program.engine == "feed") == (chosen, chosen)
