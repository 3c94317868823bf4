"""Convolution and pooling by oneDNN, for networks whose time goes into large cameras.

TensorFlow's own switch, TF_ENABLE_ONEDNN_OPTS, acts on every op of the process, and slows small networks.
So the ops that it would substitute are made here by name, for one network. XLA cannot compile them.
"""

import platform
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

Activation = Literal["Elu", "Relu", "LeakyRelu"]
LEAKY_SLOPE = 0.01

_CONVOLVE = "_MklNativeFusedConv2D"
_KERNEL_GRADIENT = "_MklNativeConv2DBackpropFilterWithBias"
_IMAGE_GRADIENT = "_MklNativeConv2DBackpropInput"
_POOL, _POOL_GRADIENT = "_MklNativeMaxPool", "_MklNativeMaxPoolGrad"
_GRADIENTS = {_CONVOLVE: "MlAgentsOneDnnConvolve", _POOL: "MlAgentsOneDnnPool"}


@cache
def is_available() -> bool:
    """Arm builds have ops of these names too, but backed by another library, and unmeasured."""
    ops = (_CONVOLVE, _KERNEL_GRADIENT, _IMAGE_GRADIENT, _POOL, _POOL_GRADIENT)
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and all(get_registered_kernels_for_op(op).kernel for op in ops)


def convolve(
    images: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor,
    stride: int,
    padding: str,
    activation: Activation | None,
) -> tf.Tensor:
    """[N, height, width, channels] to [N, height', width', filters]. It has a first derivative only."""
    fused = [b"BiasAdd", *([activation.encode()] if activation else [])]
    return _make_op(
        _CONVOLVE,
        [images, kernel, bias],
        [tf.float32],
        **_window(stride, padding),
        TArgs={"list": {"type": [tf.float32.as_datatype_enum]}},
        num_args={"i": 1},
        num_host_args={"i": 0},
        fused_ops={"list": {"s": fused}},
        leakyrelu_alpha={"f": LEAKY_SLOPE},
    )[0]


def max_pool(images: tf.Tensor, size: int, stride: int, padding: str) -> tf.Tensor:
    """It also records where each maximum was, which makes the gradient ten times as fast as Eigen's."""
    return _make_op(_POOL, [images], [tf.float32, tf.uint8], **_pooling(size, stride, padding))[0]


def _window(stride: int, padding: str | bytes) -> dict[str, Any]:
    return {"strides": {"list": {"i": [1, stride, stride, 1]}}, "padding": {"s": tf.compat.as_bytes(padding)}}


def _pooling(size: int, stride: int, padding: str | bytes) -> dict[str, Any]:
    extent = {"list": {"i": [1, size, size, 1]}}
    return {**_window(stride, padding), "ksize": extent, "workspace_enabled": {"b": True}}


def _make_op(
    kind: str, inputs: Sequence[tf.Tensor], output_types: Sequence[tf.DType], **attributes: Any
) -> list[tf.Tensor]:
    attributes |= {"T": {"type": tf.float32.as_datatype_enum}, "_kernel": {"s": b"MklNameChangeOp"}}
    graph, tensors = tf.compat.v1.get_default_graph(), [tf.convert_to_tensor(each) for each in inputs]
    values = {name: AttrValue(**value) for name, value in attributes.items()}
    with graph.gradient_override_map(_GRADIENTS):
        return graph.create_op(kind, tensors, output_types, name=kind.lstrip("_"), attrs=values).outputs


@tf.RegisterGradient(_GRADIENTS[_CONVOLVE])
def _convolution_gradient(op: tf.Operation, d_output: tf.Tensor) -> tuple[tf.Tensor, ...]:
    (images, kernel, bias), output, fused = op.inputs, op.outputs[0], op.get_attr("fused_ops")
    if b"Elu" in fused:
        d_output = tf.raw_ops.EluGrad(gradients=d_output, outputs=output)
    elif b"Relu" in fused:
        d_output = tf.raw_ops.ReluGrad(gradients=d_output, features=output)
    elif b"LeakyRelu" in fused:
        d_output = tf.raw_ops.LeakyReluGrad(gradients=d_output, features=output, alpha=LEAKY_SLOPE)
    window = _window(op.get_attr("strides")[1], op.get_attr("padding"))
    d_images = _image_gradient(images, kernel, d_output, op.get_attr("strides")[1], op.get_attr("padding"))
    # This op would infer the bias's size from the input's channels, so it is not told them.
    shapeless = tf.compat.v1.placeholder_with_default(images, None)
    d_kernel, d_bias = _make_op(
        _KERNEL_GRADIENT, [shapeless, tf.shape(kernel), d_output], [tf.float32] * 2, **window
    )
    for gradient, source in ((d_images, images), (d_kernel, kernel), (d_bias, bias)):
        gradient.set_shape(source.shape)
    return d_images, d_kernel, d_bias


def _image_gradient(
    images: tf.Tensor, kernel: tf.Tensor, d_output: tf.Tensor, stride: int, padding: bytes
) -> tf.Tensor:
    """A stride along the width is slow. So `stride` neighbouring pixels count as one with more channels."""
    (_, height, width, channels), (size, _, _, filters) = images.shape, kernel.shape
    merged = stride if padding == b"VALID" and width % stride == size % stride == 0 else 1
    shape = tf.stack([tf.shape(images)[0], height, width // merged, channels * merged])
    kernel = tf.reshape(kernel, [size, size // merged, channels * merged, filters])
    window = _window(stride, padding) | {"strides": {"list": {"i": [1, stride, stride // merged, 1]}}}
    (d_images,) = _make_op(_IMAGE_GRADIENT, [shape, kernel, d_output], [tf.float32], **window)
    return tf.reshape(d_images, tf.shape(images))


@tf.RegisterGradient(_GRADIENTS[_POOL])
def _pool_gradient(op: tf.Operation, d_output: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    (images,), (output, places) = op.inputs, op.outputs
    pooling = _pooling(op.get_attr("ksize")[1], op.get_attr("strides")[1], op.get_attr("padding"))
    return _make_op(_POOL_GRADIENT, [images, output, d_output, places], [tf.float32], **pooling)[0]
