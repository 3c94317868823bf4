"""The protocol's messages, built from one table in a private pool, so `mlagents_envs` can be imported too.

Only the fields that we read or write are listed; protobuf skips the rest. Maps are spelled as the lists of
entries that they are on the wire, and enums as int32.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message = Any
"""An instance of a class below. They are made at import, so a type checker cannot see their fields."""

METHOD = "/communicator_objects.UnityToExternalProto/Exchange"
MAX_MESSAGE_BYTES = 512 * 2**20
CARRY_ON, CLOSING = 200, 400
RESET, QUIT = 1, 2
UNCOMPRESSED, PNG = 0, 1
DISCRETE, CONTINUOUS = 0, 1
GOAL_SIGNAL = 1

_TABLE = {
    "Envelope": {1: "Header header", 2: "Output output", 3: "Input input"},
    "Header": {1: "int32 status"},
    "Output": {1: "StepOutput step", 2: "Hello hello"},
    "Input": {1: "StepInput step", 2: "Welcome welcome"},
    "Hello": {
        1: "string name",
        2: "string communication_version",
        5: "Brain[] brains",
        7: "string package_version",
        8: "Capabilities capabilities",
    },
    "Welcome": {
        1: "int32 seed",
        2: "string communication_version",
        3: "string package_version",
        4: "Capabilities capabilities",
        5: "int32 num_areas",
    },
    "Capabilities": {
        1: "bool base",
        2: "bool concatenated_png",
        3: "bool channel_mapping",
        4: "bool hybrid_actions",
        6: "bool variable_length_observation",
        7: "bool multi_agent_groups",
    },
    "Brain": {
        3: "int32[] action_size",
        4: "Resolution[] cameras",  # Only in demonstrations up to 0.10.
        6: "int32 action_space",
        7: "string name",
        8: "bool is_training",
        9: "ActionSpec action_spec",
    },
    "Resolution": {1: "int32 width", 2: "int32 height", 3: "bool gray"},
    "ActionSpec": {1: "int32 continuous", 2: "int32 discrete", 3: "int32[] branches"},
    "StepOutput": {2: "AgentsEntry[] behaviors", 3: "bytes side_channel"},
    "AgentsEntry": {1: "string name", 2: "AgentList agents"},
    "AgentList": {1: "AgentInfo[] items"},
    "AgentInfo": {
        7: "float reward",
        8: "bool done",
        9: "bool max_step_reached",
        10: "int32 id",
        11: "bool[] forbidden",
        13: "bytes[] observations",  # Each is an Observation, left serialised so it can be read in bulk.
        14: "int32 group_id",
        15: "float group_reward",
    },
    "Observation": {
        1: "int32[] shape",
        2: "int32 compression",
        3: "bytes png",
        4: "Floats floats",
        5: "int32[] channel_mapping",
        6: "int32[] dimension_properties",
        7: "int32 observation_type",
        8: "string name",
    },
    "Floats": {1: "float[] items"},
    "StepInput": {1: "ActionsEntry[] behaviors", 4: "int32 command", 5: "bytes side_channel"},
    "ActionsEntry": {1: "string name", 2: "ActionList actions"},
    "ActionList": {1: "Action[] items"},
    "Action": {1: "float[] joined", 6: "float[] continuous", 7: "int32[] discrete"},
    "DemoHeader": {
        1: "int32 api_version",
        2: "string name",
        3: "int32 records",
        4: "int32 episodes",
        5: "float mean_reward",
    },
    "DemoRecord": {1: "AgentInfo info", 2: "Action action"},
    # Up to 0.11 a record was an AgentInfo with these extra fields, and held the previous step's action.
    "OldDemoRecord": {1: "float[] vector", 2: "bytes[] pngs", 4: "float[] previous_action"},
    "OldDemoMarker": {4: "float[] previous_action"},
}


def _build_pool() -> descriptor_pool.DescriptorPool:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="unity.proto", package="unity", syntax="proto3")
    for message_name, fields in _TABLE.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in fields.items():
            kind, name = declaration.split()
            label = kinds.LABEL_REPEATED if kind.endswith("[]") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            kind = kind.removesuffix("[]")
            if kind in _TABLE:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".unity.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _build_pool()


def _message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"unity.{name}"))


Envelope = _message_class("Envelope")
Brain = _message_class("Brain")
AgentInfo = _message_class("AgentInfo")
Observation = _message_class("Observation")
Action = _message_class("Action")
DemoHeader = _message_class("DemoHeader")
DemoRecord = _message_class("DemoRecord")
OldDemoRecord = _message_class("OldDemoRecord")
OldDemoMarker = _message_class("OldDemoMarker")

GOODBYE: bytes = Envelope(header={"status": CLOSING}).SerializeToString()


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def field_head(number: int, length: int) -> bytes:
    """The tag and length that precede `length` bytes of a message, string or packed list."""
    return varint(number << 3 | 2) + varint(length)


def delimited(number: int, payload: bytes) -> bytes:
    return field_head(number, len(payload)) + payload


def floats_head(count: int) -> bytes:
    """What precedes `count` packed values in an Observation."""
    inner = field_head(1, 4 * count) if count else b""
    return field_head(4, len(inner) + 4 * count) + inner
