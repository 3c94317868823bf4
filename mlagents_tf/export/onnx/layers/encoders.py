"""From a model's inputs to the features that the recurrent cell, or else the action heads, read.

Images are channels first. The kernels that read them are reordered in place, so encode a network only once.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from mlagents_tf.export.onnx.conversion import ModelBuilder
from mlagents_tf.export.onnx.layers.attention import attend, generated_layer
from mlagents_tf.export.onnx.layers.dense import PartwiseDense, gemm
from mlagents_tf.formats.saved_network import JointEncoder
from mlagents_tf.networks.body import Body
from mlagents_tf.networks.encoders import CameraEncoder, ParallelEncoder
from mlagents_tf.networks.layers import activate, join
from mlagents_tf.networks.normalizer import LIMIT, Normalizer
from mlagents_tf.networks.sensor_encoder import ImageEncoder, SensorEncoder

_MAX_SCALED_MEAN = 8.0
"""The largest mean, in standard deviations, that one Gemm may subtract.

Beyond it, `x / deviation - mean / deviation` loses digits to cancellation in float32.
"""


def encode_sensors(builder: ModelBuilder, body: Body, sensors: dict[int, tf.Tensor]) -> tf.Tensor:
    """For model version 3, which has an input for each sensor. They are keyed by their index."""
    encoder, vectors = body.encoder, _of_rank(sensors, 2)
    if isinstance(encoder, ParallelEncoder):
        vector = join(list(vectors.values())) if vectors else None
        return _encode_parallel(encoder, list(_of_rank(sensors, 4).values()), vector, feeds_lstm_node=False)
    assert isinstance(encoder, SensorEncoder)
    if normalizer := encoder.normalizer:
        for index, columns in _vector_columns(encoder).items():
            scaled = (vectors[index] - normalizer.mean[columns]) / normalizer.deviation()[columns]
            vectors[index] = _clip(scaled, LIMIT)
    return _encode_in_order(builder, body, encoder, sensors | vectors)


def encode_joined(
    builder: ModelBuilder, body: Body, vector: tf.Tensor | None, others: dict[int, tf.Tensor]
) -> tf.Tensor:
    """For model version 2, which has all vector sensors in one input. The `others` are keyed by index."""
    encoder, stack, feeds_lstm_node = body.encoder, body.trunk.stack, body.trunk.cell is not None
    if isinstance(encoder, ParallelEncoder):
        return _encode_parallel(encoder, list(others.values()), vector, feeds_lstm_node)
    assert isinstance(encoder, SensorEncoder)
    if vector is not None:
        vector = _normalize(encoder.normalizer, vector, feeds_lstm_node)
    columns = _vector_columns(encoder)
    if encoder.attention or body.trunk.hyper or not stack.layers:
        vectors = {index: vector[:, part] if len(columns) > 1 else vector for index, part in columns.items()}  # type: ignore[index]
        return _encode_in_order(builder, body, encoder, others | vectors)

    # Barracuda 1.0 misreads a Slice's width. So the vector stays whole, and its rows of the kernel go first.
    is_image = np.repeat([index in encoder.images for index in encoder.widths], list(encoder.widths.values()))
    first = stack.layers[0] = PartwiseDense(stack.layers[0])
    first.kernel = tf.gather(first.kernel, np.argsort(is_image, kind="stable"))
    images = [_encode_image(camera, others[index]) for index, camera in encoder.images.items()]
    return stack(join(images if vector is None else [vector, *images]))


def _of_rank(sensors: dict[int, tf.Tensor], rank: int) -> dict[int, tf.Tensor]:
    return {index: tensor for index, tensor in sensors.items() if tensor.shape.rank == rank}


def _vector_columns(encoder: SensorEncoder) -> dict[int, slice]:
    """Each vector sensor's place among all of them, side by side."""
    columns, start = {}, 0
    for index, width in encoder.widths.items():
        if index not in encoder.images and width:
            columns[index], start = slice(start, start + width), start + width
    return columns


