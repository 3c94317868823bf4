"""The gradients of strided convolutions and of ELU, in forms that XLA runs faster on a CPU."""

from contextlib import AbstractContextManager

import tensorflow as tf

_GRADIENTS = {"Conv2D": "MlAgentsStridedConv2D", "Elu": "MlAgentsElu"}


def with_own_gradients() -> AbstractContextManager[None]:
    """For the ops made within. A convolution must be unpadded, its size a multiple of a stride above 1."""
    return tf.compat.v1.get_default_graph().gradient_override_map(_GRADIENTS)


@tf.RegisterGradient(_GRADIENTS["Elu"])
def _elu_gradient(op: tf.Operation, d_output: tf.Tensor) -> tf.Tensor:
    """From the output, where XLA would compute the exponential again."""
    output = op.outputs[0]
    return d_output * (tf.minimum(output, 0.0) + 1)


@tf.RegisterGradient(_GRADIENTS["Conv2D"])
def _convolution_gradient(op: tf.Operation, d_output: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """One convolution of stride 1 gives each stride x stride block of pixels. XLA's mostly adds zeros."""
    (images, kernel), strides = op.inputs, op.get_attr("strides")
    d_kernel = tf.compat.v1.nn.conv2d_backprop_filter(images, kernel.shape, d_output, strides, "VALID")
    (size, _, channels, filters), stride = kernel.shape, strides[1]
    blocks = size // stride
    flipped = tf.reverse(tf.reshape(kernel, [blocks, stride, blocks, stride, channels, filters]), [0, 2])
    by_block = tf.reshape(tf.transpose(flipped, [0, 2, 5, 1, 3, 4]), [blocks, blocks, filters, -1])
    margin = [blocks - 1] * 2
    d_blocks = tf.nn.conv2d(tf.pad(d_output, [[0, 0], margin, margin, [0, 0]]), by_block, 1, "VALID")
    d_images = tf.nn.depth_to_space(d_blocks, stride)
    unread = [[0, side % stride] for side in images.shape[1:3]]
    return tf.pad(d_images, [[0, 0], *unread, [0, 0]]), d_kernel
