"""Tiny trainers, and a scene of random episodes to feed them."""

from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from mlagents_tf.algorithms.registry import trainer_class
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.formats.checkpoint import checkpoint_names
from tests.data.reports import RUNNING, TERMINATED, report

SENSORS = (SensorSpec((3,)),)
CONTINUOUS = BehaviorSpec(SENSORS, continuous=3)
DISCRETE = BehaviorSpec(SENSORS, branches=(3, 2))
HYBRID = BehaviorSpec(SENSORS, continuous=2, branches=(3, 2))
GAMMA, ALPHA = 0.9, 0.5


def make_settings(kind, *, memory=None, network=None, hyperparameters=None, switch_on=(), **others):
    """Under the numerics of 0.15 unless told otherwise, with the corrections `switch_on`."""
    own = {"init_entcoef": ALPHA} if kind == "sac" else {}
    section = {
        "trainer_type": kind,
        "numerics": "0.15",
        "corrections": dict.fromkeys(switch_on, True),
        "hyperparameters": {"batch_size": 8, "buffer_size": 1000, **own, **(hyperparameters or {})},
        "network_settings": {"hidden_units": 5, "num_layers": 1, **(network or {})},
        "reward_signals": {"extrinsic": {"gamma": GAMMA}},
        **others,
    }
    if memory is not None:
        section["network_settings"]["memory"] = {"sequence_length": 4, "memory_size": 6, **memory}
    return config_from_mapping({"behaviors": {"Test": section}}).for_behavior("Test")


def built(kind, behavior=CONTINUOUS, *, engine="feed", seed=0, **settings):
    return closing(
        trainer_class(kind)(behavior, make_settings(kind, **settings), seed, engine, allow_gpu=False)
    )


def variables(trainer):
    """By their names in a checkpoint."""
    values = trainer.session.read()
    return {name: values[path] for name, path in _paths(trainer).items()}


def _paths(trainer):
    names = checkpoint_names(trainer.actor.spec, trainer.session.parameters.places)
    return {name: path for path, name in names.items()}


def weights_of(trainer):
    trained, values = trainer.session.parameters.weights(""), variables(trainer)
    return {name: values[name] for name, path in _paths(trainer).items() if path in trained}


def write(trainer, values):
    paths = _paths(trainer)
    trainer.session.write({paths[name]: value for name, value in values.items() if name in paths})


def changed(before, after):
    return {name for name in before if not np.array_equal(before[name], after[name])}


def scramble(trainer, seed=0):
    """Weights large enough for every input to matter, with SAC's target treated as in a new run."""
    rng, weights = np.random.default_rng(seed), weights_of(trainer)
    weights.pop("log_ent_coef", None)
    scales = {name: 0.2 if name.startswith(("policy/mu", "policy/log_std")) else 0.7 for name in weights}
    write(trainer, {name: rng.normal(0, scales[name], each.shape) for name, each in weights.items()})
    if trainer.numerics.copy_target_at_start:
        trainer.optimizer.follow_loaded(list(trainer.session.parameters.weights("value/")))


def make_constant(trainer, values):
    """Zero every weight but those of `values`, so that each network puts out its last bias."""
    weights = weights_of(trainer)
    weights.pop("log_ent_coef", None)
    write(trainer, {name: np.zeros(weight.shape) for name, weight in weights.items()} | values)


@dataclass
class Episode:
    observations: np.ndarray
    """[T + 1, V]."""
    action_masks: np.ndarray
    """[T + 1, S]."""
    rewards: np.ndarray
    """[T], each unlike any other."""
    decisions: list = field(default_factory=list)

    def decided(self, name):
        return np.array([decision[name] for decision in self.decisions])


def _episode(behavior, length, rng):
    masks = np.ones((length + 1, sum(behavior.branches)), np.float32)
    masks[:, :1] = rng.random((length + 1, 1)) < 0.7
    observations = rng.standard_normal((length + 1, behavior.vector_size), np.float32)
    return Episode(observations, masks, rng.standard_normal(length, np.float32))


def _reports(agent, episodes, ending):
    """For each step of the scene, the agent's rows and the episode that it is to act in."""
    ended = []
    for episode in episodes:
        *running, last = zip(episode.observations, [0, *episode.rewards], episode.action_masks)
        for seen, reward, mask in running:
            yield [*ended, (agent, seen, reward, RUNNING, mask)], episode
            ended = []
        ended = [(agent, last[0], last[1], ending, last[2])]
    yield ended, None


def play(trainer, lengths, *, agents=1, ending=TERMINATED, after_each_step=None):
    """Every agent plays episodes of these lengths, each starting at another. Returns all the episodes."""
    rng, rollout = np.random.default_rng(0), trainer.make_rollout()
    plans = [[_episode(trainer.behavior, n, rng) for n in np.roll(lengths, -a)] for a in range(agents)]
    for moment in zip(*(_reports(agent, plan, ending) for agent, plan in enumerate(plans))):
        if finished := rollout.observe(report([row for rows, _ in moment for row in rows])):
            trainer.step += int(finished.lengths.sum())
            trainer.process(finished)
        if after_each_step:
            after_each_step(rollout.unfinished_steps)
        if rollout.waiting:
            decisions = trainer.actor.act(rollout.waiting | trainer.actor.draw_noise(agents, rng))
            rollout.record(decisions)
            for agent, (_, episode) in enumerate(moment):
                episode.decisions.append({name: column[agent] for name, column in decisions.items()})
    return [episode for plan in plans for episode in plan]


def stored(trainer):
    """Every row of the buffer."""
    steps = trainer.buffer.steps
    return trainer.buffer.read_all(np.arange(steps.start, steps.end))


def mini_batch(trainer, sequences):
    """The buffer's given sequences, with every column and with noise."""
    buffer = trainer.buffer
    starts = buffer.sequence_starts(np.array(sequences))
    batch = buffer.batch(starts, stored(trainer), trainer.optimizer.sequences.burn_in)
    shape = len(batch["masks"]), trainer.behavior.continuous
    return batch | {"noise": np.random.default_rng(1).standard_normal(shape, np.float32)}


def intercept_updates(trainer):
    """In place of updating, add each mini-batch to the list that is returned."""
    batches = []

    def update_each(batch, _, count):
        parts = {name: np.split(column, count) for name, column in batch.items()}
        batches.extend({name: parts[name][index] for name in parts} for index in range(count))
        return [{}] * count

    trainer.optimizer.update_each = update_each
    return batches
