"""What every network has before its heads: an encoder of observations, then a trunk."""

from typing import NamedTuple, Protocol

import tensorflow as tf

from mlagents_tf.engine.inputs import Batch
from mlagents_tf.networks.hypernetwork import HyperLayer
from mlagents_tf.networks.layers import DenseStack, join
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.recurrent import Cell, Length, Unrolled

_WIDE = 100
"""Fewer features are a small part of an update's work, so sharing their product could save little."""


class Encoded(NamedTuple):
    features: tf.Tensor
    """[N, the encoder's output_size]."""
    goal: tf.Tensor | None = None
    """[N, width]: the goal sensors' share of the features, if the encoder tells them apart."""
    action: tf.Tensor | None = None
    """[N, A]: further inputs after the features, which the first layer multiplies apart."""

    def beside(self, extra: tf.Tensor | None) -> "Encoded":
        """With further [N, width] inputs, such as an action, after the features."""
        return self if extra is None else self._replace(features=join([self.features, extra]))

    def with_action(self, action: tf.Tensor | None) -> "Encoded":
        """The same input as `beside` gives, in the form that is quicker for trying several actions."""
        return self._replace(action=action) if self.features.shape[1] >= _WIDE else self.beside(action)


class Encoder(Protocol):
    output_size: int
    normalizer: Normalizer | None

    def __call__(self, batch: Batch) -> Encoded: ...


class Trunk:
    """Dense layers, then a layer conditioned on the goal and a recurrent cell, where there are such."""

    def __init__(self, stack: DenseStack, cell: Cell | None, hyper: HyperLayer | None = None) -> None:
        self.stack, self.hyper, self.cell = stack, hyper, cell
        self.output_size = (cell or hyper or stack).output_size

    def before_cell(self, encoded: Encoded) -> tf.Tensor:
        if self.stack.layers:
            features = self.stack(encoded.features, encoded.action)
        else:
            features = encoded.beside(encoded.action).features
        return self.hyper(features, encoded.goal) if self.hyper else features

    def __call__(self, encoded: Encoded, memory: tf.Tensor | None = None, length: Length = 1) -> Unrolled:
        """`memory` is [B, m], for each sequence of `length` rows."""
        features = self.before_cell(encoded)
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
