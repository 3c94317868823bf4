"""Damaged input gives a consistent result or one of our own errors, and never anything else."""

import random
from collections import Counter

import numpy as np
import pytest
from google.protobuf.message import DecodeError

from mlagents_tf.core.errors import BadDataError, InputError
from mlagents_tf.core.types import Sampler, Statistic
from mlagents_tf.envs.unity.demos.reader import read_demonstrations
from mlagents_tf.envs.unity.wire import side_channels
from mlagents_tf.envs.unity.wire.codec import BehaviorCodec, Entries
from mlagents_tf.envs.unity.wire.messages import AgentInfo, Brain
from mlagents_tf.envs.unity.wire.versions import parse_protocol
from tests.envs.unity import wire

ROUNDS = 1500
IMAGE = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
BRAIN = wire.brain("A", 1, [2, 2])
AGENT = wire.agent(
    4,
    wire.float_observation([1, 2], (8, "v")),
    wire.float_observation(np.ones((1, 2, 2)), (6, wire.packed([1, 2, 2]))),
    wire.png_observation(
        [2, 3, 2], wire.png(IMAGE) + wire.png(IMAGE, "RGBA"), (5, wire.packed([0, 0, 0, 1, -1, -1]))
    ),
    reward=1.0,
    extra=[(11, wire.packed([0, 1, 0, 0]))],
)


def damaged(data):
    rng = random.Random(len(data))
    for _ in range(ROUNDS):
        copy = bytearray(data)
        for _ in range(rng.choice([1, 1, 2, 5])):
            at, byte = rng.randrange(len(copy)), rng.choice([0, 1, 2, 127, 128, 255, rng.randrange(256)])
            copy[at : at + rng.choice([1, 1, 1, 1, 0, 3])] = [byte]
        yield bytes(copy[: rng.randrange(len(copy))] if rng.random() < 0.05 else copy)


def assert_some_pass_and_some_are_refused(attempt, data, errors):
    outcomes = Counter()
    for each in damaged(data):
        try:
            attempt(each)
            outcomes["passed"] += 1
        except errors:
            outcomes["refused"] += 1
    assert min(outcomes["passed"], outcomes["refused"]) > ROUNDS // 100


def assert_fits(columns, spec, rows):
    assert [each.shape for each in columns.observations] == [(rows, *each.shape) for each in spec.sensors]


@pytest.mark.parametrize("victim", ["brain", "first agent", "later agent"])
def test_wire_messages(victim):
    def attempt(data):
        brain = Brain.FromString(data if victim == "brain" else BRAIN)
        first = AgentInfo.FromString(data if victim == "first agent" else AGENT)
        later = AgentInfo.FromString(data) if victim == "later agent" else first
        codec = BehaviorCodec(
            "A", brain, first, parse_protocol("1.5.0"), channels_first=False, declared_order=False
        )
        steps, (recipients,) = codec.decode([Entries(0, [first, later])])
        assert_fits(steps, codec.spec, 2)
        assert steps.action_mask.shape == (2, sum(codec.spec.branches))
        assert len(wire.find(codec.encode(None, recipients), 1, 2, 1)) == (~steps.done).sum()

    errors = DecodeError, BadDataError, InputError
    assert_some_pass_and_some_are_refused(attempt, BRAIN if victim == "brain" else AGENT, errors)


@pytest.mark.parametrize("name", ["API-13", "0.15.0", "1.5.0"])
def test_side_channels(name):
    protocol = parse_protocol(name)
    parameters = {"größe": Sampler("constant", (1.0,))}
    if protocol.has_samplers:
        parameters |= {"b": Sampler("multirangeuniform", (1, 2, 3, 4), 5), "c": Sampler("gaussian", (0, 1))}
    statistics = () if protocol.is_legacy else (Statistic("x", 2.0, "histogram"),)
    data = side_channels.write_parameters(protocol, parameters)
    data += side_channels.write_statistics(protocol, statistics)

    def attempt(data):
        return side_channels.read_parameters(protocol, data), side_channels.read_statistics(protocol, data)

    assert attempt(data) == (parameters, list(statistics))
    assert_some_pass_and_some_are_refused(attempt, data, ValueError)


@pytest.mark.parametrize("old", [False, True])
def test_demonstrations(tmp_path, caplog, old):
    caplog.set_level("ERROR")
    brain = BRAIN + wire.message((4, wire.message((1, 3), (2, 2))))
    action = wire.floats([0.5, 1, 0])
    record = wire.message((1, AGENT), (2, wire.message((1, action))))
    if old:
        record = wire.message((1, wire.floats([1, 2])), (2, wire.png(IMAGE)), (4, action))

    def attempt(data):
        (tmp_path / "a.demo").unlink(missing_ok=True)  # Overwriting a file would wait for the disk.
        (tmp_path / "a.demo").write_bytes(data)
        (demo,) = read_demonstrations(tmp_path / "a.demo")
        assert_fits(demo, demo.spec, len(demo.done))
        assert ((demo.discrete >= 0) & (demo.discrete < demo.spec.branches)).all()

    assert_some_pass_and_some_are_refused(attempt, wire.demo_file(brain, [record, record]), InputError)
