"""Unity's `.demo` recordings: a header, the behavior, then a record per step."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import refuse_lfs_pointer
from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.envs.unity.wire import messages
from mlagents_tf.envs.unity.wire.brains import describe_actions, read_actions, split_action
from mlagents_tf.envs.unity.wire.messages import Message
from mlagents_tf.envs.unity.wire.sensors import MAX_COLUMN_VALUES, ObservationReader, SensorError

MAX_FILE_BYTES = 2 * 2**30
HEADER_SLOT = 33

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demonstration:
    """The R records of one file. A transition leads from each record to the next."""

    spec: BehaviorSpec
    observations: tuple[np.ndarray, ...]
    """[R, *shape] for each sensor. float32, but uint8 for a compressed image with no averaged channels."""
    continuous: np.ndarray
    """[R, A] float32."""
    discrete: np.ndarray
    """[R, K] int32."""
    reward: np.ndarray
    """[R] float32, earned on the way to the record."""
    done: np.ndarray
    """[R] bool."""
    late_actions: bool = False
    """A record holds the action that led to it, as Unity's recorder writes, not the one that answers it."""
    lost_last_actions: bool = False
    """A terminal record repeats the action of the record before it, so each episode's last is unknown."""

    def aligned(self) -> "Demonstration":
        """With each record holding the action that answers it. The file's last gets zeros."""
        if not self.late_actions:
            return self
        continuous, discrete = (
            np.concatenate([column[1:], np.zeros_like(column[:1])])
            for column in (self.continuous, self.discrete)
        )
        return replace(self, continuous=continuous, discrete=discrete, late_actions=False)


def read_demonstrations(
    path: str | Path, expected: BehaviorSpec | None = None, *, needs_actions: bool = True
) -> list[Demonstration]:
    """Read a file, or a folder's `.demo` files in name order. All must fit `expected`, or each other.

    Without `needs_actions`, an action that the behavior cannot take gets a warning, and reads as zeros.
    """
    demonstrations = []
    owner = "the behavior"
    for file in _find_files(Path(path)):
        demonstration = _read_file(file, expected, needs_actions)
        if expected is None:
            expected, owner = demonstration.spec, file.name
        _check_fit(file, demonstration.spec, expected, owner)
        if not demonstration.done.any():
            logger.warning("%s holds no finished episode, so it never shows how one ends.", file)
        demonstrations.append(demonstration)
    return demonstrations


def describe_demonstration(path: str | Path) -> dict[str, Any]:
    """Totals over a file or a folder, and what its agent observes and does."""
    demonstrations = read_demonstrations(path, needs_actions=False)
    spec = demonstrations[0].spec
    return {
        "records": sum(len(each.done) for each in demonstrations),
        "done": sum(int(each.done.sum()) for each in demonstrations),
        "reward_sum": sum(float(each.reward.sum(dtype=np.float64)) for each in demonstrations),
        "observation_shapes": [list(sensor.shape) for sensor in spec.sensors],
        "continuous": spec.continuous,
        "branches": list(spec.branches),
    }


def _find_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: there is no such demonstration file or folder. Check demo_path.")
    # macOS leaves a `._NAME` file beside each one that it copies to another file system.
    files = [f for f in path.iterdir() if f.suffix.lower() == ".demo" and not f.name.startswith("._")]
    if not files:
        raise InputError(f"{path} holds no .demo file. Check demo_path.")
    return sorted(files)


def _read_file(file: Path, expected: BehaviorSpec | None, needs_actions: bool) -> Demonstration:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{file} is past the limit of {MAX_FILE_BYTES >> 30} GiB for a demonstration. "
                "Record several shorter ones into a folder."
            )
        refuse_lfs_pointer(file)
        return _parse(file, file.read_bytes(), expected, needs_actions)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    except EOFError:
        raise InputError(f"{file} was cut short. Remove it, or record it again.") from None
    except DecodeError:
        raise InputError(f"{file} is damaged, or is not a Unity demonstration.") from None
    except SensorError as error:
        raise InputError(f"{file}: record {error.row}, {error}.") from None
    except ValueError as error:
        raise InputError(f"{file} cannot be used: {error}. Remove it, or record it again.") from None