def _encode_in_order(
    builder: ModelBuilder, body: Body, encoder: SensorEncoder, sensors: dict[int, tf.Tensor]
) -> tf.Tensor:
    """The torch family's encoder and dense layers, from vectors that are already normalised."""
    own = {
        index: _encode_image(encoder.images[index], sensors[index])
        if index in encoder.images
        else sensors[index]
        for index, width in encoder.widths.items()
        if width
    }
    parts = [join(list(own.values()))] if own else []
    if encoder.attention:
        summary = encoder.self_encoder(parts[0]) if encoder.self_encoder else None
        buffers = [(embedding, sensors[index]) for index, embedding in encoder.embeddings.items()]
        parts.append(attend(builder, encoder.attention, buffers, summary))
    features = body.trunk.stack(join(parts))
    if not body.trunk.hyper:
        return features
    goal = join([part for index, part in own.items() if encoder.sensors[index].is_goal])
    return generated_layer(builder, body.trunk.hyper, features, goal)


def _encode_parallel(
    encoder: ParallelEncoder, images: Sequence[tf.Tensor], vector: tf.Tensor | None, feeds_lstm_node: bool
) -> tf.Tensor:
    """The TensorFlow family's encoder, which has all its dense layers."""
    parts, joint_rows = [], np.zeros(0, int)
    for camera, image in zip(encoder.cameras, images):
        rows = _channels_first_rows(camera)
        joint_rows = np.append(joint_rows, len(joint_rows) + rows)
        for first in camera.stack.layers[:1]:
            first.kernel = tf.gather(first.kernel, rows)
        parts.append(camera.stack(_flat_features(camera, image)))
    if encoder.vector:
        parts.append(encoder.vector(_normalize(encoder.normalizer, vector, feeds_lstm_node)))
    if not isinstance(encoder, JointEncoder):
        return join(parts)
    first = encoder.stack.layers[0] = PartwiseDense(encoder.stack.layers[0])
    first.kernel = tf.gather(
        first.kernel, np.append(joint_rows, range(len(joint_rows), encoder.input_size)).astype(int)
    )
    return encoder.stack(join(parts))


def _encode_image(camera: ImageEncoder, images: tf.Tensor) -> tf.Tensor:
    camera.dense.kernel = tf.gather(camera.dense.kernel, _channels_first_rows(camera))
    return activate(camera.dense(_flat_features(camera, images)), camera.activation)


def _channels_first_rows(camera: CameraEncoder | ImageEncoder) -> np.ndarray:
    """For each value of a feature map flattened channels first, its place when flattened channels last."""
    return np.arange(camera.flat_size).reshape(camera.convolutions.output_shape).transpose(2, 0, 1).ravel()


def _flat_features(camera: CameraEncoder | ImageEncoder, images: tf.Tensor) -> tf.Tensor:
    """[B, flat_size] from [B, channels, height, width]. The conversion drops both transposes."""
    maps = camera.convolutions(tf.transpose(images, [0, 2, 3, 1]))
    return tf.reshape(tf.transpose(maps, [0, 3, 1, 2]), [-1, camera.flat_size])


def _clip(x: tf.Tensor, limit: float) -> tf.Tensor:
    return tf.maximum(tf.minimum(x, limit), -limit)


def _normalize(normalizer: Normalizer | None, vector: tf.Tensor, feeds_lstm_node: bool) -> tf.Tensor:
    if normalizer is None:
        return vector
    # Before an LSTM node, Barracuda 1.3 cannot import a Sub or Div by a vector of constants.
    return _normalize_with_gemm(normalizer, vector) if feeds_lstm_node else normalizer(vector)


def _normalize_with_gemm(normalizer: Normalizer, vector: tf.Tensor) -> tf.Tensor:
    """`normalizer(vector)` through diagonal matrices, [B, V] to [B, V]."""
    mean, squares, count = map(tf.get_static_value, (normalizer.mean, normalizer.squares, normalizer.count))
    deviation = np.sqrt(squares / (np.float32(count) + normalizer.uncounted))

    if (np.abs(mean) > _MAX_SCALED_MEAN * deviation).any():
        # Subtract first. This clip changes no result, but stops Barracuda from fusing the two Gemms.
        centered = gemm(vector, np.eye(len(mean), dtype=np.float32), -mean)
        vector, mean = _clip(centered, 2 * LIMIT * float(deviation.max())), np.zeros_like(mean)
    return _clip(gemm(vector, np.diag(1 / deviation), -mean / deviation), LIMIT)
