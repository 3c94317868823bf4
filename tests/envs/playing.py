"""Plays an environment with simple policies."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from mlagents_tf.core.types import Actions


class Episode(NamedTuple):
    total: float
    length: int
    truncated: bool


def scripted(env, report):
    return env.scripted_actions()


def idle(env, report):
    return {}


def random_policy(seed=0):
    rng = np.random.default_rng(seed)

    def act(env, report):
        actions = {}
        for name, steps in report.steps.items():
            spec, mask = env.specs[name], steps.action_mask[~steps.done]
            scores = np.split(rng.random(mask.shape) * mask, np.cumsum(spec.branches), axis=1)[:-1]
            discrete = np.array([part.argmax(axis=1) for part in scores], np.int32)
            actions[name] = Actions(
                rng.uniform(-1, 1, (len(mask), spec.continuous)).astype(np.float32),
                discrete.reshape(len(spec.branches), len(mask)).T,
            )
        return actions

    return act


def reports(env, policy, steps, report=None):
    """The `steps` reports that follow `report`, or a reset."""
    report = report or env.reset()
    for _ in range(steps):
        env.send(policy(env, report))
        report = env.receive()
        yield report


def episodes(env, policy, steps):
    """The first behavior's finished episodes."""
    rewards, finished = defaultdict(list), []
    for report in reports(env, policy, steps):
        rows = next(iter(report.steps.values()))
        for agent, reward, done, truncated in zip(
            rows.agent_id.tolist(), rows.reward.tolist(), rows.done.tolist(), rows.truncated.tolist()
        ):
            if agent in rewards and rewards[agent] is None:  # The first row of a new episode.
                rewards[agent] = []
                continue
            rewards[agent].append(reward)
            if done:
                finished.append(Episode(sum(rewards[agent]), len(rewards[agent]), truncated))
                rewards[agent] = None
    return finished


def mean_group_return(env, policy, steps):
    """Over the first episode of each of the first team's groups."""
    report = env.reset()
    name, first = next(iter(report.steps.items()))
    totals, members = np.zeros(first.group_id.max() + 1), np.bincount(first.group_id)
    for rows in (later.steps[name] for later in reports(env, policy, steps, report)):
        groups, firsts = np.unique(rows.group_id, return_index=True)
        totals[groups] += rows.group_reward[firsts] * (members[groups] > 0)
        np.subtract.at(members, rows.group_id[rows.done], 1)
        if (members <= 0).all():
            return totals[np.unique(first.group_id)].mean()
    raise AssertionError(f"An episode is longer than {steps} steps.")


def mean_return(env, policy, steps):
    """Over each agent's first episode: counting all that end within `steps` would favour short ones."""
    report = env.reset()
    name = next(iter(report.steps))
    totals = np.zeros(report.steps[name].agent_id.max() + 1)
    playing = np.ones(len(totals), bool)
    for rows in (later.steps[name] for later in reports(env, policy, steps, report)):
        np.add.at(totals, rows.agent_id, rows.reward * playing[rows.agent_id])
        playing[rows.agent_id[rows.done]] = False
        if not playing.any():
            return totals.mean()
    raise AssertionError(f"An episode is longer than {steps} steps.")
