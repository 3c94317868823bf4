"""Writes a `.demo` recording, as Unity's recorder does."""

from pathlib import Path

from mlagents_tf.core.files import write_bytes
from mlagents_tf.envs.unity import messages
from mlagents_tf.envs.unity.brains import write_brain
from mlagents_tf.envs.unity.demos import HEADER_SLOT, Demonstration
from mlagents_tf.envs.unity.messages import Message
from mlagents_tf.envs.unity.sensor_writer import ObservationWriter


def write_demonstration(path: str | Path, demonstration: Demonstration) -> None:
    """Write a file that the official trainers read too, from 0.13 on, cameras being channels last."""
    spec, episodes = demonstration.spec, int(demonstration.done.sum()) + 1
    header = messages.DemoHeader(
        api_version=1,
        name="Recording",
        records=len(demonstration.done),
        episodes=episodes,
        mean_reward=float(demonstration.reward.sum()) / episodes,
    )
    parts = [
        _with_length(header).ljust(HEADER_SLOT, b"\0"),
        _with_length(write_brain("Recording", spec, action_spec=True)),
    ]
    observations = ObservationWriter(spec.sensors).write(demonstration.vector, demonstration.cameras)
    columns = (demonstration.reward, demonstration.done, demonstration.continuous, demonstration.discrete)
    for blobs, reward, done, continuous, discrete in zip(observations, *(each.tolist() for each in columns)):
        record = messages.DemoRecord(
            info={"reward": reward, "done": done, "observations": blobs},
            action={"joined": continuous + discrete, "continuous": continuous, "discrete": discrete},
        )
        parts.append(_with_length(record))
    write_bytes(Path(path), b"".join(parts))


def _with_length(message: Message) -> bytes:
    return messages.varint(message.ByteSize()) + message.SerializeToString()
