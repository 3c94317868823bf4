from contextlib import closing

import numpy as np
import pytest
import tensorflow as tf

from mlagents_tf.engine.session import GraphSession
from mlagents_tf.networks.convolutions import PlainConvolutions
from tests.evaluating import initialize


@pytest.mark.parametrize(("kind", "shape"), [("simple", (27, 33, 3)), ("nature_cnn", (36, 42, 1))])
def test_first_and_second_gradients_equal_tensorflows_own(kind, shape):
    with closing(GraphSession()) as session, session.graph.as_default():
        network = PlainConvolutions(session.parameters.root, shape, kind)
        weights = list(session.parameters.weights("").values())
        initialize(session)
        images = plain = tf.constant(np.random.default_rng(0).standard_normal((2, *shape), np.float32))
        for layer in network.layers:
            plain = tf.nn.elu(layer(plain))

        def gradients(features):
            first = tf.gradients(tf.square(features), [images, *weights])
            return first + tf.gradients(tf.square(first[0]), weights)  # As in GAIL's gradient penalty.

        own = network(images)
        assert (
            len({op.name for op in session.graph.get_operations() if "_gradient_op_type" in op.node_def.attr})
            == 4
        )
        actual, expected = session.tf_session.run([gradients(own), gradients(plain)])

    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())
