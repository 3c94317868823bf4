"""What every network has before its heads: an encoder of observations, then a trunk."""

from typing import NamedTuple, Protocol

import tensorflow as tf

from mlagents_tf.engine.inputs import Batch
from mlagents_tf.networks.hypernetwork import HyperLayer
from mlagents_tf.networks.layers import DenseStack, join
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.recurrent import Cell, Length, Unrolled


class Encoded(NamedTuple):
    features: tf.Tensor
    """[N, the encoder's output_size]."""
    goal: tf.Tensor | None = None
    """[N, width]: the goal sensors' share of the features, if the encoder tells them apart."""

    def beside(self, extra: tf.Tensor | None) -> "Encoded":
        """With further [N, width] inputs, such as an action, after the features."""
        return self if extra is None else self._replace(features=join([self.features, extra]))


class Encoder(Protocol):
    output_size: int
    normalizer: Normalizer | None

    def __call__(self, batch: Batch) -> Encoded: ...


class Trunk:
    """Dense layers, then a layer conditioned on the goal and a recurrent cell, where there are such."""

    def __init__(self, stack: DenseStack, cell: Cell | None, hyper: HyperLayer | None = None) -> None:
        self.stack, self.hyper, self.cell = stack, hyper, cell
        self.output_size = (cell or hyper or stack).output_size

    def __call__(self, encoded: Encoded, memory: tf.Tensor | None = None, length: Length = 1) -> Unrolled:
        """`memory` is [B, m], for each sequence of `length` rows."""
        features = self.stack(encoded.features)
        if self.hyper:
            features = self.hyper(features, encoded.goal)
        return self.cell(features, memory, length) if self.cell else Unrolled(features, None)


class Body(NamedTuple):
    encoder: Encoder
    trunk: Trunk

    @property
    def output_size(self) -> int:
        return self.trunk.output_size

    def __call__(
        self,
        batch: Batch,
        memory: tf.Tensor | None = None,
        length: Length = 1,
        extra: tf.Tensor | None = None,
    ) -> Unrolled:
        return self.trunk(self.encoder(batch).beside(extra), memory, length)
