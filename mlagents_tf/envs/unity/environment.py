"""Unity players, editor or builds, as one Environment."""

import logging
from collections.abc import Mapping
from pathlib import Path

from mlagents_tf.config.schema import EngineSettings, EnvSettings
from mlagents_tf.core.errors import BadDataError
from mlagents_tf.core.types import Actions, BehaviorSpec, Sampler, Statistic, Steps
from mlagents_tf.envs.base import PlayerInfo, Report
from mlagents_tf.envs.unity.transport.connection import Connection, Peer, Setup
from mlagents_tf.envs.unity.transport.pool import Pool, turn_groups
from mlagents_tf.envs.unity.wire.codec import BehaviorCodec, Entries, Recipients
from mlagents_tf.envs.unity.wire.messages import Message
from mlagents_tf.envs.unity.wire.parameters import Parameters
from mlagents_tf.envs.unity.wire.side_channels import read_statistics
from mlagents_tf.envs.unity.wire.versions import (
    is_channels_first,
    misdeclares_image_order,
    sends_channels_first,
)

logger = logging.getLogger(__name__)


class UnityEnvironment:
    """Binds its ports and launches `build`, or listens for the editor. Nothing waits until `reset`.

    Groups of players report in a fixed order, each with its rows in worker order, so one seed gives one run.
    A reset reports them all. With `settings.asynchronous` a report holds the players that are ready.
    """

    def __init__(
        self,
        build: str | None,
        *,
        seed: int,
        settings: EnvSettings,
        engine: EngineSettings,
        log_dir: Path | None,
    ) -> None:
        self._lockstep = not settings.asynchronous
        self._groups, self._turn = turn_groups(settings), 0
        self.keeps_declared_order = settings.uncompressed_order == "declared"
        self._parameters = Parameters(seed)
        self._player = PlayerInfo()
        self._brains: dict[str, Message] = {}
        self._codecs: dict[str, BehaviorCodec] = {}
        self._specs: dict[str, BehaviorSpec] = {}
        self._waiting: dict[int, tuple[Connection, dict[str, Recipients]]] = {}
        self._has_warned_of_side_channel = False
        self._pool = Pool(build, Setup(seed, settings.num_areas, engine, self._parameters), settings, log_dir)

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return self._specs

    @property
    def player(self) -> PlayerInfo:
        return self._player

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self._parameters.update(parameters)
        for connection in self._pool.connections:
            connection.queue_parameters(list(parameters))

    def reset(self) -> Report:
        is_first = self._player.protocol is None  # Then the handshake resets the scene.
        if not is_first:
            redrawn = self._parameters.redraw()
            for connection in self._pool.wait(for_all=True):
                self._learn_brains(connection.output)  # From a report that is dropped, but they come once.
                if not connection.peer.protocol.has_samplers:
                    connection.queue_parameters(redrawn)
                connection.reset()
        ready = self._pool.wait(for_all=True)
        protocol, package = ready[0].peer
        self._player = PlayerInfo(
            protocol.name,
            package,
            counts_scene_steps=protocol.number <= (0, 13),
            misdeclares_image_order=misdeclares_image_order(package),
            takes_turns=len(self._groups) > 1,
        )
        if is_first:
            logger.info("Connected to Unity: package %s, protocol %s.", package or "unknown", protocol.name)
        self._turn = 0
        return self._report(ready, begins_step=True)

    def send(self, actions: Mapping[str, Actions]) -> None:
        waiting, self._waiting = self._waiting, {}
        for connection, behaviors in waiting.values():
            parts = [self._codecs[name].encode(actions.get(name), who) for name, who in behaviors.items()]
            connection.step(b"".join(parts))

    def receive(self) -> Report:
        turn = self._turn
        ready = self._pool.wait(for_all=self._lockstep, group=self._groups[turn])
        self._turn = (turn + 1) % len(self._groups)
        return self._report(ready, begins_step=turn == 0)

    def close(self) -> None:
        self._pool.close()

    def _report(self, ready: list[Connection], begins_step: bool) -> Report:
        self._waiting = {connection.number: (connection, {}) for connection in ready}
        gathered: dict[str, list[Entries]] = {}
        statistics: list[Statistic] = []
        for connection in ready:
            output: Message = connection.output
            self._learn_brains(output)
            step = output.step
            for name, infos in {entry.name: entry.agents.items[:] for entry in step.behaviors}.items():
                if infos and (name in self._codecs or self._add_behavior(name, infos, connection.peer)):
                    gathered.setdefault(name, []).append(Entries(connection.number, infos))
            if step.side_channel:
                statistics += self._statistics(connection.peer, step.side_channel)
        steps: dict[str, Steps] = {}
        for name in sorted(gathered):  # A map has no order on the wire.
            steps[name], recipients = self._codecs[name].decode(gathered[name])
            for entries, who in zip(gathered[name], recipients):
                self._waiting[entries.player][1][name] = who
        # Later in a step, a lost player's last trajectories could still be waiting to be learned from.
        lost = self._pool.take_lost() if begins_step else ()
        return Report(steps, tuple(statistics), lost, ends_step=self._turn == 0)

    def _learn_brains(self, output: Message) -> None:
        if output.HasField("hello"):
            self._brains |= {brain.name: brain for brain in output.hello.brains}

    def _add_behavior(self, name: str, infos: list[Message], peer: Peer) -> bool:
        """False for one that is not yet described and has only endings, of agents that never decided."""
        if name not in self._brains:
            if all(info.done for info in infos):
                return False
            raise BadDataError(f"The player sent agents of behavior {name}, but never described its actions.")
        codec = BehaviorCodec(
            name,
            self._brains[name],
            infos[0],
            peer.protocol,
            channels_first=is_channels_first(peer.unity_package),
            declared_order=self.keeps_declared_order or sends_channels_first(peer.unity_package),
        )
        self._codecs[name], self._specs[name] = codec, codec.spec
        return True

    def _statistics(self, peer: Peer, side_channel: bytes) -> list[Statistic]:
        try:
            return read_statistics(peer.protocol, side_channel)
        except ValueError as error:
            if not self._has_warned_of_side_channel:
                logger.warning("Some of the player's statistics are left out: %s.", error)
            self._has_warned_of_side_channel = True
            return []
