"""A saved policy of any source and era, as a graph of constants that decides one step."""

import weakref
from itertools import accumulate

import numpy as np

from mlagents_tf.core.types import SavedPolicy
from mlagents_tf.data.columns import Columns
from mlagents_tf.engine.inputs import Batch, column_placeholders, memory_placeholder
from mlagents_tf.engine.program import Query
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.formats.saved_network import build_network


class Predictor:
    """Its session closes when it is collected."""

    def __init__(self, policy: SavedPolicy) -> None:
        self._behavior, session = policy.spec.behavior, GraphSession()
        weakref.finalize(self, session.close)
        with session.graph.as_default():
            network = build_network(policy)
            inputs = column_placeholders(self._behavior, (*network.input_names, "action_mask", "noise"))
            if (memory := memory_placeholder("memory", policy.spec.memory_size)) is not None:
                inputs["memory"] = memory

        def step(batch: Batch) -> Batch:
            gaussian, categorical, memories = network(batch, batch.get("memory"), 1)
            outputs = {}
            if gaussian:
                outputs["continuous"] = network.finish(gaussian.sample(batch["noise"]))
            if categorical:
                outputs["log_probs"] = categorical.log_probs
            if memories is not None:
                outputs["memory"] = memories
            return outputs

        self._program = Query(session, step, inputs)

    def __call__(self, columns: Columns, rng: np.random.Generator | None) -> Columns:
        """`continuous` [n, A], `discrete` [n, K] and `memory` [n, m], where the policy has them.

        Without `rng`, the actions are the likeliest.
        """
        mask, branches = columns["action_mask"], self._behavior.branches
        shape = len(mask), self._behavior.continuous
        noise = rng.standard_normal(shape, np.float32) if rng else np.zeros(shape, np.float32)
        outputs = self._program(columns | {"noise": noise})
        if branches:
            scores = np.where(
                mask, outputs["log_probs"] + (rng.gumbel(size=mask.shape) if rng else 0), -np.inf
            )
            parts = np.split(scores, list(accumulate(branches))[:-1], axis=1)
            outputs["discrete"] = np.stack([part.argmax(axis=1) for part in parts], axis=1).astype(np.int32)
        return outputs
