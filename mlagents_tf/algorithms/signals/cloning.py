"""Behavioral cloning: supervised steps of the policy towards a demonstration."""

import itertools
import logging
from collections.abc import Iterable, Iterator

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.reductions import mean_over_valid
from mlagents_tf.algorithms.signals.context import BuildContext
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.data.columns import ACTIONS, Columns, take
from mlagents_tf.engine.adam import minimize, require_finite
from mlagents_tf.engine.inputs import Batch, column_placeholders, placeholder
from mlagents_tf.engine.program import Program
from mlagents_tf.engine.schedules import Schedule
from mlagents_tf.networks.distributions import Categorical, one_hot
from mlagents_tf.networks.policy import POLICY

LOSS_TAG = "Losses/Pretraining Loss"
_DEFAULT_EPOCHS = 3  # In every release, whatever the trainer's own num_epoch.

logger = logging.getLogger(__name__)


class Cloning:
    def __init__(self, context: BuildContext, behavior_settings: BehaviorSettings) -> None:
        settings, trainer = behavior_settings.behavioral_cloning, behavior_settings.hyperparameters
        assert settings is not None
        self._context, length = context, context.sequence_length
        self.demonstrations = context.demonstrations.load(
            settings.demo_path, length, needs_actions=True, masks_lost_actions=True
        )
        rows = len(self.demonstrations["masks"])
        self._sequences = rows // length
        self._sequences_per_batch = max(min(settings.batch_size or trainer.batch_size, rows) // length, 1)
        possible = rows // self._sequences_per_batch
        allowed = settings.samples_per_update // self._sequences_per_batch or possible
        self._batches = min(possible, allowed) // length
        if not self._batches:
            logger.warning(
                "behavioral_cloning.samples_per_update is %d, so nothing will be cloned. Raise it to %d, one "
                "mini-batch, or set it to 0.",
                settings.samples_per_update,
                self._sequences_per_batch * length,
            )
        self._epochs = settings.num_epoch or _DEFAULT_EPOCHS
        self.faded_out = False
        """A step has run at a rate of 0, so later calls do nothing."""
        self.last_step = 0
        """Of the previous call."""
        self._fading_steps = settings.steps

        self._rate = Schedule(
            context.session.parameters,
            "cloning_rate",
            trainer.learning_rate * settings.strength,
            0.0,
            settings.steps,
        )
        self._adam = context.adam("cloning", f"{POLICY}/")
        inputs = column_placeholders(
            context.behavior, (*context.policy.input_names, *ACTIONS, "masks", "noise")
        )
        self._program = Program(
            context.session, self._step, {**inputs, "step": placeholder("step")}, context.engine
        )

    def update(self, step: int, rng: np.random.Generator) -> list[Columns]:
        """Every epoch of one round. Returns each mini-batch's statistics."""
        if self.faded_out:
            return [{LOSS_TAG: np.zeros(())}]
        shape = self._sequences_per_batch * self._context.sequence_length, self._context.behavior.continuous
        orders = (rng.permutation(self._sequences) for _ in range(self._epochs))
        return self.train(step, orders, (rng.standard_normal(shape, np.float32) for _ in itertools.count()))

    def train(self, step: int, orders: Iterable[np.ndarray], noises: Iterator[np.ndarray]) -> list[Columns]:
        """An epoch for each order of the sequences, with the next of `noises` [N, A] in each mini-batch."""
        length, size, results = self._context.sequence_length, self._sequences_per_batch, []
        lags = self._context.numerics.clones_as_torch
        rate_step, self.last_step = self.last_step if lags else step, step
        for order in orders:
            for sequences in order[: self._batches * size].reshape(-1, size):
                batch = take(self.demonstrations, (sequences[:, None] * length + np.arange(length)).ravel())
                if self._context.behavior.continuous:
                    batch["noise"] = next(noises)
                batch["step"] = np.array(rate_step, np.float32)
                results.append(require_finite(self._program(batch), "behavioral cloning"))
                self.faded_out = (
                    0 < self._fading_steps <= step if lags else bool(results[-1]["rates/cloning"] <= 0)
                )
        return results

    def _discrete_error(self, policy: Categorical, actions: tf.Tensor) -> tf.Tensor:
        if self._context.numerics.clones_as_torch:
            return -tf.reduce_mean(policy.chosen_log_probs(actions), axis=1)
        if self._context.numerics.branchwise_cloning:
            return -tf.reduce_sum(policy.chosen_log_probs(actions), axis=1)
        # The legacy trainers take one softmax across all the branches, and divide by their total size (D20).
        across_branches = tf.nn.softmax(policy.log_probs)
        return tf.reduce_mean(
            -one_hot(actions, policy.branches) * tf.math.log(across_branches + 1e-7), axis=1
        )

    def _step(self, batch: Batch) -> Batch:
        network, length = self._context.policy, self._context.sequence_length
        rows = tf.shape(batch["masks"])[0]
        all_allowed = tf.ones([rows, sum(self._context.behavior.branches)])
        memory = tf.zeros([rows // length, network.spec.memory_size])
        policy = network({**batch, "action_mask": all_allowed}, memory, length)
        errors = []
        if policy.continuous:
            sample = policy.continuous.sample(batch["noise"])
            is_raw = self._context.numerics.clones_as_torch and not network.spec.squashed
            action = sample if is_raw else network.finish(sample)
            errors.append(tf.reduce_mean(tf.square(action - batch["continuous_action"]), axis=1))
        if policy.discrete:
            errors.append(self._discrete_error(policy.discrete, batch["discrete_action"]))
        mask = batch["masks"] if self._context.numerics.clean_demonstrations else tf.ones([rows])
        loss, rate = mean_over_valid(tf.add_n(errors), mask), self._rate(batch["step"])
        return {"finite": minimize([(self._adam, loss)], rate), LOSS_TAG: loss, "rates/cloning": rate}