def _messages_from(content: bytes, position: int) -> Iterator[bytes]:
    """Length-prefixed messages. Asking for one past the end is an EOFError."""
    while True:
        length = 0
        for shift, byte in enumerate(content[position : position + 5]):
            length |= (byte & 0x7F) << 7 * shift
            if byte < 0x80:
                break
        else:
            raise EOFError
        position += shift + 1 + length
        if position > len(content):
            raise EOFError
        yield content[position - length : position]


def _split(file: Path, content: bytes) -> tuple[Message, list[bytes], bool]:
    """The behavior, the serialised records, and whether they are laid out as by Unity's recorder."""
    header_bytes = next(_messages_from(content, 0))
    header = messages.DemoHeader.FromString(header_bytes)
    if header.api_version not in (0, 1):
        raise ValueError(f"its format version is {header.api_version}, and only 0 and 1 are known")
    has_stray_header = content.endswith(header_bytes)  # Unity leaves one as it closes the recording.
    body = _messages_from(content, HEADER_SLOT)
    brain = messages.Brain.FromString(next(body))
    records: list[bytes] = []
    if header.records > 0:
        records += islice(body, header.records)
    elif not has_stray_header:  # The count too is written at the close.
        with suppress(EOFError):  # A crash can leave half a record, or zeros.
            for record in takewhile(bool, body):
                records.append(record)
    if not records:
        raise EOFError
    if header.records <= 0:
        logger.warning(
            "%s was never closed, so its header has no count. Reading the %d records that are whole.",
            file,
            len(records),
        )
    # A count without the stray header is a script's work, as in Unity's own converted Expert3DBall.demo.
    # Scripts write each action beside its observation, because the official trainers read it so.
    return brain, records, has_stray_header or header.records <= 0


def _parse(file: Path, content: bytes, expected: BehaviorSpec | None, needs_actions: bool) -> Demonstration:
    brain, records, is_unitys = _split(file, content)
    is_old = messages.OldDemoMarker.FromString(records[0]).previous_action
    infos, actions = _old_records(records, brain) if is_old else _paired_records(records)

    observations = [info.observations[:] for info in infos]
    reader = _open_observations(file, observations[0], expected)
    spec = BehaviorSpec(reader.sensors, *read_actions(brain))
    if not any(math.prod(sensor.shape) for sensor in spec.sensors):
        raise ValueError("it has no observations")
    columns = reader.read(observations)
    continuous, discrete, misfits = _action_columns(actions, spec)
    if misfits:
        values, choices = split_action(actions[misfits[0]], spec)
        problem = (
            f"record {misfits[0]} has the action {values + choices}, "
            f"but its behavior has {describe_actions(spec.continuous, spec.branches)}"
        )
        if needs_actions:
            raise InputError(
                f"{file} cannot be used for its actions: {problem}. Correct the agent's Heuristic and "
                "record it again, or learn from its observations alone, by GAIL with use_actions: false."
            )
        logger.warning(
            "%s: %s. With %d of %d records like it, it serves only GAIL with use_actions: false.",
            file,
            problem,
            len(misfits),
            len(records),
        )
    reward = np.array([info.reward for info in infos], np.float32)
    if not all(np.isfinite(column).all() for column in (*columns, reward)):
        raise ValueError("an observation or reward in it is NaN or infinite")
    done = np.array([info.done for info in infos])
    is_late = is_unitys and not is_old
    # Packages 0.15.1 and 1.0.8 lose last actions. A file names no package, but theirs have no `action_spec`.
    is_lossy = is_late and not brain.HasField("action_spec") and _endings_repeat(done, continuous, discrete)
    return Demonstration(spec, columns, continuous, discrete, reward, done, is_late, is_lossy)


