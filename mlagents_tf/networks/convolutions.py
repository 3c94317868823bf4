"""The convolutional networks behind `vis_encode_type`."""

import math
from contextlib import nullcontext
from typing import NamedTuple

import tensorflow as tf

from mlagents_tf.core.errors import InputError
from mlagents_tf.engine import onednn
from mlagents_tf.engine.camera_gradients import with_own_gradients
from mlagents_tf.engine.initializers import Shape
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.layers import Convolution, swish

PLAIN_LAYERS = {  # (filters, size, stride) of each layer
    "simple": ((16, 8, 4), (32, 4, 2)),
    "nature_cnn": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),
    "match3": ((35, 3, 1), (144, 3, 1)),
    "fully_connected": (),
}
RESIDUAL_FILTERS = (16, 32, 32)
SMALLEST_SIDE = {"fully_connected": 1, "match3": 5, "resnet": 15, "simple": 20, "nature_cnn": 36}


class ConvolutionStyle(NamedTuple):
    """Where the two builds' convolutional networks differ."""

    activation: onednn.Activation
    starts_by_fan_in: bool
    residual_paddings: tuple[str, str]
    """Of each stage's first convolution, and of its pooling."""
    residual_swish: bool
    """Else relu."""


TENSORFLOW_STYLE = ConvolutionStyle("Elu", False, ("VALID", "SAME"), residual_swish=False)
TORCH_STYLE = ConvolutionStyle("LeakyRelu", True, ("SAME", "VALID"), residual_swish=True)


class PlainConvolutions:
    """Unpadded convolutions, each followed by an activation."""

    def __init__(
        self, store: Store, shape: Shape, kind: str, style: ConvolutionStyle = TENSORFLOW_STYLE
    ) -> None:
        self.style = style
        height, width, channels = shape
        self.layers = []
        for index, (filters, size, stride) in enumerate(PLAIN_LAYERS[kind]):
            self.layers.append(
                Convolution(
                    store / f"convolution_{index}",
                    channels,
                    filters,
                    size,
                    stride,
                    "VALID",
                    style.starts_by_fan_in,
                )
            )
            height, width, channels = (height - size) // stride + 1, (width - size) // stride + 1, filters
        self.output_shape = (height, width, channels)

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        for layer in self.layers:
            is_trained = isinstance(layer.kernel, tf.Variable)  # An exported graph must stay plain.
            with with_own_gradients() if is_trained and layer.stride > 1 else nullcontext():
                images = layer(images, self.style.activation)
        return images


class ResidualConvolutions:
    """Three stages of a convolution, a max-pool and two residual blocks (Espeholt et al. 2018)."""

    def __init__(self, store: Store, shape: Shape, style: ConvolutionStyle) -> None:
        height, width, channels = shape
        self.style = style
        self._max_pool = onednn.max_pool if store.source.uses_onednn else tf.nn.max_pool2d

        def convolution(part: Store, channels: int, filters: int, padding: str = "SAME") -> Convolution:
            return Convolution(part, channels, filters, 3, 1, padding, style.starts_by_fan_in)

        self.stages = []
        for stage, filters in enumerate(RESIDUAL_FILTERS):
            part = store / f"stage_{stage}"
            entry = convolution(part / "entry", channels, filters, style.residual_paddings[0])
            blocks = [
                [
                    convolution(part / f"block_{block}" / f"convolution_{i}", filters, filters)
                    for i in range(2)
                ]
                for block in range(2)
            ]
            self.stages.append((entry, blocks))
            height, width, channels = math.ceil((height - 2) / 2), math.ceil((width - 2) / 2), filters
        self.output_shape = (height, width, channels)

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        activation = swish if self.style.residual_swish else tf.nn.relu
        for entry, blocks in self.stages:
            images = self._max_pool(entry(images), 3, 2, self.style.residual_paddings[1])
            for first, second in blocks:
                x = activation(images)
                images += second(swish(first(x)) if self.style.residual_swish else first(x, "Relu"))
        return activation(images)


def make_convolutions(
    store: Store, shape: Shape, kind: str, style: ConvolutionStyle = TENSORFLOW_STYLE
) -> PlainConvolutions | ResidualConvolutions:
    """A network from [N, *shape] images to [N, *output_shape] feature maps, both channels last."""
    side = min(shape[:2])
    if side < SMALLEST_SIDE[kind]:
        network = store.prefix.partition("/")[0]
        fitting = [name for name, smallest in SMALLEST_SIDE.items() if smallest <= side]
        raise InputError(
            f"A {shape[0]} x {shape[1]} camera is too small for the `{kind}` encoder of the {network} "
            f"network, which needs {SMALLEST_SIDE[kind]} pixels a side. Enlarge it"
            + (f", or set vis_encode_type to {' or '.join(fitting)}." if fitting else ".")
        )
    if kind == "resnet":
        return ResidualConvolutions(store, shape, style)
    return PlainConvolutions(store, shape, kind, style)
