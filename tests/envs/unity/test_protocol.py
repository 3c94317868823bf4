"""The trainer's side of each era's protocol, against a scripted editor on a real socket."""

import io
import struct
import sys
from uuid import UUID

import grpc
import numpy as np
import pytest

from mlagents_tf.config.schema import EngineSettings
from mlagents_tf.core.errors import BadDataError, EditorStoppedError, InputError, PlayerError
from mlagents_tf.core.types import Actions, Sampler, Statistic
from mlagents_tf.envs.base import PlayerInfo
from mlagents_tf.envs.unity.transport import http2, server
from mlagents_tf.envs.unity.wire.codec import BehaviorCodec, Entries
from mlagents_tf.envs.unity.wire.messages import AgentInfo, Brain
from mlagents_tf.envs.unity.wire.versions import parse_protocol
from tests.envs.unity import wire
from tests.envs.unity.wire import agent, brain, find, float_observation, floats, packed, step

ENGINE = bytes.fromhex("2c3451e97e4fea11b238784f4387d1f7")
PROPERTIES = UUID("60ccf7d0-4f7e-11ea-b238-784f4387d1f7").bytes_le
PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400").bytes_le
STATISTICS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520").bytes_le
FIRST = step({"A": [agent(0)]}, [brain("A", 1, old=True)])
NEXT = step({"A": [agent(0)]})


def record(channel, layout, *values):
    return channel + struct.pack(f"<i{layout}", struct.calcsize(f"<{layout}"), *values)


def continuous(*rows):
    return Actions(np.array(rows, np.float32).reshape(len(rows), 1), np.zeros((len(rows), 0), np.int32))


def test_the_welcome_suits_a_verified_package(editor):
    environment, player = editor(FIRST, protocol="1.0.0", package="1.0.8", num_areas=3)
    environment.reset()

    (welcome,) = find(player.reply(0), 3, 2)
    assert [find(welcome, number) for number in (1, 2, 3, 5)] == [[7], [b"1.0.0"], [b"0.20.0"], [3]]
    assert [find(welcome, 4, number) for number in range(1, 8)] == [[1], [1], [1], [1], [], [1], [1]]
    assert find(player.reply(1), 3, 1, 4) == [1]
    assert environment.player == PlayerInfo("1.0.0", "1.0.8")


@pytest.mark.skipif(len(server._loopbacks()) < 2, reason="no IPv6 here")
def test_a_player_may_dial_ipv6(editor):
    assert list(editor(FIRST, host="[::1]")[0].reset().steps) == ["A"]


@pytest.mark.parametrize(
    ("protocol", "engine", "properties"),
    [
        ("API-13", b"\2\0\0\0", b"\1\0\0\0"),
        ("API-14", b"\2\0\0\0", b"\1\0\0\0"),
        ("0.15.0", ENGINE, PROPERTIES),
    ],
)
def test_old_players_get_one_engine_record_and_float_properties(editor, protocol, engine, properties):
    environment, player = editor(FIRST, protocol=protocol)
    environment.set_parameters({"g": Sampler("uniform", (2.5, 2.5))})
    environment.reset()

    expected = record(engine, "iiifi", 84, 84, 5, 20, -1) + record(properties, "i1sf", 1, b"g", 2.5)
    assert wire.side_channel(player.reply(1)) == expected
    assert environment.player.counts_scene_steps == (protocol == "API-13")


def test_new_players_get_tagged_engine_records_and_samplers_once(editor):
    environment, player = editor(FIRST, NEXT)
    environment.reset()
    environment.set_parameters(
        {
            "c": Sampler("constant", (1.5,)),
            "u": Sampler("uniform", (1, 2), 4),
            "g": Sampler("gaussian", (0, 3), 5),
            "m": Sampler("multirangeuniform", (1, 2, 7, 8), 6),
        }
    )
    environment.send({})
    environment.receive()
    environment.send({})

    settings = [("iii", 0, 84, 84), ("ii", 1, 5), ("if", 2, 20), ("ii", 3, -1), ("ii", 4, 60)]
    assert wire.side_channel(player.reply(1)) == b"".join(record(ENGINE, *each) for each in settings)
    assert wire.side_channel(player.reply(2)) == (
        record(PARAMETERS, "i1sif", 1, b"c", 0, 1.5)
        + record(PARAMETERS, "i1siiiff", 1, b"u", 1, 4, 0, 1, 2)
        + record(PARAMETERS, "i1siiiff", 1, b"g", 1, 5, 1, 0, 3)
        + record(PARAMETERS, "i1siiiiffff", 1, b"m", 1, 6, 2, 4, 1, 2, 7, 8)
    )
    assert wire.side_channel(player.reply(3)) == b""


