"""From observations to one row of features."""

import math
from collections.abc import Sequence

import tensorflow as tf

from mlagents_tf.core.types import PolicySpec
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.parameters import Shape, Store
from mlagents_tf.networks.convolutions import make_convolutions
from mlagents_tf.networks.layers import DenseStack
from mlagents_tf.networks.normalizer import Normalizer


def join(parts: Sequence[tf.Tensor]) -> tf.Tensor:
    """[N, width] tensors side by side."""
    return parts[0] if len(parts) == 1 else tf.concat(list(parts), axis=1)


class CameraEncoder:
    """Convolutions, flattened in height, width, channel order, then a dense stack."""

    def __init__(
        self, store: Store, prefix: str, name: str, shape: Shape, kind: str, width: int, depth: int
    ) -> None:
        self.convolutions = make_convolutions(store, prefix + name, shape, kind)
        self.flat_size = math.prod(self.convolutions.output_shape)
        self.stack = DenseStack(store, f"{prefix}{name}/flat_encoding/{name}", self.flat_size, width, depth)
        self.output_size = self.stack.output_size

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        return self.stack(tf.reshape(self.convolutions(images), [-1, self.flat_size]))


class Encoder:
    """Each camera's features, then the vector's. Each part has `depth` dense layers of its own."""

    def __init__(
        self, store: Store, prefix: str, spec: PolicySpec, depth: int, normalizer: Normalizer | None
    ) -> None:
        behavior, width = spec.behavior, spec.hidden_units
        self.cameras = [
            CameraEncoder(
                store, prefix, f"main_graph_0_encoder{i}", shape, spec.vis_encode_type, width, depth
            )
            for i, shape in enumerate(behavior.cameras)
        ]
        self.normalizer = normalizer
        self.vector: DenseStack | None = None
        self.output_size = sum(camera.output_size for camera in self.cameras)
        if behavior.vector_size:
            self.vector = DenseStack(store, f"{prefix}main_graph_0", behavior.vector_size, width, depth)
            self.output_size += self.vector.output_size

    def __call__(self, batch: Batch) -> tf.Tensor:
        """[N, output_size] from `visual_obs0`, `visual_obs1`, ... and `vector_obs`."""
        parts = [camera(batch[f"visual_obs{i}"]) for i, camera in enumerate(self.cameras)]
        if self.vector:
            vector = batch["vector_obs"]
            parts.append(self.vector(self.normalizer(vector) if self.normalizer else vector))
        return join(parts)
