"""A policy that acts: one step for a batch of agents."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from mlagents_tf.core.types import PolicySpec, SavedPolicy
from mlagents_tf.data.columns import Columns
from mlagents_tf.engine.inputs import Batch, column_placeholders, memory_placeholder
from mlagents_tf.engine.program import Query
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.families.catalog import family_of
from mlagents_tf.formats.checkpoint import checkpoint_names
from mlagents_tf.networks.distributions import Distributions
from mlagents_tf.networks.policy import POLICY


class Actor:
    """Owns the policy's network and its `recurrent_in` placeholder, [B, m]. The first in its graph."""

    def __init__(
        self,
        session: GraphSession,
        spec: PolicySpec,
        count_type: type = np.int32,
        distributions: Distributions | None = None,
    ) -> None:
        """`distributions` take the place of the family's own, over the same layers."""
        self.session, self.spec = session, spec
        with session.graph.as_default():
            self.network = family_of(spec).policy(session.parameters.root / POLICY, spec, count_type)
            self.network.distributions = distributions or self.network.distributions
            names = (*self.network.input_names, "action_mask", "noise", "gumbel_noise")
            inputs = column_placeholders(spec.behavior, names)
            self.memory_in = memory_placeholder("recurrent_in", spec.memory_size)
            if self.memory_in is not None:
                inputs["memory"] = self.memory_in
        self._program = Query(session, self._step, inputs)
        self._names = checkpoint_names(spec, session.parameters.places)
        session.initialize(self._names)

    @classmethod
    def restore(cls, policy: SavedPolicy) -> "Actor":
        """An actor in a session of its own, which the caller closes."""
        actor = cls(
            GraphSession(initializers=family_of(policy.spec).initializers), policy.spec, count_type=np.int64
        )
        actor.load_weights(policy.weights)
        return actor

    def weights(self) -> Columns:
        """By their names in a checkpoint."""
        return {self._names[path]: value for path, value in self.session.read(self._names).items()}

    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        self.session.write({path: weights[name] for path, name in self._names.items()})

    def draw_noise(self, agents: int, rng: np.random.Generator | None) -> Columns:
        """The randomness that `act` needs. Without a generator it is zero, for the likeliest actions."""
        continuous, choices = (
            (agents, self.spec.behavior.continuous),
            (agents, sum(self.spec.behavior.branches)),
        )
        if rng is None:
            return {"noise": np.zeros(continuous, np.float32), "gumbel_noise": np.zeros(choices, np.float32)}
        noise = {}
        if continuous[1]:
            noise["noise"] = rng.standard_normal(continuous, np.float32)
        if choices[1]:
            noise["gumbel_noise"] = rng.gumbel(size=choices).astype(np.float32)
        return noise

    def act(self, inputs: Mapping[str, np.ndarray]) -> Columns:
        """Decide for n agents.

        Args:
            inputs: the observation columns and `draw_noise`; where the policy has them, `action_mask`
                [n, S], `memory` [n, m] and `prev_action` [n, K] int32.

        Returns:
            `entropy` [n]; where the policy has them, `continuous_action`, `pre_action` and
            `continuous_log_probs` [n, A], `discrete_action` [n, K], `discrete_log_probs` [n, S] and
            `recurrent_out` [n, m].
        """
        return self._program(inputs)

    def _step(self, batch: Batch) -> Batch:
        policy = self.network(batch, batch.get("memory"), 1)
        outputs = {"entropy": policy.entropy()}
        if policy.continuous:
            sample = policy.continuous.sample(batch["noise"])
            outputs["continuous_action"] = self.network.finish(sample)
            outputs["pre_action"] = outputs["continuous_action"] if self.spec.squashed else sample
            outputs["continuous_log_probs"] = self.network.log_probs(policy.continuous, sample)
        if policy.discrete:
            outputs["discrete_action"] = policy.discrete.sample(batch["gumbel_noise"], batch["action_mask"])
            outputs["discrete_log_probs"] = policy.discrete.log_probs
        if policy.memories is not None:
            outputs["recurrent_out"] = tf.identity(policy.memories, "recurrent_out")
        return outputs
