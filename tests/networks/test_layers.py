from contextlib import closing

import numpy as np
import pytest
import tensorflow as tf

from mlagents_tf.engine.session import GraphSession
from mlagents_tf.families.tensorflow import TensorFlowFamily
from mlagents_tf.networks.body import Encoded, Trunk
from mlagents_tf.networks.layers import DenseStack


@pytest.mark.parametrize("depth", [0, 2])
def test_an_action_kept_apart_from_wide_features_gives_what_the_joined_input_does(depth):
    rng = np.random.default_rng(0)
    with (
        closing(GraphSession(initializers=TensorFlowFamily.initializers)) as session,
        session.graph.as_default(),
    ):
        trunk = Trunk(DenseStack(session.parameters.root, 203, 5, depth), None)
        weights = session.parameters.variables
        session.write({name: rng.normal(0, 0.2, weight.shape) for name, weight in weights.items()})
        features, action = (tf.constant(rng.standard_normal((4, width), np.float32)) for width in (200, 3))
        apart, joined = Encoded(features).with_action(action), Encoded(features).beside(action)

        def with_slopes(encoded):
            outputs = trunk(encoded).outputs
            slopes = tf.gradients(tf.square(outputs), [features, action, *weights.values()])
            return session.tf_session.run([outputs, *slopes])

        assert apart.action is action
        for actual, expected in zip(with_slopes(apart), with_slopes(joined), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5)