def test_a_player_that_cannot_sample_gets_a_new_draw_with_each_reset(editor):
    environment, player = editor(FIRST, NEXT, protocol="1.0.0")
    environment.set_parameters({"u": Sampler("uniform", (1, 2))})
    environment.reset()
    environment.reset()

    draws = [struct.unpack("<if", wire.side_channel(player.reply(index))[-8:]) for index in (1, 2)]
    assert all(kind == 0 and 1 <= value <= 2 for kind, value in draws)
    assert draws[0] != draws[1]
    assert find(player.reply(2), 3, 1, 4) == [1]


def test_entries_become_columns(editor):
    entries = [
        agent(-5, reward=1.0, done=True, extra=[(11, packed([1, 1]))]),
        agent(3, reward=0.5, done=True, limit=True, extra=[(14, 1), (15, 2.0)]),
        agent(3, extra=[(11, packed([0, 1, 0]))]),
        agent(0, limit=True, extra=[(11, 1), (11, 0), (11, 0)]),
    ]
    environment, _ = editor(step({"A?team=1": entries, "Undescribed": []}, [brain("A?team=1", 0, [3])]))

    ((name, steps),) = environment.reset().steps.items()

    assert name == "A?team=1"
    assert steps.agent_id.tolist() == [2**32 - 5, 3, 3, 0]
    assert steps.reward.tolist() == [1, 0.5, 0, 0]
    assert (steps.group_id.tolist(), steps.group_reward.tolist()) == ([0, 1, 0, 0], [0, 2, 0, 0])
    assert steps.terminated.tolist() == [True, False, False, False]
    assert steps.truncated.tolist() == [False, True, False, False]
    assert steps.action_mask.tolist() == [[1, 1, 1], [1, 1, 1], [1, 0, 1], [0, 1, 1]]


@pytest.mark.parametrize(
    ("protocol", "expected"), [("API-14", [0, 0.25]), ("0.15.0", [0, 0.25]), ("1.0.0", [0.25])]
)
def test_finished_agents_get_an_action_only_before_1_0(editor, protocol, expected):
    first = step({"A": [agent(1, done=True), agent(2)]}, [brain("A", 1, old=True)])
    environment, player = editor(first, protocol=protocol)
    environment.reset()
    environment.send({"A": continuous(0.25)})

    assert wire.actions(player.reply(2)) == {"A": [wire.message((1, floats([each]))) for each in expected]}


def test_under_api_13_an_ending_is_also_the_next_first_decision(editor):
    first = step({"A": [agent(1, reward=3.0, done=True), agent(2)]}, [brain("A", 1, old=True)])
    environment, player = editor(first, protocol="API-13")
    steps = environment.reset().steps["A"]
    environment.send({"A": continuous(0.25, 0.5)})

    assert (steps.agent_id.tolist(), steps.done.tolist()) == ([1, 1, 2], [True, False, False])
    assert steps.reward.tolist() == [3, 0, 0]
    assert [find(each, 1) for each in wire.actions(player.reply(2))["A"]] == [
        [floats([0.25])],
        [floats([0.5])],
    ]


@pytest.mark.parametrize("size", [2, 128, 129, 20000])
def test_hybrid_actions_fill_all_three_fields(editor, size):
    environment, player = editor(step({"A": [agent(0), agent(1)]}, [brain("A", 2, [size, 3])]))
    environment.reset()
    sent = Actions(np.array([[0.5, -1], [0, 1]], np.float32), np.array([[size - 1, 0], [1, 2]], np.int32))
    environment.send({"A": sent})

    received = wire.actions(player.reply(2))["A"]
    assert len(received) == 2
    for action, values, choices in zip(received, sent.continuous, sent.discrete):
        assert find(action, 1) == [floats([*values, *choices])]
        assert find(action, 6) == [floats(values)]
        stream = io.BytesIO(find(action, 7)[0])
        assert [wire.read_varint(stream), wire.read_varint(stream), stream.read()] == [*choices, b""]


