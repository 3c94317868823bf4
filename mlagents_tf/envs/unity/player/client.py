"""The player's side of the conversation."""

import argparse
import itertools
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import grpc

from mlagents_tf.core.errors import PlayerError
from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import Sampler
from mlagents_tf.envs.unity.player.episodes import EpisodeLog
from mlagents_tf.envs.unity.player.faults import Faults
from mlagents_tf.envs.unity.player.scene import Request, Scene, Stage, choose_protocol, open_task
from mlagents_tf.envs.unity.wire import side_channels
from mlagents_tf.envs.unity.wire.brains import write_brain
from mlagents_tf.envs.unity.wire.messages import CARRY_ON, GOODBYE, METHOD, QUIT, RESET, Envelope, Message
from mlagents_tf.envs.unity.wire.versions import Protocol, is_channels_first, misdeclares_image_order

_CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.enable_channelz", 0),
    ("grpc.optimization_target", "latency"),
    ("grpc.http2.bdp_probe", 0),
)
_PACKAGES = {
    (0, 15): "0.15.1",
    (1, 0): "1.0.8",
    (1, 1): "1.4.0-preview",
    (1, 2): "1.6.0-preview",
    (1, 3): "1.7.2-preview",
    (1, 4): "1.8.1-preview",
}
_LATEST_PACKAGE = "3.0.0"
_CAPABILITIES = {
    "base": (1, 0),
    "concatenated_png": (1, 1),
    "channel_mapping": (1, 2),
    "hybrid_actions": (1, 3),
    "variable_length_observation": (1, 5),
    "multi_agent_groups": (1, 5),
}
"""The protocol that brought each."""

logger = logging.getLogger(__name__)

Exchange = Callable[[bytes], bytes]


def play(options: argparse.Namespace) -> None:
    """Serve `options.task` to the trainer on `options.port`, until it says stop or goes away."""
    protocol = choose_protocol(options.protocol)
    package = options.package_version
    if package is None and not protocol.numbers_channels:
        package = _PACKAGES.get(protocol.number, _LATEST_PACKAGE)
    with ExitStack() as stack:
        channel = stack.enter_context(grpc.insecure_channel(f"127.0.0.1:{options.port}", _CHANNEL_OPTIONS))
        exchange = channel.unary_unary(METHOD)
        welcome, first = _shake_hands(exchange, protocol, package, options.port)
        seed = welcome.seed % 2**32 if options.seed is None else options.seed
        log_path = str(options.episode_log or options.folder / "episodes-{port}.csv")
        stage = Stage(
            protocol,
            channels_first=is_channels_first(package),
            declared_order=not misdeclares_image_order(package),
            stacked_png=protocol.number >= (1, 1) and welcome.capabilities.concatenated_png,
            options=options,
            ids=itertools.count(),
            rng=generator(seed, "churn"),
            log=stack.enter_context(closing(EpisodeLog(Path(log_path.replace("{port}", str(options.port)))))),
        )
        logger.info("Connected on port %d with seed %d.", options.port, seed)
        with suppress(grpc.RpcError):  # Like Unity, leave when a call fails.
            stack.enter_context(closing(_Game(stage, seed))).run(exchange, first)


def _shake_hands(
    exchange: Exchange, protocol: Protocol, package: str | None, port: int
) -> tuple[Message, Message]:
    """The trainer's welcome, and its first command."""
    hello = {"name": "AcademySingleton", "communication_version": protocol.name, "package_version": package}
    request = Envelope(header={"status": CARRY_ON}, output={"hello": hello})
    for capability, since in _CAPABILITIES.items():
        if protocol.number >= since:
            setattr(request.output.hello.capabilities, capability, True)
    try:
        first = Envelope.FromString(exchange(request.SerializeToString()))
        second = Envelope.FromString(exchange(Envelope(header={"status": CARRY_ON}).SerializeToString()))
    except grpc.RpcError:
        raise PlayerError(f"No trainer answered on port {port}.") from None
    if first.header.status != CARRY_ON:
        raise PlayerError(f"The trainer on port {port} turned the player away.")
    second.input.step.command = RESET  # The scene resets here, whatever the command.
    return first.input.welcome, second


class _Game:
    """The task's scene, and later perhaps a second one."""

    def __init__(self, stage: Stage, seed: int) -> None:
        self._stage = stage
        self._seed = seed
        self._faults = Faults(stage.options)
        self._parameters: dict[str, Sampler] = {}
        self._described: set[str] = set()
        self._scenes: list[Scene] = []
        self._add_scene(stage.options.behavior)

    def run(self, exchange: Exchange, reply: Message) -> None:
        log, late_after = self._stage.log, self._stage.options.late_behavior_after
        asked: Request = {}
        while reply.header.status == CARRY_ON and reply.input.step.command != QUIT:
            self._obey(reply.input.step, asked)
            if late_after is not None and log.steps >= late_after and len(self._scenes) == 1:
                self._add_scene("Late").reset()
            if frame_ms := self._stage.options.frame_ms:
                time.sleep(frame_ms / 1000)
            request, asked = self._observe()
            log.flush()
            if not self._faults.strike(log.steps, request.output.step):
                exchange(GOODBYE)
                return
            reply = Envelope.FromString(exchange(request.SerializeToString()))

    def close(self) -> None:
        for scene in self._scenes:
            scene.environment.close()

    def _add_scene(self, name: str | None) -> Scene:
        environment = open_task(
            self._stage.options.task, self._seed + len(self._scenes), self._stage.protocol
        )
        environment.set_parameters(self._parameters)
        self._scenes.append(Scene(environment, name, self._stage))
        return self._scenes[-1]

    def _obey(self, step: Message, asked: Request) -> None:
        if step.side_channel:
            self._set_parameters(step.side_channel)
        if step.command == RESET:
            for scene in self._scenes:
                scene.reset()
            return
        answers = {entry.name: entry.actions.items[:] for entry in step.behaviors}
        if unknown := [name for name in answers if name not in self._described]:
            raise PlayerError(f"The trainer sent actions for the unknown behavior {unknown[0]}.")
        for behavior, entries in asked.items():
            behavior.take_actions(entries, answers.get(behavior.name, []))

    def _set_parameters(self, side_channel: bytes) -> None:
        try:
            parameters = side_channels.read_parameters(self._stage.protocol, side_channel)
        except ValueError as error:
            raise PlayerError(f"The trainer's side channel data cannot be read: {error}.") from None
        self._parameters |= parameters
        for key, sampler in parameters.items():
            logger.info("Parameter %s: %s %s", key, sampler.kind, list(sampler.values))
        for scene in self._scenes:
            scene.environment.set_parameters(parameters)

    def _observe(self) -> tuple[Message, Request]:
        protocol, request = self._stage.protocol, Envelope()
        request.header.status = CARRY_ON
        step = request.output.step
        asked: Request = {}
        for scene in self._scenes:
            due, statistics = scene.next_request()
            asked |= due
            if statistics:
                step.side_channel += side_channels.write_statistics(protocol, statistics)
        for behavior, entries in asked.items():
            if behavior.name not in self._described:
                self._described.add(behavior.name)
                brain = write_brain(behavior.name, behavior.spec, action_spec=protocol.has_action_spec)
                brain.is_training = True
                request.output.hello.brains.append(brain)
            add = step.behaviors.add(name=behavior.name).agents.items.add
            for entry in entries:
                add(**entry.fields)
            self._stage.log.steps += sum(entry.row is not None for entry in entries)
        return request, asked