def _endings_repeat(done: np.ndarray, *actions: np.ndarray) -> bool:
    """Whether there are terminal records, and each has the same action as the record before it."""
    before = np.flatnonzero(done[1:] & ~done[:-1])
    return len(before) > 0 and all(np.array_equal(each[before], each[before + 1]) for each in actions)


def _open_observations(file: Path, first: list[bytes], expected: BehaviorSpec | None) -> ObservationReader:
    """A file names no Unity package, so an image that does not tell its layout takes the one that fits."""
    declared_order = expected is not None and expected.declared_order  # It follows the connected player.
    open_as = partial(ObservationReader, str(file), first, declared_order=declared_order, exact=True)
    reader = open_as(channels_first=False)
    if expected is not None and BehaviorSpec(reader.sensors).cameras != expected.cameras:
        other = open_as(channels_first=True)
        if BehaviorSpec(other.sensors).cameras == expected.cameras:
            return other
    return reader


def _paired_records(records: Sequence[bytes]) -> tuple[list[Message], list[Message]]:
    pairs = [messages.DemoRecord.FromString(record) for record in records]
    return [pair.info for pair in pairs], [pair.action for pair in pairs]


def _old_records(records: Sequence[bytes], brain: Message) -> tuple[list[Message], list[Message]]:
    """Records up to ML-Agents 0.11, in the later form. Each holds the action of the record before it."""
    infos, actions = [], []
    for record in records:
        info, old = messages.AgentInfo.FromString(record), messages.OldDemoRecord.FromString(record)
        if len(old.pngs) != len(brain.cameras):
            raise ValueError(f"a record has {len(old.pngs)} images for {len(brain.cameras)} cameras")
        observations = [
            messages.Observation(
                shape=[camera.height, camera.width, 1 if camera.gray else 3],
                compression=messages.PNG,
                png=png,
            )
            for camera, png in zip(brain.cameras, old.pngs)
        ]
        if old.vector:
            observations.append(messages.Observation(shape=[len(old.vector)], floats={"items": old.vector}))
        info.observations.extend(each.SerializeToString() for each in observations)
        infos.append(info)
        actions.append(messages.Action(joined=old.previous_action))
    return infos, [*actions[1:], messages.Action()]


def _action_columns(
    actions: Sequence[Message], spec: BehaviorSpec
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """[R, A] and [R, K], and the records whose action the behavior cannot take. Those hold zeros."""
    if len(actions) * (spec.continuous + len(spec.branches)) > MAX_COLUMN_VALUES:
        raise ValueError(f"its actions are past the limit of {MAX_COLUMN_VALUES:,} values")
    continuous = np.zeros((len(actions), spec.continuous), np.float32)
    discrete = np.zeros((len(actions), len(spec.branches)), np.int32)
    misfits = []
    for row, action in enumerate(actions):
        values, choices = split_action(action, spec)
        if not values and not choices:  # The recorder writes none where the agent has not acted.
            continue
        fits = len(values) == spec.continuous and len(choices) == len(spec.branches)
        in_range = all(0 <= choice < size for choice, size in zip(choices, spec.branches))
        if fits and in_range and all(map(math.isfinite, values)):
            continuous[row], discrete[row] = values, choices
        else:
            misfits.append(row)
    return continuous, discrete, misfits


def _check_fit(file: Path, found: BehaviorSpec, expected: BehaviorSpec, owner: str) -> None:
    def observations(spec: BehaviorSpec) -> str:
        entities = f", buffer sensors {list(shapes)}" if (shapes := spec.shapes("entities")) else ""
        return f"{spec.vector_size} vector observations{entities} and cameras {list(spec.cameras)}"

    def actions(spec: BehaviorSpec) -> str:
        return describe_actions(spec.continuous, spec.branches)

    for describe in (observations, actions):
        if describe(found) != describe(expected):
            raise InputError(
                f"{file} does not fit: it has {describe(found)}, but {owner} has {describe(expected)}. "
                "Record it again with the agent as it is now."
            )
