"""Reports and trajectories whose numbers say where they came from."""

import numpy as np

from mlagents_tf.core.types import Steps
from mlagents_tf.data.trajectories import Trajectories

RUNNING, TERMINATED, TRUNCATED = range(3)


def report(rows):
    """From (agent id, observation, reward, status) or the same with an action mask. There may be no row."""
    ids, vectors, rewards, statuses, *masks = zip(*rows) if rows else [()] * 4
    count, statuses = len(rows), np.array(statuses, int)
    return Steps(
        np.array(ids, np.int64),
        (np.array(vectors, np.float32).reshape(count, -1 if count else 1),),
        np.array(rewards, np.float32),
        statuses == TERMINATED,
        statuses == TRUNCATED,
        np.array(masks[0], np.float32) if masks else np.zeros((count, 0), np.float32),
    )


def trajectories(*observations, **columns):
    """One for each list of numbers: those that were acted on, then the final one."""
    lengths = np.array([len(each) - 1 for each in observations])
    acted_on = np.concatenate([each[:-1] for each in observations]).astype(np.float32)
    running = np.zeros(len(lengths), bool)
    return Trajectories(
        {"obs_0": acted_on[:, None], "environment_rewards": -acted_on, **columns},
        lengths,
        {"obs_0": np.array([each[-1:] for each in observations], np.float32)},
        np.arange(len(lengths)),
        running,
        running,
        lengths,
        np.zeros(len(lengths)),
    )
