"""Agents' entries to columns, and columns of actions to a reply. This is the hot path."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from mlagents_tf.core.errors import BadDataError
from mlagents_tf.core.types import PLAYER_SHIFT, Actions, BehaviorSpec, Steps
from mlagents_tf.envs.unity.wire.brains import read_actions
from mlagents_tf.envs.unity.wire.messages import CARRY_ON, RESET, Envelope, Message, delimited, field_head
from mlagents_tf.envs.unity.wire.sensors import ObservationReader, SensorError
from mlagents_tf.envs.unity.wire.versions import Protocol

_ID_BITS = (1 << PLAYER_SHIFT) - 1
"""Ids are int32, and old players' are negative."""
_HEADER = Envelope(header={"status": CARRY_ON}).SerializeToString()


class Entries(NamedTuple):
    """What one player said about one behavior."""

    player: int
    infos: list[Message]


class Recipients(NamedTuple):
    """Which of one player's entries take the policy's actions."""

    deciding: list[bool]
    """For each action that the player expects, whether a row of `Actions` fills it. The rest are zeros."""
    rows: slice
    """Those rows."""


class BehaviorCodec:
    """One behavior's sensors and actions, as its first agent showed them."""

    def __init__(
        self,
        name: str,
        brain: Message,
        first: Message,
        protocol: Protocol,
        *,
        channels_first: bool,
        declared_order: bool,
    ) -> None:
        self._name = name
        self._protocol = protocol
        try:
            self._reader = ObservationReader(
                f"Behavior {name}",
                first.observations[:],
                channels_first=channels_first,
                declared_order=declared_order,
            )
            self.spec = BehaviorSpec(self._reader.sensors, *read_actions(brain), declared_order)
        except (SensorError, ValueError) as error:
            raise BadDataError(f"Behavior {name}, agent {first.id}, {error}.") from None
        self._choices = sum(self.spec.branches)
        self._key = delimited(1, name.encode())
        self._layout = _ActionLayout(self.spec, protocol.has_action_spec)

    def decode(self, players: Sequence[Entries]) -> tuple[Steps, list[Recipients]]:
        """All players' rows, in order, and where each player's actions will be."""
        infos: list[Message] = []
        ids: list[int] = []
        done: list[bool] = []
        recipients, acting = [], 0
        for player, entries in players:
            ended = [info.done for info in entries]
            if self._protocol.ends_with_next_decision:
                entries, ended, deciding = _split_endings(entries)
            elif self._protocol.is_legacy:
                deciding = [not flag for flag in ended]
            else:
                deciding = [True] * ended.count(False)
            recipients.append(Recipients(deciding, slice(acting, acting + ended.count(False))))
            acting = recipients[-1].rows.stop
            base = player << PLAYER_SHIFT
            ids += [base | info.id & _ID_BITS for info in entries]
            infos += entries
            done += ended
        return self._columns(infos, ids, done), recipients

    def encode(self, actions: Actions | None, recipients: Recipients) -> bytes:
        """The reply's entry for this behavior. Without `actions`, every agent gets zeros."""
        deciding = recipients.deciding
        if not deciding:
            return b""
        table = self._layout.blank(len(deciding))
        if actions is not None:
            targets = slice(None) if all(deciding) else np.array(deciding)
            rows = recipients.rows
            self._layout.fill(table, targets, actions.continuous[rows], actions.discrete[rows])
        return delimited(1, self._key + delimited(2, table.tobytes()))

    def _columns(self, infos: list[Message], ids: list[int], done: list[bool]) -> Steps:
        try:
            observations = self._reader.read([info.observations[:] for info in infos])
        except SensorError as error:
            raise BadDataError(f"Behavior {self._name}, agent {infos[error.row].id}, {error}.") from None
        reward = np.array([info.reward for info in infos], np.float32)
        terminated, truncated = np.zeros(len(infos), bool), np.zeros(len(infos), bool)
        for row in compress(range(len(infos)), done):
            (truncated if infos[row].max_step_reached else terminated)[row] = True
        agent_id, masks = np.array(ids, np.int64), self._masks(infos)
        groups = _groups(infos, ids) if self._protocol.has_groups else ()
        return Steps(agent_id, observations, reward, terminated, truncated, masks, *groups)

    def _masks(self, infos: list[Message]) -> np.ndarray:
        """[n, S], 1 where allowed. A mask of any other length than S forbids nothing."""
        size = self._choices
        if not size:
            return np.empty((len(infos), 0), np.float32)
        nothing = bytes(size)
        rows = [bytes(mask[:]) if len(mask := info.forbidden) == size else nothing for info in infos]
        forbidden = np.frombuffer(b"".join(rows), bool).reshape(len(infos), size)
        return (~forbidden).astype(np.float32)


