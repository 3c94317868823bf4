"""Runs a function of tensors on plain numbers."""

from contextlib import closing

import numpy as np
import tensorflow as tf

from mlagents_tf.engine.session import GraphSession


def evaluate(function, **arguments):
    """Whole numbers become float32 too, unless they come in an array."""
    with closing(GraphSession()) as session, session.graph.as_default():
        tensors = {
            name: tf.constant(value if isinstance(value, np.ndarray) else np.float32(value))
            for name, value in arguments.items()
        }
        return session.tf_session.run(function(**tensors))


def initialize(session):
    session.initialize({path: path for path in session.parameters.places})


def gradients(function, **arguments):
    """Of the sum of the result, by argument."""

    def differentiate(**tensors):
        slopes = tf.gradients(function(**tensors), list(tensors.values()), unconnected_gradients="zero")
        return dict(zip(tensors, slopes))

    return {name: slope.tolist() for name, slope in evaluate(differentiate, **arguments).items()}
