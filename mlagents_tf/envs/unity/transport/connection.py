"""The conversation with one player, from its hello to its end."""

import time
from typing import NamedTuple

from google.protobuf.message import DecodeError

from mlagents_tf.config.schema import EngineSettings
from mlagents_tf.core.errors import PlayerError
from mlagents_tf.envs.unity.transport.server import Call, Server
from mlagents_tf.envs.unity.wire.codec import reset_reply, step_reply
from mlagents_tf.envs.unity.wire.messages import CARRY_ON, GOODBYE, Envelope, Message
from mlagents_tf.envs.unity.wire.parameters import Parameters
from mlagents_tf.envs.unity.wire.side_channels import write_engine
from mlagents_tf.envs.unity.wire.versions import KNOWN, Protocol, parse_protocol

_CAPABILITIES = {
    "base": True,
    "concatenated_png": True,
    "channel_mapping": True,
    "hybrid_actions": True,
    "variable_length_observation": True,
    "multi_agent_groups": True,
}
_RELEASE = "0.20.0"
"""The trainer release that we claim. Unity's verified 1.0 packages refuse or warn about later ones."""


class Setup(NamedTuple):
    """What every player is told at its start."""

    seed: int
    num_areas: int
    engine: EngineSettings
    parameters: Parameters


class Peer(NamedTuple):
    protocol: Protocol
    unity_package: str | None


class Connection:
    """Answers the handshake as calls arrive, then holds each call until it is told what to answer."""

    def __init__(self, server: Server, number: int, setup: Setup) -> None:
        self.server = server
        self.number = number
        """The upper half of its agents' ids."""
        self.output: Message | None = None
        """The observations that wait for an answer."""
        self.has_connected = False
        self.has_quit = False
        self._setup = setup
        self._peer: Peer | None = None
        self._running = False
        self._held: Call | None = None
        self._unsent: dict[str, None] = {}  # Keys of parameters, as an ordered set.

    @property
    def peer(self) -> Peer:
        assert self._peer is not None, "only after the hello"
        return self._peer

    @property
    def silent_seconds(self) -> float:
        return 0 if self._held else time.monotonic() - self.server.last_active

    def take_calls(self) -> None:
        while self.server.calls and self._held is None and not self.has_quit:
            self._held = self.server.calls.popleft()
            request = self._parse(self._held.request)
            if request.header.status != CARRY_ON:
                self.has_quit = True
                self._answer(GOODBYE)
            elif self._peer is None:
                self._greet(request.output.hello)
            elif not self._running:
                self._start()
            elif _is_hello(request.output):
                self._answer(GOODBYE)  # A second player on this port. Each has one for itself.
            else:
                self.output = request.output

    def queue_parameters(self, keys: list[str]) -> None:
        self._unsent |= dict.fromkeys(keys)

    def step(self, behaviors: bytes) -> None:
        self._answer(step_reply(behaviors, self._parameter_records()))

    def reset(self) -> None:
        self._answer(reset_reply(self._parameter_records()))

    def dismiss(self) -> bool:
        """Tell the player to stop, if it is listening. Returns whether it was."""
        calls = [self._held] if self._held else []
        self._held = self.output = None
        while self.server.calls:  # One by one, as the thread of `EventLoop` may add to them.
            calls.append(self.server.calls.popleft())
        for call in calls:
            self.server.answer(call, GOODBYE)
        return bool(calls)

    def _answer(self, reply: bytes) -> None:
        call, self._held, self.output = self._held, None, None
        assert call is not None, "only while a call is open"
        self.server.answer(call, reply)

    def _parse(self, request: bytes) -> Message:
        try:
            return Envelope.FromString(request)
        except DecodeError:
            raise PlayerError(
                f"The player on port {self.server.port} sent a message that is not of the ML-Agents protocol."
            ) from None

    def _greet(self, hello: Message) -> None:
        """Answer even an unknown protocol: a player understands a refusal only in its second call."""
        protocol = parse_protocol(hello.communication_version)
        welcome = {
            "seed": (self._setup.seed + self.number) % 2**31,
            "communication_version": protocol.name if protocol and protocol.number <= (1, 5) else "1.5.0",
            "package_version": "0.15.1" if protocol and protocol.is_legacy else _RELEASE,
            "capabilities": _CAPABILITIES,
            "num_areas": self._setup.num_areas,
        }
        self.has_connected = True
        self._answer(Envelope(header={"status": CARRY_ON}, input={"welcome": welcome}).SerializeToString())
        if protocol is None:
            raise PlayerError(
                f"The player on port {self.server.port} speaks the unknown protocol "
                f"{hello.communication_version[:40]!r}. This trainer speaks {KNOWN}: "
                "make the build with a Unity package from 0.13 to 4.x."
            )
        self._peer = Peer(protocol, hello.package_version or protocol.only_package)

    def _start(self) -> None:
        self._running = True
        self.queue_parameters(self._setup.parameters.keys)
        engine = write_engine(self.peer.protocol, self._setup.engine)
        self._answer(reset_reply(engine + self._parameter_records()))

    def _parameter_records(self) -> bytes:
        if not self._unsent:
            return b""
        keys, self._unsent = list(self._unsent), {}
        return self._setup.parameters.records(keys, self.peer.protocol, self.number)


def _is_hello(output: Message) -> bool:
    return (
        not output.HasField("step") and bool(output.hello.communication_version) and not output.hello.brains
    )
