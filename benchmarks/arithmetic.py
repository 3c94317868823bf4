"""The arithmetic that one update needs, and how fast this machine does arithmetic at best."""

import math
import timeit

import numpy as np

from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core.types import BehaviorSpec

_SIMPLE_ENCODER = ((16, 8, 4), (32, 4, 2))
"""(filters, kernel, stride) of each convolution."""
_RESIDUAL_ENCODER = ((16, 3, 1), (32, 3, 1), (32, 3, 1))
_TRAINED = 3
"""A network that is trained costs its forward pass, and twice that again for the gradients."""


def update_operations(settings: BehaviorSettings, spec: BehaviorSpec) -> int:
    """Multiplications and additions in one update's matrix products, without output layers or curiosity."""
    if settings.trainer_type == "ppo":
        passes = 2 * _TRAINED  # Policy and critic.
    else:
        passes = 4 * _TRAINED + 1  # Policy, value, Q1, Q2, and the target's forward pass.
        passes += 3 if spec.continuous else 0  # Q1 and Q2 at the policy's action, and back through Q1.
    return 2 * passes * settings.hyperparameters.batch_size * _forward_products(settings, spec)


def _forward_products(settings: BehaviorSettings, spec: BehaviorSpec) -> int:
    """For one step through one network."""
    network, products, inputs = settings.network_settings, 0, spec.vector_size
    for height, width, channels in spec.cameras:
        is_residual = network.vis_encode_type == "resnet"
        for filters, kernel, stride in _RESIDUAL_ENCODER if is_residual else _SIMPLE_ENCODER:
            height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
            products += height * width * kernel * kernel * channels * filters
            channels = filters
            if is_residual:  # A pooling, and two blocks of two convolutions.
                height, width = math.ceil(height / 2), math.ceil(width / 2)
                products += 4 * height * width * kernel * kernel * filters * filters
        inputs += height * width * channels
    products += (inputs + (network.num_layers - 1) * network.hidden_units) * network.hidden_units
    if network.memory:
        units = network.memory.memory_size // 2
        products += (network.hidden_units + units) * 4 * units
    return products


def operations_per_second(size: int = 1024) -> float:
    """The best of twenty large float32 matrix products, on every core."""
    matrix = np.ones((size, size), np.float32)
    return 2 * size**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))
