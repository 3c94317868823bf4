"""What a family decides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from mlagents_tf.config.schema import NetworkSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.engine.adam import Adam
from mlagents_tf.engine.initializers import Initializer, WeightKind
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.body import Body, Encoder
from mlagents_tf.networks.distributions import Distributions
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.policy import PolicyNetwork


class Family(ABC):
    """The networks of one ML-Agents build. Algorithms ask it for bodies, and add their own heads and losses.

    Each method gets the policy's `spec`. A `normalizer` argument is the policy's, which a family may share.
    """

    initializers: Mapping[WeightKind, Initializer]
    adam: type[Adam]
    distributions: Distributions

    @abstractmethod
    def normalizer(self, store: Store, size: int, count_type: type) -> Normalizer: ...

    @abstractmethod
    def policy(self, store: Store, spec: PolicySpec, count_type: type) -> PolicyNetwork:
        """`count_type` is that of the normaliser's count."""

    @abstractmethod
    def critic(self, store: Store, spec: PolicySpec, memory_size: int, normalizer: Normalizer | None) -> Body:
        """For an on-policy algorithm's value."""

    @abstractmethod
    def soft_value(
        self, store: Store, spec: PolicySpec, memory_size: int, normalizer: Normalizer | None
    ) -> Body:
        """For an off-policy algorithm's value, and its target."""

    @abstractmethod
    def soft_q(self, store: Store, spec: PolicySpec, memory_size: int, value_encoder: Encoder) -> Body:
        """Its extra input is the continuous action. It may share the value's encoder."""

    @abstractmethod
    def curiosity(self, store: Store, spec: PolicySpec, network: NetworkSettings) -> Body:
        """The features that the forward and inverse models work on."""

    @abstractmethod
    def discriminator(
        self,
        store: Store,
        spec: PolicySpec,
        network: NetworkSettings,
        extra_size: int,
        normalizer: Normalizer | None,
    ) -> Body:
        """GAIL's."""

    @abstractmethod
    def distillation(self, store: Store, spec: PolicySpec, network: NetworkSettings) -> tuple[Body, Body]:
        """RND's, under `target` and `predictor`."""

    def set_body(self, store: Store, spec: PolicySpec, memory_size: int) -> Body:
        """An encoder for each agent of a group, and a trunk for `hidden_units` features pooled over them."""
        raise InputError(
            f"{spec.trainer} needs the PyTorch build's networks. Set numerics to torch or corrected."
        )