def test_a_behavior_that_is_left_out_gets_zeros_and_endings_alone_get_a_step(editor):
    environment, player = editor(FIRST, step({"A": [agent(0, done=True)]}), protocol="1.0.0")
    environment.reset()
    environment.send({})
    environment.receive()
    environment.send({"A": continuous()})

    assert wire.actions(player.reply(2)) == {"A": [wire.message((1, floats([0])))]}
    assert (find(player.reply(3), 1, 1), find(player.reply(3), 3, 1)) == ([200], [b""])


def test_statistics_arrive_and_other_channels_are_skipped(editor, caplog):
    data = record(bytes(16), "3s", b"abc") + record(STATISTICS, "i2sfi", 2, b"hp", 1.5, 2)
    environment, _ = editor(step({}, side_channel=data), step({"A": []}, side_channel=data[:-1]))

    assert environment.reset().statistics == (Statistic("hp", 1.5, "sum"),)
    environment.send({})
    assert environment.receive().statistics == ()
    assert "cut short" in caplog.text


def test_a_message_past_grpcs_default_limit_arrives(editor, monkeypatch):
    if sys.platform == "win32":  # Wine cuts a send of megabytes short, and grpcio's client then aborts.
        monkeypatch.setattr(http2, "WINDOW", 2**17)
    camera = np.random.default_rng(0).random((84, 84, 3), np.float32)
    environment, _ = editor(
        step({"A": [agent(i, float_observation(camera)) for i in range(60)]}, [brain("A", 1)])
    )

    assert (environment.reset().steps["A"].cameras[0] == np.stack([camera] * 60)).all()


def test_a_message_past_our_limit_is_an_error_that_names_it(editor, monkeypatch):
    monkeypatch.setattr(server, "MAX_MESSAGE_BYTES", 1000)
    environment, _ = editor(step({"A": [agent(0, float_observation(np.zeros(300)))]}, [brain("A", 1)]))

    with pytest.raises(PlayerError, match="limit of 512 MiB"):
        environment.reset()


@pytest.mark.parametrize(("package", "shape"), [("2.3.0-exp.3", (2, 3, 4)), ("3.0.0-exp.1", (3, 4, 2))])
def test_the_package_decides_a_layout_that_nothing_else_tells(editor, package, shape):
    first = step({"A": [agent(0, float_observation(np.zeros((2, 3, 4))))]}, [brain("A", 1)])
    environment, _ = editor(first, package=package)
    environment.reset()

    assert environment.specs["A"].cameras == (shape,)


def test_buffer_sensors_and_goals_are_told_by_their_properties_and_type(editor):
    bullets = np.arange(20.0).reshape(5, 4)
    sensors = float_observation(bullets, (6, packed([4, 1]))), float_observation([1, 0], (7, 1))
    environment, _ = editor(step({"A": [agent(0, *sensors)]}, [brain("A", 1)]))

    entities, goal = environment.reset().steps["A"].observations

    kinds = [(each.kind, each.is_goal) for each in environment.specs["A"].sensors]
    assert kinds == [("entities", False), ("vector", True)]
    assert (entities.tolist(), goal.tolist()) == ([bullets.tolist()], [[1, 0]])


@pytest.mark.parametrize(
    ("shape", "properties", "observation_type", "kind"),
    [
        ([3], [], 0, "vector"),
        ([3], [0], 2, "vector"),
        ([3], [1], 3, "vector"),
        ([3], [2], 0, "vector"),
        ([4, 5, 3], [0, 0, 0], 0, "image"),
        ([4, 5, 3], [2, 2, 1], 1, "image"),
        ([4, 5, 3], [1, 1, 1], 0, "image"),
    ],
)
def test_a_vector_or_an_image_is_taken_with_any_properties(editor, shape, properties, observation_type, kind):
    sensor = float_observation(np.zeros(shape), (6, packed(properties)), (7, observation_type))
    environment, _ = editor(step({"A": [agent(0, sensor)]}, [brain("A", 1)]))
    environment.reset()

    (spec,) = environment.specs["A"].sensors
    assert (spec.kind, spec.shape, spec.is_goal) == (kind, tuple(shape), observation_type == 1)


