"""Writes a `.demo` recording, as Unity's recorder does."""

from functools import reduce
from pathlib import Path

import numpy as np

from mlagents_tf.core.files import write_bytes
from mlagents_tf.envs.rows import join_steps
from mlagents_tf.envs.tasks.environment import TaskEnvironment
from mlagents_tf.envs.unity.demos.reader import HEADER_SLOT, Demonstration
from mlagents_tf.envs.unity.wire import messages
from mlagents_tf.envs.unity.wire.brains import write_brain
from mlagents_tf.envs.unity.wire.messages import Message
from mlagents_tf.envs.unity.wire.sensor_writer import ObservationWriter

_NAME = "Recording"
"""Of both the recording and the behavior."""


def record_expert(path: str | Path, environment: TaskEnvironment, decisions: int) -> None:
    """Write what the scripted policy of a built-in task does. Only the first agent is recorded."""
    name, spec = next(iter(environment.specs.items()))
    report, seen, answers, recorded = environment.reset(), [], [], 0
    agent = report.steps[name].agent_id[0]
    while recorded < decisions:
        actions, rows = environment.scripted_actions(), report.steps[name]
        is_answered = rows.agent_id[~rows.done] == agent
        seen.append(rows.select(rows.agent_id == agent))
        answers.append([column[is_answered] for column in actions[name]])
        recorded += is_answered.sum()
        environment.send(actions)
        report = environment.receive()
    steps = reduce(join_steps, seen)
    continuous = np.zeros((len(steps.done), spec.continuous), np.float32)
    discrete = np.zeros((len(steps.done), len(spec.branches)), np.int32)
    continuous[~steps.done], discrete[~steps.done] = map(np.concatenate, zip(*answers))
    write_demonstration(
        path, Demonstration(spec, steps.observations, continuous, discrete, steps.reward, steps.done)
    )


def write_demonstration(path: str | Path, demonstration: Demonstration) -> None:
    """Write a file that the official trainers read too, from 0.13 on, cameras being channels last.

    Each action is stored in the record after the one that it answers, so the last record's is left out.
    """
    spec, episodes = demonstration.spec, int(demonstration.done.sum()) + 1
    header = messages.DemoHeader(
        api_version=1,
        name=_NAME,
        records=len(demonstration.done),
        episodes=episodes,
        mean_reward=float(demonstration.reward.sum()) / episodes,
    )
    parts = [
        _with_length(header).ljust(HEADER_SLOT, b"\0"),
        _with_length(write_brain(_NAME, spec, action_spec=True)),
    ]
    observations = ObservationWriter(spec.sensors).write(demonstration.observations)
    actions = [demonstration.continuous, demonstration.discrete]
    if not demonstration.late_actions:
        actions = [np.concatenate([np.zeros_like(column[:1]), column[:-1]]) for column in actions]
    columns = (demonstration.reward, demonstration.done, *actions)
    for blobs, reward, done, continuous, discrete in zip(observations, *(each.tolist() for each in columns)):
        record = messages.DemoRecord(
            info={"reward": reward, "done": done, "observations": blobs},
            action={"joined": continuous + discrete, "continuous": continuous, "discrete": discrete},
        )
        parts.append(_with_length(record))
    write_bytes(Path(path), b"".join(parts) + header.SerializeToString())  # Unity ends with this stray copy.


def _with_length(message: Message) -> bytes:
    return messages.varint(message.ByteSize()) + message.SerializeToString()