def _groups(infos: list[Message], ids: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """[n] group ids and group rewards. Ids repeat across players, so each takes its agent's player."""
    groups = [
        group and agent & ~_ID_BITS | group & _ID_BITS
        for agent, group in zip(ids, [info.group_id for info in infos])
    ]
    return np.array(groups, np.int64), np.array([info.group_reward for info in infos], np.float32)


def _split_endings(entries: list[Message]) -> tuple[list[Message], list[bool], list[bool]]:
    """Under API-13 an agent says `done` after it has been reset, and plays the action that it gets back.

    Returns the rows, with each ending followed by a first decision; which rows are done; and which of the
    player's entries get an action.
    """
    asking = {info.id for info in entries if not info.done}
    rows, deciding = [], []
    for info in entries:
        rows.append(info)
        restarts = info.done and info.id not in asking
        if restarts:
            rows.append(type(info)(id=info.id, observations=info.observations, forbidden=info.forbidden))
        deciding.append(restarts or not info.done)
    return rows, [info.done for info in rows], deciding


class _ActionLayout:
    """An agent's action as a row of bytes of fixed length, so that numpy writes a whole list at once."""

    def __init__(self, spec: BehaviorSpec, split_fields: bool) -> None:
        self._continuous, branches = spec.continuous, len(spec.branches)
        # A varint may have more bytes than it needs, so every choice gets as many as the largest.
        digits = max(1, -(-(max(spec.branches, default=1) - 1).bit_length() // 7))
        self._shifts = 7 * np.arange(digits, dtype=np.int32)
        self._more = np.array([0x80] * (digits - 1) + [0], np.int32)
        contents = {1: bytes(4 * (spec.continuous + branches))}
        if split_fields:
            contents |= {6: bytes(4 * spec.continuous), 7: bytes(self._more.tolist()) * branches}
        fields = {number: delimited(number, content) for number, content in contents.items() if content}
        row = field_head(1, sum(map(len, fields.values())))
        self._places = {}
        for number, field in fields.items():
            row += field
            self._places[number] = slice(len(row) - len(contents[number]), len(row))
        self._row = row

    def blank(self, count: int) -> np.ndarray:
        return np.frombuffer(bytearray(self._row * count), np.uint8).reshape(count, -1)

    def fill(
        self, table: np.ndarray, rows: slice | np.ndarray, continuous: np.ndarray, discrete: np.ndarray
    ) -> None:
        places = self._places
        joined = np.concatenate((continuous, discrete), axis=1, dtype="<f4")
        joined = np.ascontiguousarray(joined).view(np.uint8)
        if 1 in places:
            table[rows, places[1]] = joined
        if 6 in places:
            table[rows, places[6]] = joined[:, : 4 * self._continuous]
        if 7 in places:
            if len(self._shifts) > 1:
                digits = discrete[:, :, None] >> self._shifts & 0x7F | self._more
                discrete = digits.reshape(len(discrete), discrete.shape[1] * len(self._shifts))
            table[rows, places[7]] = discrete


def step_reply(behaviors: bytes, side_channel: bytes) -> bytes:
    """`behaviors` is what `BehaviorCodec.encode` returned, joined."""
    fields = behaviors + delimited(5, side_channel) if side_channel else behaviors
    return _HEADER + delimited(3, delimited(1, fields))


def reset_reply(side_channel: bytes) -> bytes:
    step = {"command": RESET, "side_channel": side_channel}
    return Envelope(header={"status": CARRY_ON}, input={"step": step}).SerializeToString()