def test_any_other_matrix_is_refused_by_name(editor):
    entities = float_observation(np.zeros((5, 4)), (6, packed([1, 1])), (8, "Bullets"))
    environment, player = editor(step({"A": [agent(0, entities)]}, [brain("A", 1)]))

    with pytest.raises(InputError, match=r"Behavior A: sensor 0 \(Bullets\) has shape .* not a BufferSensor"):
        environment.reset()
    environment.close()
    assert player.reply(2) == wire.GOODBYE


@pytest.mark.parametrize(
    ("observations", "problem"),
    [
        ([float_observation([1, 2, 3])], r"sensor 0: its shape changed from \(2,\) to \(3,\)"),
        ([float_observation([1, 2])] * 2, "sensors: their number changed from 1 to 2"),
    ],
)
def test_a_changed_observation_names_behavior_agent_and_sensor(editor, observations, problem):
    environment, _ = editor(FIRST, step({"A": [agent(0), agent(9, *observations)]}))
    environment.reset()
    environment.send({})

    with pytest.raises(BadDataError, match=f"Behavior A, agent 9, {problem}"):
        environment.receive()


@pytest.mark.parametrize("protocol", ["API-12", "0.16.0", "2.0.0", "1.x", ""])
def test_an_unknown_protocol_is_named_and_turned_away(editor, protocol):
    environment, player = editor(protocol=protocol)

    with pytest.raises(PlayerError, match=f"unknown protocol '{protocol}'"):
        environment.reset()
    environment.close()
    assert player.reply(1) == wire.GOODBYE


@pytest.mark.parametrize(
    ("first", "problem"),
    [
        (b"\xff\xff\xff", "not of the ML-Agents protocol"),
        (step({"A": [agent(0)]}), "never described"),
        (step({"A": [agent(0)]}, [brain("A", 0, [3, 0])]), "each branch needs a choice"),
    ],
)
def test_nonsense_gets_a_message(editor, first, problem):
    with pytest.raises((PlayerError, BadDataError), match=problem):
        editor(first)[0].reset()


def test_leaving_play_mode_is_answered_and_reported(editor):
    environment, player = editor(FIRST)
    environment.reset()
    environment.send({})

    with pytest.raises(EditorStoppedError, match="left Play mode"):
        environment.receive()
    assert player.reply(3) == wire.GOODBYE


def test_an_editor_that_vanishes_during_its_call_is_noticed(editor):
    environment, player = editor(FIRST)
    environment.reset()
    player.channel.close()
    with pytest.raises(grpc.RpcError):
        player.reply(2)
    environment._pool._drain(0.3)  # Stands for the time that the trainer takes to act.
    environment.send({})

    with pytest.raises(PlayerError, match="broke off") as failure:
        environment.receive()
    assert failure.type is not EditorStoppedError  # That is an ordinary end.


def test_an_editor_that_never_plays_times_out(editor_port, launch):
    with pytest.raises(PlayerError, match=f"port {editor_port} .*--timeout-wait.*Press Play"):
        launch(None, timeout_wait=0.1).reset()


def test_a_busy_port_is_refused_and_is_free_again_at_once_after_close(editor, editor_port, launch):
    environment, _ = editor(FIRST)
    environment.reset()

    with pytest.raises(PlayerError, match=f"Port {editor_port} is already in use"):
        launch(None)
    environment.close()
    assert launch(None).specs == {}


def test_groups_of_different_players_get_different_ids():
    infos = [AgentInfo.FromString(agent(number, extra=[(14, number)])) for number in (0, 1)]
    described = Brain.FromString(brain("A", 1))
    codec = BehaviorCodec(
        "A", described, infos[0], parse_protocol("1.5.0"), channels_first=False, declared_order=False
    )

    steps, _ = codec.decode([Entries(0, infos), Entries(1, infos)])

    assert steps.group_id.tolist() == [0, 1, 0, 2**32 + 1]


def test_a_negative_time_scale_is_sent_as_it_is(editor):
    script = step({"A": [agent(1)]}, [brain("A", 1)])
    environment, player = editor(script, engine=EngineSettings(time_scale=-1))

    environment.reset()

    assert struct.pack("<if", 2, -1) in wire.side_channel(player.reply(1))
