"""The PyTorch build's encoder: each sensor by its kind, in the agent's order."""

import math

import tensorflow as tf

from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.data.columns import observation_names
from mlagents_tf.engine.initializers import Shape, scaled_normal
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.onednn import Activation
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.attention import Attention, Embedding, embedding_initializer
from mlagents_tf.networks.body import Encoded
from mlagents_tf.networks.convolutions import TORCH_STYLE, make_convolutions
from mlagents_tf.networks.layers import Dense, DenseStack, activate, join
from mlagents_tf.networks.normalizer import Normalizer

FAINTEST_ENTITY = 0.01
"""An entity whose squares sum to less is padding."""


class ImageEncoder:
    """Convolutions, flattened in height, width, channel order, then one dense layer."""

    def __init__(self, store: Store, shape: Shape, kind: str, width: int) -> None:
        self.convolutions = make_convolutions(store, shape, kind, TORCH_STYLE)
        self.flat_size = math.prod(self.convolutions.output_shape)
        self.dense = Dense(store / "dense", self.flat_size, width, scaled_normal(1.41))
        self.activation: Activation = "Relu" if kind == "resnet" else "LeakyRelu"

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        return activate(
            self.dense(tf.reshape(self.convolutions(images), [-1, self.flat_size])), self.activation
        )


class SensorEncoder:
    """Vectors and encoded images side by side, then, with buffer sensors, attention over all entities."""

    def __init__(
        self,
        store: Store,
        behavior: BehaviorSpec,
        kind: str,
        width: int,
        normalizer: Normalizer | None,
        attention_width: int,
    ) -> None:
        self.sensors, self.normalizer = behavior.sensors, normalizer
        self._names = observation_names(behavior)
        self.images: dict[int, ImageEncoder] = {}
        self.widths: dict[int, int] = {}
        """Of each vector's and each image's features, by the sensor's index."""
        for index, sensor in enumerate(self.sensors):
            if sensor.kind == "image":
                self.images[index] = ImageEncoder(store / f"sensor_{index}", sensor.shape, kind, width)
            if sensor.kind != "entities":
                self.widths[index] = width if sensor.kind == "image" else sensor.shape[0]
        self.goal_size = sum(size for index, size in self.widths.items() if self.sensors[index].is_goal)
        self.output_size = own_size = sum(self.widths.values())

        self.embeddings = {
            index: Embedding(
                store / f"sensor_{index}",
                sensor.shape[1] + (attention_width if own_size else 0),
                attention_width,
            )
            for index, sensor in enumerate(self.sensors)
            if sensor.kind == "entities"
        }
        self.attention = Attention(store / "attention", attention_width) if self.embeddings else None
        self.self_encoder: DenseStack | None = None
        """Tells each entity what the agent's other sensors see."""
        if self.embeddings:
            self.output_size += attention_width
        if self.embeddings and own_size:
            start = embedding_initializer(attention_width)
            self.self_encoder = DenseStack(store / "self_encoder", own_size, attention_width, 1, start)

    def __call__(self, batch: Batch) -> Encoded:
        inputs = [batch[name] for name in self._names]
        own = self._vectors(inputs) | {
            index: encoder(inputs[index]) for index, encoder in self.images.items()
        }
        parts = [own[index] for index in self.widths]
        goals = [own[index] for index in self.widths if self.sensors[index].is_goal]
        if self.attention:
            summary = self.self_encoder(join(parts)) if self.self_encoder else None
            parts.append(self.attention(*self._entities(inputs, summary)))
        return Encoded(join(parts), join(goals) if goals else None)

    def _vectors(self, inputs: list[tf.Tensor]) -> dict[int, tf.Tensor]:
        vectors = {index: inputs[index] for index in self.widths if index not in self.images}
        if not (self.normalizer and vectors):
            return vectors
        normalized = self.normalizer(join(list(vectors.values())))
        sizes = [self.widths[index] for index in vectors]
        return dict(zip(vectors, tf.split(normalized, sizes, axis=1) if len(sizes) > 1 else [normalized]))

    def _entities(self, inputs: list[tf.Tensor], summary: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """All buffer sensors as one set, [N, entities, attention_width]; and which are present."""
        members, present = [], []
        for index, embedding in self.embeddings.items():
            entities = inputs[index]
            present.append(tf.cast(tf.reduce_sum(tf.square(entities), axis=2) >= FAINTEST_ENTITY, tf.float32))
            if summary is not None:
                entities = tf.concat([tf.tile(summary[:, None], [1, entities.shape[1], 1]), entities], axis=2)
            members.append(embedding(entities))
        return join(members), join(present)
