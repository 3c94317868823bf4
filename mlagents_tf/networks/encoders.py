"""The TensorFlow trainers' encoder: each camera, and all the vectors together, have layers of their own."""

import math
from collections.abc import Sequence

import tensorflow as tf

from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.data.columns import sensor_names
from mlagents_tf.engine.initializers import Shape
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.body import Encoded
from mlagents_tf.networks.convolutions import make_convolutions
from mlagents_tf.networks.layers import DenseStack, join
from mlagents_tf.networks.normalizer import Normalizer


class CameraEncoder:
    """Convolutions, flattened in height, width, channel order, then a dense stack."""

    def __init__(
        self, store: Store, shape: Shape, kind: str, width: int, depth: int, activation: str = "swish"
    ) -> None:
        self.convolutions = make_convolutions(store, shape, kind)
        self.flat_size = math.prod(self.convolutions.output_shape)
        self.stack = DenseStack(store, self.flat_size, width, depth, activation=activation)
        self.output_size = self.stack.output_size

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        return self.stack(tf.reshape(self.convolutions(images), [-1, self.flat_size]))


class ParallelEncoder:
    """Each camera's features, then those of the joined vectors; or, with `vector_first`, the reverse."""

    def __init__(
        self,
        store: Store,
        behavior: BehaviorSpec,
        camera_kinds: Sequence[str],
        width: int,
        *,
        camera_depth: int,
        vector_depth: int,
        normalizer: Normalizer | None = None,
        vector_first: bool = False,
        activation: str = "swish",
    ) -> None:
        self._image_names, self._vector_names = (sensor_names(behavior, each) for each in ("image", "vector"))
        self.cameras = [
            CameraEncoder(store / f"camera_{index}", shape, kind, width, camera_depth, activation)
            for index, (shape, kind) in enumerate(zip(behavior.cameras, camera_kinds))
        ]
        self.normalizer, self._vector_first = normalizer, vector_first
        self.vector: DenseStack | None = None
        self.output_size = sum(camera.output_size for camera in self.cameras)
        if behavior.vector_size:
            self.vector = DenseStack(
                store / "vector", behavior.vector_size, width, vector_depth, activation=activation
            )
            self.output_size += self.vector.output_size

    def __call__(self, batch: Batch) -> Encoded:
        parts = [camera(batch[name]) for name, camera in zip(self._image_names, self.cameras)]
        if self.vector:
            vector = join([batch[name] for name in self._vector_names])
            features = self.vector(self.normalizer(vector) if self.normalizer else vector)
            parts.insert(0 if self._vector_first else len(parts), features)
        return Encoded(join(parts))
