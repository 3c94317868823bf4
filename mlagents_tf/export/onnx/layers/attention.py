"""Attention and hypernetworks: the layers that multiply two computed matrices.

Barracuda reorders the axes of tensors of rank 3 and 4, and gets many ops on them wrong. So these layers keep
to the ops and shapes that Unity's own trainer exports for them.
"""

import math
from collections.abc import Sequence

import tensorflow as tf

from mlagents_tf.export.onnx.conversion import ModelBuilder
from mlagents_tf.networks.attention import ABSENT_SCORE, HEADS, POOLING_EPSILON, Attention, Embedding
from mlagents_tf.networks.hypernetwork import HyperLayer
from mlagents_tf.networks.layers import LAYER_NORM_EPSILON, Dense, join, swish
from mlagents_tf.networks.sensor_encoder import FAINTEST_ENTITY


def attend(
    builder: ModelBuilder,
    attention: Attention,
    buffers: Sequence[tuple[Embedding, tf.Tensor]],
    summary: tf.Tensor | None,
) -> tf.Tensor:
    """[B, width], from each buffer sensor's [B, entities, size] and the other sensors' [B, width] summary."""
    absent = join(
        [tf.cast(tf.reduce_sum(entities**2, axis=2) < FAINTEST_ENTITY, tf.float32) for _, entities in buffers]
    )
    count, width = absent.shape[1], attention.width
    members = _layer_norm(join([_embed(*pair, summary) for pair in buffers]))

    def heads(layer: Dense) -> tf.Tensor:
        """[B, HEADS, count, width / HEADS]."""
        return tf.transpose(
            tf.reshape(_dense(layer, members), [-1, count, HEADS, width // HEADS]), [0, 2, 1, 3]
        )

    # Barracuda merges two Transposes in a row, wrongly, unless some arithmetic lies between them.
    keys = tf.transpose(heads(attention.key) / math.sqrt(width), [0, 1, 3, 2])
    hidden = tf.reshape(absent, [-1, 1, 1, count])
    scores = (1.0 - hidden) * tf.matmul(heads(attention.query), keys) + hidden * ABSENT_SCORE
    weights = builder.add_node("Softmax", [scores], scores.shape, axis=3)
    attended = tf.transpose(tf.matmul(weights, heads(attention.value)), [0, 2, 1, 3])
    outputs = _layer_norm(_dense(attention.output, tf.reshape(attended, [-1, count, width])) + members)
    present = 1.0 - absent
    total = tf.reduce_sum(outputs * tf.reshape(present, [-1, count, 1]), axis=1)
    return total / (tf.reduce_sum(present, axis=1, keepdims=True) + POOLING_EPSILON)


def generated_layer(builder: ModelBuilder, layer: HyperLayer, x: tf.Tensor, goal: tf.Tensor) -> tf.Tensor:
    """`layer(x, goal)`: each row of `x` [B, inputs] times a kernel of its own."""
    inputs, width = layer.input_size, layer.output_size
    kernels = tf.reshape(layer.generator(_layer_norm(layer.stack(goal))), [-1, inputs, width])
    return swish(tf.reshape(tf.matmul(tf.reshape(x, [-1, 1, inputs]), kernels), [-1, width]) + layer.bias)


def _embed(embedding: Embedding, entities: tf.Tensor, summary: tf.Tensor | None) -> tf.Tensor:
    """[B, entities, width]."""
    if summary is not None:
        copies = [tf.reshape(summary, [-1, 1, summary.shape[1]])] * entities.shape[1]
        entities = tf.concat([join(copies), entities], axis=2)
    (layer,) = embedding.stack.layers
    return swish(_dense(layer, entities))


def _dense(layer: Dense, members: tf.Tensor) -> tf.Tensor:
    """On the last axis of [B, count, width], which a Gemm cannot take."""
    return tf.matmul(members, layer.kernel) + layer.bias


def _layer_norm(x: tf.Tensor) -> tf.Tensor:
    """Over the last axis."""
    axis = x.shape.rank - 1
    centered = x - tf.reduce_mean(x, axis, keepdims=True)
    return centered / tf.sqrt(tf.reduce_mean(centered**2, axis, keepdims=True) + LAYER_NORM_EPSILON)
